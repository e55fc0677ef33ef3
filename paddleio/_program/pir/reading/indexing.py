"""Slices, masks, sorts and searches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...._dtypes import VarType
from ...._ir.normal.versions import sets_alike_backwards
from ...._ir.rewriting import Declined
from .document import Node
from .rules import NUMBER, SCALAR, take, translates
from .translator import Translator, clamped, code
from .values import Value, element, like

Bounds = list[Value | int]


def _bound_slots(b: Translator, **bounds: Bounds) -> tuple[dict[str, list[Value]], dict[str, Any]]:
    """Inputs and attributes. A list that is not all constant is given as tensors, and its attribute is ignored."""
    inputs, attrs = {}, {}
    for name, scalars in bounds.items():
        attrs[name] = [-1 if isinstance(scalar, Value) else clamped(scalar) for scalar in scalars]
        if tensors := [scalar for scalar in scalars if isinstance(scalar, Value)]:
            is_narrow = all(tensor.narrow or tensor.data_type is VarType.INT32 for tensor in tensors)
            inputs[f"{name.title()}TensorList"] = b.tensors(scalars, VarType.INT32 if is_narrow else VarType.INT64)
    return inputs, attrs


def _slice(b: Translator, op_type: str, x: Value, out: Value, axes: Any, decrease: Any, **bounds: Bounds) -> None:
    others = {"axes": axes, "decrease_axis": decrease}
    if not _go_forwards(bounds.get("strides", [])):
        others["python_ends"] = True
    else:  # Paddle 2 refuses an end before the start
        bounds["ends"] = [_not_before(*pair) for pair in zip(bounds["starts"], bounds["ends"], strict=True)]
    inputs, attrs = _bound_slots(b, **bounds)
    columns = zip(axes, *bounds.values(), strict=True)
    flags = [-1 if any(isinstance(scalar, Value) for scalar in column) else 1 for column in columns]
    b.emit(op_type, {"Input": x, **inputs}, {"Out": out}, **attrs, **others, infer_flags=flags)


def _go_forwards(steps: Bounds) -> bool:
    return all(isinstance(step, int) and step > 0 for step in steps)


def _not_before(start: Value | int, end: Value | int) -> Value | int:
    if isinstance(start, Value) or isinstance(end, Value) or (start < 0) != (end < 0):
        return end
    return max(start, end)


def _axes(x: Value, axes: Sequence[int]) -> list[int]:
    return [axis + len(x.dims) if axis < 0 else axis for axis in axes]


@translates("slice", takes="x starts ends")
def _plain_slice(b: Translator, node: Node) -> None:
    (x, starts, ends), (out,) = node.inputs, node.outputs
    node.attrs.pop("infer_flags", None)
    axes, decrease = _axes(x, take(node, "axes", [int])), _axes(x, take(node, "decrease_axis", [int]))
    starts, ends = (b.scalars(bound, len(axes)) for bound in (starts, ends))
    made = like(out, VarType.INT32) if x.narrow else out
    _slice(b, "slice", x.narrow or x, made, axes, decrease, starts=starts, ends=ends)
    b.cast(made, out.data_type, out)


@translates("slice_array", "slice", takes="array starts ends")
def _slice_array(b: Translator, node: Node) -> None:
    array, starts, ends = node.inputs
    _slice(b, "slice", array, node.outputs[0], [0], [], starts=b.scalars(starts), ends=b.scalars(ends))


@translates("strided_slice", takes="x starts ends strides")
def _strided_slice(b: Translator, node: Node) -> None:
    x, axes = node.inputs[0], _axes(node.inputs[0], take(node, "axes", [int]))
    starts, ends, strides = (b.scalars(value, len(axes)) for value in node.inputs[1:])
    _slice(b, "strided_slice", x, node.outputs[0], axes, [], starts=starts, ends=ends, strides=strides)


@translates("set_value set_value_with_tensor", "set_value", takes="x operands*")
def _set_value(b: Translator, node: Node) -> None:
    x, *tensor = node.inputs[:-3]
    axes = take(node, "axes", [int])
    starts, ends, steps = (b.scalars(value, len(axes)) for value in node.inputs[-3:])
    inputs, attrs = _bound_slots(b, starts=starts, ends=ends, steps=steps)
    if not (_go_forwards(steps) or sets_alike_backwards(starts, ends)):
        attrs["python_ends"] = True
    attrs |= {name: take(node, name, [int]) for name in ("decrease_axes", "none_axes")}
    values = [] if tensor else [element(value, x.data_type) for value in take(node, "values", [SCALAR])]
    attrs |= {"values": values, "shape": [] if tensor else take(node, "shape", [int])}
    inputs |= {"ValueTensor": [b.cast(value, x.data_type) for value in tensor]} if tensor else {}
    b.emit("set_value", {"Input": x, **inputs}, {"Out": node.outputs[0]}, axes=axes, dtype=code(x.data_type), **attrs)


@translates("max_with_index min_with_index", "reduce_max reduce_min arg_max arg_min", takes="x", gives=2)
def _extreme_with_index(b: Translator, node: Node) -> None:
    (x,), (values, indices) = node.inputs, node.outputs
    which = "max" if "max" in node.type else "min"
    axis, keep, flatten = (take(node, name, NUMBER) for name in ("dim", "keepdim", "flatten"))
    if not x.dims:
        raise Declined("a tensor with no axes")
    b.make(f"reduce_{which}", x, out=values, dim=[axis], keep_dim=keep, reduce_all=flatten)
    b.make(f"arg_{which}", x, out=indices, axis=axis, keepdims=keep, flatten=flatten, dtype=3)
