"""Non-maximum suppression. Each result row is a class, a score and a box."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.flow import choose, repeat
from ..lowering.ragged import Ragged, offsets_of, with_row
from ..lowering.registry import lowers
from ..primitives.value import INT32, INT64, Value
from .boxes import by_image, overlap, sides, with_area
from .greedy import best, count, suppress
from .polygons import CORNERS

_BLOCK = 128  # rows of the matrix of overlaps that exist at a time


def _candidates(g: Builder, scores: Value, threshold: float, most: int, background: int) -> tuple[Value, Value, Value]:
    """From [images, classes, boxes], the best of each class: their scores, their places, and which of them count."""
    wanted = g.unsqueeze(g.Not(g.Equal(g.arange(g.dim(scores, 1)), background)), 1)
    counts = g.Mul(count(g, g.Greater(scores, threshold), 2), g.cast(g.flatten(wanted), INT32))
    longest = g.Max(g.cast(g.reduce("Max", counts), INT64), 1)
    top, places = best(g, scores, longest if most < 0 else g.Min(longest, max(most, 1)))
    return top, places, g.And(g.Greater(top, threshold), g.And(wanted, most != 0))


def _candidates_with_own_boxes(
    g: Builder, scores: Value, images: Ragged, threshold: float, most: int, background: int
) -> tuple[Value, Value, Value]:
    """The same from [boxes, classes], with places among the boxes of all classes, or -1 if they do not count."""
    table = g.move_axis(images.padded(scores, g.Max(images.longest, 1), -np.inf), 1, 2)
    top, places, alive = _candidates(g, table, threshold, most, background)
    rows, classes = g.Add(places, g.along(images.starts, 0, 3)), g.dim(scores, 1)
    return top, g.Where(alive, g.Add(g.Mul(rows, classes), g.unsqueeze(g.arange(classes), 1)), -1), alive


def _by_list_and_box(g: Builder, places: Value, indices: Value, box_count: Value) -> Value:
    """Keys that order flat places among the candidates by image and class, and then by their box."""
    return g.Add(g.Mul(g.Div(places, g.dim(indices, 2)), box_count), g.Gather(g.flatten(indices), places))


def _flat_boxes(g: Builder, boxes: Value, corners: Sequence[int] = ()) -> Value:
    """One in each row. `corners` are those of the polygons that may stand for boxes."""
    declared = (g.declared("BBoxes").declared_shape or [-1])[-1]
    width = boxes.dims[-1] or (declared if declared > 0 else 4)
    if width != 4 and width / 2 not in corners:
        raise UnsupportedError(f"boxes of {width} numbers")
    return g.Reshape(g.flatten(boxes, 0, -2), [0, width])  # which fails if the width was only assumed, and is another


def _across_images(g: Builder, places: Value, boxes: Value) -> Value:
    return g.Add(places, g.along(g.Mul(g.arange(g.dim(boxes, 0)), g.dim(boxes, 1)), 0, 3))


def _leaders(g: Builder, scores: Value, kept: Value, most: int) -> tuple[Value, Value]:
    """The flat places of the best kept scores of each image, best first, and how many each image has."""
    flat = g.flatten(g.Where(kept, scores, -np.inf), 1)
    top, places = best(g, flat, most)
    places = g.Add(places, g.along(g.Mul(g.arange(g.dim(flat, 0)), g.dim(flat, 1)), 0, 2))
    real = g.Greater(top, -np.inf)
    return g.Compress(places, g.flatten(real)), count(g, real, 1)


def _results(
    g: Builder, places: Value, counts: Value, scores: Value, indices: Value, boxes: Value
) -> tuple[Value, Value, Value]:
    """`places` picks from `scores` and `indices`, which are [images, classes, candidates]."""
    labels = g.Mod(g.Div(places, g.Max(g.dim(scores, 2), 1)), g.dim(scores, 1))
    picked, index = (g.Gather(g.flatten(each), places) for each in (scores, indices))
    rows = g.concat([g.stack([g.cast(labels, scores.dtype), picked], 1), g.Gather(boxes, index)], 1)
    lod = [offsets_of(g, counts)] if g.op.attrs.get("gives_lod", True) else []
    return rows.with_lod(lod), g.unsqueeze(g.cast(index, INT32), 1).with_lod(lod), counts


@lowers("multiclass_nms", "multiclass_nms2", "multiclass_nms3", lod=False)
def multiclass_nms(
    g: Builder,
    b_boxes: Value,
    scores: Value,
    rois_num: Value | None = None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float,
    normalized: bool,
    background_label: int,
) -> Value | tuple[Value, Value, Value]:
    """Scores are [images, classes, boxes], or [boxes, classes] where each class has its own boxes.

    Rows are ordered by image and class, and then by score in the first form and by box in the second.
    """
    shares_boxes, limits = scores.rank != 2, (score_threshold, nms_top_k, background_label)
    if shares_boxes:
        top, indices, alive = _candidates(g, scores, *limits)
        boxes, indices = _flat_boxes(g, b_boxes, CORNERS), _across_images(g, indices, b_boxes)
    else:
        top, indices, alive = _candidates_with_own_boxes(g, scores, by_image(g, b_boxes, rois_num), *limits)
        boxes = with_row(g, _flat_boxes(g, b_boxes))
    lists = g.Gather(boxes, g.flatten(indices, 0, 1))
    kept = suppress(g, lists, g.flatten(alive, 0, 1), nms_threshold, int(not normalized), keep_top_k, nms_eta)
    places, counts = _leaders(g, top, g.reshape_like(kept, top), keep_top_k)
    keys = places if shares_boxes else _by_list_and_box(g, places, indices, g.dim(boxes, 0))
    _, order = g.node("TopK", keys, g.shape(keys), largest=0)
    results = _results(g, g.Gather(places, order), counts, top, indices, boxes)
    if g.op.type != "multiclass_nms":
        return results
    nothing = g.full([1, 1], -1, scores.dtype).with_lod([g.ints([0, 1])])  # as the first version reports it
    return choose(g, g.Equal(g.dim(places, 0), 0), nothing, results[0])


def _decays(g: Builder, boxes: Value, extra: int, sigma: float | None) -> Value:
    """For boxes in order of merit, the least factor that any better one asks for."""
    length, fields = g.dim(boxes, 0), with_area(g, boxes, extra)
    places, ones = g.arange(length), g.full([length], 1, boxes.dtype)

    def step(number: Value, least: Value) -> list[Value]:
        start = g.Mul(number, _BLOCK)
        own, *block = (g.unsqueeze(g.slice(x, 0, start, g.Add(start, _BLOCK)), 1) for x in (places, *fields))
        ratio = overlap(g, fields, block, extra)
        suffered = g.reduce("Max", g.Where(g.And(g.Less(places, own), g.Greater(ratio, 0)), ratio, 0), [1], keep=True)
        if sigma is None:
            decay = g.Div(g.Sub(1, ratio), g.Sub(1, suffered))
        else:
            decay = g.Exp(g.Mul(g.Sub(g.Mul(suffered, suffered), g.Mul(ratio, ratio)), sigma))
        decay = g.Where(g.And(g.Greater(places, own), g.Less(decay, 1)), decay, 1)
        return [g.Min(least, g.reduce("Min", decay, [0]))]

    return repeat(g, g.Div(g.Add(length, _BLOCK - 1), _BLOCK), step, [ones])[0]


@lowers("matrix_nms", lod=False)
def matrix_nms(
    g: Builder,
    b_boxes: Value,
    scores: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float,
    use_gaussian: bool,
    gaussian_sigma: float,
    normalized: bool,
    background_label: int,
) -> tuple[Value, Value, Value]:
    """Rows are ordered by image, and then by their decayed score."""
    top, indices, alive = _candidates(g, scores, score_threshold, nms_top_k, background_label)
    boxes, indices = _flat_boxes(g, b_boxes), _across_images(g, indices, b_boxes)
    lists, lengths = g.flatten(indices, 0, 1), g.cast(g.flatten(count(g, alive, 2)), INT64)

    def of_list(at: Value) -> list[Value]:
        length = g.Gather(lengths, at)
        members = g.Gather(boxes, g.slice(g.Gather(lists, at), 0, 0, length))
        decays = _decays(g, members, int(not normalized), gaussian_sigma if use_gaussian else None)
        return [g.concat([decays, g.full([g.Sub(g.dim(lists, 1), length)], 0, boxes.dtype)], 0)]

    top = g.Mul(top, g.reshape_like(repeat(g, g.dim(lists, 0), of_list)[0], top))
    places, counts = _leaders(g, top, g.And(alive, g.Greater(top, post_threshold)), keep_top_k)
    return _results(g, places, counts, top, indices, boxes)


@lowers("nms", lod=False)
def nms(g: Builder, boxes: Value, *, iou_threshold: float) -> Value:
    """The boxes come best first. A flat or an inverted one overlaps nothing, not even its like."""
    lists = g.unsqueeze(boxes, 0)
    solid = g.Greater(g.reduce("Min", sides(g, lists), [2]), 0)
    kept = suppress(g, lists, solid, iou_threshold, 0, -1, 1.0)
    return g.Gather(g.NonZero(g.Or(kept, g.Not(solid))), 1)
