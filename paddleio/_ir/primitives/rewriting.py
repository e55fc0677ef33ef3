"""Replacing the nodes of a finished graph, sub-graphs included."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from .shorthands import TensorOps
from .value import Body, Node, Value

WITH_BODIES = ("If", "Loop", "Scan")

# A rule declines with None, or gives values equal to the node's results. What it adds takes the node's place.
Rule: TypeAlias = Callable[[Any, Node], Value | Sequence[Value] | None]  # the first argument is the Rewriter
Rules: TypeAlias = Iterable[tuple[str, Rule]]  # each with the types of node that it is for, separated by spaces


def inner_bodies(node: Node) -> list[Body]:
    return [attr for attr in node.attrs.values() if isinstance(attr, Body)] if node.type in WITH_BODIES else []


def bodies(body: Body) -> Iterator[Body]:
    """This graph, and all that lie inside it."""
    yield body
    for node in body.nodes:
        if node.type in WITH_BODIES:
            for inner in inner_bodies(node):
                yield from bodies(inner)


def count_uses(main: Body) -> Counter[str]:
    uses: Counter[str] = Counter()
    for body in bodies(main):
        uses.update([value.name for value in body.outputs])
        uses.update([value.name for node in body.nodes for value in node.inputs if value])
    return uses


class Rewriter:
    """Rules only add nodes, so whatever else reads a value still finds it. `drop_unused` removes what is left over."""

    def __init__(self, g: TensorOps) -> None:
        self.g = g
        self.uses = count_uses(g.main)
        self._makers: dict[str, Node] = {}
        self._replaced: dict[str, Value] = {}

    def maker(self, value: Value | None, *types: str, alone: bool = False) -> Node | None:
        """The node that makes `value`, if it has one of these types and, with `alone`, just one node reads that."""
        node = value and self._makers.get(value.name)
        return node if value and node and node.type in types and not (alone and self.uses[value.name] > 1) else None

    def rewrite(self, rules: Rules, *, main_only: bool = False) -> bool:
        """One sweep, in which the first rule that takes a node has it. Returns whether any did."""
        by_type: dict[str, list[Rule]] = {}
        for op_types, rule in rules:
            for op_type in op_types.split():
                by_type.setdefault(op_type, []).append(rule)
        return self._sweep(self.g.main, by_type, {} if main_only else by_type)

    def _sweep(self, body: Body, rules: Mapping[str, list[Rule]], inner_rules: Mapping[str, list[Rule]]) -> bool:
        pending, body.nodes, changed = body.nodes, [], False
        with self.g.adding_to(body):
            for node in pending:
                if self._replaced:
                    node.inputs = [self._current(x) if x and x.name in self._replaced else x for x in node.inputs]
                for inner in inner_bodies(node) if node.type in WITH_BODIES else ():
                    changed |= self._sweep(inner, inner_rules, inner_rules)
                start, self.g.origin = len(body.nodes), node.origin
                if node.type in rules and self._apply(rules[node.type], node):
                    changed = True
                else:
                    body.nodes.append(node)
                for made in body.nodes[start:]:
                    self.record(made)
        for value in body.outputs:
            if found := self._replaced.pop(value.name, None):  # an output keeps its name
                body.nodes.append(Node("Identity", [found], [value], {}))
        return changed

    def record(self, node: Node) -> None:
        """Called for each node of the new graph, in order."""
        for value in node.outputs:
            self._makers[value.name] = node

    def _current(self, value: Value) -> Value:
        found, value = self._replaced[value.name], value.copy()
        value.name, value.entry = found.name, found.entry
        return value

    def _apply(self, rules: Iterable[Rule], node: Node) -> bool:
        for rule in rules:
            if (found := rule(self, node)) is not None:
                break
        else:
            return False
        for old, new in zip(node.outputs, [found] if isinstance(found, Value) else found, strict=True):
            self._replaced[old.name], self.g.successors[old.name] = new, new.name
            self.uses[new.name] += self.uses[old.name]
        return True
