"""A protobuf program as a Graph."""

from __future__ import annotations

import functools
from typing import Any

from ..._errors import FETCH_AGAIN, FormatError, UnsupportedError
from ..._ir.graph import MAX_BLOCK_DEPTH, AttrType, Block, Graph, Op, Var, VarRef
from ..declarations import ProgramFile
from .declarations import parsed, type_of
from .schema import ATTR, BLOCK, OP, PROGRAM, VAR

VALUE_FIELDS = {
    AttrType.INT: "i",
    AttrType.FLOAT: "f",
    AttrType.STRING: "s",
    AttrType.INTS: "ints",
    AttrType.FLOATS: "floats",
    AttrType.STRINGS: "strings",
    AttrType.BOOLEAN: "b",
    AttrType.BOOLEANS: "bools",
    AttrType.BLOCK: "block_idx",
    AttrType.LONG: "l",
    AttrType.BLOCKS: "blocks_idx",
    AttrType.LONGS: "longs",
    AttrType.FLOAT64S: "float64s",
    AttrType.VAR: "var_name",
    AttrType.VARS: "vars_name",
    AttrType.FLOAT64: "float64",
    AttrType.SCALAR: "scalar",
    AttrType.SCALARS: "scalars",
}


def _scalar(scalar: Any) -> Any:
    return {1: scalar.b, 2: scalar.i, 3: scalar.r}.get(scalar.type, complex(scalar.c.r, scalar.c.i))


_FIELDS = {int(each): (each, field, each.is_list) for each, field in VALUE_FIELDS.items()}
_INDIRECT = frozenset({"block_idx", "blocks_idx", "var_name", "vars_name", "scalar", "scalars"})


class _Reader:
    def __init__(self, program: Any, name: str) -> None:
        self._program = program
        self._name = name
        self._seen: set[int] = set()
        self._depth = 0
        self._type_of = functools.cache(type_of)
        self._attrs: dict[bytes, tuple[str, AttrType, Any]] = {}  # most come many times

    def block(self, index: int) -> Block:
        if index in self._seen or not 0 <= index < len(self._program.blocks):
            raise FormatError(f"block {index} is missing or is used twice; {FETCH_AGAIN}", self._name)
        if self._depth >= MAX_BLOCK_DEPTH:
            raise FormatError(f"blocks may be nested {MAX_BLOCK_DEPTH} deep, and these go deeper", self._name)
        self._seen.add(index)
        self._depth += 1
        desc = self._program.blocks[index]
        ops = list(map(self._op, map(OP.decode, desc.ops)))
        self._depth -= 1
        stored = BLOCK.encode(vars(desc) | {"ops": None, "vars": None})
        return Block(ops, {var.name: var for var in map(self._var, desc.vars)}, stored)

    def _op(self, desc: Any) -> Op:
        attrs, types = {}, {}
        for stored in desc.attrs:
            name, attr_type, value = self._attrs.get(stored) or self._attr(stored, desc.type)
            types[name], attrs[name] = attr_type, value[:] if type(value) is list else value
        inputs = {slot.parameter: slot.arguments or [] for slot in desc.inputs}
        outputs = {slot.parameter: slot.arguments or [] for slot in desc.outputs}
        return Op(desc.type, inputs, outputs, attrs, types, vars(desc).get("is_target"))

    def _attr(self, stored: bytes, op_type: str) -> tuple[str, AttrType, Any]:
        if (attr := ATTR.decode(stored)).type not in _FIELDS:
            raise UnsupportedError(f"attribute {attr.name} of {op_type} has the unknown type {attr.type}", self._name)
        attr_type, field, is_list = _FIELDS[attr.type]
        value = list(getattr(attr, field)) if is_list else getattr(attr, field)
        if field not in _INDIRECT:
            return self._attrs.setdefault(stored, (attr.name, attr_type, value))
        decode: Any = self.block if "block" in field else VarRef if "var" in field else _scalar
        return attr.name, attr_type, list(map(decode, value)) if is_list else decode(value)

    def _var(self, stored: bytes) -> Var:
        data_type, shape, kind, lod_level = self._type_of((desc := VAR.decode(stored)).type)
        return Var(desc.name, data_type, shape, kind, desc.persistable, lod_level, stored)


def read_graph(file: ProgramFile) -> Graph:
    with parsed(file.data, file.name) as program:
        main = _Reader(program, file.name).block(0)
    stored = PROGRAM.encode(vars(program) | {"blocks": None})
    return Graph(file.name, main, version=program.version.version, stored=stored)
