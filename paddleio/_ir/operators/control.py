"""Loops and branches."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..._errors import UnsupportedError
from ..attributes import MOST_ROUNDS
from ..graph import Block, Op
from ..lowering.assertions import require
from ..lowering.builder import Builder
from ..lowering.flow import (
    adapted,
    assembled,
    branch,
    choose,
    covering,
    fitted,
    is_placeholder,
    parts,
    signature,
    stand_in,
)
from ..lowering.registry import lowers
from ..primitives.value import BOOL, FLOAT64, INT64, Body, Value

_TRIES_PER_VARIABLE = 16  # each try loosens a size, a rank or a dtype


def _flag(g: Builder, name: str) -> Value:
    return g.scalar(g.read(name), BOOL)


def _run(g: Builder, block: Block) -> list[Value | None]:
    g.run(block)
    return list(map(g.passed, block.results))


def _assign(g: Builder, names: Sequence[str], values: Iterable[Value | None]) -> None:
    for name, value in zip(names, values, strict=True):
        g.assign(name, value)


def _parameter(g: Builder, model: Value) -> Value:
    return assembled(model, (g.parameter(part.dtype, part.shape, sequence=part.sequence) for part in parts(model)))


def _differ_in_rank_only(a: Value, b: Value) -> bool:
    return (a.dtype, a.sequence) == (b.dtype, b.sequence) and None not in (a.shape, b.shape) and a.rank != b.rank


class _Loop:
    """Lowers the body until the types of the values that it feeds back hold for every round.

    Types only loosen, and are remembered for the operator. An inner loop therefore does not begin again with each try
    of the outer one, which would take exponential time. A carried value goes by the name of its argument.
    """

    def __init__(self, g: Builder, op: Op, block: Block) -> None:
        self.g, self.block, self.most_rounds = g, block, op.notes.get(MOST_ROUNDS)
        self.given = dict(zip(block.arguments, map(g.passed, op.inputs["X"]), strict=True))
        self.outs = dict(zip(block.arguments, op.writes(), strict=True))
        read = set(block.results).union(*(inner.needs() for inner in block.ops))
        self.fed_back = [name for name in block.arguments if name in read]
        self.seen = g.loop_types.setdefault(op, {})

    def needs_rank(self, name: str) -> bool:
        return self.outs[name] in self.g.ranked_names

    def start(self, name: str, result: Value) -> Value:
        """The first value. A single element, as in `total = 0`, takes the rank that the body gives it."""
        given, is_read = self.given[name], name in self.fed_back
        unset = bool(given and is_placeholder(given))
        first = adapted(self.g, given, result, reshape=is_read or unset)
        if given and unset and not is_read and self.needs_rank(name) and given.rank != first.rank:
            # It stands for the body's result. With that one's sizes, they stay known after the loop.
            return self.g.Expand(first, [size or 1 for size in result.dims])
        return first

    def types(self) -> dict[str, Value]:
        types = {}
        for name in self.fed_back:
            if result := self.seen.get(name):
                types[name] = covering(self.start(name, result), result)
            elif given := self.given[name]:
                types[name] = covering(given)
        return types

    def remember(self, name: str, result: Value) -> None:
        earlier = self.seen.get(name, result)
        self.seen[name] = covering(earlier, result) if earlier.sequence == result.sequence else covering(result)

    def attempt(self) -> tuple[Body, dict[str, Value]] | None:
        g, types = self.g, self.types()
        with g.body() as body:
            g.parameter(INT64, ())
            g.parameter(BOOL, ())
            for name in self.fed_back:
                g.assign(name, _parameter(g, types[name]) if name in types else None)
            results = {name: value for name, value in zip(self.given, _run(g, self.block)[1:], strict=True) if value}
            for name in results.keys() & self.fed_back:
                self.remember(name, results[name])
            if list(map(signature, self.types().values())) != list(map(signature, types.values())):
                return None
            for name, result in results.items():
                if name not in types:
                    types[name] = covering(self.start(name, result), result)
                    _parameter(g, types[name])
            body.outputs = [_flag(g, self.block.results[0])]
            for name, model in types.items():
                body.outputs += fitted(
                    results[name] if name in results and not results[name].empty else stand_in(g, model), model
                )
        return body, types

    def lower(self, entered: Value) -> list[Value | None]:
        g = self.g
        tries = (self.attempt() for _ in range(_TRIES_PER_VARIABLE * (1 + len(self.fed_back))))
        if (settled := next(filter(None, tries), None)) is None:
            raise ValueError("the types of its variables never settle")
        body, types = settled
        starts = [part for name, model in types.items() for part in fitted(self.start(name, model), model)]
        found = iter(g.node("Loop", self.most_rounds, entered, *starts, body=body) if types else ())
        lasts = dict(self.given)
        for name, model in types.items():
            last, given = assembled(model, found), self.given[name]
            keeps_rank = given and not self.needs_rank(name) and _differ_in_rank_only(given, last)  # if no round is run
            lasts[name] = choose(g, entered, last, given) if given and keeps_rank else last
        return list(lasts.values())


@lowers("loop", raw=True)
def loop(g: Builder, op: Op, *, body: Block) -> None:
    entered, starts = _flag(g, op.inputs["Cond"][0]), list(map(g.passed, op.inputs["X"]))
    is_skipped = entered.const is not None and not entered.const and None not in starts
    _assign(g, op.writes(), starts if is_skipped else _Loop(g, op, body).lower(entered))


def _authority(value: Value) -> tuple[bool, ...]:
    """Where the branches disagree on a type, the greatest decides."""
    is_float = value.dtype.kind == "f"
    return value.sequence, not value.empty, not is_placeholder(value), value.size != 1, value.dtype != FLOAT64, is_float


def _yield_alike(g: Builder, bodies: Sequence[Body], sides: Sequence[Value | None], needs_rank: bool) -> Value | None:
    """Gives each body one more output. Returns a type that holds for both."""
    if (leader := max(filter(None, reversed(sides)), key=_authority, default=None)) is None:
        return None
    values = []
    for body, side in zip(bodies, sides, strict=True):
        with g.adding_to(body):
            values.append(adapted(g, side, leader, reshape=needs_rank and bool(side and is_placeholder(side))))
    model = covering(*(value for value, side in zip(values, sides, strict=True) if side))
    for body, value in zip(bodies, values, strict=True):
        body.outputs += fitted(value, model)
    return model


@lowers("if", raw=True)
def if_(g: Builder, op: Op, *, then_block: Block, else_block: Block) -> None:
    taken = _flag(g, op.inputs["Cond"][0])
    if taken.const is not None:
        _assign(g, op.writes(), _run(g, then_block if taken.const else else_block))
        return
    with g.body() as first, g.body() as second:
        with g.adding_to(first):
            chosen = _run(g, then_block)
        others = _run(g, else_block)
        rows = zip(op.writes(), chosen, others, strict=True)
        models = [_yield_alike(g, (first, second), sides, name in g.ranked_names) for name, *sides in rows]
        computes, options = first.nodes + second.nodes, list(zip(first.outputs, second.outputs, strict=True))
    if computes and options:
        found = iter(g.node("If", taken, then_branch=first, else_branch=second))
    else:  # a loop's `break` then needs no If
        found = (choose(g, taken, *pair) for pair in options)
    _assign(g, op.writes(), (model and assembled(model, found) for model in models))


@lowers("undefined", raw=True)
def undefined(g: Builder, op: Op) -> None:
    _assign(g, op.writes(), [None])


@lowers("snapshot")
def snapshot(g: Builder, weight: Value) -> Value:
    return g.named(weight, g.fresh_name("snapshot"))  # which is no constant


@lowers("write_back", raw=True)
def write_back(g: Builder, op: Op) -> None:
    """An ONNX graph has no state, so only this run's outputs see it."""
    _assign(g, op.inputs["Target"], map(g.read, op.inputs["X"]))


