"""Writing an operator by its row in the table of forms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ...._dtypes import VarType
from ...._ir.graph import AttrType, Op, VarRef
from ...._ir.names import references
from ...._ir.schemas import SCHEMAS
from ..form import DTYPE_ATTRIBUTES, Attr, Form, Int64
from ..forms import FORMS
from .encoding import ANY_PLACE, ON_HOST, Json, attribute, tensor_type
from .writer import ABSENT, Value, Writer, vector_type

# JSON wants these, and the normal form has no use for them.
_UNUSED: dict[str, Any] = dict.fromkeys(("is_test", "sorted", "use_global_stats"), True)
_UNUSED |= {"trainable_statistics": False, "momentum": 0.9, "moving_rate": 0.9, "window_size": 10000}
_UNUSED |= {"epsilon": 1e-12, "im2col_step": 1, "data_format": "NCHW"}
_CANDIDATES: dict[str, list[Form]] = {}
for _form in FORMS.values():
    if _form.written:
        _CANDIDATES.setdefault(_form.op, []).append(_form)


def has_form(op_type: str) -> bool:
    return op_type in _CANDIDATES


def form_for(op: Op) -> Form | None:
    """The first that can say all that the operator does."""
    return next((form for form in _CANDIDATES.get(op.type, ()) if not any(_left_unsaid(form, op))), None)


def _left_unsaid(form: Form, op: Op) -> Iterator[str]:
    schema, given = SCHEMAS[op.type], [each for each in form.operands if isinstance(each, Attr)]
    slots = {*form.operands, *(slot for attr in given for slot in (attr.tensor, attr.scalars))}
    yield from (
        slot for slot, names in op.inputs.items() if names and slot not in slots and not schema.inputs[slot].unused
    )
    yield from (attr.name for attr in given if op.inputs.get(attr.tensor) and op.inputs.get(attr.scalars))
    for name in schema.attrs.keys() - {attr.name for attr in given}:
        if name in form.shared.values():
            is_said = not references(op.attrs[name])
        else:
            is_said = op.attrs.get(name) == form.implied.get(name, schema.attrs[name].default)
        if not is_said:
            yield name


def by_form(w: Writer, op: Op, form: Form, last: Sequence[Value] = (), /, **attrs: Any) -> None:
    """The `last` operands, and `attrs` by JSON's names, take the place of the operator's own."""
    schema = SCHEMAS[op.type]
    operands = [*(operand(w, op, each) for each in form.operands[: len(form.operands) - len(last)]), *last]
    shared = {key: _attribute(w, op, name) for key, name in form.shared.items() if key not in attrs}
    own = {**form.required, **form.ignored, **({} if "dtype" not in shared else {"place": ANY_PLACE})}
    made = [op.outputs.get(slot, []) if slot in schema.results else [] for slot in form.results]
    types = [_result_type(w, op, slot, names) for slot, names in zip(form.results, made, strict=True)]
    for names, result in zip(made, w.emit(form.name, operands, types, **shared | own | attrs), strict=True):
        w.bind_all(names, result)


def result_of(op: Op) -> str:
    """The main one."""
    return next(names[0] for slot in SCHEMAS[op.type].results if (names := op.outputs.get(slot)))


def _attribute(w: Writer, op: Op, name: str) -> Any:
    if name in DTYPE_ATTRIBUTES:
        is_given = op.attrs.get(name, -1) >= 0
        return VarType(op.attrs[name]) if is_given else w.data_type(result_of(op))
    return attribute(op.attrs[name], SCHEMAS[op.type].attrs[name].type) if name in op.attrs else _UNUSED[name]


def _result_type(w: Writer, op: Op, slot: str | None, names: list[str]) -> Json:
    """Nothing reads a result that has no name, so its type need only be well-formed."""
    declared = SCHEMAS[op.type].outputs.get(slot or "")
    if declared and declared.many:
        return vector_type(list(map(w.type_of, names)))
    return w.type_of(names[0]) if names else tensor_type(w.data_type(result_of(op)), None)


def operand(w: Writer, op: Op, place: str | Attr | None) -> Value:
    if isinstance(place, Attr):
        return _attribute_operand(w, op, place)
    if not place or not (names := op.inputs.get(place)):
        return ABSENT
    if isinstance(place, Int64):
        return w.cast(w.read(names[0]), place.data_type)
    return w.combine(list(map(w.read, names))) if SCHEMAS[op.type].inputs[place].many else w.read(names[0])


def _attribute_operand(w: Writer, op: Op, attr: Attr) -> Value:
    value, attr_type = op.attrs[attr.name], SCHEMAS[op.type].attrs[attr.name].type
    if names := op.inputs.get(attr.tensor):
        return w.read(names[0])
    if isinstance(value, VarRef):
        return w.read(value)
    if names := op.inputs.get(attr.scalars) or references(value):
        return _stacked(w, names)
    if attr_type in (AttrType.INTS, AttrType.LONGS):
        return w.ints(value)
    data_type = {AttrType.INT: VarType.INT32, AttrType.LONG: VarType.INT64, AttrType.FLOAT: VarType.FP32}
    return w.full(float(value), data_type.get(attr_type, VarType.FP64), place=ON_HOST)


def _stacked(w: Writer, names: list[str]) -> Value:
    scalars = [w.cast(w.reshape(w.read(name), ()), VarType.INT64) for name in names]
    return w.emit("stack", [w.combine(scalars)], [tensor_type(VarType.INT64, [len(names)])], axis=0)[0]
