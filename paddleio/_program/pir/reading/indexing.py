"""Slices, masks, sorts and searches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...._dtypes import VarType
from ...._ir.graph import AttrType
from .builder import Builder, Typed, Untranslatable, clamped, code, element, like, longs
from .creation import fill_like
from .document import Node, Value
from .rules import by_form, take, translates, typed
from .shapes import widen

Bounds = list[Value | int]


def _bound_slots(b: Builder, **bounds: Bounds) -> tuple[dict[str, list[Value]], dict[str, list[int]]]:
    """Inputs and attributes. A list that is not all constant is given as tensors, and its attribute is ignored."""
    inputs, attrs = {}, {}
    for name, scalars in bounds.items():
        attrs[name] = [-1 if isinstance(scalar, Value) else clamped(scalar) for scalar in scalars]
        if tensors := [scalar for scalar in scalars if isinstance(scalar, Value)]:
            is_narrow = all(tensor.narrow or tensor.data_type is VarType.INT32 for tensor in tensors)
            inputs[f"{name.title()}TensorList"] = b.tensors(scalars, VarType.INT32 if is_narrow else VarType.INT64)
    return inputs, attrs


def _slice(b: Builder, op_type: str, x: Value, out: Value, axes: Any, decrease: Any, **bounds: Bounds) -> None:
    if all(isinstance(stride, int) for stride in bounds.get("strides", ())):  # Paddle 2 refuses an end before the start
        bounds["ends"] = [_not_before(*pair) for pair in zip(bounds["starts"], bounds["ends"], strict=True)]
    inputs, attrs = _bound_slots(b, **bounds)
    columns = zip(axes, *bounds.values(), strict=True)
    flags = [-1 if any(isinstance(scalar, Value) for scalar in column) else 1 for column in columns]
    others = {"axes": typed(AttrType.INTS, axes), "infer_flags": flags, "decrease_axis": typed(AttrType.INTS, decrease)}
    b.emit(op_type, {"Input": x, **inputs}, {"Out": out}, **attrs, **others)


def _not_before(start: Value | int, end: Value | int) -> Value | int:
    if isinstance(start, Value) or isinstance(end, Value) or (start < 0) != (end < 0):
        return end
    return max(start, end)


def _axes(x: Value, axes: Sequence[int]) -> list[int]:
    return [axis + len(x.dims) if axis < 0 else axis for axis in axes]


@translates("slice")
def _plain_slice(b: Builder, node: Node) -> None:
    (x, starts, ends), (out,) = node.inputs, node.outputs
    node.attrs.pop("infer_flags", None)
    made = like(out, VarType.INT32) if x.narrow else out
    axes, decrease = _axes(x, take(node, "axes")), _axes(x, take(node, "decrease_axis"))
    _slice(
        b,
        "slice",
        x.narrow or x,
        made,
        axes,
        decrease,
        starts=b.scalars(starts, len(axes)),
        ends=b.scalars(ends, len(axes)),
    )
    if made is not out:
        widen(b, made, out)


@translates("slice_array", "slice")
def _slice_array(b: Builder, node: Node) -> None:
    array, starts, ends = node.inputs
    _slice(b, "slice", array, node.outputs[0], [0], [], starts=b.scalars(starts), ends=b.scalars(ends))


@translates("strided_slice")
def _strided_slice(b: Builder, node: Node) -> None:
    """Going backwards, Paddle 3 follows Python and Paddle 2 does not. So flip the axis, and go forwards."""
    x, axes = node.inputs[0], _axes(node.inputs[0], take(node, "axes"))
    starts, ends, strides = (b.scalars(value, len(axes)) for value in node.inputs[1:])
    flipped = []
    for index, (axis, stride) in enumerate(zip(axes, strides, strict=True)):
        if isinstance(stride, Value):
            ends[index] = _end_for_either_direction(b, x, axis, ends[index], stride)
        elif stride < 0:
            flipped.append(axis)
            starts[index], ends[index], strides[index] = _mirrored(b, starts[index]), _mirrored(b, ends[index]), -stride
    if flipped:
        x = b.unary("flip", x, axis=flipped)
    _slice(b, "strided_slice", x, node.outputs[0], axes, [], starts=starts, ends=ends, strides=strides)


def _mirrored(b: Builder, bound: Value | int) -> Value | int:
    return b.scale(bound, -1, -1) if isinstance(bound, Value) else -1 - bound


def _end_for_either_direction(b: Builder, x: Value, axis: int, end: Value | int, stride: Value) -> Value | int:
    """For Paddle 2, an end of -1 with a negative stride lies before the first element."""
    if not isinstance(end, Value) and end >= 0:
        return end
    end, stride = (b.reshape(tensor, (1,)) for tensor in b.tensors([end, stride], VarType.INT64))
    lowest = b.scale(b.cast(b.binary("less_than", stride, 0), VarType.INT64), -1)
    from_start = b.binary("elementwise_max", b.binary("elementwise_add", end, b.size(x, axis, VarType.INT64)), lowest)
    return b.where(b.binary("less_than", end, 0), from_start, end)


@translates("set_value set_value_with_tensor", "set_value")
def _set_value(b: Builder, node: Node) -> None:
    x, *tensor = node.inputs[:-3]
    axes = take(node, "axes")
    starts, ends, steps = (b.scalars(value, len(axes)) for value in node.inputs[-3:])
    for index, (axis, step) in enumerate(zip(axes, steps, strict=True)):
        end = ends[index]
        if isinstance(step, Value) or (step < 0 and (isinstance(end, Value) or end == -1)):
            ends[index] = _end_for_either_direction(b, x, axis, end, b.tensors([step])[0])
    inputs, bounds = _bound_slots(b, starts=starts, ends=ends, steps=steps)
    attrs = {name: longs(values) for name, values in bounds.items()}
    attrs |= {name: longs(take(node, name)) for name in ("decrease_axes", "none_axes")}
    values = [] if tensor else [element(value, x.data_type) for value in take(node, "values")]
    attrs |= {"values": Typed(AttrType.SCALARS, values), "shape": longs([] if tensor else take(node, "shape"))}
    inputs |= {"ValueTensor": [b.cast(value, x.data_type) for value in tensor]} if tensor else {}
    b.emit(
        "set_value",
        {"Input": x, **inputs},
        {"Out": node.outputs[0]},
        axes=longs(axes),
        dtype=code(x.data_type),
        **attrs,
    )


@translates("index_put")
def _index_put(b: Builder, node: Node) -> None:
    """Paddle 2 copies `x` only while the output is still empty, which it is not in a second run."""
    node.inputs[0] = b.assign(node.inputs[0], node.outputs[0])
    by_form(b, node)


@translates("masked_fill", "where")
def _masked_fill(b: Builder, node: Node) -> None:
    """`where` does not broadcast."""
    (x, mask, value), (out,) = node.inputs, node.outputs
    mask = b.cast(mask, VarType.BOOL)
    if not (x.shape == mask.shape and -1 not in x.dims):
        mask = b.binary("logical_or", fill_like(b, x, 0, like(x, VarType.BOOL)), mask, like(out, VarType.BOOL))
    if x.shape != out.shape:
        x = b.expand(x, b.shape_of(mask), like(out))
    if all(size == 1 for size in value.dims):
        filling = fill_like(b, x, value, like(out))
    else:
        filling = b.expand(b.cast(value, out.data_type), b.shape_of(mask), like(out))
    b.where(mask, filling, x, out)


@translates("argsort")
def _argsort(b: Builder, node: Node) -> None:
    values, indices = node.outputs
    if not (node.attrs.pop("stable", False) and indices.is_read and values.dims):
        by_form(b, node)
        return
    # Paddle 2 has no stable sort: sort again, by the run of equal values and then by the index.
    axis, unstable = node.attrs["axis"], like(indices)
    node.outputs[1] = unstable
    by_form(b, node)
    starts_run = b.binary("not_equal", values, b.unary("roll", values, shifts=longs([1]), axis=longs([axis])))
    run = b.unary("cumsum", b.cast(starts_run, VarType.INT64), axis=axis, flatten=False, exclusive=False, reverse=False)
    base = b.scale(b.size(values, axis, VarType.INT64), 1, 1)  # no larger than it must be: some runtimes have 32 bits
    keys, ordered = b.binary("elementwise_add", b.binary("elementwise_mul", run, base), unstable), like(indices)
    b.emit("argsort", {"X": keys}, {"Out": ordered, "Indices": like(indices)}, axis=axis, descending=False)
    b.binary("elementwise_mod", ordered, base, indices)


@translates("max_with_index min_with_index", "reduce_max reduce_min arg_max arg_min")
def _extreme_with_index(b: Builder, node: Node) -> None:
    (x,), (values, indices) = node.inputs, node.outputs
    which = "max" if "max" in node.type else "min"
    axis, keep, flatten = int(take(node, "dim")), bool(take(node, "keepdim")), bool(take(node, "flatten"))
    if not x.dims:
        raise Untranslatable("a tensor with no axes")
    b.unary(f"reduce_{which}", x, values, dim=[axis], keep_dim=keep, reduce_all=flatten)
    b.unary(f"arg_{which}", x, indices, axis=typed(AttrType.LONG, axis), keepdims=keep, flatten=flatten, dtype=3)
