"""A Graph as a Lite file of meta version 2."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import flatbuffers
import numpy as np

from ...._dtypes import VarType
from ...._errors import UnsupportedError
from ...._ir.graph import AttrType, Block, Graph, Op, Var, attr_type_of
from ...._tensor.entry import Entry
from ...._tensor.stream import write_payload
from ..tables import DENSE_PARAM, FILE_HEADER, SCALARS, TABLES

_META_VERSION = 2
_ALIGNMENT = 64
_MOST_SHARED = 4  # items of a list; more could pass the reader's limit on how far shared parts expand
_MOST_WEIGHTS, _MOST_BYTES = 2**16 - 1, 2**31 - 2**16  # of one weight, which with its name is one FlatBuffer
_PARAMS_HEADER = struct.Struct("<HHHHI")  # version, reserved bytes, size of the rest, count, largest tensor
_SCALAR_SLOTS = {"i": "Int32", "q": "Int64", "f": "Float32", "?": "Bool", "B": "Uint8"}


def _is_long(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > _MOST_SHARED


class _Encoder:
    """A table is given as a dict, whose objects are built in its order."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self._shared: dict[str, int] = {}  # small tables that recur, which a FlatBuffer need hold only once

    def _object(self, kind: str, value: Any, is_list: bool = False) -> Any:
        if is_list:
            return self._vector(kind, value)
        if kind == "s":
            return self._builder.CreateString(value, errors="surrogateescape")
        if kind != "VarType" and (kind != "Attr" or any(map(_is_long, value.values()))):
            return self._table(kind, value)
        if (key := repr(value)) not in self._shared:
            self._shared[key] = self._table(kind, value)
        return self._shared[key]

    def _vector(self, kind: str, items: Sequence[Any]) -> Any:
        if kind in SCALARS:
            return self._builder.CreateNumpyVector(np.array(items, f"<{kind}"))
        offsets = [self._object(kind, item) for item in items]
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return self._builder.EndVector()

    def _table(self, table: str, values: dict[str, Any]) -> Any:
        slots = {}
        for name, value in values.items():
            slot, kind, is_list = TABLES[table][name]
            if kind in _SCALAR_SLOTS and not is_list:
                slots[slot] = _SCALAR_SLOTS[kind], value
            else:
                slots[slot] = "UOffsetTRelative", self._object(kind, value, is_list)
        self._builder.StartObject(max(slots) + 1)
        for slot, (method, number) in slots.items():
            getattr(self._builder, f"Prepend{method}Slot")(slot, number, None)
        return self._builder.EndObject()

    def encoded(self, table: str, values: dict[str, Any]) -> bytes:
        self._builder.Finish(self._table(table, values))
        return bytes(self._builder.Output())


def _var(var: Var) -> dict[str, Any]:
    """Lite crashes on a tensor that has no description."""
    tensor = {"data_type": int(VarType.FP32 if var.data_type is None else var.data_type), "dims": var.shape or ()}
    var_type = {"kind": int(var.kind), "DENSE_TENSOR": {"tensor": tensor, "lod_level": var.lod_level}}
    if var.kind is VarType.DENSE_TENSOR_ARRAY:
        var_type["DENSE_TENSOR_ARRAY"] = var_type["DENSE_TENSOR"]
    return {"name": var.name, "type": var_type, "persistable": var.persistable}


def _op(op: Op, numbers: Mapping[Block, int]) -> dict[str, Any]:
    """Lite finds attributes and slots by binary search, and reads the number of a block as a plain integer."""

    def attr(name: str, value: Any) -> dict[str, Any]:
        if isinstance(value, Block):
            return {"name": name, "type": AttrType.INT, "INT": numbers[value]}
        attr_type = op.attr_types[name] if name in op.attr_types else attr_type_of(value)
        return {"name": name, "type": int(attr_type), attr_type.name: value}

    def slots(side: Mapping[str, list[str]]) -> list[dict[str, Any]]:
        return [{"parameter": slot, "arguments": side[slot]} for slot in sorted(side)]

    attrs = [attr(name, op.attrs[name]) for name in sorted(op.attrs)]
    return {"type": op.type, "inputs": slots(op.inputs), "outputs": slots(op.outputs), "attrs": attrs}


def _program(graph: Graph) -> bytes:
    numbers = {block: number for number, block in enumerate(graph.blocks())}
    parents = {inner: number for block, number in numbers.items() for op in block.ops for inner in op.blocks}
    blocks = []
    for block, number in numbers.items():
        variables, ops = list(map(_var, block.vars.values())), [_op(op, numbers) for op in block.ops]
        blocks.append({"index": number, "parent": parents.get(block, -1), "vars": variables, "ops": ops})
    return _Encoder().encoded("Program", {"blocks": blocks, "version": {"number": graph.version}})


def _param_head(name: str, entry: Entry) -> bytes:
    """A parameter up to its values. They are built first and empty, which puts their length at the very end."""
    tensor = {"data": (), "dims": entry.shape or (1,), "data_type": entry.code}
    param = _Encoder().encoded("Param", {"tensor": tensor, "name": name, "tag": DENSE_PARAM})
    return param[:-4] + struct.pack("<I", entry.nbytes)


def write_nb(file: BinaryIO, graph: Graph, release: str) -> None:
    """`graph` comes from `for_lite`. The weights are streamed, each to a multiple of 64 bytes from the start."""
    if len(graph.weights) > _MOST_WEIGHTS:
        raise UnsupportedError(f"a .nb file holds {_MOST_WEIGHTS:,} weights, not {len(graph.weights):,}", graph.name)
    for name, entry in graph.weights.items():
        if entry.nbytes > _MOST_BYTES:
            raise UnsupportedError("a weight of a .nb file must be smaller than 2 GiB", graph.name, name)
    program = _program(graph)
    largest = max((entry.nbytes for entry in graph.weights.values()), default=0)
    position = file.write(FILE_HEADER.pack(_META_VERSION, f"v{release}".encode(), len(program)) + program)
    position += file.write(_PARAMS_HEADER.pack(0, 0, 6, len(graph.weights), largest))
    for name, entry in sorted(graph.weights.items()):
        head = _param_head(name, entry)
        padding = -(position + 8 + len(head)) % _ALIGNMENT
        lengths = struct.pack("<II", 4 + padding + len(head) + entry.nbytes, 4 + padding)
        position += file.write(lengths + bytes(padding) + head) + entry.nbytes
        write_payload(file, entry, name)
