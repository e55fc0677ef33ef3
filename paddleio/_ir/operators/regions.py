"""Regions of interest: proposing them, sharing them among the levels of a pyramid, and pooling over them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.ragged import Ragged, offsets_of
from ..lowering.registry import lowers
from ..primitives.value import FLOAT64, INT32, INT64, Value
from .boxes import area, by_image, clipped, decoded, halves, sides
from .functions import round_half_away
from .greedy import best, count, suppress

_LARGEST_LOG = math.log(1000 / 16)  # of the factor by which an anchor may grow


@lowers("roi_align", lod=False)
def roi_align(
    g: Builder,
    x: Value,
    rois: Value,
    rois_num: Value | None = None,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Value:
    return g.RoiAlign(
        x,
        rois,
        by_image(g, rois, rois_num).owners,
        output_height=pooled_height,
        output_width=pooled_width,
        spatial_scale=spatial_scale,
        sampling_ratio=max(sampling_ratio, 0),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )


@lowers("roi_pool", lod=False)
def roi_pool(
    g: Builder,
    x: Value,
    rois: Value,
    rois_num: Value | None = None,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> Value:
    numbered = g.concat([g.unsqueeze(g.cast(by_image(g, rois, rois_num).owners, rois.dtype), 1), rois], 1)
    return g.MaxRoiPool(x, numbered, pooled_shape=[pooled_height, pooled_width], spatial_scale=spatial_scale)


@lowers("psroi_pool", lod=False)
def psroi_pool(
    g: Builder,
    x: Value,
    rois: Value,
    rois_num: Value | None = None,
    *,
    output_channels: int,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> Value:
    """Each bin averages its own channels, here through a table of running sums."""
    bins, edges = [pooled_height, pooled_width], []
    sums = g.CumSum(g.CumSum(g.Pad(g.cast(x, FLOAT64), [0, 0, 1, 1, 0, 0, 0, 0]), 2), 3)
    sums = g.move_axis(g.reshape(sums, [0, output_channels, -1]), 1, 2)
    corners = g.Mul(g.Add(round_half_away(g, rois), [0, 0, 1, 1]), spatial_scale)
    for axis in (0, 1):
        low, high = (g.along(g.Gather(corners, at - axis, axis=1), 0, 3) for at in (1, 3))
        step, limit = g.Div(g.Max(g.Sub(high, low), 0.1), bins[axis]), g.dim(x, axis + 2)
        index = g.along(g.cast(g.arange(bins[axis]), rois.dtype), axis + 1, 3)
        ends = g.Floor(g.Add(g.Mul(index, step), low)), g.Ceil(g.Add(g.Mul(g.Add(index, 1), step), low))
        edges.append([g.Min(g.Max(g.cast(end, INT64), 0), limit) for end in ends])
    (top, bottom), (left, right) = edges
    images = g.along(by_image(g, rois, rois_num).owners, 0, 3)
    planes = g.Add(g.Mul(images, math.prod(bins)), g.reshape(g.arange(math.prod(bins)), bins))
    first_rows, table = g.Mul(planes, g.Add(g.dim(x, 2), 1)), g.reshape(sums, [-1, output_channels])

    def strip(row: Value) -> Value:
        start = g.Mul(g.Add(first_rows, row), g.Add(g.dim(x, 3), 1))
        return g.Sub(g.Gather(table, g.Add(start, right)), g.Gather(table, g.Add(start, left)))

    cells = g.unsqueeze(g.cast(g.Max(g.Mul(g.Sub(bottom, top), g.Sub(right, left)), 1), FLOAT64), 3)
    return g.move_axis(g.cast(g.Div(g.Sub(strip(bottom), strip(top)), cells), x.dtype), 3, 1)


@lowers("generate_proposals", "generate_proposals_v2", lod=False)
def generate_proposals(
    g: Builder,
    scores: Value,
    bbox_deltas: Value,
    anchors: Value,
    variances: Value,
    im_shape: Value | None = None,
    im_info: Value | None = None,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
) -> tuple[Value, ...]:
    """An image with no box of the least size gets one of zeros."""
    extra, info = int(pixel_offset), im_shape or im_info
    if info is None:
        raise ValueError("it lacks the input ImShape")
    info = g.unsqueeze(info, 1)
    top, places = best(g, g.Flatten(g.move_axis(scores, 1, 3)), pre_nms_top_n or -1)
    deltas = g.GatherND(g.reshape(g.move_axis(bbox_deltas, 1, 3), [0, -1, 4]), g.unsqueeze(places, 2), batch_dims=1)
    priors, spreads = (g.Gather(g.reshape(each, [-1, 4]), places) for each in (anchors, variances))
    boxes = clipped(g, decoded(g, priors, g.Mul(deltas, spreads), extra, _LARGEST_LOG), info, extra)

    size = sides(g, boxes, extra)
    unscaled = g.Add(g.Div(sides(g, boxes), g.slice(info, 2, 2, 3)), 1) if im_info else size
    fits = g.GreaterOrEqual(unscaled, max(min_size, 1))
    if pixel_offset:
        centres = g.Add(halves(g, boxes)[0], g.Mul(size, 0.5))
        fits = g.And(fits, g.LessOrEqual(centres, g.Gather(info, [1, 0], axis=2)))
    kept = g.reduce("Min", fits, [2])
    if nms_thresh > 0:
        kept = suppress(g, boxes, kept, nms_thresh, extra, post_nms_top_n or -1, eta)

    barren = g.unsqueeze(g.Equal(count(g, kept, 1), 0), 1)
    kept = g.Or(kept, g.And(barren, g.Equal(g.arange(g.dim(top, 1)), 0)))
    rows = g.Where(g.unsqueeze(barren, 2), 0, g.concat([boxes, g.unsqueeze(top, 2)], 2))
    rows, counts = g.Compress(g.reshape(rows, [-1, 5]), g.flatten(kept), axis=0), count(g, kept, 1)
    offsets = offsets_of(g, counts)
    rois, merits = (g.slice(rows, 1, *columns).with_lod([offsets]) for columns in ((0, 4), (4, 5)))
    return rois, merits, counts, g.slice(offsets, 0, 1)


def _per_image(g: Builder, images: Value, layout: Ragged) -> Value:
    """How often each image occurs."""
    return count(g, g.Equal(g.unsqueeze(g.arange(layout.count), 1), images), 1)


@lowers("distribute_fpn_proposals", lod=False)
def distribute_fpn_proposals(
    g: Builder,
    fpn_rois: Value,
    rois_num: Value | None = None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> tuple[list[Value], Value, list[Value]]:
    if len(g.op.outputs["MultiFpnRois"]) != max_level - min_level + 1:
        raise ValueError(f"it lacks one output for each level from {min_level} to {max_level}")
    layout = by_image(g, fpn_rois, rois_num)
    relative = g.Add(g.Div(g.Sqrt(area(g, fpn_rois, int(pixel_offset))), refer_scale), 1e-6)
    levels = g.Clip(g.Floor(g.Add(g.Div(g.Log(relative), math.log(2)), refer_level)), min_level, max_level)
    members = [g.flatten(g.NonZero(g.Equal(levels, level))) for level in range(min_level, max_level + 1)]
    counts = [_per_image(g, g.Gather(layout.owners, rows), layout) for rows in members]
    rois = [g.Gather(fpn_rois, rows).with_lod([offsets_of(g, n)]) for rows, n in zip(members, counts, strict=True)]
    order = g.concat(members, 0)
    restore = g.ScatterElements(order, order, g.arange(g.dim(order, 0)))
    return rois, g.unsqueeze(g.cast(restore, INT32), 1), counts


@lowers("collect_fpn_proposals", lod=False)
def collect_fpn_proposals(
    g: Builder,
    multi_level_rois: Sequence[Value],
    multi_level_scores: Sequence[Value],
    multi_level_rois_num: Sequence[Value] = (),
    *,
    post_nms_top_n: int,
) -> tuple[Value, Value]:
    """The best of the whole batch, ordered by image and then by score."""
    absent: Sequence[Value | None] = [None] * len(multi_level_scores)
    given = multi_level_rois_num or absent
    layouts = [by_image(g, scores, counts) for scores, counts in zip(multi_level_scores, given, strict=True)]
    images = g.concat([layout.owners for layout in layouts], 0)
    places = best(g, g.flatten(g.concat(multi_level_scores, 0)), post_nms_top_n)[1]
    images, order = g.node("TopK", g.Gather(images, places), g.shape(places), largest=0)
    counts = _per_image(g, images, layouts[0])
    return g.Gather(g.concat(multi_level_rois, 0), g.Gather(places, order)).with_lod([offsets_of(g, counts)]), counts
