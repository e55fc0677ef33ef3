"""Rules for resizing. Lite takes the step from the two sizes, where Paddle 2 takes it from the scale."""

from __future__ import annotations

import numpy as np

from .._program.ir import Op
from .common import FP32, INT32, computed, part
from .layers import channels_last
from .rewriter import Rewriter, operand, rule
from .signatures import Refusal


@rule("nearest_interp bilinear_interp nearest_interp_v2 bilinear_interp_v2")
def _resize(r: Rewriter, op: Op) -> str:
    if y := channels_last(r, op):
        return y
    if len(r.var(operand(op)).shape or (-1,) * 4) != 4:
        raise Refusal("a volume")
    scales = [scale for scale in np.ravel(op.attrs.get("scale", [])).tolist() if scale > 0]
    if operand(op, "SizeTensor"):
        op.attrs.pop("scale", None)
        op.inputs.pop("Scale", None)
    elif op.type.endswith("v2") and r.declared and (scales or operand(op, "Scale")):
        whole = all(scale.is_integer() for scale in scales) and not operand(op, "OutSize")
        if operand(op, "Scale") or not (whole or op.attrs.get("align_corners", True)):
            return _by_scales(r, op, operand(op, "Scale") or r.const(scales, FP32))
        op.attrs["scale"] = (scales * 2)[:2]
    return computed(r, op)


def _by_scales(r: Rewriter, op: Op, scales: str) -> str:
    x, nearest = operand(op), op.type.startswith("nearest")
    scales = r.make("elementwise_mul", r.make("reshape2", r.cast(scales, FP32), rank=1, shape=[-1]), (1, 1))
    before = r.cast(part(r, r.make("shape", x, rank=1), 0, 2), FP32)
    after = r.cast(operand(op, "OutSize") or r.make("floor", r.make("elementwise_mul", before, scales)), FP32)
    if op.attrs.get("align_corners", True):
        op.inputs = {"X": [x], "OutSize": [r.cast(after, INT32)]}
        op.attrs.pop("scale", None)
        return computed(r, op)
    steps = r.make("elementwise_mul", r.make("reciprocal", scales), r.make("greater_than", after, 1))
    change = r.make("reduce_max", r.make("abs", r.make("elementwise_sub", before, after)), reduce_all=True)
    r.vars[change].shape = (1,)
    steps = r.make("where", steps, (1, 1), r.make("greater_than", change, 0))
    shift = 0.5 if not nearest and op.attrs.get("align_mode", 1) == 0 else 0.0
    for at in (1, 0):
        step, count, size = (part(r, each, 0, at, at + 1) for each in (steps, after, before))
        counted = r.make("range", r.const([0], FP32), count, r.const([1], FP32))
        places = r.make("scale", r.make("elementwise_mul", r.make("scale", counted, bias=shift), step), bias=-shift)
        x = _sample(r, x, at + 2, r.make("relu", places), r.make("scale", size, bias=-1.0), nearest)
    return x


def _sample(r: Rewriter, x: str, axis: int, places: str, last: str, nearest: bool) -> str:
    def at(positions: str) -> str:
        return r.make("gather", x, r.make("elementwise_min", positions, last), axis=axis)

    whole = r.make("floor", places)
    below = at(whole)
    if nearest:
        return below
    rise = r.make("elementwise_sub", at(r.make("scale", whole, bias=1.0)), below)
    return r.make(
        "elementwise_add", below, r.make("elementwise_mul", rise, r.make("elementwise_sub", places, whole), axis=axis)
    )


@rule("grid_sampler")
def _grid_sampler(r: Rewriter, op: Op) -> str:
    if r.declared:
        sizes = r.shape(operand(op))[2:]
        if -1 in sizes or sizes != r.shape(operand(op, "Grid"))[1:-1] or len(sizes) != 2:
            raise Refusal("a grid whose sizes are not fixed and those of the image")
    return computed(r, op)
