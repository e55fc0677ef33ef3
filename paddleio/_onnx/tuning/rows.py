"""Computing only the first or the last row where nothing else is kept, as of a classifier's last layer.

Axes count from the end here. These two rows are also right for an operand that turns out to be broadcast.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from ..._ir.primitives.shapes import BROADCASTING, UNARY
from ..._ir.primitives.value import END, Node, Value
from .attention import of_one_query
from .matching import Tuner, number_in

_ELEMENTWISE = frozenset(f"{UNARY} {BROADCASTING} Cast Clip".split())
_OPEN_END = 2**31 - 1  # as Paddle writes it


class _Row(NamedTuple):
    axis: int
    at: int


def _picked(node: Node) -> _Row | None:
    x, *rest = node.inputs or [None]
    if node.type not in ("Slice", "Gather") or not x or x.dtype.kind != "f" or len(x.shape or ()) < 2:
        return None
    numbers: list[Any] = [number_in(each) for each in rest]
    if None in numbers:
        return None
    if node.type == "Gather":
        return _Row(x.axis(node.attrs.get("axis", 0)) - x.rank, numbers[0]) if numbers[0] in (0, -1) else None
    start, end, *others = numbers
    is_row = (start, end) == (0, 1) or (start == -1 and end >= _OPEN_END)
    return _Row(x.axis(others[0]) - x.rank, start) if is_row and others and others[1:] in ([], [1]) else None


def _operand_axes(node: Node, axis: int) -> list[int | None] | None:
    """For each operand, the axis of which one row gives a row of the result, or None if all of it is needed."""
    y, (x, *others) = node.outputs[0], node.inputs or [None]
    if not x or len(node.outputs) > 1 or any(each and each.shape is None for each in (y, *node.inputs)):
        return None
    is_product = node.type == "MatMul" and all(each and each.rank > 1 for each in node.inputs)
    if node.type in _ELEMENTWISE or (is_product and axis < -2):
        return [axis if each and each.rank >= -axis and each.dims[axis] != 1 else None for each in node.inputs]
    first = axis if is_product and axis == -2 else _first_operands_axis(node, x, axis)
    return None if first is None else [first, *[None] * len(others)]


def _first_operands_axis(node: Node, x: Value, axis: int) -> int | None:
    match node.type:
        case "Softmax" | "LogSoftmax" if x.axis(axis) != x.axis(node.attrs.get("axis", -1)):
            return axis
        case "LayerNormalization" if x.axis(axis) < x.axis(node.attrs.get("axis", -1)):
            return axis
        case "Transpose":
            return int(node.attrs["perm"][axis]) - x.rank
        case "Reshape" if (shape := node.inputs[1]) and not node.attrs.get("allowzero"):
            copied = node.outputs[0].axis(axis) + 1
            return copied - 1 - x.rank if (shape.items or [])[:copied] == [0] * copied else None
    return None


def _requests(m: Tuner) -> dict[str, _Row]:
    """The values of which every reader wants the same row, and whose makers can give just that."""
    asked: dict[str, list[_Row]] = defaultdict(list)
    narrowed = {}
    for node in reversed(m.g.main.nodes):
        rows = asked.get(name := node.outputs[0].name, [])
        if len(rows) == m.uses[name] and len(set(rows)) == 1 and (axes := _operand_axes(node, rows[0].axis)):
            narrowed[name] = rows[0]
            for operand, axis in zip(node.inputs, axes, strict=True):
                if operand and axis is not None:
                    asked[operand.name].append(_Row(axis, rows[0].at))
        elif (row := _picked(node)) and node.inputs[0]:
            asked[node.inputs[0].name].append(row)
    return narrowed


def _on_row(m: Tuner, node: Node, operands: list[Any], row: _Row) -> Value:
    shortcut = of_one_query(m, *operands) if node.type == "MatMul" and row.axis == -2 else None
    return shortcut or m.g.node(node.type, *operands, **node.attrs)[0]


def narrow_to_rows(m: Tuner) -> None:
    """The graph must hold no unused nodes."""
    wanted, made = _requests(m), dict[str, Value]()

    def row_of(x: Value | None, axis: int | None, at: int) -> Value | None:
        if not x or axis is None:
            return x
        return made.get(x.name) or m.g.slice(x, axis, at, 1 if at == 0 else END)

    def narrow(_: Tuner, node: Node) -> Value | None:
        x, *others = node.inputs or [None]
        if row := wanted.get(node.outputs[0].name):
            axes = _operand_axes(node, row.axis) or ()
            operands = [row_of(each, axis, row.at) for each, axis in zip(node.inputs, axes, strict=True)]
            made[node.outputs[0].name] = _on_row(m, node, operands, row)
        elif x and x.name in made:
            return m.g.node(node.type, made[x.name], *others, **node.attrs)[0]
        return None

    if wanted:
        m.rewrite([(op_type, narrow) for op_type in {node.type for node in m.g.main.nodes}], main_only=True)
