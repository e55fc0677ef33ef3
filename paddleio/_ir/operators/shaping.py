"""Operators that rearrange a tensor without changing its elements."""

from __future__ import annotations

from collections.abc import Sequence

from ..attributes import NEVER_EMPTY
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import END, INT64, Ints, Value


@lowers("reshape2")
def reshape(
    g: Builder, x: Value, shape_tensor: Sequence[Value] = (), shape_: Value | None = None, *, shape: Ints
) -> Value:
    return g.reshape(x, g.ints(g.one_each(shape_tensor), shape_, shape))


@lowers("transpose2", lod=False)
def transpose(g: Builder, x: Value, *, axis: Sequence[int]) -> Value:
    return g.transpose(x, axis)


def _is_feature_map(g: Builder, x: Value, free_axes: Sequence[int]) -> bool:
    """Whether these are the height and the width of what a fully convolutional network gives."""
    return list(free_axes) == list(range(2, max(x.rank, 4))) and any(node.type == "Conv" for node in g.main.nodes)


def _without(g: Builder, x: Value, axes: Sequence[int], *, may_be_empty: bool) -> Value:
    """An empty tensor, such as a stream's first cache, loses the axes whatever their sizes, and stays empty."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    free = [at for at, axis in enumerate(kept) if x.dims[axis] is None]
    if not (may_be_empty and free):
        return g.squeeze(x, *axes)
    sizes = g.elements(g.Gather(g.shape(x), kept))
    sizes[free[0]] = g.Mul(sizes[free[0]], g.Min(g.reduce("Prod", g.Gather(g.shape(x), axes)), 1))
    return g.Reshape(x, g.ints(sizes), allowzero=1)


def _squeezed_at_run_time(g: Builder, x: Value, axes: Sequence[int]) -> Value:
    kept = g.Or(g.Not(g.Equal(g.shape(x), 1)), [axis not in axes for axis in range(x.rank)])
    return g.reshape(x, g.Compress(g.shape(x), kept), allowzero=True)


def _declared_ones(g: Builder, x: Value, axes: Sequence[int]) -> list[int]:
    declared = g.declared("X").declared_shape or ()
    return [axis for axis in axes if len(declared) == x.rank and declared[axis] == 1]


@lowers("squeeze2")
def squeeze(g: Builder, x: Value, *, axes: Sequence[int]) -> Value:
    """Paddle skips an axis whose size is not 1, so the rank of the result can depend on the run."""
    named = sorted(set(map(x.axis, axes))) if axes and x.rank else range(x.rank)
    ones, free = ([axis for axis in named if x.dims[axis] == size] for size in (1, None))
    likely_ones = _declared_ones(g, x, free)
    if not free:
        return g.squeeze(x, *ones)
    if likely_ones != free and g.ranked_names.isdisjoint(g.op.outputs["Out"]):
        if not g.can_fix_sizes and _is_feature_map(g, x, free):
            return g.squeeze(x, *ones)  # a file has one rank, and the map is one pixel only for the least image
        return _squeezed_at_run_time(g, x, named)
    expected = g.declared().declared_shape  # by the operators after it
    if axes and (expected is None or len(expected) == x.rank - len(ones) - len(free)):
        return _without(g, x, sorted(ones + free), may_be_empty=likely_ones != free)
    if g.can_fix_sizes:
        x.static(free[0])
    return g.squeeze(x, *sorted(ones + likely_ones))


@lowers("unsqueeze2")
def unsqueeze(
    g: Builder, x: Value, axes_tensor: Value | None = None, axes_tensor_list: Sequence[Value] = (), *, axes: Ints
) -> Value:
    for axis in g.known(g.ints(axes, axes_tensor_list, axes_tensor), "axes"):
        x = g.unsqueeze(x, axis)
    return x


@lowers("atleast_1d")
def atleast_1d(g: Builder, x: Value) -> Value:
    return g.reshape(x, [1]) if x.shape == () else x


@lowers("flatten_contiguous_range")
def flatten_range(g: Builder, x: Value, *, start_axis: int, stop_axis: int) -> Value:
    return g.flatten(x, start_axis, stop_axis)


@lowers("flatten2")
def flatten(g: Builder, x: Value, *, axis: int) -> Value:
    return g.Flatten(x, axis=axis)


@lowers("concat")
def concat(g: Builder, x: Sequence[Value], axis_tensor: Value | None = None, *, axis: int) -> Value:
    axis = g.known(axis_tensor or axis, "an axis")[0]
    parts = [g.ConcatFromSequence(each, axis=axis) if each.sequence else each for each in x]
    y = g.concat([g.cast(g.flatten(part) if part.shape == () else part, x[0].dtype) for part in parts], axis)
    if len(x) > 1 and all(each.lod for each in x) and y.axis(axis) == 0:
        return y.with_lod([_joined_offsets(g, level) for level in zip(*(each.lod for each in x), strict=True)])
    return y


def _joined_offsets(g: Builder, levels: Sequence[Value]) -> Value:
    joined = levels[0]
    for level in levels[1:]:
        joined = g.concat([joined, g.Add(g.slice(level, 0, 1), g.Gather(joined, -1))], 0)
    return joined


@lowers("stack", lod=False)
def stack(g: Builder, x: Sequence[Value], *, axis: int) -> Value:
    if x[0].sequence:
        return g.ConcatFromSequence(x[0], axis=axis, new_axis=1)
    return g.stack([g.cast(each, x[0].dtype) for each in x], axis)


@lowers("split")
def split(
    g: Builder,
    x: Value,
    axis_tensor: Value | None = None,
    sections_tensor_list: Sequence[Value] = (),
    *,
    sections: Ints,
    num: int,
    axis: int,
) -> list[Value]:
    axis = x.axis(g.known(axis_tensor or axis, "an axis")[0])
    if num > 0:
        if num != len(g.op.outputs["Out"]):
            raise ValueError(f"it makes {num} parts for {len(g.op.outputs['Out'])} outputs")
        return g.split(x, num, axis)
    sizes = g.ints(g.one_each(sections_tensor_list), sections)
    if not sizes.items or None in sizes.items or -1 in sizes.items:
        rest = g.Sub(g.Sub(g.dim(x, axis), 1), g.reduce("Sum", sizes))
        sizes = g.ints([_size_or(g, size, rest) for size in g.elements(sizes)])
    return g.split(x, sizes, axis)


def _size_or(g: Builder, size: Value | int, rest: Value) -> Value | int:
    if isinstance(size, Value):
        return g.Where(g.Less(size, 0), rest, size)
    return rest if size < 0 else size


@lowers("unbind", "unstack", lod=False)
def unbind(g: Builder, x: Value, *, axis: int) -> list[Value]:
    return [g.squeeze(part, axis) for part in g.split(x, len(g.op.writes()), axis)]


def _with_rank(g: Builder, x: Value, rank: int) -> Value:
    return g.unsqueeze(x, *range(rank - x.rank))


@lowers("tile")
def tile(
    g: Builder,
    x: Value,
    repeat_times_: Value | None = None,
    repeat_times_tensor: Sequence[Value] = (),
    *,
    repeat_times: Ints,
) -> Value:
    times = g.ints(repeat_times_, g.one_each(repeat_times_tensor), repeat_times)
    x = _with_rank(g, x, times.static(0))
    times = g.ints([*[1] * (x.rank - times.static(0)), times])
    return x if times.items == [1] * x.rank else g.Tile(x, times)


@lowers("expand")
def expand(
    g: Builder,
    x: Value,
    expand_times_: Value | None = None,
    expand_times_tensor: Sequence[Value] = (),
    *,
    expand_times: Ints,
) -> Value:
    return tile(g, x, expand_times_, expand_times_tensor, repeat_times=expand_times)


@lowers("expand_v2")
def expand_v2(
    g: Builder, x: Value, shape_: Value | None = None, expand_shapes_tensor: Sequence[Value] = (), *, shape: Ints
) -> Value:
    sizes = g.ints(shape_, g.one_each(expand_shapes_tensor), shape)
    return g.Expand(x, g.Abs(sizes))  # Paddle keeps a size with -1, ONNX with 1


@lowers("expand_as_v2")
def expand_as_v2(
    g: Builder, x: Value, y: Value | None = None, target_tensor: Value | None = None, *, target_shape: Ints
) -> Value:
    other = y or target_tensor
    return g.Expand(x, g.shape(other)) if other else expand_v2(g, x, shape=target_shape)


@lowers("expand_as")
def expand_as(g: Builder, x: Value, target_tensor: Value) -> Value:
    return g.Tile(x, g.Div(g.shape(target_tensor), g.shape(x)))


def broadcast_all(g: Builder, xs: Sequence[Value]) -> list[Value]:
    shape = g.shape(xs[0])
    for x in xs[1:]:
        shape = g.shape(g.Expand(x, shape))
    return [g.Expand(x, shape) for x in xs]


@lowers("broadcast_tensors", lod=False)
def broadcast_tensors(g: Builder, x: Sequence[Value]) -> list[Value]:
    return broadcast_all(g, x)


@lowers("meshgrid", lod=False)
def meshgrid(g: Builder, x: Sequence[Value]) -> list[Value]:
    shape = g.ints([g.Size(each) for each in x])
    return [g.Expand(g.along(each, axis, len(x)), shape) for axis, each in enumerate(x)]


@lowers("shape_broadcast", lod=False)
def shape_broadcast(g: Builder, x: Value, y: Value) -> Value:
    rank = max(x.static(0), y.static(0))
    x, y = (g.concat([g.const([1] * (rank - each.static(0)), each.dtype), each], 0) for each in (x, y))
    return g.Max(x, y)  # even of 0 and 1


@lowers("flip")
def flip(g: Builder, x: Value, *, axis: Sequence[int]) -> Value:
    count = len(axis) if x.rank else 0
    return g.slice(x, axis, [-1] * count, [-END] * count, [-1] * count) if count else x


@lowers("roll")
def roll(g: Builder, x: Value, shifts_tensor: Value | None = None, *, shifts: Ints, axis: Sequence[int]) -> Value:
    y = x if axis else g.flatten(x)
    for at, shift in zip(axis or [0], g.elements(g.ints(shifts_tensor, shifts)), strict=True):
        cut = g.Mod(g.Neg(shift), g.Max(g.dim(y, at), 1))
        if NEVER_EMPTY in g.op.notes:  # a cut at 0 would leave a part with no elements
            y = g.slice(g.concat([y, y], at), at, cut, g.Add(cut, g.dim(y, at))).typed(y.shape)
        else:
            y = g.concat([g.slice(y, at, cut), g.slice(y, at, 0, cut)], at).typed(y.shape)
    return y if axis else g.reshape_like(y, x)


@lowers("repeat_interleave", lod=False)
def repeat_interleave(g: Builder, x: Value, repeats_tensor: Value | None = None, *, repeats: int, dim: int) -> Value:
    if repeats_tensor is None:
        return g.Gather(x, g.Div(g.arange(g.Mul(g.dim(x, dim), repeats)), repeats), axis=dim)
    ends = g.CumSum(g.Expand(g.ints(repeats_tensor), g.ints(g.dim(x, dim))), 0)
    marks = g.full(g.Add(g.slice(ends, 0, -1), 1), 0, INT64)
    marks = g.ScatterElements(marks, ends, g.full(g.shape(ends), 1, INT64), reduction="add")
    return g.Gather(x, g.slice(g.CumSum(marks, 0), 0, 0, -1), axis=dim)


@lowers("pad")
def pad(g: Builder, x: Value, *, paddings: Sequence[int], pad_value: Value | float) -> Value:
    return g.Pad(x, [*paddings[::2], *paddings[1::2]], g.scalar(pad_value, x.dtype))


@lowers("pad_constant_like")
def pad_like(g: Builder, x: Value, y: Value, *, pad_value: float) -> Value:
    return g.Pad(y, g.ints([*[0] * y.rank, g.Sub(g.shape(x), g.shape(y))]), pad_value)


@lowers("partial_concat", "partial_sum")
def join_columns(g: Builder, x: Sequence[Value], *, start_index: int, length: int) -> Value:
    parts = [g.slice(g.slice(each, 1, start_index), 1, 0, END if length < 0 else length) for each in x]
    return g.concat(parts, 1) if g.op.type == "partial_concat" else g.Sum(*parts)
