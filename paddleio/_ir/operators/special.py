"""Gamma, Bessel and inverse error functions, from series. They are worked out in float64."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..lowering.registry import lowers
from ..primitives.value import FLOAT64, INT64, Value
from .shaping import broadcast_all

_SHIFT = 8  # steps of the gamma function's recurrence, after which Stirling's series is exact enough
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66)
_LEAST_GAMMA_TERMS = 60
_BESSEL_ANGLES = (np.arange(24) + 0.5) * math.pi / 24
_BESSEL_ASYMPTOTIC_FROM = 60
# From M. Giles, "Approximating the erfinv function" (2010), lowest power first.
_ERFINV_CENTRE = (
    *(1.50140941, 0.246640727, -4.17768164e-3, -1.25372503e-3, 2.1858087e-4),
    *(-4.39150654e-6, -3.5233877e-6, 3.43273939e-7, 2.81022636e-8),
)
_ERFINV_TAIL = (
    *(2.83297682, 1.00167406, 9.43887047e-3, -7.6224613e-3, 5.73950773e-3),
    *(-3.67342844e-3, 1.34934322e-3, 1.00950558e-4, -2.00214257e-4),
)


def _polynomial(g: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    y = g.const(coefficients[-1], x.dtype)
    for coefficient in coefficients[-2::-1]:
        y = g.Add(g.Mul(y, x), coefficient)
    return y


def _gamma_terms(g: Builder, x: Value) -> tuple[Value, Value, Value, Value]:
    """Where to reflect, the angle for that, the arguments that the recurrence passes, and the one it ends at."""
    x = g.cast(x, FLOAT64)
    reflected = g.Less(x, 0.5)
    z = g.Where(reflected, g.Sub(1, x), x)
    passed = g.Add(g.unsqueeze(z, -1), list(range(_SHIFT)))
    return reflected, g.Mul(g.Sub(x, g.Round(x)), math.pi), passed, g.Add(z, _SHIFT)


@lowers("lgamma")
def lgamma(g: Builder, x: Value) -> Value:
    reflected, angle, passed, z = _gamma_terms(g, x)
    series = g.Div(_polynomial(g, g.Pow(z, -2), (1 / 12, -1 / 360, 1 / 1260, -1 / 1680)), z)
    stirling = g.Add(g.Sub(g.Mul(g.Sub(z, 0.5), g.Log(z)), z), g.Add(series, math.log(2 * math.pi) / 2))
    y = g.Sub(stirling, g.reduce("Sum", g.Log(passed), [-1]))
    y = g.Where(reflected, g.Sub(g.Log(g.Div(math.pi, g.Abs(g.Sin(angle)))), y), y)
    return g.cast(g.Where(g.IsInf(z), z, y), x.dtype)


@lowers("digamma")
def digamma(g: Builder, x: Value) -> Value:
    reflected, angle, passed, z = _gamma_terms(g, x)
    series = _polynomial(g, g.Reciprocal(z), (0, 1 / 2, 1 / 12, 0, -1 / 120, 0, 1 / 252, 0, -1 / 240))
    y = g.Sub(g.Sub(g.Log(z), series), g.reduce("Sum", g.Reciprocal(passed), [-1]))
    return g.cast(g.Where(reflected, g.Sub(y, g.Div(g.Mul(g.Cos(angle), math.pi), g.Sin(angle))), y), x.dtype)


def _zeta(g: Builder, order: int, z: Value) -> Value:
    """The sum of (z + k) ** -order over all k from 0, for a positive z. The tail is Euler and Maclaurin's."""
    count = _SHIFT + order
    head = g.reduce("Sum", g.Pow(g.Add(g.unsqueeze(z, -1), list(range(count))), -order), [-1])
    coefficients = [1 / (order - 1), 1 / 2]
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        coefficients += [bernoulli * math.perm(order + 2 * k - 2, 2 * k - 1) / math.factorial(2 * k), 0]
    far = g.Add(z, count)
    return g.Add(head, g.Mul(g.Pow(far, 1 - order), _polynomial(g, g.Reciprocal(far), coefficients)))


