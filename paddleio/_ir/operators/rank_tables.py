"""The operators of Fluid's DynamicRNN, which steps through a batch with its longest sequences first.

A rank table is held as the vector of the sequences' numbers in that order, with the batch's offsets as its LoD.
"""

from __future__ import annotations

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..lowering.ragged import Ragged, offsets_of, spans
from ..lowering.registry import lowers
from ..primitives.value import INT64, Value


@lowers("lod_rank_table", lod=False)
def rank_table(g: Builder, x: Value) -> Value:
    layout = Ragged(g, x.offsets(0))
    return g.node("TopK", layout.lengths, g.ints(layout.count))[1].with_lod([layout.offsets])


def _running(g: Builder, layout: Ragged, step: Value) -> Value:
    """How many sequences reach this step."""
    return g.reduce("Sum", g.cast(g.Greater(layout.lengths, step), INT64))


@lowers("max_sequence_len", lod=False)
def max_sequence_len(g: Builder, rank_table: Value) -> Value:
    return g.ints(Ragged(g, rank_table.offsets()).longest)


@lowers("lod_tensor_to_array", lod=False)
def to_steps(g: Builder, x: Value, rank_table: Value) -> Value:
    if len(x.lod) > 1:
        raise UnsupportedError("more than one level of LoD")
    layout = Ragged(g, rank_table.offsets())
    starts = g.Gather(layout.starts, rank_table)

    def step(index: Value, array: Value) -> list[Value]:
        rows = g.Add(g.slice(starts, 0, 0, _running(g, layout, index)), index)
        return [g.SequenceInsert(array, g.Gather(x, rows))]

    return repeat(g, layout.longest, step, [g.SequenceEmpty(dtype=x.dtype)])[0].typed([None, *x.dims[1:]])


@lowers("array_to_lod_tensor", lod=False)
def from_steps(g: Builder, x: Value, rank_table: Value) -> Value:
    if x.lod:
        raise UnsupportedError("steps that have LoD themselves")
    layout = Ragged(g, rank_table.offsets())
    (counts,) = repeat(g, layout.longest, lambda index: [_running(g, layout, index)])
    places = g.ScatterElements(rank_table, rank_table, g.arange(layout.count))
    rows = g.Add(g.Gather(offsets_of(g, counts), layout.positions), layout.spread(places))
    return g.Gather(g.ConcatFromSequence(x, axis=0), rows).with_lod([layout.offsets])


def _picked(g: Builder, x: Value, numbers: Value) -> Value:
    """Sequences by number, or rows if it has none."""
    if len(x.lod) > 1:
        raise UnsupportedError("more than one level of LoD")
    if not x.lod:
        return g.Gather(x, numbers)
    layout = Ragged(g, x.offsets())
    return spans(g, x, g.Gather(layout.starts, numbers), g.Gather(layout.lengths, numbers))


@lowers("reorder_lod_tensor_by_rank", lod=False)
def reorder(g: Builder, x: Value, rank_table: Value) -> Value:
    return _picked(g, x, rank_table)


@lowers("shrink_rnn_memory", lod=False)
def shrink(g: Builder, x: Value, i: Value, rank_table: Value) -> Value:
    return _picked(g, x, g.arange(_running(g, Ragged(g, rank_table.offsets()), g.scalar(i, INT64))))
