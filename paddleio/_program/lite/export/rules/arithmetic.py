"""Rules for activations and elementwise arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....._ir.graph import Op
from ..rewriter import Rewriter, first_result, operand, rule
from ..signatures import Refusal
from .shorthands import FP32, INT32, INT64, activate, computed, negated, sign, take, with_alpha


def _round(r: Rewriter, x: str) -> str:
    """Halves go away from zero."""
    size = r.make("abs", x)
    whole = r.make("floor", size)
    up = r.cast(r.make("greater_equal", r.make("elementwise_sub", size, whole), 0.5), FP32)
    return r.make("elementwise_mul", r.make("elementwise_add", whole, up), sign(r, x))


def _erf(r: Rewriter, x: str) -> str:
    """gelu(y) = y * (1 + erf(y / sqrt(2))) / 2"""
    y = r.make("scale", r.make("clip", r.make("abs", x), min=1e-20, max=10.0), scale=math.sqrt(2))
    size = r.make("scale", r.make("elementwise_div", r.make("gelu", y), y), scale=2.0, bias=-1.0)
    return r.make("elementwise_mul", size, sign(r, x))


_FORMULAS: dict[str, Callable[[Rewriter, str], str]] = {
    "share_data": lambda r, x: x,
    "erf": _erf,
    "isnan_v2": lambda r, x: r.make("logical_not", r.make("greater_equal", r.make("abs", r.cast(x, FP32)), 0)),
    "isinf_v2": lambda r, x: r.make("greater_equal", r.make("abs", r.cast(x, FP32)), math.inf),
    "isfinite_v2": lambda r, x: r.make("less_than", r.make("abs", r.cast(x, FP32)), math.inf),
    "silu": lambda r, x: r.make("swish", x),
    "ceil": lambda r, x: negated(r, r.make("floor", negated(r, x))),
    "trunc": lambda r, x: r.make("elementwise_mul", r.make("floor", r.make("abs", x)), sign(r, x)),
    "sign": sign,
    "round": _round,
    "logsigmoid": lambda r, x: negated(r, r.make("softplus", negated(r, x))),
    "tanh_shrink": lambda r, x: r.make("elementwise_sub", x, r.make("tanh", x)),
    "tan": lambda r, x: r.make("elementwise_div", r.make("sin", x), r.make("cos", x)),
    "log2": lambda r, x: r.make("scale", r.make("log", x), scale=1 / math.log(2)),
    "log10": lambda r, x: r.make("scale", r.make("log", x), scale=1 / math.log(10)),
    "mean": lambda r, x: r.make("reduce_mean", x, rank=0, reduce_all=True),
    "fill_zeros_like": lambda r, x: r.make("fill_any_like", x, value=0.0),
}


@rule(" ".join(_FORMULAS))
def _formula(r: Rewriter, op: Op) -> str:
    return computed(r, op) if r.has(op.type) else _FORMULAS[op.type](r, operand(op))


@rule("softsign")
def _softsign(r: Rewriter, op: Op) -> str:
    return r.make("elementwise_div", operand(op), r.make("scale", r.make("abs", operand(op)), bias=1.0))


@rule("gelu")
def _gelu(r: Rewriter, op: Op) -> str:
    """Lite's x86 kernel ignores `approximate`."""
    if not (r.declared and op.attrs.get("approximate")):
        return computed(r, op)
    x, factor = operand(op), math.sqrt(8 / math.pi)
    slope = r.make("scale", r.make("square", x), scale=0.044715 * factor, bias=factor)
    return r.make("elementwise_mul", x, r.make("sigmoid", r.make("elementwise_mul", x, slope)))


@rule("hard_swish")
def _hard_swish(r: Rewriter, op: Op) -> str:
    if r.has(op.type):
        return computed(r, op)
    x, get = operand(op), op.attrs.get
    gate = r.make("relu6", r.make("scale", x, bias=get("offset", 3.0)), threshold=get("threshold", 6.0))
    return r.make("scale", r.make("elementwise_mul", x, gate), scale=1 / get("scale", 6.0))


@rule("relu6")
def _relu6(r: Rewriter, op: Op) -> str:
    """On arm Lite ignores the threshold."""
    threshold = op.attrs.get("threshold", 6.0)
    return computed(r, op) if threshold == 6 else r.make("clip", operand(op), min=0.0, max=threshold)


@rule("tanh")
def _tanh(r: Rewriter, op: Op) -> str:
    """On arm Lite divides one overflowed exponential by another."""
    if r.target == "arm":
        op.inputs["X"] = [r.make("clip", operand(op), min=-20.0, max=20.0)]
    return computed(r, op)


