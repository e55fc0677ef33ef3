"""The one sweep for dead code, in graphs of operators and of primitives. It reaches into branches and loops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from itertools import compress, zip_longest
from typing import Any, TypeAlias

# Values that cross the edge of a block: so many that always stay, and then one for each result of the branch or loop.
Edge: TypeAlias = tuple[int, list[Any]]
# Its results, and the arguments that they are in the next round; its operands; each block's steps and what it yields.
Flow: TypeAlias = tuple[list[Edge], list[Edge], list[tuple[list[Any], Edge]]]


def _remaining(edge: Edge, wanted: list[bool]) -> list[Any]:
    fixed, values = edge
    return [*values[:fixed], *compress(values[fixed:], wanted)]


class Sweep(ABC):
    live: Collection[str]  # the names of the values that are needed

    def __init__(self, *flow_types: str) -> None:
        self.kept: set[Any] = set()
        self._flow_types = flow_types
        self._wanted: dict[Any, list[bool]] = {}  # of each branch and loop, which results stay

    @abstractmethod
    def is_live(self, value: Any) -> bool: ...

    @abstractmethod
    def is_wanted(self, step: Any) -> bool: ...

    @abstractmethod
    def need(self, step: Any, values: list[Any] | None = None) -> None:
        """Make these values live, or else all that the step reads."""

    @abstractmethod
    def flow(self, step: Any) -> Flow: ...

    def mark(self, steps: list[Any]) -> None:
        for step in reversed(steps):
            if step.type in self._flow_types:
                self._mark_flow(step)
            elif self.is_wanted(step):
                self.kept.add(step)
                self.need(step)

    def _mark_flow(self, step: Any) -> None:
        (targets, operands, blocks), count = self.flow(step), None
        columns = list(zip_longest(*(values[fixed:] for fixed, values in targets)))
        while count != len(self.live) + len(self.kept):  # what one round reads, the round before has to make
            count, is_wanted = len(self.live) + len(self.kept), self.is_wanted(step)
            wanted = self._wanted[step] = [any(map(self.is_live, filter(None, column))) for column in columns]
            if is_wanted or any(wanted) or any(not self.kept.isdisjoint(steps) for steps, _ in blocks):
                self.kept.add(step)
                self.need(step, [value for edge in operands for value in _remaining(edge, wanted)])
            for steps, yielded in blocks:
                self.need(step, _remaining(yielded, wanted) if step in self.kept else [])
                self.mark(steps)

    def prune(self, steps: list[Any]) -> None:
        steps[:] = filter(self.kept.__contains__, steps)
        for step in filter(self._wanted.__contains__, steps):
            targets, operands, blocks = self.flow(step)
            for fixed, values in (*targets, *operands, *(yielded for _, yielded in blocks)):
                values[:] = _remaining((fixed, values), self._wanted[step])
            for inner, _ in blocks:
                self.prune(inner)
