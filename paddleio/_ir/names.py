"""Copying a graph, and reading and changing the names in its slots."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .graph import Block, Graph, Op, Var, VarRef

_STATISTICS = frozenset({"MeanOut", "VarianceOut", "OutState", "OutAccum", "OutScales"})  # written only in training


def copy_of(graph: Graph) -> Graph:
    """A graph whose operators and tables can be changed without changing `graph`."""

    def attr(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(block, value) if value and isinstance(value[0], Block) else value)
        return block(value) if isinstance(value, Block) else value

    def block(source: Block) -> Block:
        ops = [
            Op(
                op.type,
                {slot: list(names) for slot, names in op.inputs.items()},
                {slot: list(names) for slot, names in op.outputs.items()},
                {name: attr(value) for name, value in op.attrs.items()},
                dict(op.attr_types),
                op.is_target,
                op.obstacle,
                dict(op.notes),
                op.fault,
            )
            for op in source.ops
        ]
        arguments, results = list(source.arguments), list(source.results)
        variables = {name: var.copy() for name, var in source.vars.items()}
        return replace(source, ops=ops, vars=variables, arguments=arguments, results=results)

    return replace(graph, main=block(graph.main), weights=dict(graph.weights))


def only(slots: dict[str, list[str]], slot: str) -> str:
    """The one name in a slot, or "" if there is none or more than one."""
    names = slots.get(slot, ())
    return names[0] if len(names) == 1 else ""


def set_attrs(op: Op, **attrs: Any) -> None:
    op.attrs.update(attrs)
    for name in attrs:
        op.attr_types.pop(name, None)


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
        self._taken = {*graph.weights, *graph.variables()}
        for op in graph.main.walk():
            self._taken.update(*op.inputs.values(), *op.outputs.values())

    def fresh(self, block: Block, stem: str, like: Var | None = None) -> str:
        name, number = stem, len(self._taken)
        while name in self._taken:
            name, number = f"{stem}.{number}", number + 1
        self._taken.add(name)
        block.vars[name] = replace(like.copy(), name=name, persistable=False, stored=b"") if like else Var(name)
        return name
