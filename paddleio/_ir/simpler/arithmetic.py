"""Arithmetic, comparisons and reductions."""

from __future__ import annotations

import functools
import math

import numpy as np

from ..primitives.shorthands import TensorOps
from ..primitives.value import INT32, Node, Value
from .rules import formulas, simplifies

_MOST_FACTORS = 9  # as many as a shape has

formulas(
    Neg=lambda g, x: g.Mul(x, -1),
    Sign=lambda g, x: g.Sub(g.cast(g.Greater(x, 0), x.dtype), g.cast(g.Less(x, 0), x.dtype)),
    Sum=lambda g, *xs: functools.reduce(g.Add, xs),
    Equal=lambda g, a, b: g.And(g.LessOrEqual(a, b), g.GreaterOrEqual(a, b)),
    Greater=lambda g, a, b: g.Less(b, a),
    GreaterOrEqual=lambda g, a, b: g.LessOrEqual(b, a),
    IsNaN=lambda g, x: g.Not(g.GreaterOrEqual(g.Abs(x), 0)),
    IsInf=lambda g, x: g.GreaterOrEqual(g.Abs(x), math.inf),
    Xor=lambda g, a, b: g.Not(g.Equal(g.cast(a, INT32), g.cast(b, INT32))),
    ArgMin=lambda g, x, **axis: g.ArgMax(_in_opposite_order(g, x), **axis),
    ReduceMin=lambda g, x, **axes: _in_opposite_order(g, g.ReduceMax(_in_opposite_order(g, x), **axes)),
    ReduceL1=lambda g, x, **axes: g.ReduceSum(g.Abs(x), **axes),
    ReduceL2=lambda g, x, **axes: g.Sqrt(g.ReduceSumSquare(x, **axes)),
    ReduceSumSquare=lambda g, x, **axes: g.ReduceSum(g.Mul(x, x), **axes),
)


@simplifies("Abs")
def magnitude(g: TensorOps, x: Value, *, node: Node) -> Value | None:
    """Not of floats, where it could leave the sign of a zero."""
    return {"u": x, "i": g.Max(x, g.Neg(x))}.get(x.dtype.kind)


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


@simplifies("MatMul")
def sum_of_products(g: TensorOps, a: Value, b: Value, *, node: Node) -> Value:
    if b.rank == 1:
        return g.reduce("Sum", g.Mul(a, b), [-1])
    return g.reduce("Sum", g.Mul(g.unsqueeze(a, -1), g.unsqueeze(b, -3) if a.rank > 1 else b), [-2])


def _in_opposite_order(g: TensorOps, x: Value) -> Value:
    """Its own inverse. Negating an integer could overflow."""
    return g.Neg(x) if x.dtype.kind == "f" else g.Sub(-1, x)


@simplifies("ReduceLogSumExp")
def log_of_sum(g: TensorOps, x: Value, *, node: Node) -> Value:
    largest = float(np.finfo(x.dtype).max)  # an infinite peak could not be subtracted
    peak = g.Clip(g.ReduceMax(x, **{**node.attrs, "keepdims": 1}), -largest, largest)
    return g.Add(g.Log(g.ReduceSum(g.Exp(g.Sub(x, peak)), **node.attrs)), g.ReduceMax(peak, **node.attrs))


@simplifies("ReduceMean")
def mean(g: TensorOps, x: Value, *, node: Node) -> Value:
    count = g.reduce("Prod", g.Gather(g.shape(x), node.attrs.get("axes") or range(x.rank)))
    return g.Div(g.ReduceSum(x, **node.attrs), g.cast(count, x.dtype))


@simplifies("ReduceProd")
def product_of_few(g: TensorOps, x: Value, *, node: Node) -> Value | None:
    if x.shape is None or x.rank != 1 or not x.size or x.size > _MOST_FACTORS:
        return None
    y = functools.reduce(g.Mul, (g.slice(x, 0, at, at + 1) for at in range(x.size)))
    return y if node.attrs.get("keepdims", 1) else g.scalar(y)
