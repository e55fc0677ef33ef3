"""Losses that sum over every alignment of labels with frames: CTC and the transducer's."""

from __future__ import annotations

import functools

from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..lowering.ragged import Ragged
from ..lowering.registry import lowers
from ..primitives.value import INT64, Value

_NEVER = -1e30  # the logarithm of no chance; infinities would give NaN


def _either(g: Builder, *logs: Value) -> Value:
    """The logarithm of the sum of chances."""
    largest = g.Max(*logs)
    return g.Add(largest, g.Log(functools.reduce(g.Add, (g.Exp(g.Sub(each, largest)) for each in logs))))


def _shifted(g: Builder, rows: Value, steps: int, filler: float = _NEVER) -> Value:
    """Each element moved `steps` places along its row."""
    return g.slice(g.Pad(rows, [0, steps, 0, 0], filler), 1, 0, -steps).typed(rows.shape)


def _column(g: Builder, vector: Value) -> Value:
    return g.unsqueeze(g.ints(vector), 1)


def _at_the_start(g: Builder, like: Value, scores: Value) -> Value:
    start = g.Where(g.Equal(g.arange(g.dim(like, 1)), 0), g.const(0, scores.dtype), _NEVER)
    return g.Expand(start, g.shape(like)).typed([None, None])


def _with_blanks(g: Builder, labels: Value, counts: Value, blank: int) -> Value:
    """A blank before each label, and blanks from the end of each row on."""
    labels = g.Where(g.Less(g.arange(g.dim(labels, 1)), counts), g.cast(labels, INT64), blank)
    pairs = g.flatten(g.stack([g.full(g.shape(labels), blank, INT64), labels], 2), 1)
    return g.Pad(pairs, [0, 0, 0, 1], blank)


def _ctc(g: Builder, logits: Value, labels: Value, frames: Value, counts: Value, blank: int) -> Value:
    """`logits` are [frames, rows, classes]. The loss of a row with too few frames for its labels is 0."""
    scores, states = g.LogSoftmax(logits, axis=2), _with_blanks(g, labels, counts, blank)
    may_skip = g.Not(g.Equal(states, _shifted(g, states, 2, blank)))

    def step(time: Value, so_far: Value) -> list[Value]:
        skipped = g.Where(may_skip, _shifted(g, so_far, 2), _NEVER)
        emitted = g.GatherElements(g.Gather(scores, time), states, axis=1)
        advanced = g.Add(_either(g, so_far, _shifted(g, so_far, 1), skipped), emitted)
        return [g.Where(g.Less(time, frames), advanced, so_far)]

    (ends,) = repeat(g, g.dim(scores, 0), step, [_at_the_start(g, states, scores)])
    total = g.GatherElements(_either(g, ends, _shifted(g, ends, 1)), g.Mul(counts, 2), axis=1)
    return g.Where(g.Greater(total, _NEVER / 2), g.Neg(total), 0)


@lowers("warpctc", lod=False)
def warpctc(
    g: Builder,
    logits: Value,
    label: Value,
    logits_length: Value | None = None,
    label_length: Value | None = None,
    *,
    blank: int,
) -> Value:
    if not (logits_length and label_length):
        frames, labels = Ragged(g, logits.offsets()), Ragged(g, label.offsets())
        logits, logits_length = frames.padded(logits, frames.longest, time_major=True), frames.lengths
        label, label_length = labels.padded(g.flatten(label), labels.longest), labels.lengths
    return _ctc(g, logits, label, _column(g, logits_length), _column(g, label_length), blank)


@lowers("warprnnt", lod=False)
def warprnnt(
    g: Builder, input: Value, label: Value, input_lengths: Value, label_lengths: Value, *, blank: int
) -> Value:
    """`input` is [rows, frames, labels + 1, classes], and holds logarithms already. Each step takes one diagonal."""
    frames, counts = _column(g, input_lengths), _column(g, label_lengths)
    labels = g.Pad(g.cast(label, INT64), [0, 0, 0, 1])
    labels = g.Where(g.Less(g.arange(g.dim(labels, 1)), counts), labels, blank)
    choices = g.Expand(g.unsqueeze(labels, 1, 3), g.ints([g.shape(input, 0, 3), 1]))
    waiting, emitting = g.Gather(input, blank, axis=3), g.squeeze(g.GatherElements(input, choices, axis=3), 3)

    def step(diagonal: Value, so_far: Value) -> list[Value]:
        times = g.Expand(g.Sub(diagonal, g.arange(g.dim(labels, 1))), g.shape(labels))
        inside = g.And(g.GreaterOrEqual(times, 0), g.Less(times, frames))
        places = g.unsqueeze(g.Where(inside, times, 0), 1)
        waited, emitted = (
            g.Where(inside, g.Add(so_far, g.squeeze(g.GatherElements(scores, places, axis=1), 1)), _NEVER)
            for scores in (waiting, emitting)
        )
        return [g.Where(g.Less(diagonal, g.Add(frames, counts)), _either(g, waited, _shifted(g, emitted, 1)), so_far)]

    (ends,) = repeat(g, g.reduce("Max", g.Add(frames, counts)), step, [_at_the_start(g, labels, input)])
    return g.Neg(g.flatten(g.GatherElements(ends, counts, axis=1)))
