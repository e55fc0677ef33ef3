"""Reductions, running totals and norms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import BOOL, INT32, INT64, Value

_KINDS = {f"reduce_{name}": name.removeprefix("a").title() for name in "sum mean prod max min amax amin".split()}


def all_of(g: Builder, x: Value, axes: Sequence[int] = (), *, keep: bool = False) -> Value:
    return g.Greater(g.reduce("Min", g.cast(g.cast(x, BOOL), INT32), axes, keep=keep), 0)


@lowers(*_KINDS, "reduce_all", "reduce_any", "frobenius_norm")
def reduce(
    g: Builder,
    x: Value,
    axis_tensor: Value | None = None,
    axis_tensor_list: Sequence[Value] = (),
    *,
    dim: Sequence[int],
    keep_dim: bool,
    reduce_all: bool,
    out_dtype: int,
    keeps_int32: bool = False,
) -> Value:
    axes = [] if reduce_all else g.known(g.ints(axis_tensor, axis_tensor_list, dim), "axes")
    if g.op.type == "reduce_all":
        return all_of(g, x, axes, keep=keep_dim)
    if g.op.type == "reduce_any":
        return g.Greater(g.reduce("Max", g.cast(g.cast(x, BOOL), INT32), axes, keep=keep_dim), 0)
    if out_dtype >= 0:
        x = g.cast(x, out_dtype)
    elif g.op.type == "reduce_sum" and x.dtype in (BOOL, INT32):
        x = g.cast(x, INT32 if keeps_int32 else INT64)
    return g.reduce(_KINDS.get(g.op.type, "L2"), x, axes, keep=keep_dim)


_OF_EVERYTHING = {"mean": "Mean", "l1_norm": "L1", "squared_l2_norm": "SumSquare"}


@lowers(*_OF_EVERYTHING, lod=False)
def reduce_everything(g: Builder, x: Value) -> Value:
    y = g.reduce(_OF_EVERYTHING[g.op.type], x)
    return g.reshape(y, [1]) if g.op.type == "squared_l2_norm" else y


@lowers("reduce_as", lod=False)
def reduce_as(g: Builder, x: Value, target: Value) -> Value:
    """Sums over the axes along which `target` would be broadcast."""
    extra = x.rank - target.rank
    y = g.reduce("Sum", x, range(extra)) if extra else x
    for axis, size in enumerate(target.dims):
        if size == 1:
            y = g.reduce("Sum", y, [axis], keep=True)
        elif size is None:
            wanted = g.dim(target, axis)
            y = g.slice(g.Where(g.Equal(wanted, 1), g.reduce("Sum", y, [axis], keep=True), y), axis, 0, wanted)
    return y


@lowers("logsumexp")
def logsumexp(g: Builder, x: Value, *, axis: Sequence[int], keepdim: bool, reduce_all: bool) -> Value:
    return g.reduce("LogSumExp", x, () if reduce_all else axis, keep=keepdim)


@lowers("var", "std")
def variance(g: Builder, x: Value, *, axis: Sequence[int], keepdim: bool, correction: float) -> Value:
    centred = g.Sub(x, g.reduce("Mean", x, axis, keep=True))
    count = g.reduce("Prod", g.Gather(g.shape(x), axis)) if axis and x.rank else g.Size(x)
    freedom = g.Sub(g.cast(count, x.dtype), correction)
    share = g.Where(g.Less(freedom, 0), 0, g.Reciprocal(freedom))
    y = g.Mul(g.reduce("Sum", g.Mul(centred, centred), axis, keep=keepdim), share)
    return g.Sqrt(y) if g.op.type == "std" else y


def _norm(g: Builder, x: Value, order: float, axes: Sequence[int], *, keep: bool) -> Value:
    if order in (1, 2):
        return g.reduce(f"L{order:.0f}", x, axes, keep=keep)
    if math.isinf(order):
        return g.reduce("Max" if order > 0 else "Min", g.Abs(x), axes, keep=keep)
    if order == 0:
        return g.reduce("Sum", g.cast(g.cast(x, BOOL), x.dtype), axes, keep=keep)
    return g.Pow(g.reduce("Sum", g.Pow(g.Abs(x), order), axes, keep=keep), 1 / order)


@lowers("p_norm")
def p_norm(g: Builder, x: Value, *, porder: float, axis: int, keepdim: bool, asvector: bool) -> Value:
    return _norm(g, x, porder, [] if asvector else [axis], keep=keepdim)


@lowers("dist", lod=False)
def dist(g: Builder, x: Value, y: Value, *, p: float) -> Value:
    return _norm(g, g.Sub(x, y), p, (), keep=False)


@lowers("norm")
def normalise(g: Builder, x: Value, *, axis: int, epsilon: float) -> tuple[Value, Value]:
    length = g.Sqrt(g.Add(g.reduce("SumSquare", x, [axis], keep=True), epsilon))
    return g.Div(x, length), length


@lowers("cos_sim")
def cosine_similarity(g: Builder, x: Value, y: Value) -> Value:
    x, y = g.Flatten(x, axis=1), g.Flatten(y, axis=1)
    lengths = g.Mul(*(g.reduce("L2", each, [1], keep=True) for each in (x, y)))
    return g.Div(g.reduce("Sum", g.Mul(x, y), [1], keep=True), lengths)


@lowers("clip_by_norm")
def clip_by_norm(g: Builder, x: Value, *, max_norm: float) -> Value:
    return g.Mul(x, g.Div(max_norm, g.Max(g.reduce("L2", x), max_norm)))


@lowers("renorm")
def renorm(g: Builder, x: Value, *, p: float, axis: int, max_norm: float) -> Value:
    rows = g.unsqueeze(x, -1)  # so that a vector has another axis to reduce
    length = _norm(g, rows, p, [at for at in range(rows.rank) if at != x.axis(axis)], keep=True)
    return g.Mul(x, g.squeeze(g.Div(max_norm, g.Max(length, max_norm)), -1))


@lowers("cumsum")
def cumsum(g: Builder, x: Value, *, axis: Value | int, flatten: bool, exclusive: bool, reverse: bool) -> Value:
    if x.shape == () and not flatten:
        return g.scalar(cumsum(g, x, axis=0, flatten=True, exclusive=exclusive, reverse=reverse))
    x, axis = (g.flatten(x), 0) if flatten else (x, axis)
    return g.CumSum(x, g.scalar(axis, INT64), exclusive=int(exclusive), reverse=int(reverse))


def _running(
    g: Builder,
    x: Value,
    axis: int,
    start: float,
    combine: Callable[[Value, Value], Value],
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    rows = g.move_axis(x, axis, 0) if x.rank else g.flatten(x)
    with g.body() as body:
        so_far, row = (g.parameter(x.dtype, rows.dims[1:]) for _ in range(2))
        combined = combine(so_far, row)
        body.outputs = [combined, so_far if exclusive else combined]
    directions: dict[str, Any] = {f"scan_{side}_directions": [int(reverse)] for side in ("input", "output")}
    _, y = g.node("Scan", g.full(g.shape(rows, 1), start, x.dtype), rows, body=body, num_scan_inputs=1, **directions)
    return g.move_axis(y.typed(rows.shape), 0, axis) if x.rank else g.scalar(y)


@lowers("cumprod")
def cumprod(g: Builder, x: Value, *, dim: int, exclusive: bool, reverse: bool) -> Value:
    return _running(g, x, dim, 1, g.Mul, exclusive=exclusive, reverse=reverse)


@lowers("logcumsumexp")
def logcumsumexp(g: Builder, x: Value, *, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Value:
    def combine(a: Value, b: Value) -> Value:
        return g.reduce("LogSumExp", g.stack([a, b], 0), [0])

    x, axis = (g.flatten(x), 0) if flatten else (x, axis)
    return _running(g, x, axis, float(np.finfo(x.dtype).min), combine, exclusive=exclusive, reverse=reverse)


@lowers("cummax", "cummin")
def running_extreme(g: Builder, x: Value, *, axis: int, dtype: int) -> tuple[Value, Value]:
    """Of equal elements, the last one gives the index."""
    low, high = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind == "i" else (-math.inf, math.inf)
    y = _running(g, x, axis, low, g.Max) if g.op.type == "cummax" else _running(g, x, axis, high, g.Min)
    is_record = g.Equal(x, y) if x.dtype.kind == "i" else g.Or(g.Equal(x, y), g.IsNaN(x))
    places = g.along(g.arange(g.dim(x, axis)), axis, x.rank) if x.rank else g.const(0)
    return y, g.cast(_running(g, g.Where(is_record, places, 0), axis, 0, g.Max), dtype)
