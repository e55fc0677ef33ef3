"""The operators whose JSON form takes more than a row of the table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...._dtypes import Array, VarType
from ...._ir.graph import Op, VarRef
from ...._ir.literals import listed_elements
from ..form import Attr
from ..forms import FORMS, SHAPE
from .by_form import by_form, operand, result_of
from .differences import is_fixed
from .encoding import ANY_PLACE, Json, int_array, longs, tensor_type
from .writer import Value, Writer, vector_type, writes

_TO_THE_END = 2**31 - 1


def feed(w: Writer, name: str) -> None:
    attrs = {"name": name, "shape": int_array(w.type_of(name)["D"][1]), "dtype": w.data_type(name)}
    w.define(name, "data", [], **attrs, place=ANY_PLACE, learns=True)


@writes("assign_value")
def _assign_value(w: Writer, op: Op) -> None:
    w.bind(result_of(op), w.listed(_listed(op, VarType(op.attrs["dtype"]))))


def _listed(op: Op, data_type: VarType) -> Array:
    return np.array(listed_elements(op)).astype(data_type.dtype).reshape(op.attrs["shape"])


@writes("fill_constant")
def _fill_constant(w: Writer, op: Op) -> None:
    out, value, shape = result_of(op), op.attrs["value"], op.attrs["shape"]
    data_type = VarType(op.attrs["dtype"])
    if given := op.inputs.get("ValueTensor") or (isinstance(value, VarRef) and [value]):
        filling = w.cast(w.read(given[0]), data_type)
    elif op.reads():
        filling = w.full(float(op.attrs["str_value"] or value), data_type)
    else:
        w.bind(out, w.full(float(op.attrs["str_value"] or value), data_type, shape))
        return
    w.define(out, "full_with_tensor", [filling, operand(w, op, SHAPE)], dtype=data_type, learns=False)


@writes("reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_amax reduce_amin reduce_all reduce_any")
def _reduce(w: Writer, op: Op) -> None:
    name, out = op.type.removeprefix("reduce_"), result_of(op)
    data_type = w.data_type(out)
    x, keepdim = w.cast(operand(w, op, "X"), data_type), op.attrs["keep_dim"]
    axes = [] if op.attrs["reduce_all"] else op.attrs["dim"]
    if name in ("amax", "amin", "all", "any"):
        w.define(out, name, [x], axis=longs(axes), keepdim=keepdim)
    else:
        others: dict[str, Json] = {"sum": {"dtype": data_type}, "prod": {"reduce_all": not axes}}
        w.define(out, name, [x, w.ints(axes)], keepdim=keepdim, **others.get(name, {}))


def _bounds(w: Writer, op: Op, *names: str) -> list[Value]:
    """The index -1 is written as the range from -1 to 0, which Paddle 3 may take to be empty."""
    dropped = op.attrs.get("decrease_axis") or op.attrs.get("decrease_axes") or ()
    if dropped and is_fixed(op, "starts", "ends"):
        columns = zip(op.attrs["axes"], op.attrs["starts"], op.attrs["ends"], strict=True)
        ends = [_TO_THE_END if axis in dropped and start == -1 else end for axis, start, end in columns]
        op = replace(op, attrs=op.attrs | {"ends": ends})
    return [operand(w, op, Attr(name, f"{name.title()}Tensor", f"{name.title()}TensorList")) for name in names]


@writes("slice")
def _slice(w: Writer, op: Op) -> None:
    axes, flag, out = op.attrs["axes"], 1 if len(op.reads()) == 1 else -1, result_of(op)
    lists = {"axes": axes, "infer_flags": [flag] * len(axes), "decrease_axis": op.attrs["decrease_axis"]}
    attrs: Json = {name: longs(values) for name, values in lists.items()}
    operands = [operand(w, op, "Input"), *_bounds(w, op, "starts", "ends")]
    if w.type_of(out) == tensor_type(VarType.FP32, ()):  # oneDNN's kernel leaves a number one axis
        w.bind(out, w.reshape(w.emit("slice", operands, [tensor_type(VarType.FP32, [-1])], **attrs)[0], ()))
    else:
        w.define(out, "slice", operands, **attrs)


@writes("strided_slice")
def _strided_slice(w: Writer, op: Op) -> None:
    operands = [operand(w, op, "Input"), *_bounds(w, op, "starts", "ends", "strides")]
    w.define(result_of(op), "strided_slice", operands, axes=op.attrs["axes"])


@writes("set_value")
def _set_value(w: Writer, op: Op) -> None:
    data_type = w.data_type(result_of(op))
    value = operand(w, op, "ValueTensor") if "ValueTensor" in op.inputs else w.listed(_listed(op, data_type))
    operands = [operand(w, op, "Input"), w.cast(value, data_type), *_bounds(w, op, "starts", "ends", "steps")]
    attrs = {name: longs(op.attrs[name]) for name in ("axes", "decrease_axes", "none_axes")}
    w.define(result_of(op), "set_value_with_tensor", operands, **attrs)


@writes("scatter")
def _scatter(w: Writer, op: Op) -> None:
    """The predictor would overwrite a view, and so what others still need. It makes no copy for an `assign`."""
    x = operand(w, op, "X")
    if (maker := w.e.value(op.inputs["X"][0]).producer) and maker.type == "reshape2":
        (x,) = w.emit("concat", [w.combine([x]), w.full(0, VarType.INT32)], [x.type])
    by_form(w, op, FORMS["scatter"], [x, operand(w, op, "Ids"), operand(w, op, "Updates")])


@writes("einsum")
def _einsum(w: Writer, op: Op) -> None:
    """Its other results keep the operands for the gradient."""
    operands, out = w.combine([w.read(name) for name in op.inputs["Operands"]]), result_of(op)
    caches = vector_type([tensor_type(VarType.FP32, ())] * len(op.inputs["Operands"]))
    y, *kept = w.emit("einsum", [operands], [w.type_of(out), caches, operands.type], equation=op.attrs["equation"])
    w.bind(out, y)
    for vector in kept:
        w.bind_all((), vector)


@writes("batch_norm")
def _batch_norm(w: Writer, op: Op) -> None:
    """Paddle's passes know only the variant that updates its statistics in place, which this one never does."""
    by_form(w, op, replace(FORMS["batch_norm"], name="batch_norm_"))


@writes("anchor_generator")
def _anchors(w: Writer, op: Op) -> None:
    """Asked for its gradient, Paddle fails. At other operators that have none, it stops by itself."""
    by_form(w, op, FORMS[op.type], learns=False)


@writes("unstack")
def _unstack(w: Writer, op: Op) -> None:
    by_form(w, op, FORMS["unstack"], num=len(op.outputs["Y"]))


@writes("unique unique_consecutive")
def _unique(w: Writer, op: Op) -> None:
    by_form(w, op, FORMS[op.type], return_index=True, return_inverse=True, return_counts=True)


@writes("rnn")
def _rnn(w: Writer, op: Op) -> None:
    """With `is_test`, the kernel keeps nothing for a gradient."""
    input_size = w.type_of(op.inputs["WeightList"][0])["D"][1][-1]
    dropout_state = w.full(0, VarType.UINT8)
    by_form(w, op, FORMS["rnn"], [dropout_state], dropout_prob=0.0, seed=0, input_size=input_size, is_test=False)
