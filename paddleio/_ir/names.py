"""Copying a graph, and reading and changing the names in its slots."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .graph import Block, Graph, Op, Var, VarRef

# Written only in training, though some operators compute the last.
_STATISTICS = frozenset({"MeanOut", "VarianceOut", "OutState", "OutAccum", "OutScales", "OutScale"})


def copy_of(graph: Graph) -> Graph:
    """A graph whose operators and tables can be changed without changing `graph`."""

    def attr(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(block, value) if value and isinstance(value[0], Block) else value)
        return block(value) if isinstance(value, Block) else value

    def table(items: dict[str, Any]) -> dict[str, Any]:
        return {name: value[:] if type(value) is list else value for name, value in items.items()}

    def operator(op: Op) -> Op:
        attrs = {name: attr(value) for name, value in op.attrs.items()} if op.blocks else table(op.attrs)
        remarks = op.is_target, op.obstacle, op.notes.copy(), op.fault
        return Op(op.type, table(op.inputs), table(op.outputs), attrs, op.attr_types.copy(), *remarks)

    def block(source: Block) -> Block:
        variables = {name: var.copy() for name, var in source.vars.items()}
        return Block(list(map(operator, source.ops)), variables, source.stored, source.arguments[:], source.results[:])

    return replace(graph, main=block(graph.main), weights=dict(graph.weights))


def only(slots: dict[str, list[str]], slot: str) -> str:
    """The one name in a slot, or "" if there is none or more than one."""
    names = slots.get(slot, ())
    return names[0] if len(names) == 1 else ""


def references(value: Any) -> list[str]:
    """The variables that supply an attribute."""
    items = value if isinstance(value, list) else [value]
    return items if items and isinstance(items[0], VarRef) else []


def set_attrs(op: Op, **attrs: Any) -> None:
    op.attrs.update(attrs)
    for name in attrs:
        op.attr_types.pop(name, None)


def set_to_inference(block: Block) -> None:
    """As Paddle does when it saves part of a training program."""
    for op in block.walk():
        if not op.attrs.get("is_test", True):
            set_attrs(op, is_test=True)


def rename_reads(op: Op, names: dict[str, str]) -> None:
    for slot, given in op.inputs.items():
        op.inputs[slot] = [names.get(name, name) for name in given]
    for key, value in op.attrs.items():
        if isinstance(value, VarRef):
            op.attrs[key] = VarRef(names.get(value, value))
        elif isinstance(value, list) and value and isinstance(value[0], VarRef):
            op.attrs[key] = [VarRef(names.get(name, name)) for name in value]


def rename_in(block: Block, names: dict[str, str]) -> None:
    """Everywhere but in the declarations."""
    for listed in (block.arguments, block.results, *(each for op in block.ops for each in op.outputs.values())):
        listed[:] = [names.get(name, name) for name in listed]
    for op in block.ops:
        rename_reads(op, names)
        for inner in op.blocks:
            rename_in(inner, names)


def assigned(op: Op) -> list[str]:
    """The names that get a new value at inference."""
    if _STATISTICS.isdisjoint(op.outputs):
        return op.writes()
    return [name for slot, names in op.outputs.items() if not _is_statistic(op, slot) for name in names]


def _is_statistic(op: Op, slot: str) -> bool:
    if slot != "OutScale":
        return slot in _STATISTICS
    if op.type == "fake_channel_wise_quantize_abs_max":
        return bool(op.attrs.get("is_test"))
    return "InScale" in op.inputs or "Scale" in op.inputs or op.type == "moving_average_abs_max_scale"


class Names:
    """Makes and declares variables that no block has."""

    def __init__(self, graph: Graph) -> None:
        self._taken = set(graph.weights).union(*(block.vars for block in graph.blocks()))
        for op in graph.main.walk():
            self._taken.update(*op.inputs.values(), *op.outputs.values())

    def fresh(self, block: Block, stem: str, like: Var | None = None) -> str:
        name, number = stem, len(self._taken)
        while name in self._taken:
            name, number = f"{stem}.{number}", number + 1
        self._taken.add(name)
        var = block.vars[name] = like.copy() if like else Var(name)
        var.name, var.persistable, var.stored = name, False, b""
        return name
