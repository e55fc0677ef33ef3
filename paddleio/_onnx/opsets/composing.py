"""Replacing the nodes that an opset lacks."""

from __future__ import annotations

from collections.abc import Sequence

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.rewriting import Rewriter, bodies
from ..._ir.primitives.value import Node, ShapeNeededError, Value

_NEWEST, _LACKING_FROM = "Gelu", 18  # the one operator that still needs a rule from this opset on


def compose(g: Builder) -> None:
    if g.opset >= _LACKING_FROM and not any(node.type == _NEWEST for body in bodies(g.main) for node in body.nodes):
        return
    from .rules import RULES  # most Predictors start without them

    def stand_in(_: Rewriter, node: Node) -> Value | Sequence[Value] | None:
        since, rule = RULES[node.type]
        try:
            return rule(g, *node.inputs, node=node)
        except ShapeNeededError as error:
            problem = f"opset {g.opset} cannot express {node.origin} with {error.problem}; give opset={since} or later"
            raise ShapeNeededError(problem, g.graph.name) from None

    lacking = {op_type for op_type, (since, _) in RULES.items() if g.opset < since}
    # What a rule adds may be lacking too.
    while any(node.type in lacking for body in bodies(g.main) for node in body.nodes):
        if not Rewriter(g).rewrite((op_type, stand_in) for op_type in lacking):
            break
