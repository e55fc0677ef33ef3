"""Operators that make, copy and cast tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...._dtypes import FLOATS, Shape, VarType
from ...._ir.literals import LIST_OF
from .builder import Builder, code, constant_of, element, fill_attrs, single
from .document import Node, Value
from .rules import by_form, take, translates


@translates("full", "fill_constant")
def _full(b: Builder, node: Node) -> None:
    out = node.outputs[0]
    take(node, "dtype")
    b.full(take(node, "value"), out.data_type, tuple(take(node, "shape")), out)


@translates("full_int_array", "assign_value")
def _full_int_array(b: Builder, node: Node) -> None:
    values = take(node, "value")
    take(node, "dtype")
    _listed(b, values, (len(values),), node.outputs[0])


@translates("assign_value")
def _assign_value(b: Builder, node: Node) -> None:
    take(node, "dtype")
    _listed(b, take(node, "values"), tuple(take(node, "shape")), node.outputs[0])


def _listed(b: Builder, values: Sequence[Any], shape: Shape, out: Value) -> None:
    if math.prod(shape) != len(values):
        raise ValueError(f"a constant of shape {list(shape)} has {len(values)} elements")
    stored_as = out.data_type
    if stored_as not in LIST_OF:
        stored_as = VarType.FP32 if stored_as in FLOATS else VarType.INT64
    numbers = [element(value, out.data_type) for value in values]
    listed = {LIST_OF[stored_as]: numbers}
    made = out if stored_as is out.data_type else Value(stored_as, shape)
    b.emit("assign_value", {}, {"Out": made}, shape=list(shape), dtype=code(stored_as), **listed)
    if made is not out:
        b.cast(made, out.data_type, out)
    if out.is_final and len(shape) <= 1:
        out.constant = list(numbers)


def _fill(b: Builder, value: Value | float, shape: Value, out: Value) -> None:
    number = value if not isinstance(value, Value) else value.constant[0] if value.constant else None
    if number is not None and (dims := constant_of(shape)) is not None:
        b.full(number, out.data_type, tuple(map(int, dims)), out)
        return
    tensor = b.cast(value, out.data_type) if isinstance(value, Value) and number is None else None
    node = Node("pd_op.full_with_tensor", [tensor, shape], [out], {})
    by_form(b, node, **fill_attrs(number or 0, out.data_type))


@translates("full_with_tensor", "fill_constant")
def _full_with_tensor(b: Builder, node: Node) -> None:
    take(node, "dtype")
    _fill(b, node.inputs[0], node.inputs[1], node.outputs[0])


@translates("empty", "fill_constant")
def _empty(b: Builder, node: Node) -> None:
    take(node, "dtype")
    _fill(b, 0, node.inputs[0], node.outputs[0])


def fill_like(b: Builder, x: Value, value: Value | float, out: Value) -> Value:
    number = value if not isinstance(value, Value) else value.constant[0] if value.constant else None
    if number is not None:
        number = element(number, out.data_type)
    # fill_any_like has only a float32 for the value, and refuses one that is not finite.
    if number is not None and math.isfinite(number) and single(number) == number:
        b.unary("fill_any_like", x, out, value=single(number), dtype=code(out.data_type))
    elif x.dims:
        _fill(b, value, b.shape_of(x), out)
    else:
        no_dims = Value(VarType.INT32, (0,))
        no_dims.constant = []
        _fill(b, value, no_dims, out)
    return out


@translates("full_like fill empty_like", "fill_any_like")
def _full_like(b: Builder, node: Node) -> None:
    node.attrs.pop("dtype", None)
    x, *value = node.inputs
    fill_like(b, x, value[0] if value else 0, node.outputs[0])


@translates("full_batch_size_like", "fill_constant_batch_size_like")
def _full_batch_size_like(b: Builder, node: Node) -> None:
    attrs = fill_attrs(take(node, "value"), node.outputs[0].data_type)
    by_form(b, node, **attrs)


@translates("sequence_mask")
def _sequence_mask(b: Builder, node: Node) -> None:
    by_form(b, node, maxlen=-1)


@translates("arange", "range")
def _arange(b: Builder, node: Node) -> None:
    out = node.outputs[0]
    take(node, "dtype")
    # The bounds may have a wider type than the result, and then they decide its length.
    is_fractional = any(value.data_type in FLOATS for value in node.inputs) and out.data_type not in FLOATS
    is_native = out.data_type in (VarType.INT32, VarType.INT64, VarType.FP32, VarType.FP64) and not is_fractional
    made = out if is_native else Value(VarType.FP64, out.shape)
    bounds = [
        b.full(value.constant[0], made.data_type) if value.constant else b.cast(value, made.data_type)
        for value in node.inputs
    ]
    b.emit("range", dict(zip(("Start", "End", "Step"), bounds, strict=True)), {"Out": made})
    if made is not out:
        b.cast(made, out.data_type, out)


@translates("cast")
def _cast(b: Builder, node: Node) -> None:
    (x,), (out,) = node.inputs, node.outputs
    take(node, "dtype")
    b.cast(x.narrow or x, out.data_type, out)
    if out.is_final and out.data_type is VarType.INT64 and x.is_final:
        out.narrow = x if x.data_type is VarType.INT32 else x.narrow
    if out.is_final and x.constant is not None and out.data_type in LIST_OF:
        out.constant = [element(number, out.data_type) for number in x.constant]
