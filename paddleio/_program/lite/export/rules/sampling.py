"""Sampling on a grid. Lite's kernel takes the grid to have the sizes of the image."""

from __future__ import annotations

import itertools

from ....._ir.graph import Op
from ....._ir.rewriting import Replacement
from ..editor import LiteEditor, operand, rule
from ..signatures import FP32, INT64
from .shorthands import part, reshaped, size_of


@rule("grid_sampler")
def _grid_sampler(e: LiteEditor, op: Op) -> Replacement | None:
    """Networks use one form, for which this gathers whole pixels. Its decomposition gathers each channel."""
    x, grid = operand(op), operand(op, "Grid")
    sizes, grid_sizes = e.shape(x) or (), e.shape(grid) or ()
    if len(sizes) == 4 and -1 not in sizes[2:] and sizes[2:] == grid_sizes[1:-1] and e.kernel(op.type, e.dtype(x)):
        return None
    if (len(sizes), op.attrs["mode"], op.attrs["padding_mode"], e.dtype(x)) != (4, "bilinear", "zeros", FP32):
        return e.decomposed(op, op.type)
    batch, channels, height, width = (size_of(e, x, axis) for axis in range(4))
    pixels = e.add("flatten_contiguous_range", e.add("transpose2", x, axis=[0, 2, 3, 1]), start_axis=0, stop_axis=2)
    images = e.add("range", e.const([0], INT64), e.cast(batch, INT64), e.const([1], INT64))
    tops = reshaped(e, e.add("elementwise_mul", images, height), [-1, 1, 1, 1])
    rows, columns = (_neighbours(e, op, part(e, grid, 3, at, at + 1), size) for at, size in ((1, height), (0, width)))
    starts = [(e.add("elementwise_mul", e.add("elementwise_add", row, tops), width), weight) for row, weight in rows]
    terms = []
    for (start, row_weight), (column, column_weight) in itertools.product(starts, columns):
        found = e.add("gather", pixels, reshaped(e, e.add("elementwise_add", start, column), [-1]))
        terms.append(e.add("elementwise_mul", found, e.add("elementwise_mul", row_weight, column_weight)))
    y = e.add("reshape2", e.add("sum", terms), ShapeTensor=[batch, size_of(e, grid, 1), size_of(e, grid, 2), channels])
    return e.add("transpose2", y, axis=[0, 3, 1, 2])


def _neighbours(e: LiteEditor, op: Op, place: str, size: str) -> list[tuple[str, str]]:
    """The two indices on one axis with their weights, for a `place` from -1 to 1."""
    size, corners = e.cast(size, FP32), op.attrs["align_corners"]
    last = e.add("scale", size, bias=-1.0)
    place = e.add(
        "elementwise_mul", e.add("scale", place, bias=1.0), e.add("scale", last if corners else size, scale=0.5)
    )
    place = place if corners else e.add("scale", place, bias=-0.5)
    below = e.add("floor", place)
    past = e.add("elementwise_sub", place, below)
    found = []
    for index, weight in ((below, e.add("scale", past, scale=-1.0, bias=1.0)), (e.add("scale", below, bias=1.0), past)):
        inside = e.add("elementwise_min", e.add("relu", index), last)
        is_inside = e.add(
            "relu", e.add("scale", e.add("square", e.add("elementwise_sub", index, inside)), scale=-1.0, bias=1.0)
        )
        found.append((e.cast(inside, INT64), reshaped(e, e.add("elementwise_mul", weight, is_inside), [-1, 1])))
    return found
