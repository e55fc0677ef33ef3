"""Simulated quantisation: tensors stay floats, and hold either whole levels or the values that those stand for."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import INT32, Value
from .functions import round_half_away

_FLOAT8_TOPS = (448, 57344)


def _top_level(bits: int) -> int:
    if not 1 < bits <= 32:
        raise ValueError(f"it has {bits} bits")
    return (1 << bits - 1) - 1


def _spread(g: Builder, scale: Value, x: Value, axis: int) -> Value:
    """One scale for each index of `axis`, or with a negative axis one for all."""
    scale = g.flatten(scale)
    return g.Gather(scale, 0) if axis < 0 else g.along(scale, x.axis(axis), x.rank)


def _levels(g: Builder, x: Value, scale: Value, top: int, round_type: int, shift: int = 0) -> Value:
    """Type 0 rounds halves to even and then saturates, down to -top - 1 but for a `shift`. Type 1 clips first."""
    scale = g.cast(scale, x.dtype)
    factor = g.Mul(g.Div(1, g.Where(g.Greater(scale, 1e-30), scale, g.Add(scale, 1e-6))), top)
    if round_type == 0:
        return g.Clip(g.Round(g.Mul(x, factor)), shift - top - 1, shift + top)
    clipped = g.Clip(x, g.Neg(scale), scale) if scale.shape == () else g.Min(g.Max(x, g.Neg(scale)), scale)
    return round_half_away(g, g.Mul(clipped, factor))


def _values(g: Builder, levels: Value, scale: Value, top: float) -> Value:
    return g.Div(g.Mul(g.cast(levels, scale.dtype), scale), top)


def _faked(g: Builder, x: Value, scale: Value, bits: int, round_type: int) -> Value:
    levels = _levels(g, x, scale, _top_level(bits), round_type)
    return _values(g, levels, g.cast(scale, x.dtype), _top_level(bits)) if "dequantize" in g.op.type else levels


@lowers("fake_quantize_abs_max", "fake_quantize_dequantize_abs_max")
def by_largest(g: Builder, x: Value, *, bit_length: int, round_type: int) -> tuple[Value, Value]:
    scale = g.reduce("Max", g.Abs(x))
    return _faked(g, x, scale, bit_length, round_type), g.reshape(scale, [1])


@lowers("fake_channel_wise_quantize_abs_max", "fake_channel_wise_quantize_dequantize_abs_max")
def by_largest_of_channel(
    g: Builder, x: Value, *, bit_length: int, round_type: int, quant_axis: int, is_test: bool = False
) -> tuple[Value, Value]:
    stored = g.op.outputs.get("OutScale") if is_test and "dequantize" not in g.op.type else None
    scale = g.lookup(stored[0]) if stored else None  # Paddle reads this output
    scale = scale or g.reduce("Max", g.Flatten(g.move_axis(g.Abs(x), quant_axis, 0)), [1])
    return _faked(g, x, _spread(g, scale, x, x.axis(quant_axis)), bit_length, round_type), scale


@lowers(
    "fake_quantize_range_abs_max",
    "fake_quantize_moving_average_abs_max",
    "fake_quantize_dequantize_moving_average_abs_max",
)
def by_stored_scale(g: Builder, x: Value, in_scale: Value, *, bit_length: int, round_type: int) -> Value:
    return _faked(g, x, _spread(g, in_scale, x, -1), bit_length, round_type)


@lowers("moving_average_abs_max_scale")
def observer(g: Builder, x: Value) -> Value:
    return x


@lowers("fake_dequantize_max_abs", "dequantize_abs_max")
def dequantize(g: Builder, x: Value, scale: Value, *, max_range: float) -> Value:
    return _values(g, x, _spread(g, scale, x, -1), max_range)


@lowers("dequantize_log")
def look_up_magnitudes(g: Builder, x: Value, dict: Value) -> Value:
    """The highest bit of a code is the sign, and the others are an index."""
    codes = g.cast(x, dict.dtype)
    negative = g.Clip(g.Neg(codes), 0, 1)
    magnitudes = g.Gather(g.flatten(dict), g.cast(g.Add(codes, g.Mul(negative, 128)), INT32))
    return g.Mul(magnitudes, g.Sub(1, g.Mul(negative, 2)))


@lowers("fake_channel_wise_dequantize_max_abs")
def dequantize_channels(
    g: Builder, x: Value, scales: Sequence[Value], *, quant_bits: Sequence[int], quant_axis: int, x_num_col_dims: int
) -> Value:
    """With two scales, X is the result of a layer, and they are those of its weight and of its input."""
    if len(scales) == 1:
        return _values(g, x, _spread(g, scales[0], x, x.axis(quant_axis)), _top_level(quant_bits[0]))
    of_weight, of_input = scales
    scale = g.Mul(_spread(g, of_weight, x, x_num_col_dims), _spread(g, of_input, x, -1))
    return _values(g, x, scale, _top_level(quant_bits[0]) * _top_level(quant_bits[1]))


# Paddle's kernels never read the zero point, and take the lowest level from the highest.
@lowers("quantize_linear", "dequantize_linear")
def linear(
    g: Builder,
    x: Value,
    scale: Value,
    *,
    quant_axis: int,
    bit_length: int,
    round_type: int,
    only_observer: bool,
    lowest: int,
    qmax: int | None = None,
) -> Value:
    if only_observer:
        return x
    if qmax in _FLOAT8_TOPS:
        raise UnsupportedError("8-bit floats")
    scale, top = _spread(g, scale, x, quant_axis), qmax or _top_level(bit_length)
    if g.op.type == "quantize_linear":
        return _levels(g, x, scale, top, round_type, lowest + 128)
    return _values(g, x, scale, top)
