"""Slices, masks, sorts and searches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...._dtypes import VarType
from .builder import Builder, Untranslatable, clamped, code, element, like
from .creation import fill_like
from .document import Node, Value
from .rules import take, translates
from .shapes import widen

Bounds = list[Value | int]


def _bound_slots(b: Builder, **bounds: Bounds) -> tuple[dict[str, list[Value]], dict[str, Any]]:
    """Inputs and attributes. A list that is not all constant is given as tensors, and its attribute is ignored."""
    inputs, attrs = {}, {}
    for name, scalars in bounds.items():
        attrs[name] = [-1 if isinstance(scalar, Value) else clamped(scalar) for scalar in scalars]
        if tensors := [scalar for scalar in scalars if isinstance(scalar, Value)]:
            is_narrow = all(tensor.narrow or tensor.data_type is VarType.INT32 for tensor in tensors)
            inputs[f"{name.title()}TensorList"] = b.tensors(scalars, VarType.INT32 if is_narrow else VarType.INT64)
    return inputs, attrs


def _slice(b: Builder, op_type: str, x: Value, out: Value, axes: Any, decrease: Any, **bounds: Bounds) -> None:
    others = {"axes": axes, "decrease_axis": decrease}
    if not all(isinstance(stride, int) and stride > 0 for stride in bounds.get("strides", ())):
        others["python_ends"] = True
    else:  # Paddle 2 refuses an end before the start
        bounds["ends"] = [_not_before(*pair) for pair in zip(bounds["starts"], bounds["ends"], strict=True)]
    inputs, attrs = _bound_slots(b, **bounds)
    columns = zip(axes, *bounds.values(), strict=True)
    flags = [-1 if any(isinstance(scalar, Value) for scalar in column) else 1 for column in columns]
    b.emit(op_type, {"Input": x, **inputs}, {"Out": out}, **attrs, **others, infer_flags=flags)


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
    axes, decrease = _axes(x, take(node, "axes")), _axes(x, take(node, "decrease_axis"))
    starts, ends = (b.scalars(bound, len(axes)) for bound in (starts, ends))
    made = like(out, VarType.INT32) if x.narrow else out
    _slice(b, "slice", x.narrow or x, made, axes, decrease, starts=starts, ends=ends)
    if made is not out:
        widen(b, made, out)


@translates("slice_array", "slice")
def _slice_array(b: Builder, node: Node) -> None:
    array, starts, ends = node.inputs
    _slice(b, "slice", array, node.outputs[0], [0], [], starts=b.scalars(starts), ends=b.scalars(ends))


@translates("strided_slice")
def _strided_slice(b: Builder, node: Node) -> None:
    x, axes = node.inputs[0], _axes(node.inputs[0], take(node, "axes"))
    starts, ends, strides = (b.scalars(value, len(axes)) for value in node.inputs[1:])
    _slice(b, "strided_slice", x, node.outputs[0], axes, [], starts=starts, ends=ends, strides=strides)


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
    inputs, attrs = _bound_slots(b, starts=starts, ends=ends, steps=steps)
    attrs |= {name: take(node, name) for name in ("decrease_axes", "none_axes")}
    values = [] if tensor else [element(value, x.data_type) for value in take(node, "values")]
    attrs |= {"values": values, "shape": [] if tensor else take(node, "shape")}
    inputs |= {"ValueTensor": [b.cast(value, x.data_type) for value in tensor]} if tensor else {}
    b.emit("set_value", {"Input": x, **inputs}, {"Out": node.outputs[0]}, axes=axes, dtype=code(x.data_type), **attrs)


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


@translates("max_with_index min_with_index", "reduce_max reduce_min arg_max arg_min")
def _extreme_with_index(b: Builder, node: Node) -> None:
    (x,), (values, indices) = node.inputs, node.outputs
    which = "max" if "max" in node.type else "min"
    axis, keep, flatten = int(take(node, "dim")), bool(take(node, "keepdim")), bool(take(node, "flatten"))
    if not x.dims:
        raise Untranslatable("a tensor with no axes")
    b.unary(f"reduce_{which}", x, values, dim=[axis], keep_dim=keep, reduce_all=flatten)
    b.unary(f"arg_{which}", x, indices, axis=axis, keepdims=keep, flatten=flatten, dtype=3)
