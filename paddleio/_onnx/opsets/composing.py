"""Replacing the nodes that an opset lacks."""

from __future__ import annotations

from collections.abc import Sequence

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.rewriting import Rewriter, bodies
from ..._ir.primitives.value import Node, ShapeNeededError, Value
from .rules import RULES


def compose(g: Builder) -> None:
    def stand_in(_: Rewriter, node: Node) -> Value | Sequence[Value] | None:
        since, rule = RULES[node.type]
        try:
            return rule(g, *node.inputs, node=node)
        except ShapeNeededError as error:
            problem = f"opset {g.opset} cannot express {node.origin} with {error.problem}; give opset={since} or later"
            raise ShapeNeededError(problem, g.graph.name) from None

    lacking = {op_type for op_type, (since, _) in RULES.items() if g.opset < since}
    # What a rule adds may be lacking too. Most graphs need no sweep, and every Predictor comes through here.
    while any(node.type in lacking for body in bodies(g.main) for node in body.nodes):
        if not Rewriter(g).rewrite((op_type, stand_in) for op_type in lacking):
            break
