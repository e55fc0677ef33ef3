"""Rules for reductions and searches along an axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....._dtypes import VarType
from ....._ir.graph import Op
from ..rewriter import Rewriter, first_result, operand, rule
from ..signatures import Refusal
from .control import counting_to, store
from .shorthands import (
    BOOL,
    FP32,
    INT32,
    INT64,
    computed,
    negated,
    part,
    product,
    reshaped,
    resized,
    sign,
    size_of,
    take,
    total,
)

_LARGEST = float(np.finfo(np.float32).max)


@rule("reduce_sum reduce_mean reduce_max reduce_min reduce_prod")
def _reduce(r: Rewriter, op: Op) -> str:
    x, axes, keep = operand(op), op.attrs.get("dim", [0]), op.attrs.get("keep_dim", False)
    if (code := take(op, "out_dtype").get("out_dtype", -1)) >= 0:
        x = r.cast(x, VarType(code))
    elif op.type == "reduce_sum" and (declared := r.declared.get(first_result(op))) and declared.data_type is not None:
        x = r.cast(x, declared.data_type)
    if r.is_scalar(x):
        return x
    if op.type == "reduce_min" and _lacks_kernel(r, op.type, x):
        op.type, op.inputs["X"] = "reduce_max", [_complement(r, x)]
        return _complement(r, _reduce(r, op))
    shape = r.var(x).shape
    axes = axes if shape is None else sorted({axis % len(shape) for axis in axes})
    if op.attrs.get("reduce_all") or len(axes) in (0, len(shape or ())):  # 2.14 would give a 0-d tensor
        y = _reduce_axis(r, op.type, x if shape and len(shape) == 1 else reshaped(r, x, [-1]), 0)
        return reshaped(r, y, [1] * r.rank(x)) if keep else y
    if shape is not None and _is_direct(r, op.type, x, axes):
        op.inputs["X"], op.attrs["dim"] = [x], axes
        return computed(r, op)
    for axis in axes:
        x = _reduce_axis(r, op.type, x, axis)
    if keep:
        return x
    y = r.make("squeeze2", x, axes=axes)
    return r.make("elementwise_add", y, (0,)) if shape is None else y  # which makes a 0-d tensor [1]


def _lacks_kernel(r: Rewriter, op_type: str, x: str) -> bool:
    """As for most integers on arm."""
    return r.dtype(x) in (INT32, INT64) and not r.has(op_type, r.dtype(x)) and not r.has(op_type, INT64)


def _is_direct(r: Rewriter, op_type: str, x: str, axes: list[int]) -> bool:
    """Whether Lite's kernel takes these axes, not being all. With others it aborts, or is wrong in some release."""
    rank = r.rank(x)
    if rank > 4 or _lacks_kernel(r, op_type, x):
        return False
    if r.target == "x86":
        return True
    if axes not in ([axes[0]], [axes[0], axes[0] + 1]):
        return False
    if (op_type, rank, axes) == ("reduce_max", 3, [2]):
        return r.releases.count_on("2.11")  # 2.10 starts from an element of another row
    is_extreme_of_three = op_type in ("reduce_max", "reduce_min") and rank == 3 and len(axes) == 1
    return rank == 4 or op_type in ("reduce_sum", "reduce_mean") or is_extreme_of_three


def _complement(r: Rewriter, x: str) -> str:
    """Reverses the order of integers, and unlike negation cannot overflow."""
    return r.make("elementwise_sub", r.make("fill_any_like", x, value=-1.0), x)


def _reduce_axis(r: Rewriter, op_type: str, x: str, axis: int) -> str:
    """The axis stays, with the size 1."""
    shape = r.var(x).shape
    if _lacks_kernel(r, op_type, x) and op_type == "reduce_sum":
        return part(r, r.make("cumsum", x, axis=axis), axis, -1)
    if _lacks_kernel(r, op_type, x) and op_type == "reduce_prod":
        return _product_in_a_loop(r, x, axis)
    needs_rank = shape is None and r.target == "arm" and op_type not in ("reduce_sum", "reduce_mean")
    if needs_rank and (op_type == "reduce_prod" or not r.releases.count_on("2.11")):  # 2.10 is wrong for matrices
        raise Refusal("an operand of unknown rank")
    if shape is None or len(shape) == 1 or _is_direct(r, op_type, x, [axis]):
        y = r.fresh(op_type, None, shape and (-1,) * len(shape))
        attrs = {"dim": [axis], "keep_dim": True, "reduce_all": len(shape or ()) == 1}
        r.native(Op(op_type, {"X": [x]}, {"Out": [y]}, attrs))
        return y
    if len(shape) < 4:
        added = list(range(len(shape), 4))
        y = _reduce_axis(r, op_type, r.make("unsqueeze2", x, rank=4, axes=added), axis)
        return r.make("squeeze2", y, rank=len(shape), axes=added)
    sizes, one = [size_of(r, x, each) for each in range(len(shape))], r.const([1], INT32)
    y = resized(r, x, [product(r, sizes[:axis] or [one]), sizes[axis], -1, one])
    sizes[axis] = one
    return resized(r, _reduce_axis(r, op_type, y, 1), sizes)


def _product_in_a_loop(r: Rewriter, x: str, axis: int) -> str:
    so_far = r.make("fill_any_like", part(r, x, axis, 0, 1), value=1.0)
    with counting_to(r, size_of(r, x, axis)) as step:
        store(r, r.make("elementwise_mul", so_far, r.make("gather", x, step, axis=axis)), so_far)
    return r.make("assign", so_far)


@rule("reduce_all reduce_any")
def _reduce_logically(r: Rewriter, op: Op) -> str:
    take(op, "out_dtype")
    truths = r.cast(r.cast(operand(op), BOOL), FP32)
    op.type, op.inputs["X"] = "reduce_min" if op.type == "reduce_all" else "reduce_max", [truths]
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
    if not r.declared and r.has(op.type):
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


@rule("cumsum")
def _cumsum(r: Rewriter, op: Op) -> str:
    """2.10 ignores `reverse`."""
    if not op.attrs.get("reverse") or r.releases.count_on("2.11"):
        return computed(r, op)
    x, axis = operand(op), op.attrs.get("axis", -1)
    if take(op, "flatten").get("flatten"):
        x, axis = reshaped(r, x, [-1]), 0
    op.inputs["X"] = [r.make("flip", x, axis=[axis])]
    op.attrs.update(reverse=False, axis=axis)
    return r.make("flip", computed(r, op), axis=[axis])


@rule("top_k top_k_v2")
def _top_k(r: Rewriter, op: Op) -> str:
    op.type, axis = "top_k_v2", op.attrs.get("axis", -1)
    if axis not in (-1, len(r.var(operand(op)).shape or ()) - 1) and not r.releases.count_on("2.11"):
        raise Refusal("an axis other than the last")
    if take(op, "largest").get("largest", True):
        return computed(r, op)
    op.inputs["X"] = [negated(r, operand(op))]
    return negated(r, computed(r, op))
