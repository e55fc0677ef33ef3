"""Lite can make, copy and reshape an empty tensor, and tell its sizes. Its other kernels mishandle it."""

from __future__ import annotations

import numpy as np

from ....._dtypes import VarType
from ....._ir.graph import OWN_TYPES, Op
from ....._ir.rewriting import Replacement, results_of
from ..editor import LiteEditor, operand, result

_HARMLESS = frozenset({"assign", "shape", "reshape2", "squeeze2", "unsqueeze2", "fill_constant", *OWN_TYPES})


def _is_empty(e: LiteEditor, name: str) -> bool:
    return 0 in (e.shape(name) or ()) and e.value(name).kind is VarType.DENSE_TENSOR


def emptied(e: LiteEditor, x: str, axes: list[bool]) -> str:
    """A tensor like `x`, but with the size 0 on these axes."""
    sizes = e.add("elementwise_mul", e.add("shape", x), np.logical_not(axes).astype(np.int32))
    return e.add("fill_constant", ShapeTensor=sizes, dtype=int(e.dtype(x)))


def without_empty_tensors(e: LiteEditor, op: Op) -> Replacement | None:
    if op.type in _HARMLESS or not any(_is_empty(e, name) for name in (*op.reads(), *filter(None, results_of(op)))):
        return None
    if op.type == "concat" and (parts := [name for name in op.inputs["X"] if not _is_empty(e, name)]):
        return e.again(op, X=parts)
    if op.type in ("tile", "transpose2") and _is_empty(e, x := operand(op)):  # a stand-in shows the other sizes
        sizes = e.add("elementwise_add", e.add("shape", x), np.equal(e.dims(x), 0).astype(np.int32))
        stand_in = e.add("fill_constant", ShapeTensor=sizes, dtype=int(e.dtype(x)))
        return emptied(e, result(e.again(op, X=stand_in)), [size == 0 for size in e.dims(result(op))])
    return None if op.type == "slice" and not _is_empty(e, operand(op, "Input")) else e.decomposed(op, op.type)
