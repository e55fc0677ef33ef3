"""Cutting a lowered program into parts that can run side by side.

ONNX Runtime shares a convolution or a product among its threads, so the only branches worth a session of their own are
those that take one small step after another: recurrent layers and loops.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .._ir.primitives.rewriting import bodies, inner_bodies
from .._ir.primitives.value import Body, Node, Value

_STEPWISE = ("GRU", "LSTM", "RNN", "Loop", "Scan")
_MOST_STEPWISE = 64  # sessions cost time to make and to call
_Place = tuple[int, int]  # a stage, and a branch of it


def in_stages(main: Body) -> list[list[Body]]:
    """The parts of each stage, which need only earlier stages. There are none if nothing would run side by side."""
    made = {value.name: value for node in main.nodes for value in node.outputs}
    count = sum(node.type in _STEPWISE for node in main.nodes)
    if not 1 < count <= _MOST_STEPWISE or any(value.name not in made for value in main.outputs):
        return []
    reads = {node: _reads(node) for node in main.nodes}
    places = _places(reads)
    values = made | {value.name: value for given in main.inputs for value in (given, *given.lod)}
    stages: dict[int, list[Body]] = {}
    for place in sorted(set(places.values())):
        part = _part(main, [node for node in main.nodes if places[node] == place], reads, values)
        if any(value.sequence or value.dtype.kind not in "biuf" for value in part.inputs + part.outputs):
            return []
        stages.setdefault(place[0], []).append(part)
    return list(stages.values()) if any(len(parts) > 1 for parts in stages.values()) else []


def _part(main: Body, nodes: list[Node], reads: dict[Node, set[str]], values: dict[str, Value]) -> Body:
    own = {value.name for node in nodes for value in node.outputs}
    needed = {name for node in nodes for name in reads[node]} - own
    wanted = {value.name for value in main.outputs}.union(*(reads[node] for node in reads.keys() - nodes)) & own
    inputs, outputs = ([replace(values[n], lod=()) for n in values if n in side] for side in (needed, wanted))
    return replace(main, inputs=inputs, outputs=outputs, nodes=nodes)


def _reads(node: Node) -> set[str]:
    inner = [body for each in inner_bodies(node) for body in bodies(each)]
    operands = [value for each in (node, *(each for body in inner for each in body.nodes)) for value in each.inputs]
    return {value.name for value in (*operands, *(value for body in inner for value in body.outputs)) if value}


def _places(reads: dict[Node, set[str]]) -> dict[Node, _Place]:
    """Odd stages hold branches. A node joins the last branch that it depends on, or follows all if there are two."""
    sources: dict[Node, set[Node]] = {}  # the stepwise nodes that each depends on, itself included
    makers = {value.name: node for node in reads for value in node.outputs}
    for node, names in reads.items():
        earlier = (sources[makers[name]] for name in names if name in makers)
        sources[node] = ({node} if node.type in _STEPWISE else set()).union(*earlier)

    def are_ordered(one: Node, other: Node) -> bool:
        return one in sources[other] or other in sources[one]

    levels = _groups([node for node in reads if node.type in _STEPWISE], lambda *pair: not are_ordered(*pair))
    forks = [branches for level in levels if len(branches := _groups(level, are_ordered)) > 1]
    homes = {node: (2 * at + 1, n) for at, fork in enumerate(forks) for n, branch in enumerate(fork) for node in branch}
    places = {}
    for node, stepwise in sources.items():
        last, *others = sorted({homes[each] for each in stepwise if each in homes}, reverse=True) or [(0, 0)]
        places[node] = (last[0] + 1, 0) if others and others[0][0] == last[0] else last
    return places


def _groups(nodes: list[Node], are_linked: Callable[[Node, Node], bool]) -> list[list[Node]]:
    """The connected ones, in the order of their last nodes."""
    groups: list[list[Node]] = []
    for node in nodes:
        joined = [group for group in groups if any(are_linked(node, other) for other in group)]
        groups = [group for group in groups if group not in joined] + [[*(n for group in joined for n in group), node]]
    return [sorted(group, key=nodes.index) for group in groups]