@rule("softplus")
def _softplus(r: Rewriter, op: Op) -> str:
    if r.has(op.type):
        return computed(r, op)
    beta = op.attrs.get("beta", 1.0)
    x = r.make("scale", operand(op), scale=beta)
    rest = r.make("log", r.make("scale", r.make("exp", negated(r, r.make("abs", x))), bias=1.0))
    smooth = r.make("elementwise_add", r.make("relu", x), rest)
    is_linear = r.make("greater_than", x, op.attrs.get("threshold", 20.0))
    return r.make("scale", r.make("where", x, smooth, is_linear), scale=1 / beta)


@rule("selu")
def _selu(r: Rewriter, op: Op) -> str:
    y = r.make("elu", operand(op), alpha=op.attrs.get("alpha", 1.6732632423543772))
    return r.make("scale", y, scale=op.attrs.get("scale", 1.0507009873554805))


@rule("celu")
def _celu(r: Rewriter, op: Op) -> str:
    if (alpha := op.attrs.get("alpha", 1.0)) <= 0:
        raise Refusal(f"alpha={alpha}")
    return r.make("scale", r.make("elu", r.make("scale", operand(op), scale=1 / alpha)), scale=alpha)


@rule("stanh")
def _stanh(r: Rewriter, op: Op) -> str:
    y = r.make("tanh", r.make("scale", operand(op), scale=op.attrs.get("scale_a", 0.67)))
    return r.make("scale", y, scale=op.attrs.get("scale_b", 1.7159))


@rule("hard_shrink")
def _hard_shrink(r: Rewriter, op: Op) -> str:
    is_kept = r.make("greater_than", r.make("abs", operand(op)), op.attrs.get("threshold", 0.5))
    return r.make("elementwise_mul", operand(op), is_kept)


@rule("softshrink")
def _softshrink(r: Rewriter, op: Op) -> str:
    limit = op.attrs.get("lambda", 0.5)
    return r.make("elementwise_sub", operand(op), r.make("clip", operand(op), min=-limit, max=limit))


@rule("lerp")
def _lerp(r: Rewriter, op: Op) -> str:
    rise = r.make("elementwise_sub", operand(op, "Y"), operand(op))
    return r.make("elementwise_add", operand(op), r.make("elementwise_mul", rise, operand(op, "Weight")))


@rule("abs")
def _abs(r: Rewriter, op: Op) -> str:
    x = operand(op)
    return computed(r, op) if r.dtype(x) is FP32 else r.make("elementwise_max", x, negated(r, x))


@rule("brelu")
def _brelu(r: Rewriter, op: Op) -> str:
    return r.make("clip", operand(op), min=op.attrs.get("t_min", 0.0), max=op.attrs.get("t_max", 24.0))


@rule("clip")
def _clip(r: Rewriter, op: Op) -> str:
    x = operand(op)
    if r.dtype(x) is FP32 and not (operand(op, "Min") or operand(op, "Max")):
        return computed(r, op)
    for op_type, bound in (("elementwise_max", "min"), ("elementwise_min", "max")):
        given = operand(op, bound.title()) or op.attrs[bound]
        if not isinstance(given, str) and r.dtype(x) is not FP32:
            most = 2 ** (8 * r.dtype(x).dtype.itemsize - 1) - 1
            given = int(min(max(given, -most), most))
        x = r.make(op_type, x, given)
    return x


@rule("dropout")
def _dropout(r: Rewriter, op: Op) -> str:
    if op.attrs.get("dropout_implementation") == "upscale_in_train":
        return operand(op)
    return r.make("scale", operand(op), scale=1 - op.attrs.get("dropout_prob", 0.5))


@rule("scale")
def _scale(r: Rewriter, op: Op) -> str:
    fused = take(op, "activation_type", "alpha", "fuse_relu", "fuse_scaleact", "scale1", "bias1")
    x, factor = operand(op), operand(op, "ScaleTensor")
    # The integer kernels compute in float32, and that of arm takes an infinite factor for 0.
    if factor or r.dtype(x) is not FP32 or math.isinf(op.attrs.get("scale", 1.0)):
        shift, after = op.attrs.get("bias", 0.0), op.attrs.get("bias_after_scale", True)
        given = factor or op.attrs.get("scale", 1.0)
        x = r.make("elementwise_add", x, shift) if shift and not after else x
        x = r.make("elementwise_mul", x, given) if given != 1 else x
        return r.make("elementwise_add", x, shift) if shift and after else x
    y = activate(r, computed(r, op), fused.get("activation_type", ""), with_alpha(fused))
    return r.make("scale", y, scale=fused["scale1"], bias=fused["bias1"]) if fused.get("fuse_scaleact") else y


@rule("pow")
def _pow(r: Rewriter, op: Op) -> str:
    """Lite's own goes through a logarithm, which fails for negative numbers."""
    x, factor = operand(op), operand(op, "FactorTensor") or op.attrs.get("factor", 1.0)
    return r.make("elementwise_mul", x, x) if factor == 2 else r.make("elementwise_pow", x, factor)


