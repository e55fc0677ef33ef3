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
from .. import tables as fields

_META_VERSION = 2
_ALIGNMENT = 64
_MOST_SHARED = 4  # items of a list; more could pass the reader's limit on how far shared parts expand
_MOST_WEIGHTS, _MOST_BYTES = 2**16 - 1, 2**31 - 2**16  # of one weight, which with its name is one FlatBuffer
_PARAMS_HEADER = struct.Struct("<HHHHI")  # version, reserved bytes, size of the rest, count, largest tensor
_SCALAR_SLOTS = {"i": "Int32", "q": "Int64", "f": "Float32", "?": "Bool", "B": "Uint8"}


class _Builder:
    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self.shared: dict[Any, int] = {}  # small tables that recur, which a FlatBuffer need hold only once

    def string(self, text: str) -> int:
        return int(self._builder.CreateString(text, errors="surrogateescape"))

    def numbers(self, values: Sequence[Any], code: str) -> int:
        return int(self._builder.CreateNumpyVector(np.array(values, f"<{code}")))

    def vector(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def strings(self, texts: Sequence[str]) -> int:
        return self.vector([self.string(text) for text in texts])

    def table(self, values: Mapping[Any, int | tuple[str, Any]]) -> int:
        """A value is the offset of an object, or a `struct` code and a number."""
        self._builder.StartObject(max(values) + 1)
        for slot, value in values.items():
            if isinstance(value, tuple):
                getattr(self._builder, f"Prepend{_SCALAR_SLOTS[value[0]]}Slot")(slot, value[1], None)
            else:
                self._builder.PrependUOffsetTRelativeSlot(slot, value, 0)
        return int(self._builder.EndObject())

    def finish(self, root: int) -> bytes:
        self._builder.Finish(root)
        return bytes(self._builder.Output())


def _var(b: _Builder, var: Var) -> int:
    if (key := (var.data_type, var.shape, var.lod_level, var.kind)) not in b.shared:
        b.shared[key] = _var_type(b, var)
    field = fields.VarField
    return b.table(
        {field.NAME: b.string(var.name), field.TYPE: b.shared[key], field.PERSISTABLE: ("?", var.persistable)}
    )


def _var_type(b: _Builder, var: Var) -> int:
    """Lite crashes on a tensor that has no description."""
    code = VarType.FP32 if var.data_type is None else var.data_type
    dims = b.numbers(var.shape or (), "q")
    tensor = b.table({fields.TensorDescField.DATA_TYPE: ("i", code), fields.TensorDescField.DIMS: dims})
    desc = b.table({fields.LodDescField.TENSOR: tensor, fields.LodDescField.LOD_LEVEL: ("i", var.lod_level)})
    slots: dict[int, Any] = {fields.VarTypeField.KIND: ("i", var.kind), fields.VarTypeField.DENSE_TENSOR: desc}
    if var.kind is VarType.DENSE_TENSOR_ARRAY:
        slots[fields.VarTypeField.TENSOR_ARRAY] = desc
    return b.table(slots)


def _slots(b: _Builder, slots: Mapping[str, list[str]]) -> int:
    field = fields.SlotField
    return b.vector(
        [b.table({field.PARAMETER: b.string(slot), field.ARGUMENTS: b.strings(slots[slot])}) for slot in sorted(slots)]
    )


def _attr(b: _Builder, name: str, attr_type: AttrType, value: Any) -> int:
    if attr_type.is_list and len(value) > _MOST_SHARED:
        return _new_attr(b, name, attr_type, value)
    if (key := (name, attr_type, repr(value))) not in b.shared:
        b.shared[key] = _new_attr(b, name, attr_type, value)
    return b.shared[key]


def _new_attr(b: _Builder, name: str, attr_type: AttrType, value: Any) -> int:
    slot, code, is_list = fields.ATTR_VALUES[attr_type]
    if code == "s":
        stored: Any = b.strings(value) if is_list else b.string(value)
    else:
        stored = b.numbers(value, code) if is_list else (code, value)
    return b.table({fields.AttrField.NAME: b.string(name), fields.AttrField.TYPE: ("i", attr_type), slot: stored})


def _op(b: _Builder, op: Op, numbers: Mapping[Block, int]) -> int:
    """Lite finds attributes and slots by binary search, and reads the number of a block as a plain integer."""
    attrs = [
        _attr(
            b,
            name,
            *(
                (AttrType.INT, numbers[value])
                if isinstance(value, Block)
                else (op.attr_types.get(name, attr_type_of(value)), value)
            ),
        )
        for name, value in sorted(op.attrs.items())
    ]
    field = fields.OpField
    sides = {field.INPUTS: _slots(b, op.inputs), field.OUTPUTS: _slots(b, op.outputs)}
    return b.table({field.TYPE: b.string(op.type), **sides, field.ATTRS: b.vector(attrs)})


def _program(graph: Graph) -> bytes:
    b, field = _Builder(), fields.BlockField
    numbers = {block: number for number, block in enumerate(graph.blocks())}
    parents = {inner: number for block, number in numbers.items() for op in block.ops for inner in op.blocks}
    blocks = [
        b.table(
            {
                field.INDEX: ("i", number),
                field.PARENT: ("i", parents.get(block, -1)),
                field.VARS: b.vector([_var(b, var) for var in block.vars.values()]),
                field.OPS: b.vector([_op(b, op, numbers) for op in block.ops]),
            }
        )
        for block, number in numbers.items()
    ]
    version = b.table({fields.VersionField.NUMBER: ("q", graph.version)})
    return b.finish(b.table({fields.ProgramField.BLOCKS: b.vector(blocks), fields.ProgramField.VERSION: version}))


def _param_head(name: str, entry: Entry) -> bytes:
    """A parameter up to its values. They are built first and empty, which puts their length at the very end."""
    b, field = _Builder(), fields.ParamTensorField
    data, dims = b.numbers((), "b"), b.numbers(entry.shape or (1,), "q")
    tensor = b.table({field.DIMS: dims, field.DATA_TYPE: ("i", entry.code), field.DATA: data})
    tag = {fields.ParamField.TENSOR_TAG: ("B", fields.DENSE_PARAM)}
    param = b.table({fields.ParamField.NAME: b.string(name), **tag, fields.ParamField.TENSOR: tensor})
    return b.finish(param)[:-4] + struct.pack("<I", entry.nbytes)


def write_nb(file: BinaryIO, graph: Graph, release: str) -> None:
    """`graph` comes from `for_lite`. The weights are streamed, each to a multiple of 64 bytes from the start."""
    if len(graph.weights) > _MOST_WEIGHTS:
        raise UnsupportedError(f"a .nb file holds {_MOST_WEIGHTS:,} weights, not {len(graph.weights):,}", graph.name)
    for name, entry in graph.weights.items():
        if entry.nbytes > _MOST_BYTES:
            raise UnsupportedError("a weight of a .nb file must be smaller than 2 GiB", graph.name, name)
    program = _program(graph)
    largest = max((entry.nbytes for entry in graph.weights.values()), default=0)
    position = file.write(fields.FILE_HEADER.pack(_META_VERSION, f"v{release}".encode(), len(program)) + program)
    position += file.write(_PARAMS_HEADER.pack(0, 0, 6, len(graph.weights), largest))
    for name, entry in sorted(graph.weights.items()):
        head = _param_head(name, entry)
        padding = -(position + 8 + len(head)) % _ALIGNMENT
        lengths = struct.pack("<II", 4 + padding + len(head) + entry.nbytes, 4 + padding)
        position += file.write(lengths + bytes(padding) + head) + entry.nbytes
        write_payload(file, entry, name)
