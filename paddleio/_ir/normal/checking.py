"""Holding each operator to its schema, once, so that no later step meets a slot or a type that it does not expect."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._dtypes import FLOATS
from ..._errors import FETCH_AGAIN, FormatError
from ..attributes import UNUSED, is_harmless
from ..graph import AttrType, Block, Graph, Op, VarRef
from ..schema import Attribute, Only, Schema
from ..schemas import SCHEMAS

PORTS = ("feed", "fetch")
_INTEGERS = (AttrType.INT, AttrType.LONG, AttrType.INTS, AttrType.LONGS)
_ELEMENTS: dict[AttrType, type] = {
    **dict.fromkeys(AttrType, float),
    **dict.fromkeys(_INTEGERS, int),
    **dict.fromkeys((AttrType.BOOLEAN, AttrType.BOOLEANS), bool),
    **dict.fromkeys((AttrType.STRING, AttrType.STRINGS), str),
    **dict.fromkeys((AttrType.BLOCK, AttrType.BLOCKS), Block),
}
_LISTS = frozenset(attr_type for attr_type in AttrType if attr_type.is_list)


class _Damage(Exception):
    pass


def check(graph: Graph) -> None:
    for op in graph.main.walk():
        if (schema := SCHEMAS.get(op.type)) and not op.obstacle:
            try:
                _check(op, schema)
            except _Damage as damage:
                result = next(iter(op.writes()), "nothing")
                problem = f"the {op.type} that makes {result} is not valid: {damage}; {FETCH_AGAIN}"
                raise FormatError(problem, graph.name) from None


def trust_weights_only(graph: Graph) -> None:
    """Before inference: a weight has the type that it is stored with, and other declarations become hints."""
    for block in graph.blocks():
        for name, var in block.vars.items():
            var.declared_shape, var.traced = var.shape, None
            if entry := graph.weights.get(name):
                var.shape = entry.shape if entry.rows is None else (entry.height or 0, *entry.shape[1:])
                var.lod_level, var.persistable = len(entry.lod), True
                if not (var.data_type in FLOATS and entry.code in FLOATS):  # those may be stored with less precision
                    var.data_type = entry.code


def objection(op: Op) -> str:
    """Why an operator of the normal form is not understood, or ""."""
    if op.obstacle:
        return f"{op.type} with {op.obstacle}"
    return "" if op.type in SCHEMAS or op.type in PORTS else op.type


def _check(op: Op, schema: Schema) -> None:
    attrs, notes = {}, {}
    for name, value in op.attrs.items():
        if attribute := schema.attrs.get(name):
            attrs[name] = _converted(name, attribute, value)
        else:
            notes[name] = value
    op.obstacle = " and ".join(_obstacles(op, schema, attrs, notes))
    if op.obstacle:
        return
    _check_slots(op, schema)
    if missing := [name for name, attribute in schema.attrs.items() if attribute.required and name not in attrs]:
        raise _Damage(f"it lacks the attribute {missing[0]}")
    for name, value in attrs.items():
        if isinstance(value, list) != isinstance(op.attrs[name], list):
            op.attr_types.pop(name, None)
    op.inputs = {slot: names for slot, names in op.inputs.items() if names or op.type == "loop"}
    op.attrs, op.notes = attrs, op.notes | notes
    schema.fill_defaults(op)


def _obstacles(op: Op, schema: Schema, attrs: dict[str, Any], notes: dict[str, Any]) -> Iterator[str]:
    for slot, names in op.inputs.items():
        if names and slot not in schema.inputs:
            yield f"the input {slot}"
    for name, value in attrs.items():
        choices = schema.attrs[name].choices
        if (choices and value not in choices) or _is_complex(value):
            yield f"{name}={value!r:.40}"
    for name, value in notes.items():
        if (unused := schema.unused.get(name)) is None:
            if name not in UNUSED and not is_harmless(op, name):
                yield f"the attribute {name}"
        elif isinstance(unused, Only) and value not in unused.values:
            yield f"{name}={value!r:.40}"


def _is_complex(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, complex)


def _check_slots(op: Op, schema: Schema) -> None:
    for name, slot in schema.inputs.items():
        count = len(op.inputs.get(name, ()))
        if not (count or slot.optional):
            raise _Damage(f"it lacks the input {name}")
        if count > 1 and not (slot.many or slot.unused):
            raise _Damage(f"its input {name} takes one variable and has {count}")
    for name in schema.results:
        if len(op.outputs.get(name, ())) > 1 and not schema.outputs[name].many:
            raise _Damage(f"its output {name} takes one variable and has {len(op.outputs[name])}")


def _converted(name: str, attribute: Attribute, value: Any) -> Any:
    """Versions and optimisers differ on the width of a number, and on whether one number is a list."""
    kind, wants_list = _ELEMENTS[attribute.type], attribute.type in _LISTS
    if type(value) is kind and not wants_list:
        return value
    if isinstance(value, VarRef) and kind in (int, float):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    if wants_list:
        return [item if type(item) is kind else _element(name, kind, item) for item in items]
    if len(items) != 1:
        raise _Damage(f"its attribute {name} takes one value and has {len(items)}")
    return _element(name, kind, items[0])


def _element(name: str, kind: type, item: Any) -> Any:
    item = item.item() if isinstance(item, np.generic) else item
    if kind in (int, float) and isinstance(item, VarRef):
        return item
    if kind is float and isinstance(item, int | float | complex):
        return item  # a float would not hold every integer
    if kind in (int, bool) and (isinstance(item, int) or (isinstance(item, float) and item.is_integer())):
        return kind(item)
    if type(item) is kind:
        return item
    wanted = {int: "whole numbers", float: "numbers", bool: "truth values", str: "text", Block: "a block"}[kind]
    found = "a block" if isinstance(item, Block) else f"{item!r:.40}"
    raise _Damage(f"its attribute {name} takes {wanted}, and holds {found}")
