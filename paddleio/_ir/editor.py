"""A graph being rewritten, in which each value knows its type, its producer and its uses."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._dtypes import Array
from .builder import GraphBuilder
from .graph import Graph, Op, no_uses
from .names import assigned, rename_reads

if TYPE_CHECKING:
    from .inference import Inference

_GROWTH_BYTES = 64 << 20


def _used_by(op: Op) -> list[str]:
    return op.reads() + [name for block in op.blocks for name in block.results] if op.blocks else op.reads()


class Editor(GraphBuilder):
    """Changes `graph` in place. Its inputs, its outputs and the names in `keep` stay what they are."""

    def __init__(self, graph: Graph, keep: Iterable[str] = ()) -> None:
        super().__init__(graph)
        self.pinned = {*keep, *graph.inputs, *graph.outputs}
        self.removed: set[Op] = set()
        self.final: set[Op] = set()  # no rule is asked about these
        self.overwrites = False  # whether a rule may reuse the memory of a SpareEntry that it replaces
        self._room = _GROWTH_BYTES
        self._written_back = {op.inputs["Target"][0] for op in graph.main.ops if op.type == "write_back"}
        for var in self.values.values():
            var.producer, var.uses = None, no_uses()
        for op in graph.main.walk():
            self._link(op)

    @functools.cached_property
    def inference(self) -> Inference:
        from .inference import Inference  # with all that lowering takes

        return Inference(self.graph, self.value)

    def _link(self, op: Op) -> None:
        for name in _used_by(op):
            uses = self.value(name).uses
            uses[op] = uses.get(op, 0) + 1
        for name in assigned(op):
            self.value(name).producer = op

    def insert(self, op: Op) -> None:
        super().insert(op)
        self._link(op)
        if self.graph.is_typed:
            self.inference.type_new(op)
        else:
            for name in assigned(op):
                self.value(name).traced = None

    def remove(self, op: Op) -> None:
        """It leaves its block when the present rewrite ends."""
        self.removed.add(op)
        for name in _used_by(op):
            self.value(name).uses.pop(op, None)
        for name in assigned(op):
            if self.value(name).producer is op:
                self.value(name).producer = None

    def is_weight(self, name: str) -> bool:
        """Whether it is a plain tensor that is stored, and the same in every run."""
        entry = self.graph.weights.get(name)
        is_plain = entry is not None and not entry.lod and entry.rows is None
        return is_plain and name not in self.graph.trainable and name not in self._written_back

    def constant(self, name: str) -> Array | None:
        """The elements, not to be written to, of a weight or of what inference has worked out at the declared sizes."""
        if self.is_weight(name):
            return self.graph.weights[name].elements(name)
        traced = self.values[name].traced if name in self.values else None
        return traced.const if traced and not traced.lod else None

    def is_used(self, name: str) -> bool:
        return name in self.pinned or bool(self.value(name).uses)

    def sole_use(self, name: str) -> Op | None:
        uses = self.value(name).uses
        return next(iter(uses)) if len(uses) == 1 and uses.total() == 1 and name not in self.pinned else None

    def afford(self, nbytes: int) -> bool:
        """Whether the weights may grow by this much."""
        if nbytes > self._room:
            return False
        self._room -= nbytes
        return True

    def replace(self, old: str, new: str) -> None:
        """`old` has lost its producer, and `new` is equal to it. A name that a file or a user knows is preferred."""
        maker = self.value(new).producer
        can_rename = maker and new not in self.pinned and new in self.block.vars and maker.type != "feed"
        if maker and can_rename and (new in self.made or old in self.pinned):
            self._redirect(new, old)
            self.rename_result(maker, new, old)
        elif old in self.pinned:
            self.insert(Op("assign", {"X": [new]}, {"Out": [old]}))
        else:
            self._redirect(old, new)

    def rename_result(self, op: Op, old: str, new: str) -> None:
        for names in op.outputs.values():
            if old in names:
                names[names.index(old)] = new
        self.value(old).producer, self.value(new).producer = None, op

    def _redirect(self, old: str, new: str) -> None:
        uses, self.value(old).uses = self.value(old).uses, no_uses()
        self.value(new).uses.update(uses)
        for op in uses:
            rename_reads(op, {old: new})
            for block in op.blocks:
                block.results = [new if name == old else name for name in block.results]
