"""Replacing the nodes of a finished graph, sub-graphs included."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from ..lowering.builder import Builder
from .value import Body, Node, Value

# A rule declines with None, or gives values equal to the node's results. What it adds takes the node's place.
Rule: TypeAlias = Callable[["Rewriter", Node], Value | Sequence[Value] | None]
_SELECTING = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_BOUNDED = ("Slice", "TopK")  # by their further operands


def bodies(body: Body) -> Iterator[Body]:
    """This graph, and all that lie inside it."""
    yield body
    for node in body.nodes:
        for attr in node.attrs.values():
            if isinstance(attr, Body):
                yield from bodies(attr)


def count_uses(main: Body) -> Counter[str]:
    uses: Counter[str] = Counter()
    for body in bodies(main):
        uses.update(value.name for value in body.outputs)
        uses.update(value.name for node in body.nodes for value in node.inputs if value)
    return uses


class Rewriter:
    """One sweep. Rules only add nodes, so whatever else reads a value still finds it."""

    def __init__(self, g: Builder, rules: Mapping[str, Sequence[Rule]]) -> None:
        self.g, self._rules = g, rules
        self._uses = count_uses(g.main)
        # Whether the data decides how many rows something has, so that it may have none.
        self.has_empty_batches = any(node.type in _SELECTING for body in bodies(g.main) for node in body.nodes)
        self._makers: dict[str, Node] = {}
        self._from_sizes: set[str] = set()
        self._replaced: dict[str, Value] = {}

    def maker(self, value: Value | None, *types: str, alone: bool = False) -> Node | None:
        """The node that makes `value`, if it has one of these types and, with `alone`, just one node reads that."""
        node = value and self._makers.get(value.name)
        return node if value and node and node.type in types and not (alone and self._uses[value.name] > 1) else None

    def follows_from_sizes(self, value: Value) -> bool:
        """Whether it is computed from the sizes of tensors, and not from their elements."""
        return value.name in self._from_sizes

    def is_used(self, value: Value) -> bool:
        return self._uses[value.name] > 0

    def sweep(self, body: Body) -> None:
        pending, body.nodes = body.nodes, []
        for node in pending:
            node.inputs = [value and self._current(value) for value in node.inputs]
            for attr in node.attrs.values():
                if isinstance(attr, Body):
                    self.sweep(attr)
            start, self.g.origin = len(body.nodes), node.origin
            with self.g.adding_to(body):
                if not any(self._apply(rule, node) for rule in self._rules.get(node.type, ())):
                    body.nodes.append(node)
            for made in body.nodes[start:]:
                self._record(made)
        for value in body.outputs:
            if found := self._replaced.pop(value.name, None):  # an output keeps its name
                body.nodes.append(Node("Identity", [found], [value], {}))

    def _record(self, node: Node) -> None:
        self._makers.update((value.name, node) for value in node.outputs)
        operands = [x for x in node.inputs if x and not x.entry]
        if node.type in ("Shape", "Size") or (operands and all(map(self.follows_from_sizes, operands))):
            self._from_sizes.update(value.name for value in node.outputs)
        elif node.type in _BOUNDED and node.outputs[0].size is None:
            self.has_empty_batches |= any(x and not x.entry and not self.follows_from_sizes(x) for x in node.inputs[1:])

    def _current(self, value: Value) -> Value:
        found = self._replaced.get(value.name)
        return replace(value, name=found.name, entry=found.entry) if found else value

    def _apply(self, rule: Rule, node: Node) -> bool:
        found = rule(self, node)
        if found is None:
            return False
        for old, new in zip(node.outputs, [found] if isinstance(found, Value) else found, strict=True):
            self._replaced[old.name] = new
            self._uses[new.name] += self._uses[old.name]
        return True


def rewrite(g: Builder, rules: Mapping[str, Sequence[Rule]]) -> None:
    Rewriter(g, rules).sweep(g.main)
