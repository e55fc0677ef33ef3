"""What Lite's two encodings of a program have in common."""

from __future__ import annotations

from ..._dtypes import WIDTHS, Shape, VarType
from ..._errors import UnsupportedError
from ..._ir.graph import AttrType, Block, Op, Var
from .tables import ATTR_VALUES

_ATTR_TYPES = {attr_type.value: attr_type for attr_type in ATTR_VALUES}


def known_attr_type(number: int, name: str, op: Op, file: str) -> AttrType:
    if number not in _ATTR_TYPES:
        raise UnsupportedError(f"attribute {name} of {op.type} has the unknown type {number}", file)
    return _ATTR_TYPES[number]


def describe_var(var: Var, code: VarType | None, dims: Shape) -> None:
    """Where the optimiser knows nothing it writes no dims, and the type code 0, which is also that of bool."""
    var.shape = dims or None
    var.data_type = code if code in WIDTHS and (dims or code is not VarType.BOOL) else None


def declare(block: Block, var: Var) -> None:
    """Old optimisers declare a variable once for each use."""
    first = block.vars.setdefault(var.name, var)
    first.persistable |= var.persistable
    if first.shape is None and var.shape is not None:
        first.data_type, first.shape = var.data_type, var.shape
