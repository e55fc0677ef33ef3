"""The loss of a YOLOv3 head. Boxes are a centre and a size along the last axis, as shares of the image."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import INT64, Value
from .boxes import halves
from .losses import logistic_loss

_LEAST_SIDE = 1e-6  # of a true box; the others are padding
_LEAST_SCORE = 1e-5
_MOST_SMOOTHING = 1 / 40


def _overlap(g: Builder, centres_apart: Value, a: Value, b: Value) -> Value:
    """Intersection over union of boxes of the sizes `a` and `b`."""
    shared_sides = g.Min(a, b, g.Sub(g.Mul(g.Add(a, b), 0.5), g.Abs(centres_apart)))
    shared, first, second = (g.reduce("Prod", sides, [-1]) for sides in (g.Relu(shared_sides), a, b))
    return g.Div(shared, g.Sub(g.Add(first, second), shared))


def _guesses(g: Builder, fields: Value, anchors: Value, scale_x_y: float) -> tuple[Value, Value]:
    """The boxes of [images, anchors, height, width, fields]. Paddle takes the grid to be as wide as it is high."""
    plane = g.shape(fields, 2, 4)
    columns, rows = g.arange(g.dim(fields, 3)), g.unsqueeze(g.arange(g.dim(fields, 2)), 1)
    cells = g.cast(g.stack([g.Expand(columns, plane), g.Expand(rows, plane)], -1), fields.dtype)
    shifts, logs = halves(g, fields)
    centres = g.Add(cells, g.Add(g.Mul(g.Sigmoid(shifts), scale_x_y), (1 - scale_x_y) / 2))
    sizes = g.Mul(g.Exp(logs), g.unsqueeze(anchors, 1, 2))
    return g.flatten(g.Div(centres, g.cast(g.dim(fields, 2), fields.dtype)), 1, 3), g.flatten(sizes, 1, 3)


def _class_losses(g: Builder, logits: Value, labels: Value, class_num: int, smooth: bool) -> Value:
    least = min(1 / class_num, _MOST_SMOOTHING) if smooth else 0
    is_label = g.Equal(g.unsqueeze(g.cast(labels, INT64), 2), g.arange(class_num))
    return g.reduce("Sum", logistic_loss(g, logits, g.Where(is_label, g.const(1 - least, logits.dtype), least)), [2])


def _object_losses(g: Builder, logits: Value, owners: Value, scores: Value, is_excused: Value) -> Value:
    """`owners` is the guess that answers for each true box, or -1. Where several share one, the last counts."""
    claims = g.Equal(g.unsqueeze(owners, 1), g.unsqueeze(g.arange(g.dim(logits, 1)), 1))
    last = g.reduce("Max", g.Where(claims, g.Add(g.arange(g.dim(owners, 1)), 1), 0), [2])
    score = g.GatherElements(g.Pad(scores, [0, 1, 0, 0]), last, axis=1)
    of_nothing = g.Where(g.And(is_excused, g.Equal(last, 0)), 0, logistic_loss(g, logits, 0))
    return g.Where(g.Greater(score, _LEAST_SCORE), g.Mul(logistic_loss(g, logits, 1), score), of_nothing)


@lowers("yolov3_loss", lod=False)
def yolo_loss(
    g: Builder,
    x: Value,
    gt_box: Value,
    gt_label: Value,
    gt_score: Value | None = None,
    *,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    use_label_smooth: bool,
    scale_x_y: float,
) -> Value:
    height, width = g.dim(x, 2), g.dim(x, 3)
    fields = g.move_axis(g.reshape(x, [0, len(anchor_mask), class_num + 5, height, width]), 2, -1)
    shapes = g.Div(np.reshape(anchors, (-1, 2)), g.cast(g.Mul(height, downsample_ratio), x.dtype))
    centres, sizes = halves(g, gt_box)
    is_real = g.GreaterOrEqual(g.reduce("Min", sizes, [2]), _LEAST_SIDE)
    scores = gt_score or g.full(g.shape(gt_label), 1, x.dtype)

    # A guess that overlaps any true box well enough is not blamed for finding an object.
    guessed_centres, guessed_sizes = _guesses(g, fields, g.Gather(shapes, list(anchor_mask)), scale_x_y)
    apart = g.Sub(g.unsqueeze(guessed_centres, 2), g.unsqueeze(centres, 1))
    overlaps = _overlap(g, apart, g.unsqueeze(guessed_sizes, 2), g.unsqueeze(sizes, 1))
    is_excused = g.Greater(g.reduce("Max", g.Where(g.unsqueeze(is_real, 1), overlaps, 0), [2]), ignore_thresh)

    # Each true box falls to the anchor that is most like it, in the cell of its centre, if this head has that anchor.
    anchor = g.ArgMax(_overlap(g, g.const(0, x.dtype), g.unsqueeze(sizes, 2), shapes), axis=2, keepdims=0)
    slots = [list(anchor_mask).index(at) if at in anchor_mask else -1 for at in range(len(anchors) // 2)]
    slot, cell = g.Gather(slots, anchor), g.Floor(g.Mul(centres, g.cast(g.ints([width, height]), x.dtype)))
    column, row = (g.cast(g.Gather(cell, at, axis=2), INT64) for at in (0, 1))
    is_ours = g.And(is_real, g.GreaterOrEqual(slot, 0))
    owners = g.Where(is_ours, g.Add(g.Mul(g.Add(g.Mul(slot, height), row), width), column), -1)

    fields = g.flatten(fields, 1, 3)
    answers = g.GatherElements(fields, g.Expand(g.unsqueeze(g.Max(owners, 0), 2), [class_num + 5]), axis=1)
    shifts, logs = halves(g, answers)
    misplaced = logistic_loss(g, shifts, g.Sub(g.Mul(centres, g.cast(height, x.dtype)), cell))
    misshapen = g.Abs(g.Sub(logs, g.Log(g.Div(sizes, g.Gather(shapes, anchor)))))
    of_boxes = g.Mul(g.reduce("Sum", g.Add(misplaced, misshapen), [2]), g.Sub(2, g.reduce("Prod", sizes, [2])))
    of_classes = _class_losses(g, g.slice(answers, 2, 5), gt_label, class_num, use_label_smooth)
    of_truths = g.Where(is_ours, g.Mul(g.Add(of_boxes, of_classes), scores), 0)
    of_guesses = _object_losses(g, g.Gather(fields, 4, axis=2), owners, scores, is_excused)
    return g.Add(g.reduce("Sum", of_truths, [1]), g.reduce("Sum", of_guesses, [1]))
