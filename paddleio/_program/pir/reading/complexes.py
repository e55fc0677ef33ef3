"""Complex constants, which protobuf programs can only make from their two parts."""

from __future__ import annotations

import functools
from typing import Any

from ...._dtypes import VarType
from . import creation  # noqa: F401  (its rules are extended here)
from .builder import Builder, like
from .document import Node, Value
from .rules import RULES, Translation

_PART_TYPES: dict[VarType | None, VarType] = {VarType.COMPLEX64: VarType.FP32, VarType.COMPLEX128: VarType.FP64}
# Each with the place of the operand that holds its value, if it has one.
_MAKERS = {"full": None, "assign_value": None, "empty": None, "empty_like": None, "full_like": 1, "fill": 1}
_MAKERS["full_with_tensor"] = 0


def _of_numbers(numbers: Any, part: str) -> Any:
    return [getattr(number, part) for number in numbers] if isinstance(numbers, list) else getattr(numbers, part)


def _of_operand(b: Builder, value: Value, part: str) -> Value:
    if value.data_type in _PART_TYPES:
        return b.unary(part, value, like(value, _PART_TYPES[value.data_type]))
    return value if part == "real" else b.full(0, value.data_type)


def _by_parts(usual: Translation, place: int | None, b: Builder, node: Node) -> None:
    (out,) = node.outputs
    if out.data_type not in _PART_TYPES:
        usual(b, node)
        return
    parts = {part: like(out, _PART_TYPES[out.data_type]) for part in ("real", "imag")}
    for part, made in parts.items():
        inputs = [_of_operand(b, value, part) if at == place else value for at, value in enumerate(node.inputs)]
        attrs = {
            name: _of_numbers(each, part) if name.startswith("value") else each for name, each in node.attrs.items()
        }
        usual(b, Node(node.type, inputs, [made], attrs))
    node.attrs = attrs  # those that the usual rule has left
    b.emit("complex", {"X": parts["real"], "Y": parts["imag"]}, {"Out": out})


for _name, _place in _MAKERS.items():
    _rule = RULES[f"pd_op.{_name}"]
    RULES[f"pd_op.{_name}"] = _rule._replace(translate=functools.partial(_by_parts, _rule.translate, _place))
