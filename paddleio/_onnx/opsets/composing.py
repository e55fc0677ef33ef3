"""Replacing the nodes that an opset lacks."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.rewriting import bodies
from ..._ir.primitives.simpler.rules import stand_ins
from ..._ir.primitives.value import Node, ShapeNeededError
from .rules import RULES


def compose(g: Builder) -> None:
    """Every Predictor runs this on starting, so a node with no rule costs one lookup."""
    rules = {op_type for op_type, (since, _) in RULES.items() if g.opset < since}
    for body in bodies(g.main):
        pending, body.nodes = body.nodes[::-1], []
        while pending:
            node = pending.pop()
            if node.type in rules and (made := _stand_ins(g, node)):
                pending += reversed(made)  # they may need composing too
            else:
                body.nodes.append(node)


def _stand_ins(g: Builder, node: Node) -> list[Node]:
    since, rule = RULES[node.type]
    try:
        return stand_ins(g, node, rule)
    except ShapeNeededError as error:
        problem = f"opset {g.opset} cannot express {node.origin} with {error.problem}; give opset={since} or later"
        raise ShapeNeededError(problem, g.graph.name) from None
