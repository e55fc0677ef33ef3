"""Complex constants, fills and rounding, which protobuf programs can only do for each of the two parts."""

from __future__ import annotations

import functools
from typing import Any

from ...._dtypes import VarType
from . import creation, indexing, maths  # noqa: F401  (their rules are extended here)
from .builder import Builder, like
from .document import Node, Value
from .rules import RULES, Translation

_PART_TYPES: dict[VarType | None, VarType] = {VarType.COMPLEX64: VarType.FP32, VarType.COMPLEX128: VarType.FP64}
# Each with the places of the operands that hold elements.
_PARTWISE: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("full", "assign_value", "empty", "empty_like"), ()),
    **dict.fromkeys(("full_with_tensor", "round"), (0,)),
    **dict.fromkeys(("full_like", "fill"), (1,)),
    "masked_fill": (0, 2),
}


def _of_numbers(numbers: Any, part: str) -> Any:
    return [getattr(number, part) for number in numbers] if isinstance(numbers, list) else getattr(numbers, part)


def _of_operand(b: Builder, value: Value, part: str) -> Value:
    if value.data_type in _PART_TYPES:
        return b.unary(part, value, like(value, _PART_TYPES[value.data_type]))
    return value if part == "real" else b.full(0, value.data_type)


def _by_parts(usual: Translation, places: tuple[int, ...], b: Builder, node: Node) -> None:
    (out,) = node.outputs
    if out.data_type not in _PART_TYPES:
        usual(b, node)
        return
    parts = {part: like(out, _PART_TYPES[out.data_type]) for part in ("real", "imag")}
    for part, made in parts.items():
        inputs = [_of_operand(b, value, part) if at in places else value for at, value in enumerate(node.inputs)]
        attrs = {
            name: _of_numbers(each, part) if name.startswith("value") else each for name, each in node.attrs.items()
        }
        usual(b, Node(node.type, inputs, [made], attrs))
    node.attrs = attrs  # those that the usual rule has left
    b.emit("complex", {"X": parts["real"], "Y": parts["imag"]}, {"Out": out})


for _name, _places in _PARTWISE.items():
    _rule = RULES[f"pd_op.{_name}"]
    RULES[f"pd_op.{_name}"] = _rule._replace(translate=functools.partial(_by_parts, _rule.translate, _places))