@rule("elementwise_pow")
def _power(r: Rewriter, op: Op) -> str:
    """On arm Lite has no kernel for integers that all releases call the same, so they are squared and multiplied."""
    x, exponent = operand(op), operand(op, "Y")
    if r.target == "arm" and r.dtype(x) is FP32 and r.var(exponent).shape not in ((), (1,)):  # it may swap the two
        ones = r.make("fill_any_like", exponent, value=1.0)
        op.inputs["X"] = [r.make("elementwise_mul", x, ones, axis=op.attrs.get("axis", -1))]
    if r.has(op.type, r.dtype(x)) or r.dtype(x) not in (INT32, INT64):
        return computed(r, op)
    exponent, axis = r.cast(exponent, r.dtype(x)), op.attrs.get("axis", -1)
    stand_in = r.make("elementwise_add", r.make("elementwise_mod", exponent, 2), 62)
    exponent = r.make("elementwise_min", exponent, stand_in)  # from here on, each base but 0, 1 and -1 overflows
    y, square = r.const([1], r.dtype(x)), x
    for _ in range(6):
        bit, exponent = r.make("elementwise_mod", exponent, 2), r.make("elementwise_div", exponent, 2)
        factor = r.make("scale", r.make("elementwise_mul", r.make("scale", square, bias=-1), bit, axis=axis), bias=1)
        y, square = r.make("elementwise_mul", factor, y), r.make("elementwise_mul", square, square)
    return y


@rule("elementwise_add")
def _add(r: Rewriter, op: Op) -> None:
    """On arm, 2.10 writes beyond a sum of int64."""
    if r.target == "arm" and r.dtype(operand(op)) is INT64 and not r.releases.count_on("2.11"):
        op.type, op.inputs["Y"] = "elementwise_sub", [negated(r, r.cast(operand(op, "Y"), INT64))]
    r.native(op)


@rule("elementwise_div")
def _quotient(r: Rewriter, op: Op) -> str:
    if r.dtype(operand(op)) in (INT32, INT64) and not r.has(op.type, r.dtype(operand(op))):
        op.type = "elementwise_floordiv"  # which truncates too
    return computed(r, op)


@rule("leaky_relu")
def _leaky_relu(r: Rewriter, op: Op) -> str:
    """Lite takes the larger of x and alpha * x."""
    alpha = op.attrs.get("alpha", 0.02)
    return (
        computed(r, op)
        if alpha <= 1
        else r.make("elementwise_min", operand(op), r.make("scale", operand(op), scale=alpha))
    )


@rule("mish")
def _mish(r: Rewriter, op: Op) -> str:
    """Lite also applies the threshold from below."""
    if (threshold := op.attrs.get("threshold", 20.0)) >= 20:
        return computed(r, op)
    return r.make("elementwise_mul", operand(op), r.make("tanh", r.make("softplus", operand(op), threshold=threshold)))


@rule("elementwise_mod elementwise_floordiv")
def _divide(r: Rewriter, op: Op) -> str:
    """On x86 a remainder has the divisor's sign, as from Paddle 2.0 on. A quotient is truncated, as up to 2.5."""
    x, y, axis = operand(op), operand(op, "Y"), op.attrs.get("axis", -1)
    if r.dtype(x) is FP32:
        raise Refusal("float32 data")
    if op.type == "elementwise_mod" and r.before(2):
        whole = r.make("elementwise_mul", r.make("elementwise_div", x, y, axis=axis), y, axis=axis)
        return r.make("elementwise_sub", x, whole, axis=axis)
    if op.type == "elementwise_floordiv" and not r.before(2, 6):
        x = r.make("elementwise_sub", x, r.make("elementwise_mod", x, y, axis=axis), axis=axis)
        return r.make("elementwise_div", x, y, axis=axis)
    if op.type == "elementwise_mod" and r.target == "arm":  # where it has that of the dividend
        result = first_result(op)
        shifted = r.make("elementwise_add", computed(r, op), y, axis=axis)
        return computed(r, Op(op.type, {"X": [shifted], "Y": [y]}, {"Out": [result]}, {"axis": axis}))
    return computed(r, op)


@rule("sum")
def _sum(r: Rewriter, op: Op) -> str:
    total, *others = op.inputs["X"]
    for other in others:
        total = r.make("elementwise_add", total, other)
    return total


@rule(" ".join(f"fusion_elementwise_{name}_activation" for name in "add sub mul div max min pow".split()))
def _fused_elementwise(r: Rewriter, op: Op) -> str:
    """2.10 fuses only for operands of one shape."""
    shape, is_fused = r.var(operand(op)).shape, r.has(op.type, r.dtype(operand(op))) and op.attrs["act_type"] == "relu"
    if is_fused and ((r.declared and shape and shape == r.var(operand(op, "Y")).shape) or r.releases.count_on("2.11")):
        return computed(r, op)
    plain = op.type.removeprefix("fusion_").removesuffix("_activation")
    y = r.make(plain, operand(op), operand(op, "Y"), axis=op.attrs.get("axis", -1))
    return activate(r, y, op.attrs["act_type"], {})
