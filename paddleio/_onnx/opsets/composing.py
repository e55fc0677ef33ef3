"""Replacing the nodes that an opset lacks."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.rewriting import bodies
from ..._ir.primitives.value import Body, Node, ShapeNeededError, Value
from . import arithmetic, einsum, indexing, shaping  # noqa: F401 (they register their rules)
from .rules import RULES


def compose(g: Builder) -> None:
    """Every Predictor runs this on starting, so a node with no rule costs one lookup."""
    rules = {op_type for op_type, (since, _) in RULES.items() if g.opset < since}
    for body in bodies(g.main):
        pending, body.nodes = body.nodes[::-1], []
        while pending:
            node = pending.pop()
            if node.type in rules and (stand_ins := _stand_ins(g, node)):
                pending += reversed(stand_ins)  # they may need composing too
            else:
                body.nodes.append(node)


def _stand_ins(g: Builder, node: Node) -> list[Node]:
    """Nodes that make its results under the same names, or none if it can stay."""
    since, rule = RULES[node.type]
    g.origin = node.origin
    try:
        with g.adding_to(made := Body()):
            found = rule(g, *node.inputs, node=node)
    except ShapeNeededError as error:
        problem = f"opset {g.opset} cannot express {node.origin} with {error.problem}; give opset={since} or later"
        raise ShapeNeededError(problem, g.graph.name) from None
    if found is None:
        return []
    results = [found] if isinstance(found, Value) else found
    if made.nodes and [y.name for y in made.nodes[-1].outputs] == [y.name for y in results]:
        made.nodes[-1].outputs = node.outputs
        return made.nodes
    return made.nodes + [
        Node("Identity", [x], [y], {}, node.origin) for x, y in zip(results, node.outputs, strict=True)
    ]
