"""From the tables of a Lite program, in either encoding, to blocks."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from ..._dtypes import CODE_BY_NUMBER, WIDTHS, VarType
from ..._errors import UnsupportedError
from ..._ir.graph import AttrType, Block, Op, Var
from .tables import TABLES

_ATTR_TYPES = {attr_type.value: attr_type for attr_type in AttrType if attr_type.name in TABLES["Attr"]}
_DESCRIBED_IN = {kind: kind.name for kind in (VarType.SELECTED_ROWS, VarType.DENSE_TENSOR_ARRAY)}


def block_of(table: Any, op_types: Container[str] | None, file: str) -> Block:
    """With its sub-blocks still as numbers. Only `op_types` are read, if given."""
    block = Block([_op(op, file) for op in table["ops"] if op_types is None or op["type"] in op_types])
    for var in map(_var, table["vars"]):
        first = block.vars.setdefault(var.name, var)  # old optimisers declare a variable once for each use
        first.persistable |= var.persistable
        if first.shape is None and var.shape is not None:
            first.data_type, first.shape = var.data_type, var.shape
    return block


def _var(table: Any) -> Var:
    """Where the optimiser knows nothing it writes no dims, and the type code 0, which is also that of bool."""
    var_type = table["type"]
    var = Var(table["name"], kind=CODE_BY_NUMBER.get(var_type["kind"], VarType.RAW), persistable=table["persistable"])
    desc = var_type[_DESCRIBED_IN.get(var.kind, "DENSE_TENSOR")]
    if var.kind is not VarType.SELECTED_ROWS:
        desc, var.lod_level = desc["tensor"], desc["lod_level"]
    code, var.shape = CODE_BY_NUMBER.get(desc["data_type"]), tuple(desc["dims"]) or None
    var.data_type = code if code in WIDTHS and (var.shape or code is not VarType.BOOL) else None
    return var


def _op(table: Any, file: str) -> Op:
    sides = ({slot["parameter"]: slot["arguments"] for slot in table[side]} for side in ("inputs", "outputs"))
    op = Op(table["type"], next(sides), next(sides), is_target=table["is_target"] or None)
    for attr in table["attrs"]:
        name, number = attr["name"], attr["type"]
        if number not in _ATTR_TYPES:
            raise UnsupportedError(f"attribute {name} of {op.type} has the unknown type {number}", file)
        op.attr_types[name] = attr_type = _ATTR_TYPES[number]
        op.attrs[name] = attr[attr_type.name]
    return op
