"""Rules for resizing. Lite takes the step from the two sizes, where Paddle 2 takes it from the scale."""

from __future__ import annotations

import numpy as np

from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from .shorthands import (
    FP32,
    INT32,
    channels_last,
    clamped,
    computed,
    counted,
    distance,
    part,
    reshaped,
    shape_of,
    total,
)

_CUBIC = -0.75  # the slope of the cubic kernel at a distance of 1
_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")


@rule(" ".join(f"{method}_interp{ending}" for method in _METHODS for ending in ("", "_v2")))
def _resize(r: Rewriter, op: Op) -> str:
    if y := channels_last(r, op):
        return y
    scales = [scale for scale in np.ravel(op.attrs.get("scale", [])).tolist() if scale > 0]
    if operand(op, "SizeTensor"):
        op.attrs.pop("scale", None)
        op.inputs.pop("Scale", None)
        scales = []
    count = len(r.var(operand(op)).shape or (-1,) * 4) - 2
    if count != 2 or not r.has(op.type) or _misses_the_edge(r, op, scales):
        return _axis_by_axis(r, op, *_sizes(r, op, scales, count), count)
    if op.type.endswith("v2") and r.declared and (scales or operand(op, "Scale")):
        whole = all(scale.is_integer() for scale in scales) and not operand(op, "OutSize")
        corners = op.attrs.get("align_corners", True)
        is_uneven = len(set(scales)) > 1 and (whole or corners) and not r.releases.count_on("2.11")  # 2.10 takes one
        if is_uneven or (corners and operand(op, "Scale")):
            op.inputs = {"X": [operand(op)], "OutSize": [r.cast(_sizes(r, op, scales, 2)[1], INT32)]}
            op.attrs.pop("scale", None)
            scales = []
        elif operand(op, "Scale") or not (whole or corners):
            return _axis_by_axis(r, op, *_sizes(r, op, scales, 2), 2)
        else:
            op.attrs["scale"] = (scales * 2)[:2]
    if r.target == "arm" and op.type.startswith("bilinear") and _may_give_one_line(op, scales):
        if op.attrs.get("align_corners", True) and not r.releases.count_on("2.12"):  # before which it divides by 0
            return _axis_by_axis(r, op, *_sizes(r, op, scales, 2), 2)
        _cut_to_first_line(r, op, r.cast(_sizes(r, op, scales, 2)[1], INT32))
    return computed(r, op)


def _misses_the_edge(r: Rewriter, op: Op, scales: list[float]) -> bool:
    """As bilinear resizing does in 2.10, but for aligned corners, or aligned centres (on x86, of several lines)."""
    if "bilinear" not in op.type or op.attrs.get("align_corners", True):
        return False
    misses = op.attrs.get("align_mode", 1) == 1 or (r.target == "x86" and _may_give_one_line(op, scales))
    return misses and not r.releases.count_on("2.11")


def _may_give_one_line(op: Op, scales: list[float]) -> bool:
    if any(op.inputs.get(slot) for slot in ("OutSize", "SizeTensor", "Scale")):
        return True
    return not all(scale.is_integer() for scale in scales) if scales else 1 in map(op.attrs.get, ("out_h", "out_w"))


def _cut_to_first_line(r: Rewriter, op: Op, sizes: str) -> None:
    """A single row or column is the operand's first. On arm Lite takes its middle."""
    ends = r.make("scale", r.cast(r.make("greater_than", sizes, 1), INT32), scale=2**30, bias=1)
    x = r.make("slice", operand(op), rank=4, axes=[2, 3], starts=[0, 0], EndsTensor=[ends])
    op.inputs = {"X": [x], "OutSize": [sizes]}
    op.attrs.pop("scale", None)


def _sizes(r: Rewriter, op: Op, stated: list[float], count: int) -> tuple[str, str, str]:
    """Those before and after, and the scales if there are any, as float32 vectors."""
    before, scales = r.cast(part(r, shape_of(r, operand(op)), 0, 2), FP32), operand(op, "Scale")
    if scales or stated:
        scales = reshaped(r, r.cast(scales or r.const(stated, FP32), FP32), [-1])
        scales = r.make("elementwise_mul", part(r, scales, 0, 0, count if op.type.endswith("v2") else 1), (1,) * count)
    if given := op.inputs.get("SizeTensor") or op.inputs.get("OutSize"):
        after = r.make("concat", [r.cast(reshaped(r, name, [-1]), FP32) for name in given])
    elif scales:
        after = r.make("floor", r.make("elementwise_mul", before, scales))
    else:
        after = r.const([op.attrs[f"out_{axis}"] for axis in "dhw"[-count:]], FP32)
    return before, after, scales


def _axis_by_axis(r: Rewriter, op: Op, before: str, after: str, scales: str, count: int) -> str:
    x, corners = operand(op), op.attrs.get("align_corners", True)
    method = op.attrs.get("interp_method", op.type.partition("_")[0])
    if corners:
        spans = r.make("elementwise_max", r.make("scale", after, bias=-1.0), 1)
        steps = r.make("elementwise_div", r.make("scale", before, bias=-1.0), spans)
    else:
        by_scales = scales and op.type.endswith("v2")
        steps = r.make("reciprocal", scales) if by_scales else r.make("elementwise_div", before, after)
        steps = r.make("elementwise_mul", steps, r.make("greater_than", after, 1))
        change = r.make("reduce_max", distance(r, before, after), reduce_all=True)
        r.vars[change].shape = (1,)
        steps = r.make("where", steps, (1,) * count, r.make("greater_than", change, 0))
    centred = not corners and method != "nearest" and (op.attrs.get("align_mode", 1) == 0 or method == "bicubic")
    shift = 0.5 if centred else 0.0
    for at in reversed(range(count)):
        step, length, size = (part(r, each, 0, at, at + 1) for each in (steps, after, before))
        places = r.make("elementwise_mul", r.make("scale", counted(r, length, FP32), bias=shift), step)
        places = r.make("round", places) if method == "nearest" and corners else r.make("scale", places, bias=-shift)
        x = _sample(r, x, at + 2, places, r.make("scale", size, bias=-1.0), method)
    return x


def _polynomial(r: Rewriter, x: str, first: float, *others: float) -> str:
    y = r.make("scale", x, scale=first, bias=others[0])
    for coefficient in others[1:]:
        y = r.make("scale", r.make("elementwise_mul", y, x), bias=coefficient)
    return y


def _sample(r: Rewriter, x: str, axis: int, places: str, last: str, method: str) -> str:
    def at(offset: float) -> str:
        return r.make("gather", x, clamped(r, r.make("scale", whole, bias=offset), last), axis=axis)

    whole = r.make("floor", places)
    if method == "nearest":
        return at(0)
    past = r.make("elementwise_sub", places, whole)
    if method != "bicubic":
        below = at(0)
        return total(r, [below, r.make("elementwise_mul", r.make("elementwise_sub", at(1), below), past, axis=axis)])
    near, far = (_CUBIC + 2, -_CUBIC - 3, 0, 1), [_CUBIC * each for each in (1, -5, 8, -4)]
    terms = []
    for offset in (-1, 0, 1, 2):
        gap = r.make("abs", r.make("scale", past, bias=-offset))
        weights = _polynomial(r, gap, *(near if offset in (0, 1) else far))
        terms.append(r.make("elementwise_mul", at(offset), weights, axis=axis))
    return total(r, terms)
