"""Fourier transforms, and the operators that make and take apart complex values.

Transforms are matrix products. ONNX's DFT needs opset 17, and ONNX Runtime's is off by 0.4% at a length of 16,000.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives import complexes
from ..primitives.value import FLOAT64, INT64, DType, Value
from .frames import frame
from .shaping import broadcast_all

_LONGEST_BY_MATRIX = 2048
_LONGEST_BY_COMPUTED_MATRIX = 256  # for a length that is only declared, and so may turn out otherwise


@lowers("complex")
def complex_(g: Builder, x: Value, y: Value) -> Value:
    return g.complex(*broadcast_all(g, [x, y]))


@lowers("as_complex")
def as_complex(g: Builder, x: Value) -> Value:
    return g.from_pairs(x)


@lowers("as_real")
def as_real(g: Builder, x: Value) -> Value:
    return g.as_pairs(x)


@lowers("real")
def real(g: Builder, x: Value) -> Value:
    return g.real(x)


@lowers("imag")
def imag(g: Builder, x: Value) -> Value:
    return g.imag(x)


@lowers("conj")
def conj(g: Builder, x: Value) -> Value:
    return g.conj(x)


@lowers("angle")
def angle(g: Builder, x: Value) -> Value:
    if complexes.is_complex(x):
        return complexes.angle(g, x)
    return g.Where(g.IsNaN(x), x, g.Mul(g.cast(g.Less(x, 0), x.dtype), math.pi))


def _by_matrix(g: Builder, x: Value, length: int, given: int, wanted: int, sign: int) -> Value:
    roots = np.exp(sign * 2j * np.pi * np.arange(length) / length)
    quarters = np.arange(length) * 4 % length == 0
    roots[quarters] = roots[quarters].round() + 0  # so that the bins that are real have an angle of 0 or pi
    powers = np.outer(np.arange(given), np.arange(wanted)) % length
    return g.MatMul(x, g.const(roots.astype(np.result_type(x.dtype, np.complex64))[powers]))


def _turned(g: Builder, steps: Value, period: Value, dtype: DType) -> Value:
    """exp(2 pi i steps / period)."""
    turns = g.Div(g.cast(steps, FLOAT64), g.cast(period, FLOAT64))
    return g.polar(None, g.cast(g.Mul(g.Sub(turns, g.Floor(turns)), 2 * math.pi), dtype))


def _chirp(g: Builder, places: Value, length: Value, side: Value, sign: int, dtype: DType) -> Value:
    """exp(sign pi i places ** 2 / length). Whole turns are left out of the square, since some runtimes have 32 bits."""
    period, rows = g.Mul(length, 2), g.Div(places, side)
    columns, excess = g.Sub(places, g.Mul(rows, side)), g.Sub(g.Mul(side, side), period)
    rows, columns, excess, places = (g.cast(each, FLOAT64) for each in (rows, columns, excess, places))
    square = g.Add(g.Mul(g.Mul(rows, rows), excess), g.Mul(columns, g.Sub(g.Mul(places, 2), columns)))
    return _turned(g, g.Mul(square, sign), period, dtype)


def _convolved(g: Builder, x: Value, kernel: Value, side: Value, dtype: DType) -> Value:
    """The circular convolution of lines of side ** 2 elements, by transforms of the rows and columns of squares."""
    steps, area = g.arange(side), g.Mul(side, side)
    powers = g.Mul(g.unsqueeze(steps, 1), steps)
    roots, twiddles = _turned(g, powers, side, dtype), _turned(g, powers, area, dtype)

    def spectrum(lines: Value) -> Value:
        squares = g.reshape(lines, [g.shape(lines, 0, -1), side, side], allowzero=True)
        return g.MatMul(g.Mul(g.MatMul(roots, squares), twiddles), roots)

    product = g.Mul(spectrum(x), g.Div(spectrum(kernel), g.cast(area, dtype)))
    back = g.conj(roots)
    return g.flatten(g.MatMul(back, g.Mul(g.MatMul(product, back), g.conj(twiddles))), -2)


def _by_chirps(g: Builder, x: Value, length: Value, wanted: Value, sign: int) -> Value:
    """Bluestein's algorithm, which takes any length in memory that is linear in it."""
    dtype, given = complexes.part_type(x.dtype), g.dim(x, -1)
    side = g.Add(g.cast(g.Sqrt(g.cast(g.Mul(length, 2), FLOAT64)), INT64), 1)
    area = g.Mul(side, side)
    places = g.arange(area)
    chirp = _chirp(g, g.Min(places, g.Sub(area, places)), length, side, sign, dtype)
    padding = g.ints([*[0] * (2 * x.rank - 1), g.Sub(area, given)])
    lines = g.Pad(g.Mul(x, g.slice(chirp, 0, 0, given)), padding)
    return g.slice(g.Mul(_convolved(g, lines, g.conj(chirp), side, dtype), chirp), -1, 0, wanted)


