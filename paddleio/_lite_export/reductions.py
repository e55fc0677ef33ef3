"""Rules for reductions and searches along an axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._program.ir import Op
from .common import (
    FP32,
    INT32,
    INT64,
    computed,
    negated,
    part,
    reshaped,
    resized,
    sign,
    size_of,
    take,
    total,
)
from .rewriter import Rewriter, first_result, operand, rule

_LARGEST = float(np.finfo(np.float32).max)


@rule("reduce_sum reduce_mean reduce_max reduce_min reduce_prod")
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
    is_missing = r.dtype(x) in (INT32, INT64) and not r.has(op.type, r.dtype(x))  # on arm
    if is_missing and op.type == "reduce_min":
        op.type, op.inputs["X"] = "reduce_max", [_complement(r, x)]
        return _complement(r, _reduce(r, op))
    by_totals = is_missing and op.type == "reduce_sum"
    if by_totals or (len(r.var(x).shape or ()) > 4 and not op.attrs.get("reduce_all")):  # Lite leaves those uncomputed
        rank, axes = r.rank(x), op.attrs["dim"]
        for axis in axes:
            x = part(r, r.make("cumsum", x, axis=axis), axis, -1) if by_totals else _reduce_axis(r, op.type, x, axis)
        gone = [] if op.attrs.get("keep_dim") else axes[len(axes) == rank :]
        return r.make("squeeze2", x, axes=gone) if gone else x
    return computed(r, op)


def _complement(r: Rewriter, x: str) -> str:
    """Reverses the order of integers, and unlike negation cannot overflow."""
    return r.make("elementwise_sub", r.make("fill_any_like", x, value=-1.0), x)


def _reduce_axis(r: Rewriter, op_type: str, x: str, axis: int) -> str:
    """The axis stays, with the size 1."""
    sizes, one = [size_of(r, x, each) for each in range(r.rank(x))], r.const([1], INT32)
    outer = r.make("reduce_prod", r.make("concat", [one, *sizes[:axis]]))
    y = resized(r, x, [outer, sizes[axis], -1])
    sizes[axis] = one
    return resized(r, r.make(op_type, y, dim=[1]), sizes)


@rule("reduce_all reduce_any")
def _reduce_logically(r: Rewriter, op: Op) -> str:
    op.type, op.inputs["X"] = "reduce_min" if op.type == "reduce_all" else "reduce_max", [r.cast(operand(op), FP32)]
    return r.make("greater_than", _reduce(r, op), 0)


@rule("reduce_amax reduce_amin")
def _reduce_alias(r: Rewriter, op: Op) -> str:
    op.type = op.type.replace("_a", "_")
    return _reduce(r, op)


@rule("frobenius_norm")
def _frobenius_norm(r: Rewriter, op: Op) -> str:
    op.type, op.inputs["X"] = "reduce_sum", [r.make("square", operand(op))]
    return r.make("sqrt", _reduce(r, op))


def _peak(r: Rewriter, x: str, **how: Any) -> str:
    """Finite, so that it can be subtracted."""
    return r.make("clip", r.make("reduce_max", x, **how), min=-_LARGEST, max=_LARGEST)


@rule("logsumexp")
def _logsumexp(r: Rewriter, op: Op) -> str:
    how = {"dim": op.attrs.get("axis", [0]), "reduce_all": op.attrs.get("reduce_all", False)}
    peak = _peak(r, operand(op), keep_dim=True, **how)
    powers = r.make("exp", r.make("elementwise_sub", operand(op), peak))
    how["keep_dim"] = op.attrs.get("keepdim", False)
    return total(r, [r.make("log", r.make("reduce_sum", powers, **how)), r.make("reduce_max", peak, **how)])


@rule("log_softmax")
def _log_softmax(r: Rewriter, op: Op) -> str:
    """Lite takes the logarithm of the softmax, which is -inf for every unlikely class."""
    if not r.declared:
        return computed(r, op)
    how: dict[str, Any] = {"dim": [op.attrs.get("axis", -1)], "keep_dim": True}
    shifted = r.make("elementwise_sub", operand(op), _peak(r, operand(op), **how))
    return r.make("elementwise_sub", shifted, r.make("log", r.make("reduce_sum", r.make("exp", shifted), **how)))


@rule("p_norm")
def _p_norm(r: Rewriter, op: Op) -> str:
    order, size = op.attrs.get("porder", 2.0), r.make("abs", operand(op))
    how = {"dim": [op.attrs.get("axis", -1)], "keep_dim": op.attrs.get("keepdim", False)}
    how["reduce_all"] = op.attrs.get("asvector", False)
    if math.isinf(order):
        return r.make("reduce_max" if order > 0 else "reduce_min", size, **how)
    if order == 0:
        return r.make("reduce_sum", sign(r, size), **how)
    return r.make("pow", r.make("reduce_sum", r.make("pow", size, factor=order), **how), factor=1 / order)


@rule("arg_max arg_min")
def _arg_max(r: Rewriter, op: Op) -> str:
    """Of equal values Lite takes the last and Paddle the first. So they are counted from the end, to leave no tie."""
    x, wanted, axis = operand(op), take(op, "dtype").get("dtype"), op.attrs.get("axis", 0)
    shape = r.var(first_result(op)).shape
    if flat := take(op, "flatten").get("flatten"):
        x, axis = reshaped(r, x, [-1]), 0
    x = x if op.type == "arg_max" else negated(r, x)
    if r.declared:  # a Lite program means what Lite does
        best = r.cast(r.make("greater_equal", x, r.make("reduce_max", x, dim=[axis], keep_dim=True)), FP32)
        x = r.make("elementwise_mul", best, r.make("cumsum", best, axis=axis, reverse=True))
    op.type, op.inputs["X"], op.attrs["axis"] = "arg_max", [x], axis
    y = computed(r, op)
    if flat and shape and len(shape) > 1:
        y = reshaped(r, y, [1] * len(shape))
    return r.cast(y, INT32) if wanted == INT32 else y


@rule("top_k top_k_v2")
def _top_k(r: Rewriter, op: Op) -> str:
    op.type = "top_k_v2"
    if take(op, "largest").get("largest", True):
        return computed(r, op)
    op.inputs["X"] = [negated(r, operand(op))]
    return negated(r, computed(r, op))
