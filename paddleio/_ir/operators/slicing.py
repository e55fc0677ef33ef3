"""Reading and writing slices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import END, INT64, Ints, Value
from .creation import listed_values

Bound: TypeAlias = Value | int
_LARGEST = 2**31 - 1
BY_FLIPPING = "by_flipping"  # the note of a target that wants a backward slice as a flip and a forward one


def _bounds(g: Builder, count: int, *choices: Ints | None) -> list[Bound]:
    vector = g.ints(*choices)
    return g.elements(vector if vector.size is not None else vector.typed([count]))


def _if_equal(g: Builder, bound: Bound, number: int, then: Bound, otherwise: Bound) -> Bound:
    if isinstance(bound, Value):
        return g.Where(g.Equal(bound, number), then, otherwise)
    return then if bound == number else otherwise


def _if_backwards(g: Builder, step: Bound, then: Bound, otherwise: Bound) -> Bound:
    return _if_equal(g, g.Sign(step) if isinstance(step, Value) else -(step < 0), -1, then, otherwise)


def _end_of_index(g: Builder, start: Bound, end: Bound) -> Bound:
    """The index -1 is written as the range from -1 to 0."""
    return _if_equal(g, start, -1, END, end)


def _end_in_python(g: Builder, x: Value, axis: int, start: Bound, end: Bound, step: Bound) -> Bound:
    """Backwards, Python takes nothing from before the first element, where ONNX and Paddle 2 start at that element.

    Nor does it take anything up to the largest integer, which ONNX Runtime reads as the front.
    """
    if isinstance(step, int) and step > 0:
        return end
    backwards = end
    if isinstance(end, Value) or end >= _LARGEST:
        backwards = g.Where(g.Less(end, g.dim(x, axis)), end, g.dim(x, axis))
    if isinstance(start, Value) or start < -1:
        backwards = g.Where(g.Less(start, g.Neg(g.dim(x, axis))), 0, g.scalar(backwards, INT64))
    return end if backwards is end else _if_backwards(g, step, backwards, end)


def _place_after_flip(g: Builder, bound: Bound, size: Value) -> Value:
    """Counted from the front."""
    mirrored = g.Sub(-1, g.scalar(bound, INT64))
    if isinstance(bound, int) and bound < 0:
        return mirrored
    return g.Max(g.Add(mirrored, g.Mul(g.cast(g.Less(mirrored, 0), INT64), size)), 0)


@lowers("slice")
def slice_(
    g: Builder,
    input: Value,
    starts_tensor: Value | None = None,
    ends_tensor: Value | None = None,
    starts_tensor_list: Sequence[Value] = (),
    ends_tensor_list: Sequence[Value] = (),
    *,
    axes: Sequence[int],
    starts: Ints,
    ends: Ints,
    decrease_axis: Sequence[int],
) -> Value:
    first = _bounds(g, len(axes), starts_tensor, starts_tensor_list, starts)
    last = _bounds(g, len(axes), ends_tensor, ends_tensor_list, ends)
    if list(axes) == list(decrease_axis) == [0]:
        return g.Gather(input, first[0])
    for at, axis in enumerate(axes):
        if axis in decrease_axis:
            last[at] = _end_of_index(g, first[at], last[at])
    return g.squeeze(g.slice(input, axes, first, last) if axes else input, *decrease_axis)


@lowers("strided_slice")
def strided_slice(
    g: Builder,
    input: Value,
    starts_tensor: Value | None = None,
    ends_tensor: Value | None = None,
    strides_tensor: Value | None = None,
    starts_tensor_list: Sequence[Value] = (),
    ends_tensor_list: Sequence[Value] = (),
    strides_tensor_list: Sequence[Value] = (),
    *,
    axes: Sequence[int],
    starts: Ints,
    ends: Ints,
    strides: Ints,
    decrease_axis: Sequence[int],
    python_ends: bool,
) -> Value:
    """Going backwards without `python_ends`, only the end -1 reaches the first element."""
    first = _bounds(g, len(axes), starts_tensor_list, starts_tensor, starts)
    last = _bounds(g, len(axes), ends_tensor_list, ends_tensor, ends)
    steps = _bounds(g, len(axes), strides_tensor_list, strides_tensor, strides)
    for at, (axis, end) in enumerate(zip(axes, last, strict=True)):
        if axis in decrease_axis:
            last[at] = _if_backwards(g, steps[at], end, _end_of_index(g, first[at], end))
        elif not python_ends and (isinstance(end, Value) or end < 0):
            backwards = _if_equal(g, end, -1, -END, g.Max(end, g.Neg(g.dim(input, axis))))
            last[at] = _if_backwards(g, steps[at], backwards, end)
        if BY_FLIPPING in g.op.notes and isinstance(step := steps[at], int) and step < 0:
            input, size = g.slice(input, axis, -1, -END, -1), g.dim(input, axis)
            start = _place_after_flip(g, first[at], size)
            first[at] = start = start if python_ends else g.Min(start, g.Max(g.Sub(size, 1), 0))
            last[at], steps[at] = g.Max(_place_after_flip(g, last[at], size), start), -step  # Paddle 2 needs no less
        elif python_ends:
            last[at] = _end_in_python(g, input, axis, first[at], last[at], steps[at])
    return g.squeeze(g.slice(input, axes, first, last, steps), *decrease_axis)


@lowers("set_value")
def set_value(
    g: Builder,
    input: Value,
    value_tensor: Value | None = None,
    starts_tensor_list: Sequence[Value] = (),
    ends_tensor_list: Sequence[Value] = (),
    steps_tensor_list: Sequence[Value] = (),
    *,
    axes: Sequence[int],
    starts: Ints,
    ends: Ints,
    steps: Ints,
    decrease_axes: Sequence[int],
    none_axes: Sequence[int],
    shape: Sequence[int],
    python_ends: bool,
) -> Value:
    value = g.cast(value_tensor, input.dtype) if value_tensor else listed_values(g, shape, input.dtype)
    first = _bounds(g, len(axes), starts_tensor_list, starts)
    last = _bounds(g, len(axes), ends_tensor_list, ends)
    strides = _bounds(g, len(axes), steps_tensor_list, steps, [1] * len(axes))
    for at, (axis, end) in enumerate(zip(axes, last, strict=True)):
        if python_ends and end == -1 and isinstance(step := strides[at], int) and step < 0:
            return input  # nothing lies between a start and the last element
        forwards = _end_of_index(g, first[at], end) if axis in decrease_axes else end
        if python_ends:
            backwards = _end_in_python(g, input, axis, first[at], end, strides[at])
        else:
            backwards = _if_equal(g, end, -1, -END, end)
        last[at] = _if_backwards(g, strides[at], backwards, forwards)
    sizes = g.elements(g.shape(input))
    places = {}
    for axis, start, end, step in zip(map(input.axis, axes), first, last, strides, strict=True):
        places[axis] = g.slice(g.arange(sizes[axis]), 0, start, end, step)
        sizes[axis] = g.dim(places[axis], 0)
    window = g.ints(sizes)
    if value.size == 1:
        updates = g.Expand(g.scalar(value), window)
    else:
        seen = g.Expand(value, g.ints(_as_indexed(sizes, decrease_axes, none_axes)))
        updates = g.reshape(seen, window, allowzero=True)
    return _write_window(g, input, places, updates).typed(input.shape)


def _as_indexed(sizes: Sequence[Bound], dropped: Sequence[int], added: Sequence[int]) -> list[Bound]:
    """The shape of `x[index]`, which the new value broadcasts to."""
    shape: list[Bound] = []
    for axis, size in enumerate(sizes):
        shape += [1] * added.count(axis) + [size] * (axis not in dropped)
    return shape + [1] * sum(axis >= len(sizes) for axis in added)


def _write_window(g: Builder, x: Value, places: dict[int, Value], updates: Value) -> Value:
    """Writes along one axis at a time, into the part of `x` that the remaining axes select."""
    if not places:
        return updates
    (axis, chosen), *others = places.items()
    if others:
        updates = _write_window(g, g.Gather(x, chosen, axis=axis), dict(others), updates)
    indices = g.Expand(g.along(chosen, axis, x.rank), g.shape(updates))
    return g.ScatterElements(x, indices, updates, axis=axis)


@lowers("crop_tensor", "crop", lod=False)
def crop(
    g: Builder,
    x: Value,
    y: Value | None = None,
    shape_: Value | None = None,
    offsets_: Value | None = None,
    shape_tensor: Sequence[Value] = (),
    offsets_tensor: Sequence[Value] = (),
    *,
    shape: Ints,
    offsets: Ints,
) -> Value:
    starts = g.ints(offsets_tensor, offsets_, offsets, [0] * x.rank)
    sizes = g.shape(y) if y else g.ints(shape_tensor, shape_, shape)
    return g.slice(x, range(x.rank), starts, g.Where(g.Less(sizes, 0), END, g.Add(starts, sizes)))
