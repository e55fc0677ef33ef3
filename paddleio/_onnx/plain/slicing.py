"""Slices whose bounds or steps other runtimes misread."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.shapes import onnx_slice
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import END, FLOAT32, INT64, Node, Value
from .sizes import SizeTracker

_MOST_PARTS = 16
_EXACT_PLACES = 2**23  # Resize computes them in float32


def slice_from_inside(r: SizeTracker, node: Node) -> Value | None:
    """MNN drops an element if the start lies before the front, as that of the last n steps of a cache may."""
    g, (x, starts, ends, axes, *steps) = r.g, node.inputs
    if not x or not starts or not starts.items or not axes or not axes.entry or r.follows_from_sizes(starts):
        return None
    if all(start is not None and start >= -1 for start in starts.items):
        return None
    pairs = zip(g.elements(starts), g.known(axes, "axes"), strict=True)
    bounded = [at if isinstance(at, int) and at >= -1 else g.Max(at, g.Neg(g.dim(x, axis))) for at, axis in pairs]
    return g.Slice(x, g.ints(bounded), ends, axes, *steps)


def slice_in_steps(r: SizeTracker, node: Node) -> Value | None:
    """MNN never finds it empty, and OpenCV 4 misreads a backward one and a start past the end."""
    g, (x, starts, ends, axes, steps) = r.g, [*node.inputs, None][:5]
    if not x or not x.shape or not starts or not ends or not axes or not axes.entry:
        return None
    places = g.known(axes, "axes")
    bounds = (g.elements(each.typed([len(places)])) if each else [1] * len(places) for each in (starts, ends, steps))
    usual, y = [], x
    for axis, *cut in zip(places, *bounds, strict=True):
        if found := _cut(r, y, x.axis(axis), *cut):
            y = found
        else:
            usual.append((axis, *cut))
    if y is x:
        return None
    return g.slice(y, *zip(*usual, strict=True)) if usual else y


def _cut(r: SizeTracker, x: Value, axis: int, start: Value | int, end: Value | int, step: Value | int) -> Value | None:
    g, size = r.g, x.dims[axis]
    if isinstance(start, int) and isinstance(end, int) and isinstance(step, int):
        if size is not None:
            return _picked(g, x, axis, range(size)[onnx_slice(size, start, end, step)])
        is_whole = start == -(step < 0) and end * step >= abs(step) * (2**31 - 1)
        if is_whole and step >= -1 and not r.has_empty_batches:
            return _flipped(g, x, axis) if step < 0 else None
    if step == 1:
        return None
    length, low = g.dim(x, axis), g.Min(g.Sign(step), 0)
    first, last = (g.Add(at, g.Mul(length, g.cast(g.Less(at, 0), INT64))) for at in (start, end))
    high = g.Add(length, low)  # MNN's Min would take the largest int32 through a float
    first, last = (g.Where(g.Greater(at, high), high, at) for at in (first, last))
    first, last = g.Min(g.Max(first, 0), high), g.Max(last, low)
    count = g.Div(g.Add(g.Max(g.Mul(g.Sub(last, first), g.Sign(step)), 0), g.Sub(g.Abs(step), 1)), g.Abs(step))
    return g.Gather(x, g.Add(g.Mul(g.arange(count), step), first), axis=axis)


def _picked(g: TensorOps, x: Value, axis: int, places: range) -> Value | None:
    """ncnn has no steps, except backwards through the whole axis, which OpenCV 4 refuses."""
    if not places:
        return g.slice(x, axis, 0, 0)
    if places.step > 0 and (places.step == 1 or x.rank > 1 or len(places) > _MOST_PARTS):
        return None
    if len(places) <= _MOST_PARTS:
        return g.concat([g.slice(x, axis, at, at + 1) for at in places], axis)
    if len(places) != x.dims[axis]:
        x = g.slice(x, axis, places[-1], places[0] + 1, -places.step)
    return _flipped(g, x, axis)


def _flipped(g: TensorOps, x: Value, axis: int) -> Value:
    """MNN goes backwards through no more than three axes."""
    if x.rank < 4:
        return g.slice(x, axis, -1, -END, -1)
    y = g.flatten(x, axis + 1) if axis + 1 < x.rank else x
    return g.reshape_like(_flipped(g, g.flatten(y, 0, axis - 1) if axis else y, min(axis, 1)), x)


def gather_by_constants(r: SizeTracker, node: Node) -> Value | None:
    """ncnn takes a constant vector of indices for one number. It does not load a matrix of them, the last resort."""
    g, (x, indices) = r.g, node.inputs
    if not x or not x.shape or not indices or not indices.entry or indices.rank != 1 or r.follows_from_sizes(x):
        return None
    axis, places = x.axis(node.attrs.get("axis", 0)), np.asarray(indices.const)
    if not (size := x.dims[axis]) or not places.size or not -size <= places.min() <= places.max() < size:
        return None
    places, times = places % size, places.size // size
    is_repetition = size < size * times < _EXACT_PLACES and np.array_equal(places, np.arange(size).repeat(times))
    if is_repetition and x.rank == 4 and axis > 1 and x.dtype == FLOAT32 and float(np.float32(1 / times)) >= 1 / times:
        scales = g.const([times if at == axis else 1 for at in range(4)], FLOAT32)
        nearest = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
        return g.Resize(x, None, scales, **nearest)
    breaks = np.flatnonzero(np.diff(places) != 1) + 1
    if len(breaks) < _MOST_PARTS:
        return g.concat([g.slice(x, axis, run[0], run[-1] + 1) for run in np.split(places, breaks)], axis)
    return g.squeeze(g.Gather(x, places[None], axis=axis), axis)
