"""From scores to sequences of labels: Viterbi's algorithm, CTC and beams."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.flow import choose, repeat
from ..lowering.ragged import Ragged, offsets_of
from ..lowering.registry import lowers
from ..primitives.value import INT64, Value
from .shaping import flip


def _viterbi(g: Builder, scores: Value, lengths: Value, moves: Value, first: Value, last: Value) -> tuple[Value, Value]:
    """The best path through [step, sequence, tag] as [step, sequence], with zeros after its end, and its score."""
    steps, limits, into = g.dim(scores, 0), g.unsqueeze(lengths, 1), g.transpose(moves, [1, 0])
    unmoved = g.arange(g.dim(moves, 0))

    def forward(index: Value, best: Value) -> list[Value]:
        following = g.Add(index, 1)
        running, options = g.Less(following, limits), g.Add(g.unsqueeze(best, 1), into)
        longer = g.Add(g.reduce("Max", options, [2]), g.Gather(scores, g.Min(following, g.Sub(steps, 1))))
        return [g.Where(running, longer, best), g.Where(running, g.ArgMax(options, axis=2, keepdims=0), unmoved)]

    def backward(index: Value, tags: Value) -> list[Value]:
        return [g.GatherElements(g.Gather(sources, g.Sub(-1, index)), tags, axis=1)] * 2

    best, sources = repeat(g, steps, forward, [g.Add(g.Gather(scores, 0), first)])
    best = g.Add(best, last)
    path = flip(g, g.squeeze(repeat(g, steps, backward, [g.ArgMax(best, axis=1)])[1], 2), axis=[0])
    return g.Where(_within(g, steps, lengths), path, 0), g.reduce("Max", best, [1])


def _within(g: Builder, steps: Value, lengths: Value) -> Value:
    return g.Less(g.unsqueeze(g.arange(steps), 1), lengths)


@lowers("crf_decoding")
def crf_decoding(
    g: Builder, emission: Value, transition: Value, label: Value | None = None, length: Value | None = None
) -> Value:
    """The first two rows of `transition` score the first and the last tag. With labels, the result marks the hits."""
    weights = g.slice(transition, 0, 2), g.Gather(transition, 0), g.Gather(transition, 1)
    if length:
        path = g.transpose(_viterbi(g, g.transpose(emission, [1, 0, 2]), g.ints(length), *weights)[0], [1, 0])
    else:
        layout = Ragged(g, emission.offsets(0))
        scores = layout.padded(emission, g.Max(layout.longest, 1), time_major=True)
        path = g.unsqueeze(layout.packed(_viterbi(g, scores, layout.lengths, *weights)[0], time_major=True), 1)
    if not label:
        return path
    hits = g.Equal(path, g.reshape_like(g.cast(label, INT64), path))
    if length:
        hits = g.And(hits, g.transpose(_within(g, g.dim(path, 1), g.ints(length)), [1, 0]))
    return g.cast(hits, INT64)


@lowers("viterbi_decode", lod=False)
def viterbi_decode(
    g: Builder, input: Value, transition: Value, length: Value, *, include_bos_eos_tag: bool
) -> tuple[Value, Value]:
    first, last = (g.Gather(transition, row) if include_bos_eos_tag else g.const(0, input.dtype) for row in (-1, -2))
    lengths = g.ints(length)
    path, score = _viterbi(g, g.transpose(input, [1, 0, 2]), lengths, transition, first, last)
    return score, g.transpose(g.slice(path, 0, 0, g.reduce("Max", lengths)), [1, 0])


@lowers("ctc_align", lod=False)
def ctc_align(
    g: Builder, input: Value, input_length: Value | None = None, *, blank: int, merge_repeated: bool, padding_value: int
) -> tuple[Value, ...]:
    layout = Ragged(g, offsets_of(g, input_length) if input_length else input.offsets(0))
    tokens = g.flatten(layout.packed(input) if input_length else input)
    dropped = g.Equal(tokens, blank)
    if merge_repeated:
        dropped = g.Or(dropped, g.Equal(tokens, g.flatten(layout.neighbours(tokens, -1, 1, -1))))
    y = layout.filtered(tokens, g.Not(dropped))
    kept = Ragged(g, y.offsets())
    if input_length:
        return kept.padded(y, g.dim(input, 1), padding_value), g.unsqueeze(g.cast(kept.lengths, input.dtype), 1)
    return (choose(g, g.Equal(kept.total, 0), g.full([1, 1], -1, y.dtype), g.unsqueeze(y, 1)).with_lod(y.lod),)


@lowers("gather_tree")
def gather_tree(g: Builder, ids: Value, parents: Value) -> Value:
    """Follows each beam of [step, batch, beam] back through its parents."""

    def back(index: Value, beams: Value) -> list[Value]:
        earlier, tokens = (g.GatherElements(g.Gather(x, g.Sub(-1, index)), beams, axis=1) for x in (parents, ids))
        return [g.cast(earlier, INT64), tokens]

    last = g.Expand(g.arange(g.dim(ids, 2)), g.shape(ids, 1))
    return flip(g, repeat(g, g.dim(ids, 0), back, [last])[1], axis=[0]).typed(ids.shape)
