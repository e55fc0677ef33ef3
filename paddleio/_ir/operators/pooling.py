"""Pooling: windowed, global and adaptive, with the positions of maxima and their inverse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT32, INT64, Ints, Value
from .convolution import explicit_pads, pads_of


def _bins(g: Builder, size: Value, count: Value) -> tuple[Value, Value]:
    """Bin i covers floor(i * size / count) up to ceil((i + 1) * size / count)."""
    index = g.arange(count)
    return g.Div(g.Mul(index, size), count), g.Div(g.Add(g.Mul(g.Add(index, 1), size), g.Sub(count, 1)), count)


def _binned(g: Builder, x: Value, axis: int, starts: Value, ends: Value) -> Value:
    """`axis` as two: the bins and their members. A short bin repeats its last element."""
    steps = g.arange(g.reduce("Max", g.Sub(ends, starts)))
    return g.Gather(x, g.Min(g.Add(g.unsqueeze(starts, 1), steps), g.unsqueeze(g.Sub(ends, 1), 1)), axis=axis)


def _adaptive_mean(g: Builder, x: Value, axis: int, count: Value) -> Value:
    starts, ends = _bins(g, g.dim(x, axis), count)
    positions = g.unsqueeze(g.arange(g.dim(x, axis)), 1)
    inside = g.cast(g.And(g.GreaterOrEqual(positions, starts), g.Less(positions, ends)), x.dtype)
    weights = g.Div(inside, g.cast(g.Sub(ends, starts), x.dtype))
    return g.move_axis(g.MatMul(g.move_axis(x, axis, -1), weights), -1, axis)


def _adaptive(g: Builder, x: Value, bins: Value, largest: bool) -> Value:
    if bins.items == [1] * (x.rank - 2):
        return g.GlobalMaxPool(x) if largest else g.GlobalAveragePool(x)
    pairs = list(zip(x.dims[2:], bins.items or [None] * (x.rank - 2), strict=True))
    kernel = [size // count for size, count in pairs if size and count and size % count == 0]
    if len(kernel) == len(pairs):
        return g.node("MaxPool" if largest else "AveragePool", x, kernel_shape=kernel, strides=kernel)[0]
    for axis in range(2, x.rank):
        count = g.Gather(bins, axis - 2)
        if largest:
            x = g.reduce("Max", _binned(g, x, axis, *_bins(g, g.dim(x, axis), count)), [axis + 1])
        else:
            x = _adaptive_mean(g, x, axis, count)
    return x


def _padded_by_hand(
    g: Builder, x: Value, window: dict[str, Any], pads: Value, largest: bool, exclusive: bool, whole_window: bool
) -> Value:
    """For pads that ONNX's pools refuse, and divisors that they lack."""
    starts, ends = g.slice(pads, 0, 0, x.rank - 2), g.slice(pads, 0, x.rank - 2)
    padded = g.Pad(x, g.ints([0, 0, starts, 0, 0, ends]), np.finfo(x.dtype).min if largest else 0)
    if largest:
        return g.MaxPool(padded, **window)
    y = g.AveragePool(padded, **window)
    if not exclusive and whole_window:
        return y
    for axis, (size, stride) in enumerate(zip(window["kernel_shape"], window["strides"], strict=True), 2):
        pad, length = g.Gather(starts, axis - 2), g.dim(x, axis)
        first = g.Sub(g.Mul(g.arange(g.dim(y, axis)), stride), pad)
        # Paddle takes the padding at the end to be as wide as that at the start.
        last = g.Min(g.Add(first, size), length if exclusive else g.Add(length, pad))
        counted = g.cast(g.Sub(last, g.Max(first, 0) if exclusive else first), x.dtype)
        y = g.Mul(y, g.along(g.Div(size, counted), axis, x.rank))
    return y


def _own_padding(pads: Value, kernel: list[int], strides: Sequence[int], ceil_mode: bool) -> dict[str, Any] | None:
    """The attribute by which ONNX's pools pad like this, if they can. Pads that are unknown are those of SAME."""
    if pads.const is not None:
        return {"pads": pads.const.tolist()} if np.all(pads.const < kernel * 2) else None
    return {"auto_pad": "SAME_UPPER"} if not ceil_mode and np.all(np.array(kernel) >= strides) else None


def _ends_no_wider(pads: Value) -> bool:
    """Whether it is sure that Paddle counts all of the padding, as ONNX does."""
    return pads.const is not None and bool(np.all(np.greater_equal(*np.split(pads.const, 2))))


@lowers("pool2d", "pool3d")
def pool(
    g: Builder,
    x: Value,
    *,
    pooling_type: str,
    ksize: Ints,
    strides: Sequence[int],
    paddings: Sequence[int],
    global_pooling: bool,
    adaptive: bool,
    exclusive: bool,
    ceil_mode: bool,
    whole_window: bool,
    padding_algorithm: str,
    data_format: str,
) -> Value:
    x, largest, count = g.channels_first(x, data_format), pooling_type == "max", x.rank - 2
    if global_pooling or adaptive:
        return g.channels_back(_adaptive(g, x, g.ints([1] * count if global_pooling else ksize), largest), data_format)
    kernel, strides = g.known(g.ints(ksize), "ksize"), strides or [1] * count
    window, pads = (
        {"kernel_shape": kernel, "strides": strides},
        pads_of(g, x, kernel, strides, paddings, padding_algorithm),
    )
    if ceil_mode:  # ONNX's own would drop a last window that starts in the padding
        pads = g.Add(pads, [0] * count + [stride - 1 for stride in strides])
    padding = _own_padding(pads, kernel, strides, ceil_mode)
    if padding and largest:
        y = g.MaxPool(x, **window, **padding)
    elif padding and (exclusive or whole_window or _ends_no_wider(pads)):
        y = g.AveragePool(
            x, count_include_pad=int(not exclusive and any(padding.get("pads", [1]))), **window, **padding
        )
    else:
        y = _padded_by_hand(g, x, window, pads, largest, exclusive, whole_window)
    return g.channels_back(y, data_format)


