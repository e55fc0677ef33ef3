"""Removing what no output depends on: nodes, results of branches, and values that a loop carries for nothing."""

from __future__ import annotations

from ..sweep import Flow, Sweep
from .rewriting import WITH_BODIES, inner_bodies
from .value import Body, Node, Value


def drop_unused(main: Body) -> dict[str, Value]:
    """Returns the values that are still read, from the outputs backwards."""
    sweep = _Nodes(*WITH_BODIES)
    sweep.live = {value.name: value for value in main.outputs}
    sweep.mark(main.nodes)
    sweep.prune(main.nodes)
    return sweep.live


class _Nodes(Sweep):
    live: dict[str, Value]

    def is_live(self, value: Value) -> bool:
        return value.name in self.live

    def is_wanted(self, node: Node) -> bool:
        return node.outputs[0].name in self.live if len(node.outputs) == 1 else any(map(self.is_live, node.outputs))

    def need(self, node: Node, values: list[Value] | None = None) -> None:
        for value in node.inputs if values is None else values:
            if value:
                self.live[value.name] = value

    def flow(self, node: Node) -> Flow:
        if node.type == "Loop":  # it takes a count and a condition first, and its body yields a condition
            body = node.attrs["body"]
            return [(0, node.outputs), (2, body.inputs)], [(2, node.inputs)], [(body.nodes, (1, body.outputs))]
        fixed = len(node.outputs) if node.type == "Scan" else 0
        blocks = [(body.nodes, (fixed, body.outputs)) for body in inner_bodies(node)]
        return [(fixed, node.outputs)], [(len(node.inputs), node.inputs)], blocks
