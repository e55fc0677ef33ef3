"""The program of a Lite file of meta version 1 or 2, which is a FlatBuffer."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from ..._bytes.storage import Storage
from ..._dtypes import CODE_BY_NUMBER, VarType
from ..._ir.graph import Block, Op, Var
from . import tables as fields
from .common import declare, describe_var, known_attr_type
from .flat_buffer import FlatBuffer, Table


def read_blocks(storage: Storage, start: int, op_types: Container[str] | None) -> tuple[list[Block], int]:
    """The blocks, with sub-blocks still as numbers, and Paddle's version. Only `op_types` are read, if given."""
    program = FlatBuffer(storage, start, storage.size - start, "the program").preload().root()
    blocks = []
    for table in program.tables(fields.ProgramField.BLOCKS):
        block = Block()
        for var in map(_var, table.tables(fields.BlockField.VARS)):
            declare(block, var)
        for op in table.tables(fields.BlockField.OPS):
            op_type = op.string(fields.OpField.TYPE)
            if op_types is None or op_type in op_types:
                block.ops.append(_op(op, op_type, storage.name))
        blocks.append(block)
    return blocks, program.table(fields.ProgramField.VERSION).scalar(fields.VersionField.NUMBER, "q")


def _var(table: Table) -> Var:
    var_type = table.table(fields.VarField.TYPE)
    kind = CODE_BY_NUMBER.get(var_type.scalar(fields.VarTypeField.KIND, "i"), VarType.RAW)
    var = Var(table.string(fields.VarField.NAME), kind=kind, persistable=table.scalar(fields.VarField.PERSISTABLE, "?"))
    if kind is VarType.SELECTED_ROWS:
        desc = var_type.table(fields.VarTypeField.SELECTED_ROWS)
    else:
        is_array = kind is VarType.DENSE_TENSOR_ARRAY
        lod_desc = var_type.table(fields.VarTypeField.TENSOR_ARRAY if is_array else fields.VarTypeField.DENSE_TENSOR)
        desc = lod_desc.table(fields.LodDescField.TENSOR)
        var.lod_level = lod_desc.scalar(fields.LodDescField.LOD_LEVEL, "i")
    if desc:
        code = CODE_BY_NUMBER.get(desc.scalar(fields.TensorDescField.DATA_TYPE, "i"))
        describe_var(var, code, desc.scalars(fields.TensorDescField.DIMS, "q"))
    return var


def _slots(op: Table, side: int) -> dict[str, list[str]]:
    return {
        slot.string(fields.SlotField.PARAMETER): slot.strings(fields.SlotField.ARGUMENTS) for slot in op.tables(side)
    }


def _op(table: Table, op_type: str, file: str) -> Op:
    op = Op(op_type, _slots(table, fields.OpField.INPUTS), _slots(table, fields.OpField.OUTPUTS))
    op.is_target = table.scalar(fields.OpField.IS_TARGET, "?") or None
    for attr in table.tables(fields.OpField.ATTRS):
        name = attr.string(fields.AttrField.NAME)
        op.attr_types[name] = attr_type = known_attr_type(attr.scalar(fields.AttrField.TYPE, "i"), name, op, file)
        op.attrs[name] = _value(attr, *fields.ATTR_VALUES[attr_type])
    return op


def _value(attr: Table, slot: int, code: str, is_list: bool) -> Any:
    if code == "s":
        return attr.strings(slot) if is_list else attr.string(slot)
    return list(attr.scalars(slot, code)) if is_list else attr.scalar(slot, code)
