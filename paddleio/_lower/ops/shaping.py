"""Operators that rearrange a tensor without changing its elements."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import UnsupportedError
from ..builder import Builder
from ..registry import lowers
from ..value import END, Ints, Value


@lowers("reshape2", "reshape", ignores="inplace")
def reshape(
    g: Builder, x: Value, shape_tensor: Sequence[Value] = (), shape_: Value | None = None, *, shape: Ints = ()
) -> Value:
    return g.reshape(x, g.ints(shape_tensor, shape_, shape))


@lowers("transpose2", "transpose", ignores="data_format", lod=False)
def transpose(g: Builder, x: Value, *, axis: Sequence[int]) -> Value:
    return g.transpose(x, axis)


@lowers("squeeze2", "squeeze", ignores="inplace")
def squeeze(g: Builder, x: Value, *, axes: Sequence[int] = ()) -> Value:
    """Paddle skips an axis whose size is not 1, so the rank of the result can depend on the run."""
    named = sorted(set(map(x.axis, axes))) if axes and x.rank else range(x.rank)
    ones, unknown = ([axis for axis in named if x.dims[axis] == size] for size in (1, None))
    if not unknown:
        return g.squeeze(x, *ones)
    source, result = (g.variables.get(names[0]) for names in (g.op.inputs["X"], g.op.outputs["Out"]))
    declared = source.shape if source and source.shape and len(source.shape) == x.rank else (-1,) * x.rank
    declared_ones = [axis for axis in unknown if declared[axis] == 1]
    if declared_ones != unknown and g.ranked_names.isdisjoint(g.op.outputs["Out"]):
        kept = g.Or(g.Not(g.Equal(g.shape(x), 1)), [axis not in named for axis in range(x.rank)])
        return g.reshape(x, g.Compress(g.shape(x), kept), allowzero=True)
    if axes and (not result or result.shape is None or len(result.shape) == x.rank - len(ones) - len(unknown)):
        return g.squeeze(x, *sorted(ones + unknown))  # as the operators after it expect
    if g.can_fix_sizes:
        x.static(unknown[0])
    return g.squeeze(x, *sorted(ones + declared_ones))


@lowers("unsqueeze2", "unsqueeze", ignores="inplace")
def unsqueeze(
    g: Builder, x: Value, axes_tensor: Value | None = None, axes_tensor_list: Sequence[Value] = (), *, axes: Ints = ()
) -> Value:
    for axis in g.known(g.ints(axes, axes_tensor_list, axes_tensor), "axes"):
        x = g.unsqueeze(x, axis)
    return x


@lowers("flatten_contiguous_range")
def flatten_range(g: Builder, x: Value, *, start_axis: int = 1, stop_axis: int = 1) -> Value:
    return g.flatten(x, start_axis, stop_axis)


@lowers("flatten2", "flatten")
def flatten(g: Builder, x: Value, *, axis: int = 1) -> Value:
    return g.Flatten(x, axis=axis)


@lowers("concat")
def concat(g: Builder, x: Sequence[Value], axis_tensor: Value | None = None, *, axis: int = 0) -> Value:
    return g.concat(x, g.known(axis_tensor or axis, "an axis")[0])


@lowers("slice", ignores="infer_flags")
def slice_(
    g: Builder,
    input: Value,
    starts_tensor: Value | None = None,
    ends_tensor: Value | None = None,
    starts_tensor_list: Sequence[Value] = (),
    ends_tensor_list: Sequence[Value] = (),
    *,
    axes: Sequence[int],
    starts: Ints = (),
    ends: Ints = (),
    decrease_axis: Sequence[int] = (),
) -> Value:
    if input.sequence:
        raise UnsupportedError("a tensor array")
    first, last = g.ints(starts_tensor, starts_tensor_list, starts), g.ints(ends_tensor, ends_tensor_list, ends)
    if decrease_axis:  # the index -1 is written as the range from -1 to 0
        is_index = g.And(g.Equal(first, -1), [axis in decrease_axis for axis in axes])
        last = g.Where(is_index, END, last)
    y = g.squeeze(g.slice(input, axes, first, last), *decrease_axis)
    return g.reshape(y, [1]) if y.shape == () and g.before(2, 5) else y
