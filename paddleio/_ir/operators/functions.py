"""Functions of one tensor that ONNX has no operator for."""

from __future__ import annotations

import math

import numpy as np

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.complexes import is_complex
from ..primitives.value import FLOAT32, FLOAT64, Value


def is_integral(x: Value) -> bool:
    return x.dtype.kind in "biu"


def _floating(g: Builder, x: Value) -> Value:
    return g.cast(x, FLOAT32) if is_integral(x) else x


@lowers("square")
def square(g: Builder, x: Value) -> Value:
    return g.Mul(x, x)


@lowers("rsqrt")
def rsqrt(g: Builder, x: Value) -> Value:
    return g.Reciprocal(g.Sqrt(x))


@lowers("log2", "log10")
def logarithm(g: Builder, x: Value) -> Value:
    return g.Div(g.Log(_floating(g, x)), math.log(int(g.op.type.removeprefix("log"))))


@lowers("log1p")
def log1p(g: Builder, x: Value) -> Value:
    """Corrects for the rounding of 1 + x, which would swamp a small x."""
    x = _floating(g, x)
    rounded = g.Add(x, 1)
    correction = g.Div(g.Sub(g.Sub(rounded, 1), x), rounded)
    return g.Sub(g.Log(rounded), g.Where(g.Less(g.Abs(x), 0.5), correction, 0))


@lowers("expm1")
def expm1(g: Builder, x: Value) -> Value:
    x = _floating(g, x)
    grown = g.Exp(x)
    return g.Where(g.Less(g.Abs(x), 0.5), g.Mul(g.Tanh(g.Mul(x, 0.5)), g.Add(grown, 1)), g.Sub(grown, 1))


@lowers("logit")
def logit(g: Builder, x: Value, *, eps: float) -> Value:
    x = g.Clip(x, eps, 1 - eps) if eps else x
    return g.Log(g.Div(x, g.Sub(1, x)))


@lowers("trunc")
def trunc(g: Builder, x: Value) -> Value:
    return x if is_integral(x) else g.Mul(g.Sign(x), g.Floor(g.Abs(x)))


def round_half_away(g: Builder, x: Value) -> Value:
    """C's round. Adding a full half would carry the float just below 0.5 up to 1."""
    if x.dtype.itemsize < FLOAT32.itemsize:  # a runtime may keep their sum in float32, where it is not rounded up
        return g.cast(round_half_away(g, g.cast(x, FLOAT32)), x.dtype)
    almost_half = np.nextafter(x.dtype.type(0.5), x.dtype.type(0))
    return g.Mul(g.Sign(x), g.Floor(g.Add(g.Abs(x), almost_half)))


@lowers("round")
def round_(g: Builder, x: Value, *, to_even: bool, decimals: int) -> Value:
    if is_complex(x):
        return g.complex(*(round_(g, part, to_even=to_even, decimals=decimals) for part in (g.real(x), g.imag(x))))
    if is_integral(x):
        return x
    if decimals:
        there, back = (g.Mul, g.Div) if decimals > 0 else (g.Div, g.Mul)
        power = 10.0 ** min(abs(decimals), 308)
        return back(round_(g, there(x, power), to_even=to_even, decimals=0), power)
    return g.Round(x) if to_even else round_half_away(g, x)


@lowers("nextafter")
def nextafter(g: Builder, x: Value, y: Value) -> Value:
    """A step of a little over half the gap between numbers is rounded to the whole gap (Rump and others, 2009)."""
    limits, size = np.finfo(x.dtype), g.Abs(x)
    step = g.Add(g.Mul(size, limits.epsneg * (1 + limits.eps)), limits.smallest_subnormal)
    least_gaps = g.Mul(g.Add(g.cast(g.Greater(size, 2 * limits.tiny), x.dtype), 1), limits.smallest_subnormal)
    step = g.Where(g.Less(size, 4 * limits.tiny), least_gaps, step)
    moved = g.Where(g.IsInf(x), g.Mul(g.Sign(x), limits.max), g.Where(g.Less(x, y), g.Add(x, step), g.Sub(x, step)))
    return g.Where(g.Or(g.Equal(x, y), g.IsNaN(y)), y, moved)


@lowers("add_position_encoding")
def add_position_encoding(g: Builder, x: Value, *, alpha: float, beta: float) -> Value:
    places = g.unsqueeze(g.arange(g.dim(x, -2)), 1)
    if x.lod:
        starts = g.Where(g.LessOrEqual(x.offsets(), places), x.offsets(), 0)
        places = g.Sub(places, g.reduce("Max", starts, [1], keep=True))
    half = x.static(-1) // 2
    exponents = g.Div(g.cast(g.arange(half), FLOAT64), half - 1) if half > 1 else g.const([1], FLOAT64)
    angles = g.Div(g.cast(places, FLOAT64), g.Pow(10000, exponents))
    waves = g.cast(g.concat([g.Sin(angles), g.Cos(angles)], 1), x.dtype)
    return g.Add(g.Mul(x, alpha), g.Mul(waves, beta))
