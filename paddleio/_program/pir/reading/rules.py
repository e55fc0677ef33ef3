"""The registry of translations, and the notation of those that only rename.

    JSON-NAME[>LEGACY-NAME]  OPERANDS  >  RESULTS  |  ATTRIBUTES          (an indented line continues a row)

Operands and results are listed in their JSON order, each by the slot that it goes to. Besides:

    Slot!                 an operand that is first cast to the type of the result
    Slot#                 an operand that is first cast to int32
    Slot?                 an operand that may be left out
    name:type/One/Many    an operand that becomes the attribute `name` if it is constant. If not, it goes to the slot
                          for one tensor, or the slot for a list of scalars; with no slots the attribute refers to it.
                          One! is cast as above
    -                     an operand that does not matter, or a result that nothing may read
    +Slot                 an output that only the protobuf form has

    [json>]name:type      an attribute; `type` is a key of _TYPES
    name=literal          an attribute that only the protobuf form has
    name==literal         a JSON attribute that can be translated at this value alone
    -name                 a JSON attribute that does not matter
"""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ...._dtypes import VarType
from ...._ir.graph import AttrType
from .builder import INT32_MAX, Builder, Typed, Untranslatable, constant_of, pieces, shape_record, single, unwrapped
from .document import Node, Value, type_code

Translation: TypeAlias = Callable[[Builder, Node], None]


class Rule(NamedTuple):
    translate: Translation
    legacy_types: tuple[str, ...]  # the main ones, for the manual


RULES: dict[str, Rule] = {}


def _int32(value: Any) -> int:
    number = operator.index(value)
    if not -INT32_MAX - 1 <= number <= INT32_MAX:
        raise Untranslatable(f"the integer {number}, which needs more than 32 bits")
    return number


def _float(value: Any) -> float:
    return single(operator.pos(value))


def _list_of(convert: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
    return lambda values: [convert(value) for value in values]


_TYPES: dict[str, tuple[AttrType, Callable[[Any], Any]]] = {
    "bool": (AttrType.BOOLEAN, lambda value: bool(operator.index(value))),
    "int": (AttrType.INT, _int32),
    "long": (AttrType.LONG, operator.index),
    "float": (AttrType.FLOAT, _float),
    "str": (AttrType.STRING, str.__str__),
    "text": (AttrType.STRING, repr),
    "dtype": (AttrType.INT, type_code),
    "ints": (AttrType.INTS, _list_of(_int32)),
    "longs": (AttrType.LONGS, _list_of(operator.index)),
    "floats": (AttrType.FLOATS, _list_of(_float)),
}


def typed(type_name: str, value: Any) -> Typed:
    attr_type, convert = _TYPES[type_name]
    return Typed(attr_type, convert(value))


def take(node: Node, name: str) -> Any:
    """An attribute. One that no translation takes leaves its operator untranslated."""
    if name not in node.attrs:
        raise Untranslatable(f"a form without the attribute {name}")
    return node.attrs.pop(name)


def require(node: Node, name: str, value: Any) -> None:
    if (found := node.attrs.pop(name, value)) != value:
        raise Untranslatable(f"{name}={found!r}")


def translates(names: str, legacy_types: str) -> Callable[[Translation], Translation]:
    def register(function: Translation) -> Translation:
        for name in names.split():
            RULES[name if "." in name else f"pd_op.{name}"] = Rule(function, tuple(legacy_types.split()))
        return function

    return register


def table(text: str) -> None:
    for row in re.split(r"\n(?=\S)", text.strip()):
        head, signature = row.split(maxsplit=1)
        name, _, legacy = head.partition(">")
        translates(name, legacy or name)(functools.partial(rename, legacy or name, signature))


def same_form(names: str, signature: str) -> None:
    table("\n".join(f"{name} {signature}" for name in names.split()))


@functools.cache
def _parsed(signature: str) -> tuple[list[str], list[str], list[str]]:
    slots, _, attributes = signature.partition("|")
    operands, results = slots.split(">")
    return operands.split(), results.split(), attributes.split()


def rename(legacy_type: str, signature: str, b: Builder, node: Node, /, **attrs: Any) -> None:
    """Translate by one row. `attrs` are added to those that it names."""
    operands, results, attributes = _parsed(signature)
    if len(node.inputs) > len(operands):
        raise Untranslatable(f"a form with {len(node.inputs)} operands")
    inputs: dict[str, Any] = {}
    for token, value in zip(operands, node.inputs + [None] * len(operands), strict=False):
        if ":" in token:
            _operand_attribute(b, node, token, value, inputs, attrs)
        elif value is None:
            if token[-1] not in "?-":
                raise Untranslatable(f"a form without the operand {token.rstrip('!#')}")
        elif token != "-":
            if "!" in token or "#" in token:
                value = b.cast(value, node.outputs[0].data_type if "!" in token else VarType.INT32)
            inputs[token.rstrip("!#?")] = value
    for token in attributes:
        _attribute(node, token, attrs)
    outputs: dict[str, Value] = {}
    for position, token in enumerate(results):
        if token == "+XShape":
            outputs["XShape"] = shape_record(node.inputs[0])
        elif token[0] == "+":
            outputs[token[1:]] = Value(node.outputs[0].data_type, None)
        elif token != "-":
            outputs[token] = node.outputs[position]
    b.emit(legacy_type, inputs, outputs, **attrs)


def _attribute(node: Node, token: str, attrs: dict[str, Any]) -> None:
    if token[0] == "-":
        node.attrs.pop(token[1:], None)
    elif "==" in token:
        name, literal = token.split("==")
        require(node, name, ast.literal_eval(literal))
    elif "=" in token:
        name, literal = token.split("=")
        attrs[name] = ast.literal_eval(literal)
    else:
        names, type_name = token.split(":")
        attrs[names.rpartition(">")[2]] = typed(type_name, take(node, names.partition(">")[0]))


def _operand_attribute(
    b: Builder, node: Node, token: str, value: Value | None, inputs: dict[str, Any], attrs: dict[str, Any]
) -> None:
    name, type_name, one, many = [*re.split("[:/]", token), "", ""][:4]
    is_list, is_integral = type_name.endswith("s"), type_name.startswith(("int", "long"))
    if value is None:
        raise Untranslatable(f"a form without the operand {name}")
    value = unwrapped(value)
    if (constant := constant_of(value)) is not None:
        numbers = [int(number) for number in constant] if is_integral else constant
        attrs[name] = typed(type_name, numbers if is_list else numbers[0])
    elif many and (pieces(value) is not None or not one):
        scalars = b.scalars(value)
        inputs[many] = b.tensors(scalars)
        attrs[name] = typed(type_name, [-1 if isinstance(scalar, Value) else scalar for scalar in scalars])
    elif one:
        inputs[one.rstrip("!")] = _one_tensor(
            b, value, VarType.INT32 if is_integral else node.outputs[0].data_type, one
        )
        attrs.setdefault(name, typed(type_name, [] if is_list else 0))
    else:
        attrs[name] = b.reference(value, is_list)


def _one_tensor(b: Builder, value: Value, data_type: VarType | None, slot: str) -> Value:
    if value.items is None and len(value.dims) > 1:
        value = b.reshape(value, (-1,))
    if value.items is not None:
        joined = Value(VarType.INT32, (len(value.items),))
        b.emit("concat", {"X": [b.reshape(item, (1,)) for item in b.tensors(value.items)]}, {"Out": joined}, axis=0)
        return joined
    return b.cast(value, data_type) if data_type is VarType.INT32 or slot.endswith("!") else value