@lowers("polygamma")
def polygamma(g: Builder, x: Value, *, n: int) -> Value:
    if n == 0:
        return digamma(g, x)
    z, order = g.cast(x, FLOAT64), n + 1
    fraction = g.Sub(z, g.Floor(z))
    below_zero = g.Mul(g.Sub(_zeta(g, order, g.Sub(1, fraction)), _zeta(g, order, g.Sub(1, z))), (-1) ** order)
    total = g.Where(g.Less(z, 0), g.Add(_zeta(g, order, fraction), below_zero), _zeta(g, order, z))
    return g.cast(g.Mul(total, (-1) ** order * math.gamma(order)), x.dtype)


@lowers("gammaincc")
def upper_incomplete_gamma(g: Builder, x: Value, y: Value) -> Value:
    """From the series of its complement up to the shape plus 1, and from a continued fraction beyond."""
    a, z = broadcast_all(g, [g.cast(each, FLOAT64) for each in (x, y)])
    border = g.Add(a, 1)
    below, beyond = g.Min(z, border), g.Max(z, border)
    largest = g.reduce("Max", g.Where(g.Less(a, math.inf), a, 0))
    terms = g.cast(g.Add(g.Mul(g.Sqrt(g.Max(largest, 0)), 9), _LEAST_GAMMA_TERMS), INT64)

    def from_the_last_term(step: Value, series: Value, fraction: Value) -> list[Value]:
        k = g.cast(g.Sub(terms, step), FLOAT64)
        denominator = g.Add(g.Add(g.Sub(beyond, a), g.Add(g.Mul(k, 2), 1)), fraction)
        return [g.Add(g.Div(g.Mul(series, below), g.Add(a, k)), 1), g.Div(g.Mul(k, g.Sub(a, k)), denominator)]

    zeros = g.full(g.shape(a), 0, FLOAT64)
    series, fraction = repeat(g, terms, from_the_last_term, [zeros, zeros])
    factor = g.Exp(g.Sub(g.Sub(g.Mul(a, g.Log(z)), z), lgamma(g, a)))
    near = g.Sub(1, g.Div(g.Mul(factor, series), a))
    far = g.Div(factor, g.Add(g.Add(g.Sub(z, a), 1), fraction))
    share = g.Where(g.Less(z, border), near, far)
    return g.cast(g.Where(g.Or(g.IsInf(z), g.And(g.Equal(a, 0), g.Greater(z, 0))), 0, share), x.dtype)


@lowers("erfinv")
def erfinv(g: Builder, x: Value) -> Value:
    wide = g.cast(x, FLOAT64)
    w = g.Neg(g.Log(g.Mul(g.Sub(1, wide), g.Add(1, wide))))
    centre = _polynomial(g, g.Sub(w, 2.5), _ERFINV_CENTRE)
    tail = _polynomial(g, g.Sub(g.Sqrt(w), 3), _ERFINV_TAIL)
    return g.cast(g.Mul(wide, g.Where(g.Less(w, 5), centre, g.Where(g.IsInf(w), w, tail))), x.dtype)


@lowers("i0", "i0e", "i1", "i1e")
def bessel(g: Builder, x: Value) -> Value:
    """By the midpoint rule on its integral, and far from 0 by its asymptotic series."""
    order, wide = int(g.op.type[1]), g.cast(x, FLOAT64)
    size = g.Abs(wide)
    integrand = g.Exp(g.Mul(g.unsqueeze(size, -1), np.cos(_BESSEL_ANGLES) - 1))
    near = g.reduce("Mean", g.Mul(integrand, np.cos(order * _BESSEL_ANGLES)), [-1])
    terms = np.cumprod([1, *(((2 * k - 1) ** 2 - 4 * order) / (8 * k) for k in range(1, 6))]).tolist()
    far = g.Div(_polynomial(g, g.Reciprocal(size), terms), g.Sqrt(g.Mul(size, 2 * math.pi)))
    y = g.Where(g.Less(size, _BESSEL_ASYMPTOTIC_FROM), near, far)
    y = y if g.op.type.endswith("e") else g.Mul(y, g.Exp(size))
    return g.cast(g.Mul(y, g.Sign(wide)) if order else y, x.dtype)
