"""Arithmetic, comparisons and reductions."""

from __future__ import annotations

import functools
import math

import numpy as np

from ..primitives.shorthands import TensorOps
from ..primitives.value import INT32, Node, Value
from .rules import simplifies

_MOST_FACTORS = 9  # as many as a shape has


@simplifies("Neg")
def negative(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Mul(x, -1)


@simplifies("Abs")
def magnitude(g: TensorOps, x: Value, *, node: Node) -> Value | None:
    """Not of floats, where it could leave the sign of a zero."""
    return {"u": x, "i": g.Max(x, g.Neg(x))}.get(x.dtype.kind)


@simplifies("Sign")
def sign(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Sub(g.cast(g.Greater(x, 0), x.dtype), g.cast(g.Less(x, 0), x.dtype))


@simplifies("Sum")
def total(g: TensorOps, *xs: Value, node: Node) -> Value:
    return functools.reduce(g.Add, xs)


@simplifies("Max Min")
def extreme(g: TensorOps, *xs: Value, node: Node) -> Value:
    beats = g.Greater if node.type == "Max" else g.Less
    return functools.reduce(lambda a, b: g.Where(beats(a, b), a, b), xs)


@simplifies("Clip")
def clip(g: TensorOps, x: Value, low: Value | None = None, high: Value | None = None, *, node: Node) -> Value:
    x = g.Max(x, low) if low else x
    return g.Min(x, high) if high else x


@simplifies("Pow")
def whole_power(g: TensorOps, x: Value, exponent: Value, *, node: Node) -> Value | None:
    """By squaring. From the exponent 62 on, each base but 0, 1 and -1 overflows, so only the parity matters."""
    if x.dtype.kind == "f":
        return None
    exponent = g.cast(exponent, x.dtype)
    bits, y, square = g.Min(g.Abs(exponent), g.Add(g.Mod(exponent, 2), 62)), g.cast(1, x.dtype), x
    for _ in range(6):
        y = g.Mul(y, g.Add(g.Mul(g.Sub(square, 1), g.Mod(bits, 2)), 1))
        bits, square = g.Div(bits, 2), g.Mul(square, square)
    return g.Mul(y, g.cast(g.Or(g.GreaterOrEqual(exponent, 0), g.Equal(g.Abs(x), 1)), x.dtype))


def halves(g: TensorOps, x: Value) -> tuple[Value, Value]:
    """Two terms with half of the digits each, so that their products are exact."""
    spread = g.Mul(x, 2.0 ** math.ceil((np.finfo(x.dtype).nmant + 1) / 2) + 1)
    high = g.Sub(spread, g.Sub(spread, x))
    return high, g.Sub(x, high)


@simplifies("Mod")
def remainder(g: TensorOps, x: Value, y: Value, *, node: Node) -> Value | None:
    """The multiple is taken off with its rounding error, so this is exact while the quotient's units are."""
    if x.dtype.kind != "f":
        return None
    rest, divisor = g.Abs(x), g.Abs(y)
    count = g.Floor(g.Div(rest, divisor))
    multiple, counts, divisors = g.Mul(count, divisor), halves(g, count), halves(g, divisor)
    error = functools.reduce(g.Add, (g.Mul(a, b) for a in counts for b in divisors), g.Neg(multiple))
    left = g.Sub(g.Sub(rest, multiple), error)
    left = g.Sub(left, g.Mul(g.Floor(g.Div(left, divisor)), divisor))
    return g.Where(g.Less(rest, divisor), x, g.Mul(left, g.Sign(x)))


@simplifies("Equal")
def equal(g: TensorOps, a: Value, b: Value, *, node: Node) -> Value:
    return g.And(g.LessOrEqual(a, b), g.GreaterOrEqual(a, b))


@simplifies("Greater GreaterOrEqual")
def mirrored(g: TensorOps, a: Value, b: Value, *, node: Node) -> Value:
    return g.Less(b, a) if node.type == "Greater" else g.LessOrEqual(b, a)


@simplifies("IsNaN")
def is_nan(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Not(g.GreaterOrEqual(g.Abs(x), 0))


@simplifies("IsInf")
def is_infinite(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.GreaterOrEqual(g.Abs(x), math.inf)


@simplifies("Xor")
def exclusive_or(g: TensorOps, a: Value, b: Value, *, node: Node) -> Value:
    return g.Not(g.Equal(g.cast(a, INT32), g.cast(b, INT32)))


@simplifies("MatMul")
def sum_of_products(g: TensorOps, a: Value, b: Value, *, node: Node) -> Value:
    if b.rank == 1:
        return g.reduce("Sum", g.Mul(a, b), [-1])
    return g.reduce("Sum", g.Mul(g.unsqueeze(a, -1), g.unsqueeze(b, -3) if a.rank > 1 else b), [-2])


@simplifies("ArgMin")
def place_of_least(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.ArgMax(in_opposite_order(g, x), **node.attrs)


def in_opposite_order(g: TensorOps, x: Value) -> Value:
    """Its own inverse. Negating an integer could overflow."""
    return g.Neg(x) if x.dtype.kind == "f" else g.Sub(-1, x)


@simplifies("ReduceL1 ReduceL2 ReduceSumSquare")
def norm(g: TensorOps, x: Value, *, node: Node) -> Value:
    y = g.ReduceSum(g.Abs(x) if node.type == "ReduceL1" else g.Mul(x, x), **node.attrs)
    return g.Sqrt(y) if node.type == "ReduceL2" else y


@simplifies("ReduceLogSumExp")
def log_of_sum(g: TensorOps, x: Value, *, node: Node) -> Value:
    largest = float(np.finfo(x.dtype).max)  # an infinite peak could not be subtracted
    peak = g.Clip(g.ReduceMax(x, **{**node.attrs, "keepdims": 1}), -largest, largest)
    return g.Add(g.Log(g.ReduceSum(g.Exp(g.Sub(x, peak)), **node.attrs)), g.ReduceMax(peak, **node.attrs))


@simplifies("ReduceMean")
def mean(g: TensorOps, x: Value, *, node: Node) -> Value:
    count = g.reduce("Prod", g.Gather(g.shape(x), node.attrs.get("axes") or range(x.rank)))
    return g.Div(g.ReduceSum(x, **node.attrs), g.cast(count, x.dtype))


@simplifies("ReduceMin")
def least(g: TensorOps, x: Value, *, node: Node) -> Value:
    return in_opposite_order(g, g.ReduceMax(in_opposite_order(g, x), **node.attrs))


@simplifies("ReduceProd")
def product_of_few(g: TensorOps, x: Value, *, node: Node) -> Value | None:
    if x.shape is None or x.rank != 1 or not x.size or x.size > _MOST_FACTORS:
        return None
    y = functools.reduce(g.Mul, (g.slice(x, 0, at, at + 1) for at in range(x.size)))
    return y if node.attrs.get("keepdims", 1) else g.scalar(y)
