"""`yolo_box`, whose Lite kernel takes the grid to be square."""

from __future__ import annotations

import math

from .._program.ir import Op
from .common import FP32, INT32, computed, reshaped, size_of
from .rewriter import Rewriter, operand, rule


@rule("yolo_box")
def _yolo_box(r: Rewriter, op: Op) -> str:
    """The grid is filled up to a square. Then the extra cells are dropped, and the boxes stretched back and clipped."""
    x = operand(op)
    if not r.declared or r.shape(x)[2] == r.shape(x)[3] > 0:
        return computed(r, op)
    zero, one = r.const([0], INT32), r.const([1], INT32)
    sizes = [size_of(r, x, axis) for axis in (2, 3)]
    side = r.make("elementwise_max", *sizes)
    for axis, size in enumerate(sizes, 2):
        places = r.make("elementwise_min", r.make("range", zero, side, one), r.make("elementwise_sub", size, one))
        x = r.make("gather", x, places, axis=axis)

    def cells(result: str, width: int) -> str:
        shape = [size_of(r, x, 0), r.const([-1], INT32), side, side, r.const([width], INT32)]
        result = r.make("reshape2", result, rank=5, ShapeTensor=shape)
        for axis, size in enumerate(sizes, 2):
            result = r.make("gather", result, r.make("range", zero, size, one), axis=axis)
        return reshaped(r, result, [0, -1, width])

    clip, op.attrs["clip_bbox"] = op.attrs.get("clip_bbox", True), False
    scores, all_scores = op.outputs["Scores"], r.fresh("scores", FP32, (-1,) * 3)
    op.inputs["X"], op.outputs["Scores"] = [x], [all_scores]
    boxes = cells(computed(r, op), 4)
    r.native(Op("assign", {"X": [cells(all_scores, op.attrs["class_num"])]}, {"Out": scores}))
    stretch = r.make("elementwise_div", r.cast(side, FP32), r.make("concat", sizes[::-1] * 2))
    boxes = r.make("elementwise_mul", boxes, stretch)
    if not clip:
        return boxes
    last = r.make("scale", r.make("flip", r.cast(operand(op, "ImgSize"), FP32), axis=[1]), bias=-1.0)
    limits = r.make("concat", [r.make("fill_any_like", last, value=math.inf), last], axis=1)
    boxes = r.make("elementwise_max", boxes, (0, 0, -math.inf, -math.inf))
    return r.make("elementwise_min", boxes, r.make("unsqueeze2", limits, rank=3, axes=[1]))
