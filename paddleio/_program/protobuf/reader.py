"""A protobuf program as a Graph."""

from __future__ import annotations

from typing import Any

from ..._errors import FETCH_AGAIN, FormatError, UnsupportedError
from ..._ir.graph import MAX_BLOCK_DEPTH, AttrType, Block, Graph, Op, Var, VarRef
from ..declarations import ProgramFile
from .declarations import parse, type_of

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


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _scalar(scalar: Any) -> Any:
    return {1: scalar.b, 2: scalar.i, 3: scalar.r}.get(scalar.type, complex(scalar.c.r, scalar.c.i))


class _Reader:
    def __init__(self, program: Any, name: str) -> None:
        self._program = program
        self._name = name
        self._seen: set[int] = set()
        self._depth = 0
        decoders: dict[AttrType, Any] = {
            **dict.fromkeys((AttrType.STRING, AttrType.STRINGS), _text),
            **dict.fromkeys((AttrType.BLOCK, AttrType.BLOCKS), self.block),
            **dict.fromkeys((AttrType.VAR, AttrType.VARS), VarRef),
            **dict.fromkeys((AttrType.SCALAR, AttrType.SCALARS), _scalar),
        }
        self._fields = {int(each): (each, VALUE_FIELDS[each], decoders.get(each), each.is_list) for each in AttrType}

    def block(self, index: int) -> Block:
        if index in self._seen or not 0 <= index < len(self._program.blocks):
            raise FormatError(f"block {index} is missing or is used twice; {FETCH_AGAIN}", self._name)
        if self._depth >= MAX_BLOCK_DEPTH:
            raise FormatError(f"blocks may be nested {MAX_BLOCK_DEPTH} deep, and these go deeper", self._name)
        self._seen.add(index)
        self._depth += 1
        desc = self._program.blocks[index]
        block = Block([self._op(op) for op in desc.ops], {var.name: _var(var) for var in desc.vars})
        self._depth -= 1
        desc.ClearField("ops")
        desc.ClearField("vars")
        block.stored = desc.SerializeToString()
        names = [*block.vars]
        for op in block.ops:
            names += (op.type, *op.attrs, *op.inputs, *op.outputs, *op.reads(), *op.writes())
        if bytes in map(type, names):
            raise FormatError(f"a name is not UTF-8, so the program is damaged; {FETCH_AGAIN}", self._name)
        return block

    def _op(self, desc: Any) -> Op:
        attrs, types = {}, {}
        for attr in desc.attrs[:]:  # slicing is several times as fast as protobuf's iterator
            name, found = attr.name, self._fields.get(attr.type)
            if found is None:
                raise UnsupportedError(f"attribute {name} of {desc.type} has the unknown type {attr.type}", self._name)
            types[name], field, decode, is_list = found
            value = getattr(attr, field)[:] if is_list else getattr(attr, field)
            attrs[name] = value if decode is None else list(map(decode, value)) if is_list else decode(value)
        inputs = {slot.parameter: slot.arguments[:] for slot in desc.inputs[:]}
        outputs = {slot.parameter: slot.arguments[:] for slot in desc.outputs[:]}
        return Op(desc.type, inputs, outputs, attrs, types, desc.is_target if desc.HasField("is_target") else None)


def _var(desc: Any) -> Var:
    data_type, shape, kind, lod_level = type_of(desc)
    return Var(desc.name, data_type, shape, kind, desc.persistable, lod_level, desc.SerializeToString())


def read_graph(file: ProgramFile) -> Graph:
    program = parse(file.data, file.name)
    main = _Reader(program, file.name).block(0)
    program.ClearField("blocks")
    return Graph(file.name, main, version=program.version.version, stored=program.SerializeToString())
