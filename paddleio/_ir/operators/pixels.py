"""Padding images, and moving their elements between channels, positions and frames."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import END, FLOAT32, INT64, Ints, Operand, Value

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "edge", "replicate": "edge", "circular": "wrap"}


def _padded(g: Builder, x: Value, pairs: Value, first_axis: int, mode: str, value: Operand) -> Value:
    """`pairs` holds a start and an end for each axis from `first_axis` on."""
    count = pairs.static(0) // 2
    starts, ends = (g.Gather(pairs, range(side, 2 * count, 2)) for side in (0, 1))
    if mode == "circular":  # Pad wraps only from opset 19 on
        for at in range(count):
            size, start = g.dim(x, first_axis + at), g.Gather(starts, at)
            places = g.Range(g.Neg(start), g.Add(size, g.Gather(ends, at)), 1)
            x = g.Gather(x, g.Mod(places, size), axis=first_axis + at)
        return x
    front, back = [0] * first_axis, [0] * (x.rank - first_axis - count)
    pads = g.ints([*front, starts, *back, *front, ends, *back])
    return g.Pad(x, pads, g.scalar(value, x.dtype) if mode == "constant" else None, mode=_PAD_MODES[mode])


@lowers("pad2d")
def pad2d(
    g: Builder,
    x: Value,
    paddings_: Value | None = None,
    *,
    paddings: Ints,
    mode: str,
    pad_value: float,
    data_format: str,
) -> Value:
    pairs = g.reshape(g.ints(paddings_, paddings), [4])
    return _padded(g, x, pairs, 1 if data_format.endswith("C") else 2, mode, pad_value)


@lowers("pad3d")
def pad3d(
    g: Builder,
    x: Value,
    paddings_: Value | None = None,
    *,
    paddings: Ints,
    mode: str,
    value: Value | float,
    data_format: str,
) -> Value:
    pairs = g.Gather(g.ints(paddings_, paddings), [4, 5, 2, 3, 0, 1])  # it lists the last axis first
    return _padded(g, x, pairs, 1 if data_format.endswith("C") else 2, mode, value)


@lowers("pixel_shuffle")
def pixel_shuffle(g: Builder, x: Value, *, upscale_factor: int, data_format: str) -> Value:
    y = g.DepthToSpace(g.channels_first(x, data_format), blocksize=upscale_factor, mode="CRD")
    return g.channels_back(y, data_format)


def _split_axis(g: Builder, x: Value, axis: int, *, outer: int = 0, inner: int = 0) -> Value:
    """One axis as two, given the size of either."""
    rest = g.Div(g.dim(x, axis), outer or inner)
    sizes = [g.shape(x, 0, axis), outer or rest, inner or rest, g.shape(x, axis + 1)]
    return g.reshape(x, sizes, allowzero=True)


def _shuffled(g: Builder, x: Value, axis: int, groups: int) -> Value:
    return g.reshape_like(g.move_axis(_split_axis(g, x, axis, outer=groups), axis, axis + 1), x)


@lowers("pixel_unshuffle")
def pixel_unshuffle(g: Builder, x: Value, *, downscale_factor: int, data_format: str) -> Value:
    y = g.SpaceToDepth(g.channels_first(x, data_format), blocksize=downscale_factor)
    return g.channels_back(_shuffled(g, y, 1, downscale_factor**2), data_format)


@lowers("shuffle_channel")
def shuffle_channel(g: Builder, x: Value, *, group: int) -> Value:
    return _shuffled(g, x, 1, group)


@lowers("channel_shuffle")
def channel_shuffle(g: Builder, x: Value, *, groups: int, data_format: str) -> Value:
    return _shuffled(g, x, x.rank - 1 if data_format.endswith("C") else 1, groups)


@lowers("maxout")
def maxout(g: Builder, x: Value, *, groups: int, axis: int) -> Value:
    return g.reduce("Max", _split_axis(g, x, x.axis(axis), inner=groups), [x.axis(axis) + 1])


@lowers("temporal_shift")
def temporal_shift(g: Builder, x: Value, *, seg_num: int, shift_ratio: float, data_format: str) -> Value:
    """The first channels come from the frame before, as many again from the frame after, and the rest stay."""
    x = g.channels_first(x, data_format)
    bounds = g.ints([0, g.cast(g.Mul(g.cast(g.dim(x, 1), FLOAT32), [shift_ratio, 2 * shift_ratio]), INT64), END])
    clips = g.Pad(_split_axis(g, x, 0, inner=seg_num), [0, 1, 0, 0, 0] * 2)
    parts = [
        g.slice(clips, [1, 2], [frame, g.Gather(bounds, at)], [frame + seg_num, g.Gather(bounds, at + 1)])
        for at, frame in enumerate((0, 2, 1))
    ]
    return g.channels_back(g.reshape_like(g.concat(parts, 2), x), data_format)


def _patch_places(
    g: Builder, size: Value, kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Value:
    """Flat positions in an image of this size, as [element of a patch, patch]."""
    rows, columns = (
        g.Add(
            g.unsqueeze(g.Mul(g.arange(length), dilation), 1),
            g.Range(0, g.Sub(g.Gather(size, axis), (length - 1) * dilation), stride),
        )
        for axis, (length, stride, dilation) in enumerate(zip(kernel, strides, dilations, strict=True))
    )
    places = g.Add(g.unsqueeze(g.Mul(rows, g.Gather(size, 1)), 1, 3), g.unsqueeze(columns, 0, 2))
    return g.reshape(places, [math.prod(kernel), -1])


@lowers("unfold")
def unfold(
    g: Builder,
    x: Value,
    *,
    kernel_sizes: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
) -> Value:
    x = g.Pad(x, [0, 0, *paddings[:2], 0, 0, *paddings[-2:]])
    places = _patch_places(g, g.shape(x, 2), kernel_sizes, strides, dilations)
    return g.flatten(g.Gather(g.flatten(x, 2), places, axis=2), 1, 2)


@lowers("fold")
def fold(
    g: Builder,
    x: Value,
    *,
    output_sizes: Sequence[int],
    kernel_sizes: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
) -> Value:
    size = [output_sizes[axis] + paddings[axis] + paddings[axis - 2] for axis in (0, 1)]
    patches = g.flatten(_split_axis(g, x, 1, inner=math.prod(kernel_sizes)), 2)
    places = g.Expand(g.flatten(_patch_places(g, g.ints(size), kernel_sizes, strides, dilations)), g.shape(patches))
    zeros = g.full([g.shape(patches, 0, 2), math.prod(size)], 0, x.dtype)
    y = g.reshape(g.ScatterElements(zeros, places, patches, axis=2, reduction="add"), [0, 0, *size])
    return g.slice(y, [2, 3], paddings[:2], [paddings[axis] + output_sizes[axis] for axis in (0, 1)])
