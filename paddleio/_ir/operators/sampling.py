"""Reading images at computed positions: sampling grids and deformable convolutions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT64, Ints, Value
from .functions import round_half_away

_SLACK = 1e-4  # of a pixel, for rounding errors in a place that is meant to lie on the edge


def _pixel(g: Builder, place: Value, size: Value, padding: str, corners: bool) -> Value:
    """From the range -1 to 1 to an index, folded back into the image as `padding` says."""
    span = g.Sub(size, 1) if corners else size
    place = g.Mul(g.Add(place, 1), g.Mul(span, 0.5))
    if padding == "reflection":
        period = g.Mul(g.Max(span, 1), 2)
        place = g.Mod(g.Abs(place), period, fmod=1)
        place = g.Min(place, g.Sub(period, place))
    place = place if corners else g.Sub(place, 0.5)
    return place if padding == "zeros" else g.Min(g.Max(place, 0), g.Sub(size, 1))


def _nearest_away_from_zero(g: Builder, place: Value, size: Value, rank: int) -> Value:
    if rank == 5:  # in a volume, Paddle 2 checks the bounds before it rounds
        beyond = g.Greater(g.Max(g.Neg(place), g.Sub(place, g.Sub(size, 1))), _SLACK)
        place = g.Where(beyond, -1, place)
    return round_half_away(g, place)


def gathered(
    g: Builder, x: Value, grid: Value, nearest: bool, padding: str, corners: bool, to_even: bool = False
) -> Value:
    choices = []  # for each axis, the neighbours' indices and weights
    for axis in range(2, x.rank):
        size = g.cast(g.dim(x, axis), x.dtype)
        place = _pixel(g, g.Flatten(g.Gather(grid, x.rank - 1 - axis, axis=-1)), size, padding, corners)
        if nearest:
            place = g.Round(place) if to_even else _nearest_away_from_zero(g, place, size, x.rank)
        place = g.unsqueeze(place, 1)
        neighbours = []
        for step in range(1 if nearest else 2):
            index = g.Add(g.Floor(place), step)
            inside = g.Where(g.Less(index, size), g.Max(index, 0), g.Sub(size, 1))  # NaN too
            weight = g.Where(g.Equal(index, inside), g.Sub(1, g.Abs(g.Sub(place, index))), 0)
            neighbours.append((g.Mul(g.cast(inside, INT64), _step(g, x, axis)), weight))
        choices.append(neighbours)
    flat, terms = g.flatten(x, 2), []
    for corner in itertools.product(*choices):
        indices, weights = zip(*corner, strict=True)
        index = g.Expand(functools.reduce(g.Add, indices), g.ints([1, g.dim(x, 1), 1]))
        terms.append(g.Mul(g.GatherElements(flat, index, axis=2), functools.reduce(g.Mul, weights)))
    return g.reshape(functools.reduce(g.Add, terms), [g.shape(x, 0, 2), g.shape(grid, 1, -1)], allowzero=True)


def _step(g: Builder, x: Value, axis: int) -> Value:
    return g.reduce("Prod", g.ints([1, g.shape(x, axis + 1)]))


@lowers("grid_sampler")
def grid_sampler(
    g: Builder, x: Value, grid: Value, *, mode: str, padding_mode: str, align_corners: bool, to_even: bool
) -> Value:
    if x.rank == 4 and mode == "bilinear" and x.dtype == FLOAT32:
        return g.GridSample(x, grid, mode=mode, padding_mode=padding_mode, align_corners=int(align_corners))
    # GridSample rounds halves to even, and takes volumes only from opset 20 on.
    return gathered(g, x, grid, mode == "nearest", padding_mode, align_corners, to_even)


@lowers("affine_grid", lod=False)
def affine_grid(
    g: Builder, theta: Value, output_shape_: Value | None = None, *, output_shape: Ints, align_corners: bool
) -> Value:
    shape = g.ints(output_shape, output_shape_)
    count = shape.static(0) - 2 if shape.size else theta.static(1)
    sizes, columns = g.reshape(g.slice(shape, 0, 2), [count]), []
    for axis in reversed(range(count)):
        size = g.Gather(sizes, axis)
        steps, length = g.Mul(g.cast(g.arange(size), theta.dtype), 2), g.cast(size, theta.dtype)
        line = g.Div(steps, g.Max(g.Sub(length, 1), 1)) if align_corners else g.Div(g.Add(steps, 1), length)
        columns.append(g.Expand(g.along(g.Sub(line, 1), axis, count), sizes))
    points = g.reshape(g.stack([*columns, g.full(sizes, 1, theta.dtype)], -1), [-1, count + 1])
    moved = g.MatMul(points, g.transpose(theta, [0, 2, 1]))
    return g.reshape(moved, [g.dim(theta, 0), sizes, count], allowzero=True)


@lowers("deformable_conv", "deformable_conv_v1")
def deformable_conv(
    g: Builder,
    input: Value,
    offset: Value,
    filter: Value,
    mask: Value | None = None,
    bias: Value | None = None,
    *,
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
    groups: int,
    deformable_groups: int,
) -> Value:
    """Samples the input once for each element of the kernel, then convolves with a kernel of one element."""
    kernel, size = [filter.static(2), filter.static(3)], g.shape(offset, 2)
    offsets, places = g.reshape(offset, [-1, *kernel, 2, size]), []
    for axis in (1, 0):
        taps = g.along(g.Mul(g.arange(kernel[axis]), dilations[axis]), axis, 4)
        starts = g.along(g.Sub(g.Mul(g.arange(g.Gather(size, axis)), strides[axis]), paddings[axis]), axis + 2, 4)
        place = g.Add(g.Gather(offsets, axis, axis=3), g.Add(g.cast(g.Add(taps, starts), input.dtype), 0.5))
        places.append(g.Sub(g.Mul(place, g.Div(2, g.cast(g.dim(input, axis + 2), input.dtype))), 1))
    images = g.reshape(input, [-1, g.Div(g.dim(input, 1), deformable_groups), g.shape(input, 2)])
    samples = g.GridSample(images, g.reshape(g.stack(places, -1), [0, kernel[0] * kernel[1], -1, 2]))
    if mask:
        samples = g.Mul(samples, g.reshape(mask, [-1, 1, g.shape(samples, 2)]))
    columns = g.reshape(samples, [g.dim(input, 0), -1, size])
    return g.Conv(columns, g.reshape(filter, [0, -1, 1, 1]), bias and g.flatten(bias), group=groups)