@lowers("split_lod_tensor", lod=False)
def split_rows(g: Builder, x: Value, mask: Value) -> tuple[Value, Value]:
    chosen = _row_mask(g, x, mask)
    return g.Compress(x, chosen, axis=0), g.Compress(x, g.Not(chosen), axis=0)


@lowers("merge_lod_tensor", "merge_lod_tensor_infer", lod=False)
def merge_rows(g: Builder, x: Value, mask: Value, in_true: Value, in_false: Value) -> Value:
    chosen = _row_mask(g, x, mask)
    true_rows = g.CumSum(g.cast(chosen, INT64), 0, exclusive=1)
    count, total = g.reduce("Sum", g.cast(chosen, INT64)), g.dim(chosen, 0)
    false_rows = g.Add(g.Sub(g.arange(total), true_rows), count)

    def joined() -> list[Value]:
        return [g.Concat(in_true, in_false, axis=0)]

    # A side that no row took has not run, and its sizes mean nothing.
    only_side = branch(g, lambda: [choose(g, g.Equal(count, 0), in_false, in_true)])
    both_ran = g.Greater(g.Min(count, g.Sub(total, count)), 0)
    rows = g.If(both_ran, then_branch=branch(g, joined), else_branch=only_side)
    return g.Gather(rows, g.Where(chosen, true_rows, false_rows))


def _row_mask(g: Builder, x: Value, mask: Value) -> Value:
    if x.lod:
        raise UnsupportedError("an operand with LoD")
    return g.reshape(g.cast(mask, BOOL), [-1])


@lowers("print", raw=True)
def print_(g: Builder, op: Op) -> None:
    for name in op.writes():
        g.assign(name, g.read(op.inputs["In"][0]))


@lowers("assert")
def assert_(g: Builder, cond: Value, after: Value | None = None) -> Value | None:
    return after and require(g, g.scalar(cond, BOOL), after)
