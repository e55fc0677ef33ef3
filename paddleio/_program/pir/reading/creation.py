"""Operators that make, cast, measure and repeat tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...._dtypes import FLOATS, Shape, VarType
from ...._ir.literals import LIST_OF
from .document import Node
from .rules import SCALAR, by_form, take, translates
from .translator import Translator, code, fill_attrs
from .values import PART_TYPES, Value, element, like, single, vector


def _by_parts(
    b: Translator, make: Callable[[Translator, Any, Any, Value], None], elements: Any, shape: Any, out: Value
) -> None:
    """Protobuf programs have no complex constants."""
    parts = {part: like(out, PART_TYPES[out.data_type]) for part in ("real", "imag")}
    for part, made in parts.items():
        if isinstance(elements, Value):
            make(b, b.make(part, b.cast(elements, out.data_type), out=like(elements, made.data_type)), shape, made)
        else:
            make(b, getattr(np.asarray(elements), part).tolist(), shape, made)
    b.make("complex", *parts.values(), out=out)


@translates("full", "fill_constant", takes="changed?")
def _full(b: Translator, node: Node) -> None:
    take(node, "dtype", str)
    _fill(b, take(node, "value", SCALAR), take(node, "shape", [int]), node.outputs[0])


@translates("full_int_array", "assign_value", takes="")
def _full_int_array(b: Translator, node: Node) -> None:
    values = take(node, "value", [int])
    take(node, "dtype", str)
    _listed(b, values, (len(values),), node.outputs[0])


@translates("assign_value", takes="changed?")
def _assign_value(b: Translator, node: Node) -> None:
    take(node, "dtype", str)
    _listed(b, take(node, "values", [SCALAR]), tuple(take(node, "shape", [int])), node.outputs[0])


def _listed(b: Translator, values: Sequence[Any], shape: Shape, out: Value) -> None:
    if math.prod(shape) != len(values):
        raise ValueError(f"a constant of shape {list(shape)} has {len(values)} elements")
    if out.data_type in PART_TYPES:
        _by_parts(b, _listed, values, shape, out)
        return
    stored_as = out.data_type
    if stored_as not in LIST_OF:
        stored_as = VarType.FP32 if stored_as in FLOATS else VarType.INT64
    listed = {LIST_OF[stored_as]: [element(value, out.data_type) for value in values]}
    made = out if stored_as is out.data_type else Value(stored_as, shape)
    b.make("assign_value", out=made, shape=list(shape), dtype=code(stored_as), **listed)
    b.cast(made, out.data_type, out)


def _number(value: Value | float) -> float | None:
    return value if not isinstance(value, Value) else value.constant[0] if value.constant else None


def _fill(b: Translator, value: Value | float, shape: Value | Shape, out: Value) -> None:
    number, dims = _number(value), shape.constant if isinstance(shape, Value) else shape
    if out.data_type in PART_TYPES:
        _by_parts(b, _fill, value if number is None else number, shape, out)
    elif number is not None and dims is not None:
        b.full(number, out.data_type, tuple(map(int, dims)), out)
    else:
        tensor = b.cast(value, out.data_type) if isinstance(value, Value) and number is None else None
        by_form(b, Node("pd_op.full_with_tensor", [tensor, shape], [out], {}), **fill_attrs(number or 0, out.data_type))


@translates("full_with_tensor empty", "fill_constant", takes="operands*")
def _full_with_tensor(b: Translator, node: Node) -> None:
    take(node, "dtype", str)
    *value, shape = node.inputs
    _fill(b, value[0] if value else 0, shape, node.outputs[0])


def fill_like(b: Translator, x: Value, value: Value | float, out: Value) -> Value:
    number = None if out.data_type in PART_TYPES else _number(value)
    if number is not None:
        number = element(number, out.data_type)
    # fill_any_like has only a float32 for the value, and refuses one that is not finite.
    if number is not None and math.isfinite(number) and single(number) == number:
        b.make("fill_any_like", x, out=out, value=single(number), dtype=code(out.data_type))
    else:
        _fill(b, value, b.shape_of(x) if x.dims else vector([]), out)
    return out


@translates("full_like fill empty_like", "fill_any_like", takes="x value?")
def _full_like(b: Translator, node: Node) -> None:
    node.attrs.pop("dtype", None)
    x, value = node.inputs
    fill_like(b, x, value or 0, node.outputs[0])


@translates("full_batch_size_like", "fill_constant_batch_size_like", takes="x")
def _full_batch_size_like(b: Translator, node: Node) -> None:
    attrs = fill_attrs(take(node, "value", SCALAR), node.outputs[0].data_type)
    by_form(b, node, **attrs)


@translates("sequence_mask", takes="x length?")
def _sequence_mask(b: Translator, node: Node) -> None:
    by_form(b, node, maxlen=-1)


@translates("arange", "range", takes="start end step")
def _arange(b: Translator, node: Node) -> None:
    out = node.outputs[0]
    take(node, "dtype", str)
    # The bounds may have a wider type than the result, and then they decide its length.
    is_fractional = any(value.data_type in FLOATS for value in node.inputs) and out.data_type not in FLOATS
    is_native = out.data_type in (VarType.INT32, VarType.INT64, VarType.FP32, VarType.FP64) and not is_fractional
    made = out if is_native else Value(VarType.FP64, out.shape)
    bounds = [
        b.full(value.constant[0], made.data_type) if value.constant else b.cast(value, made.data_type)
        for value in node.inputs
    ]
    b.make("range", *bounds, out=made)
    b.cast(made, out.data_type, out)


@translates("cast", takes="x")
def _cast(b: Translator, node: Node) -> None:
    (x,), (out,) = node.inputs, node.outputs
    take(node, "dtype", str)
    b.cast(x.narrow or x, out.data_type, out)


@translates("shape shape64", "shape", takes="x")
def _shape(b: Translator, node: Node) -> None:
    (x,), (out,) = node.inputs, node.outputs
    if out.data_type is VarType.INT32:
        b.make("shape", x, out=out)
    else:
        b.cast(b.shape_of(x), out.data_type, out)


@translates("repeat_interleave repeat_interleave_with_tensor_index", "repeat_interleave", takes="x repeats*")
def _repeat_interleave(b: Translator, node: Node) -> None:
    """Paddle 2 writes out of bounds for a negative axis."""
    node.attrs["axis"] = range(len(node.inputs[0].dims))[take(node, "axis", int)]
    node.attrs.pop("output_size", None)
    by_form(b, node)


@translates("expand_as", "expand_v2", takes="x other?")
def _expand_as(b: Translator, node: Node) -> None:
    """`target_shape` is only what was known of the other tensor when the program was written."""
    (x, other), (out,) = node.inputs, node.outputs
    target = take(node, "target_shape", [int])
    if other is not None and other.dims:
        b.make("expand_v2", x, b.shape_of(other), out=out, shape=[])
    else:
        b.make("expand_v2", x, out=out, shape=target)
