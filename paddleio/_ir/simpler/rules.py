"""The table of rules, and applying one."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from ..primitives.shorthands import TensorOps
from ..primitives.value import Body, Node, Value
from ..tables import Registering

Rule: TypeAlias = Callable[..., Value | Sequence[Value] | None]
RULES: dict[str, Rule] = {}
simplifies = Registering(RULES)


def formulas(**rows: Callable[..., Value]) -> None:
    """Rules of one expression, which take the node's attributes by name."""

    def as_rule(formula: Callable[..., Value]) -> Rule:
        return lambda g, *inputs, node: formula(g, *inputs, **node.attrs)

    RULES.update({op_type: as_rule(formula) for op_type, formula in rows.items()})


@functools.cache
def simpler_forms() -> Mapping[str, Rule]:
    package = importlib.import_module(".", __package__)
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f".{module.name}", __package__)
    return RULES


def stand_ins(g: TensorOps, node: Node, rule: Rule) -> list[Node]:
    """Nodes that make its results under the same names, or none if the rule declines."""
    g.origin = node.origin
    with g.adding_to(made := Body()):
        found = rule(g, *node.inputs, node=node)
    if found is None:
        return []
    results = [found] if isinstance(found, Value) else found
    if made.nodes and [y.name for y in made.nodes[-1].outputs] == [y.name for y in results]:
        made.nodes[-1].outputs = node.outputs
        return made.nodes
    copies = (Node("Identity", [x], [y], {}, node.origin) for x, y in zip(results, node.outputs, strict=True))
    return [*made.nodes, *copies]
