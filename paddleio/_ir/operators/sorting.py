"""Sorting, searching and counting."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..._dtypes import VarType
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import BOOL, FLOAT32, FLOAT64, INT64, Value
from .reductions import all_of


@lowers("arg_max", "arg_min")
def arg_extreme(g: Builder, x: Value, *, axis: int, keepdims: bool, flatten: bool, dtype: int) -> Value:
    find = g.ArgMax if g.op.type == "arg_max" else g.ArgMin
    if flatten or x.rank == 0:
        y = g.reshape(find(g.flatten(x)), [1] * x.rank if keepdims else [])
    else:
        y = find(x, axis=axis, keepdims=int(keepdims))
    return g.cast(y, INT64 if dtype < 0 else dtype)


@lowers("top_k_v2")
def top_k(
    g: Builder, x: Value, k_: Value | None = None, *, k: Value | int, axis: int, largest: bool
) -> tuple[Value, Value]:
    if x.shape == ():
        return x, g.const(0)
    values, indices = g.node("TopK", x, g.ints(k_, k), axis=axis, largest=int(largest))
    return values, indices


@lowers("argsort")
def argsort(g: Builder, x: Value, *, axis: int, descending: bool) -> tuple[Value, Value]:
    values, indices = top_k(g, x, k=g.dim(x, axis) if x.rank else 1, axis=axis, largest=descending)
    return values.typed(x.shape), indices.typed(x.shape)


@lowers("kthvalue")
def kthvalue(g: Builder, x: Value, *, k: int, axis: int, keepdim: bool) -> tuple[Value, ...]:
    smallest = top_k(g, x, k=k, axis=axis, largest=False)
    return tuple(g.Gather(y, [-1] if keepdim else -1, axis=axis) if x.rank else y for y in smallest)


def _search(g: Builder, rows: Value, values: Value, *, right: bool) -> Value:
    """A binary search along the last axis, which tries each bit of the answer from the highest."""
    size = g.dim(rows, -1)
    bits = g.cast(g.Add(g.Div(g.Log(g.cast(g.Add(size, 1), FLOAT64)), math.log(2)), 1), INT64)
    with g.body() as body:
        _, going = g.parameter(INT64, ()), g.parameter(BOOL, ())
        found, bit = g.parameter(INT64, values.shape), g.parameter(INT64, ())
        tried = g.Min(g.Add(found, bit), size)
        place = g.Sub(tried, 1)
        probe = g.Gather(rows, place) if rows.rank == 1 else g.GatherElements(rows, place, axis=-1)
        too_far = g.Greater(probe, values) if right else g.GreaterOrEqual(probe, values)
        body.outputs = [going, g.Where(too_far, found, tried), g.Div(bit, 2)]
    start = g.full(g.shape(values), 0, INT64)
    return g.Loop(bits, g.Greater(size, 0), start, g.Pow(2, g.Sub(bits, 1)), body=body).typed(values.shape)


@lowers("searchsorted", lod=False)
def searchsorted(g: Builder, sorted_sequence: Value, values: Value, *, out_int32: bool, right: bool) -> Value:
    dtype = values.dtype if values.dtype == sorted_sequence.dtype else FLOAT64
    found = _search(g, g.cast(sorted_sequence, dtype), g.cast(values, dtype), right=right)
    return g.cast(found, VarType.INT32 if out_int32 else INT64)


@lowers("mode")
def mode(g: Builder, x: Value, *, axis: int, keepdim: bool) -> tuple[Value, ...]:
    """The smallest of the commonest values, and the last place that it is in."""
    if x.rank == 0:
        return x, g.const(0)
    ordered, places = argsort(g, g.move_axis(x, axis, -1), axis=-1, descending=False)
    rank_in_run = g.Sub(g.arange(g.dim(x, axis)), _search(g, ordered, ordered, right=False))
    best = g.ArgMax(rank_in_run, axis=-1)
    picked = (g.GatherElements(y, best, axis=-1) for y in (ordered, places))
    return tuple(g.move_axis(y, -1, axis) if keepdim else g.squeeze(y, -1) for y in picked)


@lowers("unique", lod=False)
def unique(g: Builder, x: Value, *, axis: Sequence[int], dtype: int, is_sorted: bool) -> tuple[Value, ...]:
    x, along = (x, x.axis(axis[0])) if axis else (g.flatten(x), 0)
    swap = [{0: along, along: 0}.get(at, at) for at in range(x.rank)]  # it decides how Paddle orders the slices
    values, *indices = g.node(
        "Unique", g.transpose(x, swap), axis=0 if axis else None, sorted=int(is_sorted), results=4
    )
    return g.transpose(values, swap), *(g.cast(each, dtype) for each in indices)


@lowers("unique_with_counts", lod=False)
def unique_with_counts(g: Builder, x: Value, *, dtype: int) -> tuple[Value, ...]:
    values, _, inverse, counts = unique(g, x, axis=(), dtype=dtype, is_sorted=False)
    return values, inverse, counts


@lowers("unique_consecutive", lod=False)
def unique_consecutive(g: Builder, x: Value, *, axis: Sequence[int], dtype: int) -> tuple[Value, ...]:
    x, along = (x, x.axis(axis[0])) if axis else (g.flatten(x), 0)
    rows = g.Flatten(g.move_axis(x, along, 0), axis=1)
    changes = g.Not(all_of(g, g.Equal(g.slice(rows, 0, 1), g.slice(rows, 0, 0, -1)), [1]))
    is_first = g.slice(g.concat([g.const([True]), changes], 0), 0, 0, g.dim(rows, 0))
    starts = g.Gather(g.NonZero(is_first), 0)
    counts = g.Sub(g.slice(g.ints([starts, g.dim(rows, 0)]), 0, 1), starts)
    inverse = g.Sub(g.CumSum(g.cast(is_first, INT64), 0), 1)
    return g.Gather(x, starts, axis=along), g.cast(inverse, dtype), g.cast(counts, dtype)


@lowers("bincount", lod=False)
def bincount(g: Builder, x: Value, weights: Value | None = None, *, minlength: Value | int) -> Value:
    bins = g.ints(x)
    length = g.reduce("Max", g.ints([g.Add(bins, 1), minlength]), keep=True)
    if weights is None:
        weights = g.full(g.shape(bins), 1, INT64)
    elif weights.dtype.kind != "f":
        weights = g.cast(weights, FLOAT64)
    return g.ScatterElements(g.full(length, 0, weights.dtype), bins, weights, reduction="add")


@lowers("histogram", lod=False)
def histogram(
    g: Builder,
    x: Value,
    weight: Value | None = None,
    *,
    bins: int,
    min: int,
    max: int,
    float_min: float,
    float_max: float,
    density: bool,
) -> Value:
    """Paddle 2 has whole bounds, and Paddle 3 any. Equal ones stand for those of `x`."""
    x, bounds = g.flatten(x), np.array([min or float_min, max or float_max]).astype(x.dtype)
    low, high = (g.reduce("Min", x), g.reduce("Max", x)) if bounds[0] == bounds[1] else map(g.const, bounds)
    margin = g.cast(g.Equal(low, high), x.dtype)
    low, high = g.Sub(low, margin), g.Add(high, margin)
    places = g.Clip(g.cast(g.Div(g.Mul(g.Sub(x, low), bins), g.Sub(high, low)), INT64), 0, bins - 1)
    inside, dtype = g.And(g.GreaterOrEqual(x, low), g.LessOrEqual(x, high)), FLOAT32 if weight or density else INT64
    amounts = g.Where(inside, g.cast(g.flatten(weight), dtype), 0) if weight else g.cast(inside, dtype)
    totals = g.ScatterElements(g.full([bins], 0, dtype), places, amounts, reduction="add")
    if not density:
        return totals
    return g.Mul(totals, g.Div(g.Div(bins, g.cast(g.Sub(high, low), dtype)), g.reduce("Sum", totals)))
