"""Replacing the nodes that an opset lacks."""

from __future__ import annotations

from collections.abc import Sequence

from ..builder import Builder
from ..rewriting import Rewriter, bodies, rewrite
from ..value import Node, ShapeNeededError, Value
from . import arithmetic, einsum, indexing, shaping  # noqa: F401 (they register their rules)
from .rules import RULES


def compose(g: Builder) -> bool:
    """Says whether anything changed."""
    replaced: list[Node] = []

    def apply(_: Rewriter, node: Node) -> Value | Sequence[Value] | None:
        since, rule = RULES[node.type]
        g.origin = node.origin
        try:
            results = rule(g, *node.inputs, node=node)
        except ShapeNeededError as error:
            problem = f"opset {g.opset} cannot express {node.origin} with {error.problem}; give opset={since} or later"
            raise ShapeNeededError(problem, g.graph.name) from None
        if results is not None:
            replaced.append(node)
        return results

    rules = {op_type: [apply] for op_type, (since, _) in RULES.items() if g.opset < since}
    count = None
    while count != len(replaced) and any(node.type in rules for body in bodies(g.main) for node in body.nodes):
        count = len(replaced)
        rewrite(g, rules)  # a rule may use operators that need composing too
    return bool(replaced)
