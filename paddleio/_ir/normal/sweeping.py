"""Removing what has no bearing on a run: operators, results of branches, carried values, weights and declarations."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import compress

from ..graph import Block, Graph, Op
from ..names import assigned

_EFFECTS = frozenset({"fetch", "assert", "print", "save", "save_combine", "write_back"})


def has_effect(op: Op) -> bool:
    return op.type in _EFFECTS


def drop_unused(graph: Graph, keep: Iterable[str] = (), matters: Callable[[Op], bool] = has_effect) -> None:
    """What remains are the feeds, the operators that matter, and whatever they or the names in `keep` depend on."""
    keep = set(keep)
    sweep = _Sweep(keep, lambda op: op.type == "feed" or matters(op))
    sweep.mark(graph.main)
    sweep.prune(graph.main)
    drop_unnamed(graph, keep)


def drop_unnamed(graph: Graph, keep: Iterable[str] = ()) -> None:
    """Remove the weights and declarations that nothing names."""
    blocks, named = graph.blocks(), set(keep)
    for block in blocks:
        named.update(block.arguments, block.results, *map(Op.reads, block.ops), *map(Op.writes, block.ops))
    graph.weights = {name: entry for name, entry in graph.weights.items() if name in named}
    for block in blocks:
        block.vars = {name: var for name, var in block.vars.items() if name in named}


class _Sweep:
    def __init__(self, keep: Iterable[str], matters: Callable[[Op], bool]) -> None:
        self._names, self._matters = set(keep), matters
        self._ops: set[Op] = set()

    def mark(self, block: Block) -> bool:
        """Whether any of its operators stays."""
        for op in reversed(block.ops):
            if self._matters(op):
                self._names.update(op.writes())
            if op.blocks:
                if not self._names.isdisjoint(op.writes()):  # its asserts may be what ends it
                    self._ops.update(inner for inner in op.walk() if inner.type == "assert")
                (self._mark_loop if op.type == "loop" else self._mark_blocks)(op)
            elif self._is_wanted(op):
                self._keep(op, op.reads())
        return not self._ops.isdisjoint(block.ops)

    def _is_wanted(self, op: Op) -> bool:
        if op.type == "write_back" and op.inputs["Target"][0] in self._names:
            return True
        return self._matters(op) or op in self._ops or not self._names.isdisjoint(assigned(op))

    def _keep(self, op: Op, needs: Iterable[str]) -> None:
        self._ops.add(op)
        self._names.update(needs)

    def _wanted(self, op: Op) -> list[bool]:
        """For each result of an `if` or a `loop`, whether it is read afterwards or in the next round."""
        carried = op.blocks[0].arguments or op.writes()
        return [not self._names.isdisjoint(names) for names in zip(op.writes(), carried, strict=True)]

    def _mark_blocks(self, op: Op) -> None:
        if op.type == "if":
            for block in op.blocks:
                self._names.update(compress(block.results, self._wanted(op)))
        if any([*map(self.mark, op.blocks), self._is_wanted(op)]):
            self._keep(op, op.reads() if op.type == "if" else op.needs())  # an unknown operator keeps its blocks whole

    def _mark_loop(self, op: Op) -> None:
        (body,), count = op.blocks, None
        while count != len(self._names):  # what one round reads, the round before has to make
            count, wanted = len(self._names), self._wanted(op)
            self._names.update(compress(body.results[1:], wanted))
            if self.mark(body) or any(wanted) or self._matters(op):
                self._keep(op, [*op.inputs["Cond"], *compress(op.inputs["X"], wanted), body.results[0]])

    def prune(self, block: Block) -> None:
        block.ops = [op for op in block.ops if op in self._ops or self._updates_state(op)]
        for op in block.ops:
            if op.type in ("if", "loop"):
                self._prune_results(op)

    def _updates_state(self, op: Op) -> bool:
        """A part of a program goes on updating the weights whose new values it computes anyway."""
        return op.type == "write_back" and self._names.issuperset(op.reads())

    def _prune_results(self, op: Op) -> None:
        wanted = self._wanted(op)
        op.outputs["Out"] = list(compress(op.outputs["Out"], wanted))
        if op.type == "loop":
            op.inputs["X"] = list(compress(op.inputs["X"], wanted))
        for block in op.blocks:
            block.arguments = list(compress(block.arguments, wanted))
            block.results = list(compress(block.results, [True, *wanted] if op.type == "loop" else wanted))
            self.prune(block)