def _transformed(g: Builder, x: Value, axis: int, length: Value, wanted: Value, forward: bool) -> Value:
    """The first `wanted` bins of the unscaled transform along one axis, which zeros fill up to `length`."""
    lines, sign = g.move_axis(x, axis, -1), -1 if forward else 1
    sizes = g.ints([length, g.dim(lines, -1), wanted]).items or [None]
    declared = g.declared("X").declared_shape
    if None not in sizes and 0 < sizes[0] <= _LONGEST_BY_MATRIX:
        y = _by_matrix(g, lines, sizes[0], sizes[1], sizes[2], sign)
    elif declared and 0 < declared[axis] <= _LONGEST_BY_COMPUTED_MATRIX:
        powers = g.Mul(g.unsqueeze(g.arange(g.dim(lines, -1)), 1), g.Mul(g.arange(wanted), sign))
        y = g.MatMul(lines, _turned(g, powers, length, complexes.part_type(x.dtype)))
    else:
        y = _by_chirps(g, lines, length, wanted, sign)
    return g.move_axis(y.typed([*lines.dims[:-1], sizes[-1]]), -1, axis)


def _in_full(g: Builder, x: Value, axes: Sequence[int], forward: bool) -> Value:
    for axis in axes:
        x = _transformed(g, x, axis, g.dim(x, axis), g.dim(x, axis), forward)
    return x


def _normalised(g: Builder, y: Value, signal: Value, axes: Sequence[int], normalization: str, forward: bool) -> Value:
    """`normalization` names the direction that divides by the size of the signal. With "ortho", both take its root."""
    if normalization == ("backward" if forward else "forward"):
        return y
    count = g.cast(g.reduce("Prod", g.Gather(g.shape(signal), list(axes))), complexes.part_type(y.dtype))
    return g.Div(y, g.Sqrt(count) if normalization == "ortho" else count)


@lowers("fft_c2c")
def fft(g: Builder, x: Value, *, axes: Sequence[int], normalization: str, forward: bool) -> Value:
    return _normalised(g, _in_full(g, x, axes, forward), x, axes, normalization, forward)


@lowers("fft_r2c")
def fft_of_real(
    g: Builder, x: Value, *, axes: Sequence[int], normalization: str, forward: bool, onesided: bool
) -> Value:
    length = g.dim(x, axes[-1])
    y = _transformed(g, x, axes[-1], length, g.Add(g.Div(length, 2), 1) if onesided else length, forward)
    return _normalised(g, _in_full(g, y, axes[:-1], forward), x, axes, normalization, forward)


@lowers("fft_c2r")
def fft_to_real(
    g: Builder, x: Value, *, axes: Sequence[int], normalization: str, forward: bool, last_dim_size: int
) -> Value:
    """The last of `axes` holds half of a symmetric spectrum, so most of its bins count twice."""
    last = x.axis(axes[-1])
    length = g.const(last_dim_size) if last_dim_size > 0 else g.Mul(g.Sub(g.dim(x, last), 1), 2)
    half = g.slice(_in_full(g, x, axes[:-1], forward), last, 0, g.Add(g.Div(length, 2), 1))
    bins = g.arange(g.dim(half, last))
    has_mirror = g.And(g.Greater(bins, 0), g.Less(g.Mul(bins, 2), length))
    counts = g.along(g.Add(g.cast(has_mirror, complexes.part_type(x.dtype)), 1), last, x.rank)
    y = g.real(_transformed(g, g.Mul(half, counts), last, length, length, forward))
    return _normalised(g, y, y, axes, normalization, forward)


@lowers("stft", lod=False)
def stft(
    g: Builder, x: Value, window: Value, *, n_fft: int, hop_length: int, normalized: bool, onesided: bool
) -> Value:
    frames = g.Mul(frame(g, x, frame_length=n_fft, hop_length=hop_length, axis=-1), g.unsqueeze(window, 1))
    normalization = "ortho" if normalized else "backward"
    return fft_of_real(g, frames, axes=[1], normalization=normalization, forward=True, onesided=onesided)
