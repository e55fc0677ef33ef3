"""Rules for padding images, and for moving their elements between channels, positions and frames."""

from __future__ import annotations

from collections.abc import Sequence

from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from .shorthands import (
    FP32,
    INT32,
    along,
    channels_last,
    clamped,
    computed,
    counted,
    distance,
    negated,
    part,
    product,
    reshaped,
    resized,
    shape_of,
    size_of,
    take,
    total,
    unrolled,
)


def wrapped(r: Rewriter, places: str, period: str) -> str:
    turns = r.make("floor", r.make("elementwise_div", places, period))
    return r.make("elementwise_sub", places, product(r, [turns, period]))


def reflected(r: Rewriter, places: str, span: str) -> str:
    period = r.make("scale", r.make("elementwise_max", span, 1), scale=2.0)
    places = wrapped(r, r.make("abs", places), period)
    return r.make("elementwise_min", places, r.make("elementwise_sub", period, places))


def _gathered(r: Rewriter, op: Op, value: float) -> str:
    x, mode = operand(op), op.attrs.get("mode", "constant")
    count = 2 if op.type == "pad2d" else 3
    first = 1 if op.attrs.get("data_format", "").endswith("C") else 2
    paddings = r.cast(operand(op, "Paddings") or r.const(op.attrs["paddings"], INT32), FP32)
    outside = []
    for at in range(count):
        axis = first + (at if count == 2 else 2 - at)  # pad3d lists the last axis first
        front, back = (part(r, paddings, 0, 2 * at + side, 2 * at + side + 1) for side in (0, 1))
        size = r.cast(size_of(r, x, axis), FP32)
        places = r.make("range", negated(r, front), total(r, [size, back]), r.const([1], FP32))
        last = r.make("scale", size, bias=-1.0)
        if mode == "reflect":
            sources = reflected(r, places, last)
        else:
            sources = wrapped(r, places, size) if mode == "circular" else clamped(r, places, last)
        x = r.make("gather", x, sources, rank=count + 2, axis=axis)
        outside.append(along(r, distance(r, places, sources), axis, count + 2))
    if mode != "constant":
        return x
    is_padding = r.make("greater_than", total(r, [r.make("fill_any_like", x, dtype=FP32), *outside]), 0)
    return r.make("where", r.make("fill_any_like", x, value=value), x, is_padding)


@rule("pad2d pad3d")
def _pad(r: Rewriter, op: Op) -> str:
    """Lite takes only float32 and constant paddings, writes out of bounds for negative ones, and pad3d has no value."""
    value = op.attrs.get("pad_value") or take(op, "value").get("value", 0.0)
    if operand(op, "Paddings") or min(op.attrs["paddings"]) < 0 or r.dtype(operand(op)) is not FP32:
        return _gathered(r, op, value)
    if op.type == "pad2d" or not value or op.attrs.get("mode", "constant") != "constant":
        return computed(r, op)
    inside = r.make("pad3d", r.make("fill_any_like", operand(op), dtype=FP32, value=1.0), **op.attrs)
    padded = r.make("pad3d", operand(op), **op.attrs)
    return r.make("where", padded, r.make("fill_any_like", padded, value=value), r.make("greater_than", inside, 0))


def _patches(r: Rewriter, x: str, kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]) -> str:
    """Each element of a patch becomes a channel."""
    for axis, (length, stride, gap) in enumerate(zip(kernel, strides, dilations, strict=True), 2):
        bounds = [(at * gap, (at + 1 - length) * gap or 2**31 - 1) for at in unrolled(length, "a window")]
        taps = [r.make("strided_slice", x, axes=[axis], starts=[a], ends=[b], strides=[stride]) for a, b in bounds]
        x = r.make("flatten_contiguous_range", r.make("stack", taps, rank=5, axis=2), rank=4, stop_axis=2)
    return x


@rule("unfold")
def _unfold(r: Rewriter, op: Op) -> str:
    x, paddings = operand(op), op.attrs["paddings"]
    if any(paddings):
        x = r.make("pad", x, paddings=[0, 0, 0, 0, paddings[0], paddings[-2], paddings[1], paddings[-1]])
    patches = _patches(r, x, op.attrs["kernel_sizes"], op.attrs["strides"], op.attrs["dilations"])
    return reshaped(r, patches, [0, 0, -1])


@rule("pixel_unshuffle")
def _pixel_unshuffle(r: Rewriter, op: Op) -> str:
    block = [op.attrs.get("downscale_factor", 1)] * 2
    return channels_last(r, op) or _patches(r, operand(op), block, block, [1, 1])


@rule("channel_shuffle")
def _channel_shuffle(r: Rewriter, op: Op) -> str:
    return channels_last(r, op) or r.make("shuffle_channel", operand(op), group=op.attrs["groups"])


@rule("temporal_shift")
def _temporal_shift(r: Rewriter, op: Op) -> str:
    """The first channels come from the frame before, as many again from the frame after, and the rest stay."""
    if y := channels_last(r, op):
        return y
    x, frames, ratio = operand(op), op.attrs["seg_num"], op.attrs.get("shift_ratio", 0.25)
    count, area = size_of(r, x, 1), product(r, [size_of(r, x, 2), size_of(r, x, 3)])
    clips = r.make("pad", resized(r, x, [-1, frames, count, area]), paddings=[0, 0, 1, 1, 0, 0, 0, 0])
    count = r.cast(count, FP32)
    channels = counted(r, count, FP32)
    bounds = (r.make("floor", r.make("scale", count, scale=times * ratio)) for times in (1, 2))
    early, moved = (r.cast(r.make("less_than", channels, bound), FP32) for bound in bounds)
    numbers = r.make("scale", counted(r, r.const([frames], FP32), FP32), bias=1.0)
    sources = total(r, [reshaped(r, numbers, [-1, 1]), moved, r.make("scale", early, scale=-2.0)])
    places = reshaped(r, total(r, [product(r, [sources, count]), channels]), [-1])
    shifted = r.make("gather", resized(r, clips, [0, -1, area]), places, axis=1)
    return r.make("reshape2", shifted, shape_of(r, x), rank=4)
