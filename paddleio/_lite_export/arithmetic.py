"""Rules for activations, elementwise arithmetic, casts and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._dtypes import VarType, type_name
from .._passes.fusing import CONV_ACTIVATIONS
from .._program.ir import Op
from .rewriter import Refusal, Rewriter, first_result, operand, rule

BOOL, INT32, INT64, FP32 = VarType.BOOL, VarType.INT32, VarType.INT64, VarType.FP32
_CASTS = {
    *((source, FP32) for source in (BOOL, INT32, INT64, VarType.UINT8, VarType.INT8)),
    *((source, INT64) for source in (BOOL, INT32, FP32)),
    *((source, INT32) for source in (BOOL, INT64, FP32)),
}


def activate(r: Rewriter, x: str, kind: str, settings: dict[str, Any], slopes: str = "") -> str:
    """An activation that was fused, with its `settings` spelt as on a convolution."""
    if kind == "prelu":
        return r.make("prelu", x, slopes, mode=settings.get("prelu_mode", "channel"))
    attrs = {name: settings.get(*fused) for name, fused in CONV_ACTIVATIONS.get(kind, {}).items()}
    return r.make(kind, x, **attrs) if kind else x


def with_alpha(settings: dict[str, Any]) -> dict[str, Any]:
    return {**settings, **dict.fromkeys(("fuse_brelu_threshold", "leaky_relu_alpha"), settings.get("alpha", 6.0))}


def take(op: Op, *names: str) -> dict[str, Any]:
    return {name: op.attrs.pop(name) for name in names if name in op.attrs}


def computed(r: Rewriter, op: Op) -> str:
    """The first result of `op` as Lite's own operator, for more to follow."""
    result = r.aside(op)
    r.native(op)
    return result


def negated(r: Rewriter, x: str) -> str:
    return r.make("scale", x, scale=-1.0)


def _sign(r: Rewriter, x: str) -> str:
    positive, negative = (r.cast(r.make(compare, x, 0), r.dtype(x)) for compare in ("greater_than", "less_than"))
    return r.make("elementwise_sub", positive, negative)


def _round(r: Rewriter, x: str) -> str:
    """Halves go away from zero."""
    size = r.make("abs", x)
    whole = r.make("floor", size)
    up = r.cast(r.make("greater_equal", r.make("elementwise_sub", size, whole), 0.5), FP32)
    return r.make("elementwise_mul", r.make("elementwise_add", whole, up), _sign(r, x))


_FORMULAS: dict[str, Callable[[Rewriter, str], str]] = {
    "share_data": lambda r, x: x,
    "silu": lambda r, x: r.make("swish", x),
    "ceil": lambda r, x: negated(r, r.make("floor", negated(r, x))),
    "sign": _sign,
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
    return _FORMULAS[op.type](r, operand(op))


@rule("softsign")
def _softsign(r: Rewriter, op: Op) -> str:
    return r.make("elementwise_div", operand(op), r.make("scale", r.make("abs", operand(op)), bias=1.0))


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
    if factor or r.dtype(x) is not FP32:  # the integer kernels compute in float32
        shift, after = op.attrs.get("bias", 0.0), op.attrs.get("bias_after_scale", True)
        given = factor or op.attrs.get("scale", 1.0)
        x = r.make("elementwise_add", x, shift) if shift and not after else x
        x = r.make("elementwise_mul", x, given) if given != 1 else x
        return r.make("elementwise_add", x, shift) if shift and after else x
    y = activate(r, computed(r, op), fused.get("activation_type", ""), with_alpha(fused))
    return r.make("scale", y, scale=fused["scale1"], bias=fused["bias1"]) if fused.get("fuse_scaleact") else y


@rule("pow")
def _pow(r: Rewriter, op: Op) -> str:
    x, factor = operand(op), operand(op, "FactorTensor")
    if factor or r.dtype(x) is not FP32:
        return r.make("elementwise_pow", x, factor or op.attrs.get("factor", 1.0))
    return computed(r, op)


@rule("sum")
def _sum(r: Rewriter, op: Op) -> str:
    total, *others = op.inputs["X"]
    for other in others:
        total = r.make("elementwise_add", total, other)
    return total


@rule(" ".join(f"fusion_elementwise_{name}_activation" for name in "add sub mul div max min pow".split()))
def _fused_elementwise(r: Rewriter, op: Op) -> str:
    if r.has(op.type, r.dtype(operand(op))) and op.attrs["act_type"] == "relu":
        return computed(r, op)
    plain = op.type.removeprefix("fusion_").removesuffix("_activation")
    y = r.make(plain, operand(op), operand(op, "Y"), axis=op.attrs.get("axis", -1))
    return activate(r, y, op.attrs["act_type"], {})


@rule("cast")
def _cast(r: Rewriter, op: Op) -> str | None:
    x, wanted = operand(op), VarType(op.attrs["out_dtype"])
    given = r.dtype(x)
    if given is wanted:
        return x
    if wanted is BOOL:
        return r.make("not_equal", x, 0)
    if (given, wanted) in _CASTS:
        op.attrs["in_dtype"] = given
        r.native(op, wanted)
        return None
    if given in (VarType.UINT8, VarType.INT8) and (FP32, wanted) in _CASTS:
        return r.cast(r.cast(x, FP32), wanted)
    raise Refusal(f"{type_name(wanted if (given, FP32) in _CASTS or given is FP32 else given)} data")


@rule("reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any")
def _reduce(r: Rewriter, op: Op) -> str:
    x, axes = operand(op), op.attrs.get("dim", [0])
    if op.type == "reduce_sum" and (declared := r.declared.get(first_result(op))) and declared.data_type is not None:
        x = r.cast(x, declared.data_type)
    if r.is_scalar(x):
        return x
    op.inputs["X"] = [x]
    if op.attrs.get("reduce_all") or not axes:
        op.attrs.update(reduce_all=True, dim=list(range(r.rank(x))))
    elif r.var(x).shape is not None:
        op.attrs["dim"] = sorted({axis % r.rank(x) for axis in axes})
    return computed(r, op)


@rule("arg_max arg_min")
def _arg_max(r: Rewriter, op: Op) -> str:
    x, wanted = operand(op), take(op, "dtype").get("dtype")
    shape = r.var(first_result(op)).shape
    if flat := take(op, "flatten").get("flatten"):
        x, op.attrs["axis"] = r.make("reshape2", x, rank=1, shape=[-1]), 0
    op.inputs["X"] = [x if op.type == "arg_max" else negated(r, x)]
    op.type = "arg_max"
    y = computed(r, op)
    if flat and shape and len(shape) > 1:
        y = r.make("reshape2", y, shape=[1] * len(shape))
    return r.cast(y, INT32) if wanted == INT32 else y


@rule("top_k top_k_v2")
def _top_k(r: Rewriter, op: Op) -> str:
    op.type = "top_k_v2"
    if take(op, "largest").get("largest", True):
        return computed(r, op)
    op.inputs["X"] = [negated(r, operand(op))]
    return negated(r, computed(r, op))
