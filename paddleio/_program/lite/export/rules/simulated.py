"""Rules for simulated quantisation, in which float32 tensors hold whole levels or the values that those stand for."""

from __future__ import annotations

from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from ..signatures import Refusal
from .shorthands import FP32, along, negated, reshaped, rounded

_FLOAT8_TOPS = (448, 57344)


def _top_level(bits: int) -> int:
    if not 1 < bits <= 32:
        raise ValueError(f"it has {bits} bits")
    return (1 << bits - 1) - 1


def _spread(r: Rewriter, scale: str, x: str, axis: int) -> str:
    """One scale for each index of `axis`, or with a negative axis one for all."""
    return reshaped(r, scale, [1]) if axis < 0 else along(r, scale, axis, r.rank(x))


def _levels(r: Rewriter, x: str, limit: str, top: int, round_type: int) -> str:
    """Type 0 rounds halves to even and then saturates, down to -top - 1. Type 1 clips first."""
    factor = r.make("scale", r.make("reciprocal", r.make("elementwise_max", limit, 1e-30)), scale=float(top))
    if round_type == 0:
        levels = r.make("clip", r.make("elementwise_mul", x, factor), min=-top - 1, max=top)
        return rounded(r, levels, to_even=True)
    x = r.make("elementwise_min", r.make("elementwise_max", x, negated(r, limit)), limit)
    return rounded(r, r.make("elementwise_mul", x, factor), to_even=False)


def _values(r: Rewriter, levels: str, limit: str, top: float) -> str:
    return r.make("elementwise_div", r.make("elementwise_mul", r.cast(levels, FP32), limit), top)


@rule(
    """fake_quantize_abs_max fake_quantize_range_abs_max fake_quantize_moving_average_abs_max
    fake_quantize_dequantize_moving_average_abs_max fake_quantize_dequantize_abs_max
    fake_channel_wise_quantize_dequantize_abs_max"""
)
def _quantise(r: Rewriter, op: Op) -> str:
    x, top = operand(op), _top_level(op.attrs.get("bit_length", 8))
    if not (limit := operand(op, "InScale")):
        kept = op.attrs.get("quant_axis", 0) if "channel" in op.type else None
        axes = [axis for axis in range(r.rank(x)) if axis != kept]
        limit = r.make("abs", x)
        limit = r.make("reduce_max", limit, dim=axes, keep_dim=True) if axes else limit
    levels = _levels(r, x, limit, top, op.attrs.get("round_type", 1))
    return _values(r, levels, limit, top) if "dequantize" in op.type else levels


@rule("moving_average_abs_max_scale")
def _observer(r: Rewriter, op: Op) -> str:
    return operand(op)


@rule("fake_dequantize_max_abs dequantize_abs_max")
def _dequantise(r: Rewriter, op: Op) -> str:
    return _values(r, operand(op), operand(op, "Scale"), op.attrs["max_range"])


@rule("fake_channel_wise_dequantize_max_abs")
def _dequantise_channels(r: Rewriter, op: Op) -> str:
    """With two scales, X is the result of a layer, and they are those of its weight and of its input."""
    x, (scale, *of_input), bits = operand(op), op.inputs["Scales"], op.attrs.get("quant_bits", [8])
    if not of_input:
        return _values(r, x, _spread(r, scale, x, op.attrs.get("quant_axis", 0) % r.rank(x)), _top_level(bits[0]))
    limit = r.make("elementwise_mul", _spread(r, scale, x, op.attrs.get("x_num_col_dims", 1)), of_input[0])
    return _values(r, x, limit, _top_level(bits[0]) * _top_level(bits[1]))


@rule("quantize_linear dequantize_linear")
def _linear(r: Rewriter, op: Op) -> str:
    """Paddle's kernels never read the zero point."""
    x, get = operand(op), op.attrs.get
    if get("only_observer"):
        return x
    if get("qmax") in _FLOAT8_TOPS:
        raise Refusal("8-bit floats")
    limit, top = (
        _spread(r, operand(op, "Scale"), x, get("quant_axis", 0)),
        get("qmax") or _top_level(get("bit_length", 8)),
    )
    return (
        _levels(r, x, limit, top, get("round_type", 0)) if op.type == "quantize_linear" else _values(r, x, limit, top)
    )
