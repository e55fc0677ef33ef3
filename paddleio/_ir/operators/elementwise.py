"""Arithmetic on two tensors, and on a tensor and numbers."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT64, Value
from .functions import is_integral, trunc

ARITHMETIC = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "max": "Max", "min": "Min", "pow": "Pow"}


def aligned(g: Builder, x: Value, y: Value, axis: int) -> tuple[Value, Value]:
    """The operands, ready for NumPy's broadcasting. In Paddle the shorter one starts at `axis` of the longer."""
    y = g.cast(y, x.dtype)
    if axis == -1 or x.rank == y.rank:
        return x, y
    short, long = sorted((x, y), key=lambda value: value.rank)
    missing = long.rank - short.rank - (axis if axis >= 0 else long.rank - short.rank + axis + 1)
    if missing < 0:  # trailing sizes of 1 may hang over the end
        short = g.squeeze(short, *range(short.rank + missing, short.rank))
    elif short.size != 1:
        short = g.unsqueeze(short, *range(short.rank, short.rank + missing))
    return (short, y) if long is y else (x, short)


def _may_trap(y: Value) -> bool:
    """Dividing the lowest integer by -1 stops the whole process."""
    return y.dtype.kind == "i" and (y.const is None or -1 in y.const)


def _divide(g: Builder, x: Value, y: Value) -> Value:
    if not _may_trap(y):
        return g.Div(x, y)
    sign = g.Where(g.Equal(y, -1), y, 1)
    return g.Mul(g.Div(x, g.Mul(y, sign)), sign)


@lowers(*(f"elementwise_{name}" for name in ARITHMETIC))
def arithmetic(g: Builder, x: Value, y: Value, *, axis: int) -> Value:
    name, (x, y) = g.op.type.removeprefix("elementwise_"), aligned(g, x, y, axis)
    return _divide(g, x, y) if name == "div" else g.node(ARITHMETIC[name], x, y)[0]


def _remainder(g: Builder, x: Value, y: Value) -> Value:
    """With the sign of `y`, as in Python."""
    if is_integral(x):
        return g.Mod(x, g.Where(g.Equal(y, -1), 1, y) if _may_trap(y) else y)
    rest = g.Mod(x, y, fmod=1)
    return g.Where(g.Less(g.Mul(rest, g.Sign(y)), 0), g.Add(rest, y), rest)


@lowers("elementwise_mod")
def mod(g: Builder, x: Value, y: Value, *, axis: int, truncates: bool) -> Value:
    x, y = aligned(g, x, y, axis)
    return g.Sub(x, g.Mul(_divide(g, x, y), y)) if is_integral(x) and truncates else _remainder(g, x, y)


@lowers("elementwise_floordiv")
def floordiv(g: Builder, x: Value, y: Value, *, axis: int, truncates: bool) -> Value:
    x, y = aligned(g, x, y, axis)
    if truncates:
        return trunc(g, _divide(g, x, y))
    quotient = _divide(g, g.Sub(x, _remainder(g, x, y)), y)
    return quotient if is_integral(x) else g.Round(quotient)


@lowers("elementwise_fmax", "elementwise_fmin")
def extreme_of_numbers(g: Builder, x: Value, y: Value, *, axis: int) -> Value:
    x, y = aligned(g, x, y, axis)
    wins = g.Greater(x, y) if g.op.type.endswith("max") else g.Less(x, y)
    return g.Where(wins if is_integral(x) else g.Or(wins, g.IsNaN(y)), x, y)


@lowers("elementwise_heaviside")
def heaviside(g: Builder, x: Value, y: Value, *, axis: int) -> Value:
    x, y = aligned(g, x, y, axis)
    return g.Where(g.Equal(x, 0), y, g.cast(g.Greater(x, 0), x.dtype))


@lowers("minus")
def minus(g: Builder, x: Value, y: Value) -> Value:
    return g.Sub(x, y)


@lowers("sum")
def add_all(g: Builder, x: Sequence[Value]) -> Value:
    if any(each.sequence for each in x):
        raise UnsupportedError("a tensor array")
    return functools.reduce(g.Add, x)


@lowers("lerp")
def lerp(g: Builder, x: Value, y: Value, weight: Value) -> Value:
    return g.Add(x, g.Mul(weight, g.Sub(y, x)))


@lowers("atan2")
def atan2(g: Builder, x1: Value, x2: Value) -> Value:
    return g.atan2(*(g.cast(each, FLOAT64) if is_integral(each) else each for each in (x1, x2)))


@lowers("swiglu")
def swiglu(g: Builder, x: Value, y: Value | None = None) -> Value:
    gate, value = (x, y) if y else g.split(x, 2, x.axis(-1))
    return g.Mul(g.Mul(gate, g.Sigmoid(gate)), value)


@lowers("pow")
def power(g: Builder, x: Value, factor_tensor: Value | None = None, *, factor: Value | float) -> Value:
    return g.Pow(x, g.scalar(factor_tensor or factor, x.dtype))


@lowers("clip")
def clip(
    g: Builder,
    x: Value,
    min_: Value | None = None,
    max_: Value | None = None,
    *,
    min: Value | float,
    max: Value | float,
) -> Value:
    return g.Clip(x, _limit(g, min_ or min, x), _limit(g, max_ or max, x))


def _limit(g: Builder, limit: Value | float, x: Value) -> Value:
    if x.dtype.kind in "iu" and not isinstance(limit, Value):  # as a float, the largest integer is out of range
        span = np.iinfo(x.dtype)
        limit = int(max(span.min, min(limit, span.max)))
    return g.scalar(limit, x.dtype)


@lowers("increment")
def increment(g: Builder, x: Value, *, step: float) -> Value:
    return g.Add(x, step)


@lowers("label_smooth")
def label_smooth(g: Builder, x: Value, prior_dist: Value | None = None, *, epsilon: float) -> Value:
    prior = g.flatten(prior_dist) if prior_dist else g.Reciprocal(g.cast(g.dim(x, -1), x.dtype))
    return g.Add(g.Mul(x, 1 - epsilon), g.Mul(prior, epsilon))


def affine(g: Builder, x: Value, factor: Value | float, shift: float = 0.0) -> Value:
    if isinstance(factor, Value) or factor != 1:
        x = g.Mul(x, g.scalar(factor, x.dtype))
    return g.Add(x, shift) if shift else x


@lowers("scale")
def scale(
    g: Builder,
    x: Value,
    scale_tensor: Value | None = None,
    *,
    scale: Value | float,
    bias: float,
    bias_after_scale: bool,
) -> Value:
    factor = scale_tensor or scale
    return affine(g, x, factor, bias) if bias_after_scale else affine(g, affine(g, x, 1, bias), factor)


@lowers("dropout", "dropout_nd")
def dropout(g: Builder, x: Value, *, dropout_prob: float, dropout_implementation: str) -> Value:
    return x if dropout_implementation == "upscale_in_train" else affine(g, x, 1 - dropout_prob)
