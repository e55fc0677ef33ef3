"""Rules for the anchors and boxes of detectors."""

from __future__ import annotations

import itertools
import math

from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from .control import store
from .shorthands import FP32, INT32, computed, reshaped, size_of, unrolled


def _prior_sides(op: Op) -> list[tuple[float, float]]:
    """The width and height of each box of a cell, in order."""
    ratios = [1.0]
    for ratio in op.attrs["aspect_ratios"]:
        if all(abs(ratio - other) >= 1e-6 for other in ratios):
            ratios += [ratio, 1 / ratio] if op.attrs.get("flip", True) else [ratio]
    unrolled(len(ratios) * len(op.attrs["min_sizes"]), "a number of boxes")
    sides = []
    for least, most in itertools.zip_longest(op.attrs["min_sizes"], op.attrs.get("max_sizes", ())):
        boxes = [(least * math.sqrt(ratio), least / math.sqrt(ratio)) for ratio in ratios]
        if most is not None:
            side = math.sqrt(least * most)
            boxes.insert(1 if op.attrs.get("min_max_aspect_ratios_order") else len(boxes), (side, side))
        sides += boxes
    return sides


@rule("prior_box")
def _prior_box(r: Rewriter, op: Op) -> str:
    """Lite cuts the sizes to whole numbers. So it only finds the centres, as boxes of size 0."""
    if not r.declared or all(size == int(size) for size in (*op.attrs["min_sizes"], *op.attrs.get("max_sizes", ()))):
        return computed(r, op)
    reaches = r.const([[-width / 2, -height / 2, width / 2, height / 2] for width, height in _prior_sides(op)], FP32)
    image = r.cast(r.make("concat", [size_of(r, operand(op, "Image"), axis) for axis in (3, 2, 3, 2)]), FP32)
    clip, variances = op.attrs.get("clip", True), op.outputs.pop("Variances")
    op.attrs.update(min_sizes=[0.0], max_sizes=[], aspect_ratios=[1.0], clip=False)
    boxes = r.make("elementwise_add", computed(r, op), r.make("elementwise_div", reaches, image))
    store(r, r.make("elementwise_add", r.make("fill_any_like", boxes), tuple(op.attrs["variances"])), variances[0])
    return r.make("clip", boxes, min=0.0, max=1.0) if clip else boxes


@rule("yolo_box")
def _yolo_box(r: Rewriter, op: Op) -> str:
    """Lite takes the grid to be square, so it is filled up to one. Then the extra cells are dropped, and the boxes
    stretched back and clipped."""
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
