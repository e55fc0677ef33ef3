"""Removing what no output depends on: nodes, results of branches, and values that a loop carries for nothing."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress
from typing import TypeAlias

from .rewriting import WITH_BODIES, bodies, inner_bodies
from .value import Body, Node, Value

_Live: TypeAlias = dict[str, Value]


def _wanted(node: Node, live: _Live) -> list[bool]:
    """For each result of an If or a Loop, whether it is read after it or in the next round."""
    carried = node.attrs["body"].inputs[2:] if node.type == "Loop" else []
    return [y.name in live or (at < len(carried) and carried[at].name in live) for at, y in enumerate(node.outputs)]


def _sides(node: Node, live: _Live) -> tuple[list[bool], list[bool]]:
    """Which inputs of the node, and which outputs of its sub-graphs, are needed."""
    if node.type == "Loop":
        return [True, True, *_wanted(node, live)], [True, *_wanted(node, live)]
    return [True] * len(node.inputs), _wanted(node, live) if node.type == "If" else [True] * len(node.outputs)


def _is_live(node: Node, live: _Live) -> bool:
    return node.outputs[0].name in live if len(node.outputs) == 1 else any(y.name in live for y in node.outputs)


def _mark(body: Body, outputs: Iterable[Value], live: _Live) -> None:
    live.update((value.name, value) for value in outputs)
    for node in reversed(body.nodes):
        if _is_live(node, live):
            inner = inner_bodies(node) if node.type in WITH_BODIES else ()
            for value in compress(node.inputs, _sides(node, live)[0]) if inner else node.inputs:
                if value:
                    live[value.name] = value
            for each in inner:
                _mark(each, compress(each.outputs, _sides(node, live)[1]), live)


def _prune(body: Body, live: _Live) -> None:
    body.nodes = [node for node in body.nodes if _is_live(node, live)]
    for node in [node for node in body.nodes if node.type in WITH_BODIES]:
        if node.type in ("If", "Loop"):
            inputs, outputs = _sides(node, live)
            node.inputs = list(compress(node.inputs, inputs))
            node.outputs = list(compress(node.outputs, _wanted(node, live)))
            for inner in inner_bodies(node):
                inner.inputs = list(compress(inner.inputs, inputs))
                inner.outputs = list(compress(inner.outputs, outputs))
        for inner in inner_bodies(node):
            _prune(inner, live)


def drop_unused(main: Body) -> dict[str, Value]:
    """Returns the values that are still read, from the outputs backwards."""
    live: _Live = {}
    _mark(main, main.outputs, live)
    count = 0 if any(node.type == "Loop" for body in bodies(main) for node in body.nodes) else len(live)
    while count != len(live):  # what one round of a loop reads, the round before has to make
        count = len(live)
        _mark(main, main.outputs, live)
    _prune(main, live)
    return live
