"""Medians."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import BOOL, INT32, INT64, Value
from .sorting import argsort


def _merged_last(g: Builder, x: Value, axes: Sequence[int]) -> Value:
    """These axes as one, which comes last."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    return g.flatten(g.transpose(x, [*kept, *axes]), len(kept))


def _middles(g: Builder, rows: Value, is_gap: Value) -> tuple[Value, Value]:
    """The places of the lower and the upper middle of each row's numbers, and how many those are."""
    count = g.reduce("Sum", g.cast(g.Not(is_gap), INT64), [-1], keep=True)
    keys = g.Where(is_gap, np.inf, g.Min(rows, np.finfo(rows.dtype).max)) if rows.dtype.kind == "f" else rows
    _, order = argsort(g, keys, axis=-1, descending=False)
    return g.GatherElements(order, g.Div(g.Max(g.Add(count, [-1, 0]), 0), 2), axis=-1), count


@lowers("median", "nanmedian", lod=False)
def median(g: Builder, x: Value, *, axis: Sequence[int], keepdim: bool, mode: str) -> tuple[Value, Value]:
    """The mode "min" takes the lower middle, and "avg" the mean of both, whose places it gives along a further axis."""
    axes = sorted(set(map(x.axis, axis))) if axis and x.rank else list(range(x.rank))
    rows = _merged_last(g, x, axes)
    length = g.dim(rows, -1)
    if x.dtype.kind == "f" and not rows.dims[-1]:  # the median of nothing is NaN
        rows = g.Pad(rows, [*[0] * (2 * rows.rank - 1), 1], np.nan)
    is_gap = g.IsNaN(rows) if x.dtype.kind == "f" else g.full(g.shape(rows), False, BOOL)
    places, count = _middles(g, rows, is_gap)
    if g.op.type == "median":
        places = g.Where(g.Less(count, length), g.ArgMax(g.cast(is_gap, INT32), axis=-1), places)
    middles = g.GatherElements(rows, places, axis=-1)
    if g.op.type == "nanmedian":
        places = g.Where(g.Equal(count, 0), -1, places)
    lower, upper = (g.Gather(middles, at, axis=-1) for at in (0, 1))
    if mode == "min":
        y, places = lower, g.Gather(places, 0, axis=-1)
    else:
        y = g.Where(g.Equal(lower, upper), lower, g.Div(g.Add(lower, upper), 2))
    return (g.unsqueeze(y, *axes), g.unsqueeze(places, *axes)) if keepdim else (y, places)
