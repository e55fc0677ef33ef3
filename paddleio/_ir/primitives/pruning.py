"""Removing what no output depends on: nodes, results of branches, and values that a loop carries for nothing."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from .value import Body, Node, Value


def _inner(node: Node) -> list[Body]:
    return [attr for attr in node.attrs.values() if isinstance(attr, Body)]


def _wanted(node: Node, live: set[str]) -> list[bool]:
    """For each result of an If or a Loop, whether it is read after it or in the next round."""
    carried = node.attrs["body"].inputs[2:] if node.type == "Loop" else []
    return [y.name in live or (at < len(carried) and carried[at].name in live) for at, y in enumerate(node.outputs)]


def _sides(node: Node, live: set[str]) -> tuple[list[bool], list[bool]]:
    """Which inputs of the node, and which outputs of its sub-graphs, are needed."""
    if node.type == "Loop":
        return [True, True, *_wanted(node, live)], [True, *_wanted(node, live)]
    return [True] * len(node.inputs), _wanted(node, live) if node.type == "If" else [True] * len(node.outputs)


def _mark(body: Body, outputs: Sequence[Value], live: set[str]) -> None:
    live.update(value.name for value in outputs)
    for node in reversed(body.nodes):
        if any(value.name in live for value in node.outputs):
            for inner in _inner(node):
                _mark(inner, list(compress(inner.outputs, _sides(node, live)[1])), live)
            live.update(value.name for value in compress(node.inputs, _sides(node, live)[0]) if value)


def _prune(body: Body, live: set[str]) -> None:
    body.nodes = [node for node in body.nodes if any(value.name in live for value in node.outputs)]
    for node in body.nodes:
        if node.type in ("If", "Loop"):
            inputs, outputs = _sides(node, live)
            node.inputs, node.outputs = (
                list(compress(node.inputs, inputs)),
                list(compress(node.outputs, _wanted(node, live))),
            )
            for inner in _inner(node):
                inner.inputs, inner.outputs = (
                    list(compress(inner.inputs, inputs)),
                    list(compress(inner.outputs, outputs)),
                )
        for inner in _inner(node):
            _prune(inner, live)


def drop_unused(main: Body) -> None:
    live: set[str] = set()
    count = None
    while count != len(live):  # what one round of a loop reads, the round before has to make
        count = len(live)
        _mark(main, main.outputs, live)
    _prune(main, live)
