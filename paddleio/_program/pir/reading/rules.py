"""The registry of translations, and the one that follows a row of the table of forms."""

from __future__ import annotations

import functools
from collections.abc import Callable
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

from ...._dtypes import VarType
from ...._ir.rewriting import Declined
from ...._ir.schemas import SCHEMAS
from ..form import DTYPE_ATTRIBUTES, Attr, Form, Int32, Int64, Promoted
from ..forms import FORMS
from .document import Node, type_code
from .translator import Translator
from .values import Value, unwrapped

Translation: TypeAlias = Callable[[Translator, Node], None]


# The kind of an attribute is a type, or a list of one type.
NUMBER, SCALAR = int | float, int | float | complex
_KINDS = {"BOOLEAN": int, "INT": int, "LONG": int, "FLOAT": NUMBER, "STRING": str}


class Rule(NamedTuple):
    translate: Translation
    legacy_types: tuple[str, ...]  # the main ones, for the manual
    takes: list[str] | None = None  # None if `by_form` checks them
    gives: int = 0

    def check(self, node: Node) -> None:
        """Afterwards it has a place for each operand, a value in those that need one, and enough results."""
        _require_results(node, self.gives)
        if (names := self.takes) is None:
            return
        if names and names[-1].endswith("*"):
            names = names[:-1] + names[-1:] * (len(node.inputs) - len(names) + 1)
        _pad_operands(node, len(names))
        for name, value in zip(names, node.inputs, strict=True):
            if value is None and not name.endswith("?"):
                raise ValueError(f"it lacks the operand {name.rstrip('*')}")


def _pad_operands(node: Node, count: int) -> None:
    if len(node.inputs) > count:
        raise Declined(f"a form with {len(node.inputs)} operands")
    node.inputs += [None] * (count - len(node.inputs))


def _require_results(node: Node, count: int) -> None:
    if len(node.outputs) < count:
        raise ValueError(f"it has {len(node.outputs)} of its {count} results")


def take(node: Node, name: str, kind: Any, default: Any = None) -> Any:
    """An attribute. One that no translation takes leaves its operator untranslated."""
    if name not in node.attrs and default is None:
        raise Declined(f"a form without the attribute {name}")
    value = node.attrs.pop(name, default)
    if type(kind) is list:
        fits = type(value) is list and all(map(isinstance, value, repeat(kind[0])))
    else:
        fits = isinstance(value, kind)
    if not fits:
        raise ValueError(f"its attribute {name} cannot be {value!r:.40}")
    return value


def peek(node: Node, name: str, kind: Any) -> Any:
    """An attribute that is left for `by_form` to take."""
    node.attrs[name] = take(node, name, kind)
    return node.attrs[name]


@functools.cache
def _kind_for(op_type: str, name: str) -> Any:
    """What the attribute of the IR can be made from."""
    if (attribute := SCHEMAS[op_type].attrs.get(name)) is None:
        return NUMBER | str
    kind = _KINDS.get(attribute.type.name.removesuffix("S"), SCALAR)
    return [kind] if attribute.type.is_list else kind


def require(node: Node, name: str, value: Any) -> None:
    if (found := node.attrs.pop(name, value)) != value:
        raise Declined(f"{name}={found!r}")


def translates(
    names: str, legacy_types: str | None = None, *, takes: str, gives: int = 1
) -> Callable[[Translation], Translation]:
    """For an operator that has no form, or needs more than its form. By default it becomes one of its own name.

    `takes` names its operands, with `?` after one that may be absent and `*` after any number.
    """

    def register(function: Translation) -> Translation:
        for name in names.split():
            usual = FORMS[name].op if name in FORMS else name
            types = usual if legacy_types is None else legacy_types
            RULES[name if "." in name else f"pd_op.{name}"] = Rule(function, tuple(types.split()), takes.split(), gives)
        return function

    return register


def by_form(b: Translator, node: Node, form: Form | None = None, /, **attrs: Any) -> None:
    """Translate by a row of the table, the operator's own unless another is given. `attrs` are added to its own."""
    form = form or FORMS.get(node.name) or FORMS[f"{node.name}_"]
    _pad_operands(node, len(form.operands))
    inputs: dict[str, Any] = {}
    for operand, value in zip(form.operands, node.inputs, strict=True):
        if isinstance(operand, Attr):
            _operand_attribute(b, node, form, operand, value, inputs, attrs)
        elif operand and value:
            inputs[str(operand)] = _cast_for(b, node, operand, value)
    for name in form.ignored:
        node.attrs.pop(name, None)
    for name, value in form.required.items():
        require(node, name, value)
    for json_name, name in form.shared.items():
        is_dtype = name in DTYPE_ATTRIBUTES
        value = take(node, json_name, str if is_dtype else _kind_for(form.op, name))
        attrs[name] = type_code(value) if is_dtype else value
    positions = {slot: position for position, slot in enumerate(form.results) if slot}
    _require_results(node, max(positions.values(), default=-1) + 1)
    outputs = {slot: node.outputs[position] for slot, position in positions.items()}
    b.emit(form.op, inputs, outputs, **attrs, **form.implied)


RULES = {f"pd_op.{name}": Rule(by_form, (form.op,)) for name, form in FORMS.items()}


def _cast_for(b: Translator, node: Node, slot: str, value: Value) -> Value:
    if isinstance(slot, Promoted):
        return b.cast(value, node.outputs[0].data_type)
    return b.cast(value, slot.data_type) if isinstance(slot, Int32 | Int64) else value


def _operand_attribute(
    b: Translator,
    node: Node,
    form: Form,
    attr: Attr,
    value: Value | None,
    inputs: dict[str, Any],
    attrs: dict[str, Any],
) -> None:
    attr_type = SCHEMAS[form.op].attrs[attr.name].type
    is_list, is_integral = attr_type.is_list, attr_type.name.startswith(("INT", "LONG"))
    if value is None:
        raise Declined(f"a form without the operand {attr.name}")
    value = unwrapped(value)
    if (constant := value.constant) is not None:
        numbers = [int(number) for number in constant] if is_integral else constant
        attrs[attr.name] = numbers if is_list else numbers[0]
    elif attr.scalars and (value.pieces is not None or not attr.tensor):
        scalars = b.scalars(value)
        inputs[attr.scalars] = b.tensors(scalars)
        attrs[attr.name] = [-1 if isinstance(scalar, Value) else scalar for scalar in scalars]
    elif attr.tensor:
        slot = Int32(attr.tensor) if is_integral else attr.tensor
        inputs[str(slot)] = _cast_for(b, node, slot, _one_tensor(b, value))
        attrs.setdefault(attr.name, [] if is_list else 0)
    else:
        attrs[attr.name] = b.reference(value, is_list)


def _one_tensor(b: Translator, value: Value) -> Value:
    if value.items is None:
        return b.reshape(value, (-1,)) if len(value.dims) > 1 else value
    sizes = [b.reshape(item, (1,)) for item in b.tensors(value.items)]
    return b.make("concat", sizes, out=Value(VarType.INT32, (len(sizes),)), axis=0)
