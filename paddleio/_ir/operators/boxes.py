"""Encoding, decoding, clipping and comparing boxes, which are x1, y1, x2, y2 along the last axis.

`extra` is 1 where coordinates number pixels, so that a box includes its far edges, and else 0.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..lowering.builder import Builder
from ..lowering.ragged import Ragged, offsets_of
from ..lowering.registry import lowers
from ..primitives.value import Operand, Value
from .anchors import cells
from .functions import round_half_away


def halves(g: Builder, boxes: Value) -> tuple[Value, Value]:
    return g.slice(boxes, -1, 0, 2), g.slice(boxes, -1, 2, 4)


def sides(g: Builder, boxes: Value, extra: int = 0) -> Value:
    low, high = halves(g, boxes)
    return g.Add(g.Sub(high, low), extra) if extra else g.Sub(high, low)


def area(g: Builder, boxes: Value, extra: int) -> Value:
    """That of an inverted box is 0."""
    width, height = (g.Gather(sides(g, boxes), at, axis=-1) for at in (0, 1))
    return g.Where(g.Less(g.Min(width, height), 0), 0, g.Mul(g.Add(width, extra), g.Add(height, extra)))


def with_area(g: Builder, boxes: Value, extra: int) -> list[Value]:
    """The four coordinates and the area, as `overlap` takes them."""
    return [*(g.Gather(boxes, at, axis=-1) for at in range(4)), area(g, boxes, extra)]


def overlap(g: Builder, a: Sequence[Value], b: Sequence[Value], extra: int) -> Value:
    """Intersection over union. Boxes that lie apart by less than `extra` still have none."""
    apart = g.Or(*(g.Or(g.Greater(b[at], a[at + 2]), g.Less(b[at + 2], a[at])) for at in (0, 1)))
    shared = g.Mul(*(g.Add(g.Sub(g.Min(a[at + 2], b[at + 2]), g.Max(a[at], b[at])), extra) for at in (0, 1)))
    return g.Where(apart, 0, g.Div(shared, g.Sub(g.Add(a[4], b[4]), shared)))


def decoded(g: Builder, priors: Value, deltas: Value, extra: int, largest_log: float | None = None) -> Value:
    size, (shift, log) = sides(g, priors, extra), halves(g, deltas)
    centre = g.Add(g.Mul(shift, size), g.Add(halves(g, priors)[0], g.Mul(size, 0.5)))
    half = g.Mul(g.Exp(log if largest_log is None else g.Min(log, largest_log)), g.Mul(size, 0.5))
    return g.concat([g.Sub(centre, half), g.Sub(g.Add(centre, half), extra)], -1)


def clipped(g: Builder, boxes: Value, image_sizes: Value, extra: int) -> Value:
    """`image_sizes` holds a height and a width along its last axis."""
    return g.Max(g.Min(boxes, g.Sub(g.Gather(image_sizes, [1, 0, 1, 0], axis=-1), extra)), 0)


def by_image(g: Builder, boxes: Value, counts: Value | None) -> Ragged:
    """The rows of each image: from their counts, or else from the LoD."""
    return Ragged(g, offsets_of(g, counts) if counts else boxes.offsets())


@lowers("box_coder", lod=False)
def box_coder(
    g: Builder,
    prior_box: Value,
    target_box: Value,
    prior_box_var: Value | None = None,
    *,
    code_type: str,
    box_normalized: bool,
    axis: int,
    variance: Sequence[float],
) -> Value:
    extra = int(not box_normalized)
    spread: Operand = prior_box_var or variance or 1
    if code_type == "decode_center_size":
        if axis:
            prior_box, spread = g.unsqueeze(prior_box, 1), g.unsqueeze(prior_box_var, 1) if prior_box_var else spread
        return decoded(g, prior_box, g.Mul(target_box, spread), extra).with_lod(target_box.lod)
    targets, size = g.unsqueeze(target_box, 1), sides(g, prior_box, extra)
    shift = g.Sub(g.Mul(g.Add(*halves(g, targets)), 0.5), g.Add(halves(g, prior_box)[0], g.Mul(size, 0.5)))
    deltas = g.concat([g.Div(shift, size), g.Log(g.Abs(g.Div(sides(g, targets, extra), size)))], -1)
    return g.Div(deltas, spread).with_lod(target_box.lod)


@lowers("box_clip")
def box_clip(g: Builder, input: Value, im_info: Value) -> Value:
    """Each row of ImInfo is the height, the width and the scale of a resized image."""
    sizes = round_half_away(g, g.Div(g.slice(im_info, 1, 0, 2), g.slice(im_info, 1, 2, 3)))
    sizes = by_image(g, input, None).spread(sizes)
    boxes = g.reshape(input, [g.dim(input, 0), g.Div(g.reduce("Prod", g.shape(input, 1)), 4), 4], allowzero=True)
    return g.reshape_like(clipped(g, boxes, g.unsqueeze(sizes, 1), 1), input)


@lowers("iou_similarity")
def iou_similarity(g: Builder, x: Value, y: Value, *, box_normalized: bool) -> Value:
    extra, x = int(not box_normalized), g.unsqueeze(x, 1)
    (x_low, x_high), (y_low, y_high) = halves(g, x), halves(g, y)
    common = g.Max(g.Add(g.Sub(g.Min(x_high, y_high), g.Max(x_low, y_low)), extra), 0)
    shared, of_x, of_y = (g.reduce("Prod", size, [-1]) for size in (common, sides(g, x, extra), sides(g, y, extra)))
    return g.Div(shared, g.Add(g.Sub(g.Add(of_x, of_y), shared), 1e-10))


@lowers("yolo_box", lod=False)
def yolo_box(
    g: Builder,
    x: Value,
    img_size: Value,
    *,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Value, Value]:
    """Boxes and scores are 0 wherever the confidence is below the threshold."""
    count, grid = len(anchors) // 2, g.cast(g.Gather(g.shape(x), [3, 2]), x.dtype)
    fields = g.reshape(g.slice(x, 1, count) if iou_aware else x, [0, count, class_num + 5, -1])
    shift, log, logit, classes = g.split(g.move_axis(fields, 2, 3), [2, 2, 1, class_num], 3)
    confidence = g.Sigmoid(logit)
    if iou_aware:
        iou = g.Sigmoid(g.reshape(g.slice(x, 1, 0, count), [0, count, -1, 1]))
        confidence = g.Mul(g.Pow(confidence, 1 - iou_aware_factor), g.Pow(iou, iou_aware_factor))
    image = g.reshape(g.Gather(g.cast(img_size, x.dtype), [1, 0], axis=1), [-1, 1, 1, 2])
    corners = g.Sub(g.cast(g.reshape(cells(g, x), [-1, 2]), x.dtype), (scale_x_y - 1) / 2)
    centre = g.Div(g.Mul(g.Add(g.Mul(g.Sigmoid(shift), scale_x_y), corners), image), grid)
    half = g.Mul(g.Exp(log), g.Div(g.Mul(image, np.reshape(anchors, (-1, 1, 2))), g.Mul(grid, 2 * downsample_ratio)))
    low, high = g.Sub(centre, half), g.Add(centre, half)
    boxes = g.concat([g.Max(low, 0), g.Min(high, g.Sub(image, 1))] if clip_bbox else [low, high], 3)
    unsure = g.Less(confidence, conf_thresh)
    scores = g.Mul(g.Sigmoid(classes), g.Where(unsure, 0, confidence))
    return g.reshape(g.Where(unsure, 0, boxes), [0, -1, 4]), g.reshape(scores, [0, -1, class_num])
