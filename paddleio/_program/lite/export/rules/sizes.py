"""Taking a size from where it arose. Lowerings pack sizes into int64 vectors, and Lite wants them singly in int32."""

from __future__ import annotations

import bisect
import itertools

from ....._dtypes import VarType
from ....._ir.graph import Op
from ..editor import LiteEditor, operand
from ..signatures import INT32, INT64
from .shorthands import part


def _length(e: LiteEditor, name: str) -> int | None:
    shape, is_plain = e.free_shape(name), e.dtype(name) in (INT32, INT64) and not e.value(name).lod_level
    return shape[0] if len(shape) == 1 and is_plain and e.value(name).kind is VarType.DENSE_TENSOR else None


def window_of(e: LiteEditor, op: Op) -> range:
    """The places that it takes, if it is a plain slice of a vector of integers whose length is known, or else none."""
    if op.type != "slice" or len(op.inputs) > 1 or len(op.attrs["axes"]) != 1 or op.attrs["decrease_axis"]:
        return range(0)
    return range(_length(e, operand(op, "Input")) or 0)[op.attrs["starts"][0] : op.attrs["ends"][0]]


def origin(e: LiteEditor, vector: str, at: int, code: VarType) -> tuple[str, int]:
    """The earliest vector, and the place in it, that gives this element once it is cast to `code`."""
    while (op := e.value(vector).producer) and not op.obstacle:
        if op.type == "cast" and _length(e, operand(op)) and e.dtype(vector) in (code, INT64):
            vector = operand(op)
        elif window := window_of(e, op):
            vector, at = operand(op, "Input"), window[at]
        elif op.type == "concat" and all(lengths := [_length(e, name) or 0 for name in op.inputs["X"]]):
            starts = [0, *itertools.accumulate(lengths)]
            which = bisect.bisect(starts, at) - 1
            vector, at = op.inputs["X"][which], at - starts[which]
        else:
            break
    return vector, at


def element(e: LiteEditor, vector: str, at: int, code: VarType) -> str:
    return e.cast(vector if _length(e, vector) == 1 else part(e, vector, 0, at, at + 1), code)


def is_size_of(e: LiteEditor, vector: str, x: str) -> bool:
    maker = e.value(vector).producer
    return bool(maker and maker.type == "shape" and operand(maker, "Input") == x)
