"""Index arithmetic on the sequences that one level of LoD marks in the rows of a tensor."""

from __future__ import annotations

import numpy as np

from ..primitives.value import INT64, Operand, Value
from .builder import Builder


def offsets_of(g: Builder, lengths: Value) -> Value:
    return g.CumSum(g.concat([g.const([0]), g.ints(lengths)], 0), 0)


def with_row(g: Builder, x: Value, filler: Operand = 0) -> Value:
    """`x` and one more row, for indices that point at nothing."""
    row = g.Expand(g.cast(filler, x.dtype), g.ints([1, g.shape(x, 1)]))
    return g.Concat(x, row, axis=0)


class Ragged:
    """Any sequence may be empty. Nodes that stay unused cost nothing, so all is worked out at once."""

    def __init__(self, g: Builder, offsets: Value) -> None:
        self.g, self.offsets = g, offsets
        self.starts, self.ends = g.slice(offsets, 0, 0, -1), g.slice(offsets, 0, 1)
        self.lengths = g.Sub(self.ends, self.starts)
        self.count, self.total = g.dim(self.starts, 0), g.Gather(offsets, -1)
        self.longest = g.reduce("Max", with_row(g, self.lengths))
        ones = g.full(g.shape(self.ends), 1, INT64)
        endings = g.ScatterElements(g.full(g.Add(self.total, 1), 0, INT64), self.ends, ones, reduction="add")
        self.owners = g.slice(g.CumSum(endings, 0), 0, 0, -1)  # the sequence of each row
        self.positions = g.Sub(g.arange(self.total), self.spread(self.starts))  # of each row in its sequence

    def spread(self, x: Value) -> Value:
        """From one row for each sequence to one for each of its rows."""
        return self.g.Gather(x, self.owners)

    def reversed(self, x: Value) -> Value:
        return self.g.Gather(x, self.g.Sub(self.spread(self.g.Sub(self.ends, 1)), self.positions))

    def padded(self, x: Value, steps: Value, filler: Operand = 0, *, time_major: bool = False) -> Value:
        """As [sequence, step, ...], or as [step, sequence, ...]."""
        g, axis = self.g, int(not time_major)
        rows = g.Add(g.unsqueeze(self.starts, axis), g.unsqueeze(g.arange(steps), 1 - axis))
        return g.Gather(with_row(g, x, filler), g.Where(g.Less(rows, g.unsqueeze(self.ends, axis)), rows, self.total))

    def packed(self, x: Value, *, time_major: bool = False) -> Value:
        """The inverse of `padded`, with this level as its LoD."""
        g = self.g
        outer, inner = (self.positions, self.owners) if time_major else (self.owners, self.positions)
        return g.Gather(g.flatten(x, 0, 1), g.Add(g.Mul(outer, g.dim(x, 1)), inner)).with_lod([self.offsets])

    def windows(self, start: int, length: int) -> tuple[Value, Value]:
        """For each row, the rows from `start` places on, and whether each lies in the same sequence."""
        g = self.g
        rows = g.Add(g.unsqueeze(g.arange(self.total), 1), g.Range(start, start + length, 1))
        first, end = (g.unsqueeze(self.spread(bound), 1) for bound in (self.starts, self.ends))
        return rows, g.And(g.GreaterOrEqual(rows, first), g.Less(rows, end))

    def neighbours(self, x: Value, start: int, length: int, filler: Operand = 0) -> Value:
        """The rows of `windows`, as [row, place, ...]."""
        rows, inside = self.windows(start, length)
        return self.g.Gather(with_row(self.g, x, filler), self.g.Where(inside, rows, self.total))

    def _scattered(self, x: Value, initial: float, reduction: str) -> Value:
        g = self.g
        owners = g.Expand(g.along(self.owners, 0, x.rank), g.shape(x))
        return g.ScatterElements(g.full([self.count, g.shape(x, 1)], initial, x.dtype), owners, x, reduction=reduction)

    def sum(self, x: Value) -> Value:
        return self._scattered(x, 0, "add")

    def max(self, x: Value) -> Value:
        g = self.g
        lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
        if g.opset >= 18:
            return self._scattered(x, lowest, "max")
        return g.reduce("Max", self.padded(x, g.Max(self.longest, 1), lowest), [1])

    def filtered(self, x: Value, keep: Value) -> Value:
        """The rows that the vector `keep` marks, with their LoD."""
        g = self.g
        return g.Compress(x, keep, axis=0).with_lod([g.Gather(offsets_of(g, keep), self.offsets)])


def spans(g: Builder, x: Value, starts: Value, lengths: Value) -> Value:
    """Runs of the rows of `x`, each as one sequence of the result."""
    layout = Ragged(g, offsets_of(g, lengths))
    return g.Gather(x, g.Add(layout.spread(starts), layout.positions)).with_lod([layout.offsets])
