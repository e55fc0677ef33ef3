"""A Paddle-Lite program as declarations and as a Graph.

`ProgramFile.data` is the file up to the end of its program: the header and the program, or the bare program of the
old folder form. Operators are kept as the optimiser left them, with their fused forms and kernel attributes.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from typing import Any

from ..._bytes.storage import MemoryStorage
from ..._dtypes import VarType
from ..._errors import FETCH_AGAIN, FormatError, TruncatedError
from ..._ir.graph import MAX_BLOCK_DEPTH, AttrType, Block, Graph, Op, Var
from ..declarations import ProgramFile, Variable
from . import naive
from .blocks import block_of
from .flat_buffer import FlatBuffer
from .tables import ASSERT_RESULT, FILE_HEADER, GENERAL_CONV_DILATIONS, STRETCH_MARK

_PORTS = ("feed", "fetch")


def read_blocks(data: bytes, name: str, op_types: Container[str] | None = None) -> tuple[list[Block], int]:
    """The blocks, with sub-blocks still as numbers, and Paddle's version. Only `op_types` are read, if given."""
    storage = MemoryStorage(data, name)
    start = FILE_HEADER.size if any(data[2:8]) else 0  # a count of blocks, where a header has the optimiser's version
    try:
        if start and data[0]:
            program: Any = FlatBuffer(storage, start, len(data) - start, "the program").preload().root("Program")
        else:
            program = naive.read_program(storage, start)
    except TruncatedError as error:
        if not start:
            raise
        # The header gave the program's size, and the file has that much.
        raise FormatError(f"the program is damaged: it runs past its end; {FETCH_AGAIN}", name) from error
    blocks = [block_of(table, op_types, name) for table in program["blocks"]]
    if not blocks:
        raise FormatError(f"the program is damaged: it has no blocks; {FETCH_AGAIN}", name)
    for op in blocks[0].ops:
        if op.type in _PORTS:
            op.attr_types.setdefault("col", AttrType.INT)
            op.attrs.setdefault("col", 0)
    return blocks, program["version"]["number"]


def read_declarations(data: bytes, name: str, writer: str | None) -> ProgramFile:
    """The weights have no dtype or shape: the optimiser changes them without updating their declarations."""
    main = read_blocks(data, name, _PORTS)[0][0]

    def port(port_name: str) -> Variable:
        var = main.vars.get(port_name) or Var(port_name)
        return Variable(port_name, var.data_type, var.shape, var.kind)

    graph = Graph(name, main)
    stored = (var.name for var in main.vars.values() if var.persistable and var.kind is VarType.DENSE_TENSOR)
    weights = tuple(Variable(weight, None, None) for weight in sorted(stored) if weight not in _PORTS)
    inputs, outputs = tuple(map(port, graph.inputs)), tuple(map(port, graph.outputs))
    return ProgramFile(name, "Lite", data, writer, inputs, outputs, weights, is_from_lite=True)


def _restore_asserts(block: Block) -> None:
    """An assert is written as a look-up that nothing reads, of the negated condition after a cast."""
    negated: dict[str, list[str]] = {}
    for at, op in enumerate(block.ops):
        result, operand = (next(iter(names), "") for names in (op.writes(), op.inputs.get("Ids", op.reads())))
        if op.type == "logical_not" or (op.type == "cast" and operand in negated):
            negated[result] = negated[operand] if op.type == "cast" else [operand]
        elif op.type == "lookup_table_v2" and result.startswith(ASSERT_RESULT) and operand in negated:
            block.ops[at] = Op("assert", {"Cond": negated[operand]})


def read_graph(file: ProgramFile) -> Graph:
    blocks, version = read_blocks(file.data, file.name)
    unused = dict(enumerate(blocks))

    def linked(number: int, depth: int) -> Block:
        if number not in unused:
            raise FormatError(f"block {number} is missing or is used twice; {FETCH_AGAIN}", file.name)
        if depth >= MAX_BLOCK_DEPTH:
            raise FormatError(f"blocks may be nested {MAX_BLOCK_DEPTH} deep, and these go deeper", file.name)
        block = unused.pop(number)
        block.ops = [with_blocks(op, depth + 1) for op in block.ops]
        for op in block.ops:
            if op.type.endswith("conv2d") and op.attrs.get("dilations") == GENERAL_CONV_DILATIONS:
                op.attrs["dilations"] = [1, 1]
            if op.type == "elementwise_div" and STRETCH_MARK in op.attrs:
                del op.attrs[STRETCH_MARK], op.attr_types[STRETCH_MARK]
                op.inputs["X"] = op.inputs.get("Y", [])
        _restore_asserts(block)
        return block

    def with_blocks(op: Op, depth: int) -> Op:
        if op.attr_types.get("sub_block") is AttrType.INT:  # the optimiser forgets that this number is a block
            op.attr_types["sub_block"] = AttrType.BLOCK
        for name, attr_type in op.attr_types.items():
            if attr_type is AttrType.BLOCK:
                op.attrs[name] = linked(op.attrs[name], depth)
            elif attr_type is AttrType.BLOCKS:
                op.attrs[name] = [linked(number, depth) for number in op.attrs[name]]
        return replace(op)  # which finds them

    return Graph(file.name, linked(0, 0), version=version)
