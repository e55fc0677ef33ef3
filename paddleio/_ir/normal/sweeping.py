"""Removing what has no bearing on a run: operators, results of branches, carried values, weights and declarations."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..graph import Graph, Op
from ..names import assigned
from ..sweep import Flow, Sweep

_EFFECTS = frozenset({"fetch", "assert", "print", "save", "save_combine", "write_back"})


def has_effect(op: Op) -> bool:
    return op.type in _EFFECTS


def drop_unused(graph: Graph, keep: Iterable[str] = (), matters: Callable[[Op], bool] = has_effect) -> None:
    """What remains are the feeds, the operators that matter, and whatever they or the names in `keep` depend on."""
    keep = set(keep)
    sweep, ops = _Operators(keep, matters), graph.main.ops
    sweep.mark(ops)
    # A part of a program goes on updating the weights whose new values it computes anyway.
    sweep.kept.update(op for op in ops if op.type == "write_back" and sweep.live.issuperset(op.reads()))
    sweep.prune(ops)
    drop_unnamed(graph, keep)


def drop_unnamed(graph: Graph, keep: Iterable[str] = ()) -> None:
    """Remove the weights and declarations that nothing names."""
    blocks, named = graph.blocks(), set(keep)
    for block in blocks:
        named.update(block.arguments, block.results, *map(Op.reads, block.ops), *map(Op.writes, block.ops))
    graph.weights = {name: entry for name, entry in graph.weights.items() if name in named}
    for block in blocks:
        block.vars = {name: var for name, var in block.vars.items() if name in named}


class _Operators(Sweep):
    live: set[str]

    def __init__(self, keep: Iterable[str], matters: Callable[[Op], bool]) -> None:
        super().__init__("if", "loop")
        self.live, self._matters = set(keep), matters

    def is_live(self, name: str) -> bool:
        return name in self.live

    def is_wanted(self, op: Op) -> bool:
        if op.type == "feed" or self._matters(op):
            self.live.update(op.writes())
            return True
        if op.type == "write_back":
            return op.inputs["Target"][0] in self.live
        is_read = not self.live.isdisjoint(assigned(op))
        if op.blocks and is_read:  # its asserts may be what ends it
            self.kept.update(inner for inner in op.walk() if inner.type == "assert")
        return is_read or op in self.kept or (bool(op.blocks) and any(map(self._matters, op.walk())))

    def need(self, op: Op, names: list[str] | None = None) -> None:
        """An unknown operator keeps its blocks whole."""
        self.live.update(names if names is not None else op.needs() if op.blocks else op.reads())

    def flow(self, op: Op) -> Flow:
        targets = [(0, op.outputs["Out"]), (0, op.blocks[0].arguments)]
        operands = [(1, op.inputs["Cond"]), (0, op.inputs.get("X", []))]
        conditions = int(op.type == "loop")  # which its body yields first
        return targets, operands, [(block.ops, (conditions, block.results)) for block in op.blocks]
