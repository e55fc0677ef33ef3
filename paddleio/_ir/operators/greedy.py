"""Greedy suppression of overlapping boxes, for many lists at once, in memory that is linear in their length.

Boxes are [lists, candidates, 4], best first; polygons have more numbers. A mask [lists, candidates] says which take
part, or which are kept.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..lowering.builder import Builder
from ..lowering.flow import branch
from ..primitives.value import BOOL, END, FLOAT32, INT32, INT64, Value
from .boxes import overlap, sides, with_area
from .polygons import Polygons

# From the place of one box in each list, and the mask of those that still matter, how far it overlaps the others.
Overlaps: TypeAlias = Callable[[Value, Value], Value]


def count(g: Builder, mask: Value, axis: int | None = None) -> Value:
    return g.reduce("Sum", g.cast(mask, INT32), None if axis is None else [axis])


def best(g: Builder, scores: Value, most: int | Value) -> list[Value]:
    """The highest scores along the last axis and their places, ties in their own order. A negative `most` is all."""
    length = g.dim(scores, -1)
    return g.node("TopK", scores, g.ints(length if isinstance(most, int) and most < 0 else g.Min(length, most)))


def _survivors(g: Builder, boxes: Value, alive: Value, threshold: float, most: int) -> Value:
    """NonMaxSuppression's rows of list, 0 and candidate."""
    # A list ends at the last box that takes part. With fixed sizes, MNN would also look at the first list only.
    length = g.Max(g.reduce("Max", g.Where(alive, g.Add(g.arange(g.dim(boxes, 1)), 1), 0)), 1)
    boxes, alive = (g.slice(each, 1, 0, length) for each in (boxes, alive))
    ranks = g.cast(g.Range(g.dim(boxes, 1), 0, -1), FLOAT32)
    scores = g.unsqueeze(g.Where(alive, ranks, -1), 1)
    limit = g.ints(g.dim(boxes, 1) if most < 0 else most)
    return g.NonMaxSuppression(g.cast(boxes, FLOAT32), scores, limit, [float(min(threshold, 1))], [0.0])


def _marked(g: Builder, rows: Value, alive: Value) -> Value:
    marks = g.full(g.shape(rows, 0, 1), 1, INT32)
    return g.cast(g.ScatterND(g.full(g.shape(alive), 0, INT32), g.Gather(rows, [0, 2], axis=1), marks), BOOL)


def _are_polygons(boxes: Value) -> bool:
    return boxes.dims[-1] not in (4, None)


def _box_overlaps(g: Builder, boxes: Value, extra: int) -> Overlaps:
    fields = with_area(g, boxes, extra)
    return lambda first, _: overlap(g, fields, [g.GatherElements(field, first, axis=1) for field in fields], extra)


def _polygon_overlaps(g: Builder, boxes: Value) -> Overlaps:
    """They cost much more, so only those are worked out that are still asked for and may be above 0."""
    polygons, shape = Polygons(g, g.flatten(boxes, 0, 1), boxes.static(-1) // 2), g.shape(boxes, 0, 2)
    numbers = g.arange(g.dim(polygons.areas, 0))
    starts = g.unsqueeze(g.Mul(g.arange(g.dim(boxes, 0)), g.dim(boxes, 1)), 1)

    def overlaps(first: Value, left: Value) -> Value:
        rivals = g.flatten(g.Expand(g.Add(first, starts), shape))
        asked = g.Gather(g.NonZero(g.And(g.flatten(left), polygons.may_meet(numbers, rivals))), 0)
        found = polygons.overlap(asked, g.Gather(rivals, asked))
        return g.reshape(g.ScatterElements(g.full(g.shape(numbers), 0, boxes.dtype), asked, found), shape)

    return overlaps


def _stepwise(g: Builder, boxes: Value, alive: Value, threshold: float, extra: int, most: int, eta: float) -> Value:
    """Each step keeps the best remaining box of every list."""
    overlaps = _polygon_overlaps(g, boxes) if _are_polygons(boxes) else _box_overlaps(g, boxes, extra)
    places, shape = g.arange(g.dim(boxes, 1)), g.shape(alive)
    limits = g.full([g.dim(alive, 0), 1], threshold, boxes.dtype)
    initial = [g.full(shape, False, BOOL), alive, g.full(shape, -np.inf, boxes.dtype), limits]
    with g.body() as body:
        g.parameter(INT64, ())
        g.parameter(BOOL, ())
        kept, left, worst, limit = (g.parameter(value.dtype, (None, None)) for value in initial)
        first = g.ArgMax(g.cast(left, INT32), axis=1)
        chosen, ratio = g.And(left, g.Equal(places, first)), overlaps(first, left)
        worst = g.Max(worst, g.Where(g.Equal(ratio, ratio), ratio, np.inf))  # two empty boxes give NaN
        limit = g.Where(g.Greater(limit, 0.5), g.Mul(limit, min(eta, 1)), limit)
        left = g.And(g.Xor(left, chosen), g.LessOrEqual(worst, limit))
        body.outputs = [g.Greater(count(g, left), 0), g.Or(kept, chosen), left, worst, limit]
    return g.Loop(END if most < 0 else most, g.Greater(count(g, alive), 0), *initial, body=body)


def suppress(g: Builder, boxes: Value, alive: Value, threshold: float, extra: int, most: int, eta: float) -> Value:
    """Keeps at most `most` in each list, if that is not negative. Each one kept multiplies the threshold by `eta`."""
    if not g.can_suppress or _are_polygons(boxes) or threshold <= 0 or (eta < 1 and threshold > 0.5):
        return _stepwise(g, boxes, alive, threshold, extra, most, eta)
    # NonMaxSuppression differs for empty and inverted boxes, and for thin ones that lie less than a pixel apart.
    thin = g.LessOrEqual(g.reduce("Min", sides(g, boxes), [2]), extra * max(1 / threshold - 1, 0) / 2)
    rows = _survivors(g, g.Add(boxes, [0, 0, extra, extra]) if extra else boxes, alive, threshold, most)
    # MNN gives a meaningless vector in place of the rows.
    no_rows = g.Less(g.scalar(g.Shape(g.Shape(rows.typed(None)))), 2)
    return g.If(
        g.Or(g.Greater(count(g, g.And(thin, alive)), 0), no_rows),
        then_branch=branch(g, lambda: [_stepwise(g, boxes, alive, threshold, extra, most, eta)]),
        else_branch=branch(g, lambda: [_marked(g, rows, alive)]),
    )
