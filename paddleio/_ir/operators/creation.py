"""Operators that make, copy, measure or convert a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._dtypes import VarType
from ..literals import exact_number, listed_elements
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT64, INT32, INT64, Ints, Value


@lowers("assign")
def assign(g: Builder, x: Value) -> Value:
    return x


@lowers("cast")
def cast(g: Builder, x: Value, *, out_dtype: int) -> Value:
    return g.cast(x, out_dtype)


@lowers("shape", lod=False)
def shape(g: Builder, input: Value) -> Value:
    return g.cast(g.shape(input), INT32)


@lowers("fill_constant", "empty", lod=False)
def fill_constant(
    g: Builder,
    value_tensor: Value | None = None,
    shape_tensor: Value | None = None,
    shape_tensor_list: Sequence[Value] = (),
    *,
    shape: Ints,
    value: Value | float = 0.0,
    str_value: str = "",
    dtype: int,
) -> Value:
    sizes = g.ints(shape_tensor, g.one_each(shape_tensor_list), shape)
    return g.full(sizes, value_tensor or exact_number(value, str_value), dtype)


def with_batch_size(g: Builder, shape: Sequence[int], x: Value, source: int, target: int) -> Value:
    size = g.Sub(g.dim(x.offsets(), 0), 1) if x.lod and source == 0 else g.dim(x, source)
    return g.ints([*shape[:target], size, *shape[target + 1 :]])


@lowers("fill_constant_batch_size_like", lod=False)
def fill_like_batch(
    g: Builder,
    input: Value,
    *,
    shape: Sequence[int],
    input_dim_idx: int,
    output_dim_idx: int,
    value: float,
    str_value: str,
    dtype: int,
) -> Value:
    return g.full(
        with_batch_size(g, shape, input, input_dim_idx, output_dim_idx), exact_number(value, str_value), dtype
    )


@lowers("fill_any_like", "fill_any", "fill_zeros_like", "fill_zeros_like2")
def fill_like(g: Builder, x: Value, *, value: Value | float = 0.0, dtype: int = -1) -> Value:
    return g.full(g.shape(x), value, x.dtype if dtype < 0 else dtype)


def listed_values(g: Builder, shape: Sequence[int], dtype: Any) -> Value:
    return g.cast(np.array(listed_elements(g.op)).reshape(shape), dtype)


@lowers("assign_value")
def assign_value(g: Builder, *, shape: Sequence[int], dtype: int) -> Value:
    return listed_values(g, shape, dtype)


@lowers("fill")
def fill(g: Builder, *, value: Sequence[float], shape: Sequence[int], dtype: int) -> Value:
    return g.cast(np.reshape(value, shape), dtype)


@lowers("size", lod=False)
def size(g: Builder, input: Value) -> Value:
    return g.Size(input)


@lowers("range", lod=False)
def arange(g: Builder, start: Value, end: Value, step: Value) -> Value:
    return g.Range(*(g.scalar(bound, start.dtype) for bound in (start, end, step)))


@lowers("range_v2", lod=False)
def closed_range(g: Builder, start: Value, end: Value, step: Value) -> Value:
    """It includes `end`, if a step lands there."""
    first, last, stride = (g.scalar(bound, start.dtype) for bound in (start, end, step))
    count = g.Add(g.cast(g.Div(g.Sub(last, first), stride), INT64), 1)
    return g.Add(first, g.Mul(g.cast(g.arange(count), start.dtype), stride))


def _evenly(g: Builder, start: Value, stop: Value, num: Value, dtype: int) -> Value:
    """As in Paddle, the second half counts back from `stop`, which is therefore exact."""
    first, last = (g.cast(g.scalar(bound, dtype), FLOAT64) for bound in (start, stop))
    count = g.scalar(num, INT64)
    steps, gaps = g.arange(count), g.Sub(count, 1)
    step = g.Div(g.Sub(last, first), g.cast(g.Max(gaps, 1), FLOAT64))
    rising = g.Add(first, g.Mul(step, g.cast(steps, FLOAT64)))
    falling = g.Sub(last, g.Mul(step, g.cast(g.Sub(gaps, steps), FLOAT64)))
    return g.Where(g.Less(steps, g.Max(g.Div(count, 2), 1)), rising, falling)


@lowers("linspace", lod=False)
def linspace(g: Builder, start: Value, stop: Value, num: Value, *, dtype: int) -> Value:
    dtype = VarType.from_dtype(start.dtype) if dtype < 0 else dtype
    return g.cast(_evenly(g, start, stop, num, dtype), dtype)


@lowers("logspace", lod=False)
def logspace(g: Builder, start: Value, stop: Value, num: Value, base: Value, *, dtype: int) -> Value:
    return g.cast(g.Pow(g.cast(g.scalar(base, dtype), FLOAT64), _evenly(g, start, stop, num, dtype)), dtype)


@lowers("one_hot_v2", "one_hot")
def one_hot(g: Builder, x: Value, depth_tensor: Value | None = None, *, depth: Value | int, dtype: int) -> Value:
    column = x if g.op.type == "one_hot" else g.unsqueeze(x, -1)
    return g.cast(g.Equal(g.cast(column, INT64), g.arange(depth_tensor or depth)), dtype)
