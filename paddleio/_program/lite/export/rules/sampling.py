"""Rules for sampling grids. Lite's kernel takes the grid to have the sizes of the image."""

from __future__ import annotations

import itertools

from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from ..signatures import Refusal
from .pixels import reflected
from .shorthands import (
    FP32,
    INT32,
    INT64,
    along,
    clamped,
    computed,
    counted,
    distance,
    part,
    product,
    reshaped,
    resized,
    rounded,
    size_of,
    total,
)


def _neighbours(r: Rewriter, op: Op, place: str, size: str) -> list[tuple[str, str]]:
    """The indices and weights on one axis, for a `place` from -1 to 1."""
    get, last = op.attrs.get, r.make("scale", size, bias=-1.0)
    corners, padding, nearest = get("align_corners", True), get("padding_mode", "zeros"), get("mode") == "nearest"
    span = last if corners else size
    place = product(r, [r.make("scale", place, bias=1.0), r.make("scale", span, scale=0.5)])
    place = reflected(r, place, span) if padding == "reflection" else place
    place = place if corners else r.make("scale", place, bias=-0.5)
    place = place if padding == "zeros" else clamped(r, place, last)
    place = rounded(r, place, to_even=not r.before(3)) if nearest else place
    found, whole = [], r.make("floor", place)
    for index in [whole] if nearest else [whole, r.make("scale", whole, bias=1.0)]:
        inside = clamped(r, index, last)
        gaps = [distance(r, index, other) for other in (place, inside)]
        weight = product(r, [r.make("relu", r.make("scale", gap, scale=-1.0, bias=1.0)) for gap in gaps])
        found.append((r.cast(inside, INT64), reshaped(r, weight, [-1, 1])))
    return found


@rule("grid_sampler")
def _grid_sampler(r: Rewriter, op: Op) -> str:
    x, grid = operand(op), operand(op, "Grid")
    if not r.declared and r.has(op.type):
        return computed(r, op)
    if r.rank(grid) != 4:  # also what Paddle declares for an affine grid whose sizes are a tensor
        raise Refusal("a volume")
    if r.has(op.type) and -1 not in r.shape(x)[2:] and r.shape(x)[2:] == r.shape(grid)[1:-1]:
        return computed(r, op)
    batch, channels, height, width = (size_of(r, x, axis) for axis in range(4))
    pixels = resized(r, r.make("transpose2", x, axis=[0, 2, 3, 1]), [-1, channels])
    tops = along(r, product(r, [counted(r, batch), height]), 0, 4)
    rows, columns = (
        _neighbours(r, op, part(r, grid, 3, at, at + 1), r.cast(size, FP32)) for at, size in ((1, height), (0, width))
    )
    terms = []
    for (row, row_weight), (column, column_weight) in itertools.product(rows, columns):
        numbers = reshaped(r, total(r, [product(r, [total(r, [row, tops]), width]), column]), [-1])
        terms.append(product(r, [r.make("gather", pixels, numbers), product(r, [row_weight, column_weight])]))
    y = resized(r, total(r, terms), [batch, size_of(r, grid, 1), size_of(r, grid, 2), channels])
    return r.make("transpose2", y, axis=[0, 3, 1, 2])


@rule("affine_grid")
def _affine_grid(r: Rewriter, op: Op) -> str:
    theta = operand(op, "Theta")
    if r.shape(theta)[1:] != (2, 3):
        raise Refusal("a volume")
    shape = r.cast(operand(op, "OutputShape") or r.const(op.attrs["output_shape"], INT32), FP32)
    columns = [reshaped(r, part(r, theta, 2, at, at + 1), [-1, 1, 1, 2]) for at in range(3)]
    for at, axis in enumerate((2, 1)):
        size = part(r, shape, 0, axis + 1, axis + 2)
        corners = op.attrs.get("align_corners", True)
        steps = r.make("scale", counted(r, size, FP32), scale=2.0, bias=0.0 if corners else 1.0)
        span = r.make("elementwise_max", r.make("scale", size, bias=-1.0), 1) if corners else size
        line = r.make("scale", r.make("elementwise_div", steps, span), bias=-1.0)
        columns[at] = product(r, [columns[at], along(r, line, axis, 4)])
    return total(r, columns)
