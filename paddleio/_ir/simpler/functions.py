"""Rounding, and the functions of analysis, to the precision of the operand's type."""

from __future__ import annotations

import math

import numpy as np

from ..primitives.shorthands import TensorOps
from ..primitives.value import Node, Value
from .rules import formulas, simplifies

_HUGE = 1e9  # from here on, x * x + 1 is x * x in any floating type

formulas(
    Ceil=lambda g, x: g.Neg(g.Floor(g.Neg(x))),
    Reciprocal=lambda g, x: g.Div(1, x),
    Tan=lambda g, x: g.Div(g.Sin(x), g.Cos(x)),
    Asin=lambda g, x: g.Atan(g.Div(x, g.Sqrt(g.Mul(g.Sub(1, x), g.Add(x, 1))))),
    Acos=lambda g, x: g.Mul(g.Atan(g.Sqrt(g.Div(g.Sub(1, x), g.Add(x, 1)))), 2),
    Cosh=lambda g, x: g.Mul(g.Add(g.Exp(x), g.Exp(g.Neg(x))), 0.5),
    Sinh=lambda g, x: g.Mul(g.Cosh(x), g.Tanh(x)),
    Asinh=lambda g, x: _odd(g, x, _area(g, g.Abs(x), 1), -1 / 6),
    Acosh=lambda g, x: g.Where(g.Less(x, 1), math.nan, _area(g, x, -1)),
)


@simplifies("Round")
def round_to_even(g: TensorOps, x: Value, *, node: Node) -> Value:
    """Without booleans, which OpenCV 4 does not load. Stepping down from above keeps the sign of a zero."""
    limit = 2.0 ** np.finfo(x.dtype).nmant  # all are whole from there on, and infinities would make NaN
    finite = g.Clip(x, -limit, limit)
    above = g.Ceil(finite)
    is_odd = g.Sub(above, g.Mul(g.Floor(g.Mul(above, 0.5)), 2))
    side = g.Sign(g.Sub(g.Sub(above, finite), 0.5))
    return g.Sub(g.Ceil(x), g.Clip(g.Add(side, is_odd), 0, 1))


@simplifies("Erf")
def erf(g: TensorOps, x: Value, *, node: Node) -> Value:
    """gelu(y) = y * (1 + erf(y / sqrt(2))) / 2"""
    y = g.Mul(g.Clip(g.Abs(x), 1e-20, 10), math.sqrt(2))
    return g.Mul(g.Sub(g.Mul(g.Div(g.Gelu(y), y), 2), 1), g.Sign(x))


@simplifies("Atan")
def atan(g: TensorOps, x: Value, *, node: Node) -> Value:
    """Each round adds the tangent of what is still missing, which cubes the error."""
    size = g.Abs(x)
    tangent = g.Min(size, g.Reciprocal(size))
    angle = g.Mul(tangent, math.pi / 4)
    for _ in range(2 if x.dtype.itemsize <= 4 else 3):
        sine, cosine = g.Sin(angle), g.Cos(angle)
        angle = g.Add(angle, g.Div(g.Sub(g.Mul(tangent, cosine), sine), g.Add(cosine, g.Mul(tangent, sine))))
    return g.Mul(g.Where(g.Greater(size, 1), g.Sub(math.pi / 2, angle), angle), g.Sign(x))


def _odd(g: TensorOps, x: Value, of_size: Value, cubic: float) -> Value:
    """Near 0, where a logarithm loses its digits, the series takes over."""
    series = g.Mul(x, g.Add(g.Mul(g.Mul(x, x), cubic), 1))
    return g.Where(g.Less(g.Abs(x), 0.02 if x.dtype.itemsize <= 4 else 1e-4), series, g.Mul(of_size, g.Sign(x)))


def _area(g: TensorOps, x: Value, shift: int) -> Value:
    """log(x + sqrt(x * x + shift)), with no overflow."""
    usual = g.Log(g.Add(x, g.Sqrt(g.Add(g.Mul(x, x), shift))))
    return g.Where(g.Greater(x, _HUGE), g.Add(g.Log(x), math.log(2)), usual)


@simplifies("Atanh")
def atanh(g: TensorOps, x: Value, *, node: Node) -> Value:
    size = g.Abs(x)
    return _odd(g, x, g.Mul(g.Log(g.Div(g.Add(size, 1), g.Sub(1, size))), 0.5), 1 / 3)