def _maxima(g: Builder, x: Value, bins: Sequence[tuple[Value, Value]]) -> tuple[Value, Value]:
    """From the starts and ends of the bins of each axis, the maxima and their positions within their own channel."""
    places = g.Expand(g.reshape(g.arange(g.reduce("Prod", g.shape(x, 2))), g.shape(x, 2)), g.shape(x))
    for axis in reversed(range(2, x.rank)):  # so that the first of equal maxima wins
        x, places = (_binned(g, each, axis, *bins[axis - 2]) for each in (x, places))
        best = g.ArgMax(x, axis=axis + 1)
        x, places = (g.squeeze(g.GatherElements(each, best, axis=axis + 1), axis + 1) for each in (x, places))
    for axis, (starts, ends) in enumerate(bins, 2):
        is_empty = g.along(g.GreaterOrEqual(starts, ends), axis, x.rank)
        if is_empty.const is None or is_empty.const.any():
            x, places = g.Where(is_empty, np.finfo(FLOAT32).min, x), g.Where(is_empty, -1, places)
    return x, g.cast(places, INT32)


def _windows_rounded_up(g: Builder, size: Value, kernel: int, stride: int, pad: int) -> tuple[Value, Value]:
    count = g.Add(g.Div(g.Add(size, 2 * pad - kernel + stride - 1), stride), 1)
    starts = g.Sub(g.Mul(g.arange(count), stride), pad)
    return g.Max(starts, 0), g.Min(g.Add(starts, kernel), size)


@lowers("max_pool2d_with_index", "max_pool3d_with_index")
def max_pool_with_index(
    g: Builder,
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    global_pooling: bool,
    adaptive: bool,
    ceil_mode: bool,
) -> Value | tuple[Value, Value]:
    count, sizes = x.rank - 2, [g.dim(x, axis) for axis in range(2, x.rank)]
    if global_pooling or adaptive:
        counts = [1] * count if global_pooling else ksize
        if not g.wants("Mask"):
            return _adaptive(g, x, g.ints(counts), largest=True)
        return _maxima(g, x, [_bins(g, size, g.const(bins)) for size, bins in zip(sizes, counts, strict=True)])
    if ceil_mode:
        return _maxima(
            g, x, [_windows_rounded_up(g, *each) for each in zip(sizes, ksize, strides, paddings, strict=True)]
        )
    window: dict[str, Any] = {"kernel_shape": ksize, "strides": strides, "pads": explicit_pads(paddings, count)}
    if not g.wants("Mask"):
        return g.MaxPool(x, **window)
    y, places = g.node("MaxPool", x, results=2, **window)
    return y, g.cast(g.Mod(places, g.reduce("Prod", g.shape(x, 2))), INT32)


def _fractional_bins(g: Builder, size: Value, count: int, kernel: int, phase: Value) -> tuple[Value, Value]:
    """With a kernel they may overlap. Without, they share the axis, and the phase is scaled so that they fill it."""
    stride = g.Div(g.cast(g.Sub(size, kernel), FLOAT32), max(count - bool(kernel), 1))
    if not kernel:
        least = g.Div(size, count)
        by_first = g.Sub(g.Div(g.cast(g.Add(least, 2), FLOAT32), stride), 1)
        by_last = g.Sub(g.Div(g.cast(g.Sub(g.Add(size, 1), least), FLOAT32), stride), count - 1)
        phase = g.Mul(phase, g.Min(by_first, by_last))
    edges = g.cast(g.Mul(g.Add(g.cast(g.arange(count + 1), FLOAT32), phase), stride), INT64)
    edges = g.Sub(edges, g.Gather(edges, 0))
    starts = g.slice(edges, 0, 0, count)
    return starts, g.Min(g.Add(starts, kernel) if kernel else g.slice(edges, 0, 1), size)


@lowers("fractional_max_pool2d", "fractional_max_pool3d")
def fractional_max_pool(
    g: Builder, x: Value, *, output_size: Sequence[int], kernel_size: Sequence[int], random_u: float
) -> tuple[Value, Value]:
    phase = g.const(random_u) if random_u else g.scalar(g.RandomUniformLike(g.const([0.0])))
    axes = zip(range(2, x.rank), output_size, kernel_size, strict=True)
    return _maxima(g, x, [_fractional_bins(g, g.dim(x, axis), count, kernel, phase) for axis, count, kernel in axes])


@lowers("unpool", "unpool3d")
def unpool(
    g: Builder,
    x: Value,
    indices: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    output_size: Ints,
) -> Value:
    size = g.ints(output_size)
    if size.items is not None and set(size.items) <= {0}:
        margins = [kernel - 2 * pad for kernel, pad in zip(ksize, paddings, strict=True)]
        size = g.Add(g.Mul(g.Sub(g.shape(x, 2), 1), strides), margins)
    shape = g.ints([g.shape(x, 0, 2), g.slice(size, 0, 2 - x.rank)])
    zeros = g.flatten(g.full(shape, 0, x.dtype), 2)
    return g.reshape(g.ScatterElements(zeros, g.flatten(g.cast(indices, INT64), 2), g.flatten(x, 2), axis=2), shape)
