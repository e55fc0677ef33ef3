"""Loops and branches."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from ..._dtypes import VarType
from ..._errors import UnsupportedError
from ..graph import Block, Op
from ..lowering.assertions import ZERO, require
from ..lowering.builder import Builder
from ..lowering.flow import (
    Boundary,
    adapted,
    assembled,
    branch,
    choose,
    covering,
    is_placeholder,
    parts,
    repeat,
    signature,
    stand_in,
)
from ..lowering.registry import lowers
from ..primitives.value import BOOL, FLOAT64, INT64, Body, Value
from .shaping import flip

_TRIES_PER_VARIABLE = 16  # each try loosens a size, a rank or a dtype
_PRINT_OPTIONS = "first_n message summarize print_phase is_forward print_tensor_name print_tensor_lod"


def _flag(g: Builder, name: str) -> Value:
    return g.scalar(g.read(name), BOOL)


def _present(g: Builder, name: str) -> Value | None:
    var = g.variables.get(name)
    return g.read(name) if var and var.kind is VarType.DENSE_TENSOR_ARRAY else g.lookup(name)


def _flat(values: Mapping[str, Value], types: Mapping[str, Value]) -> list[Value]:
    return [part for name, model in types.items() for part in parts(values[name])[: 1 + len(model.lod)]]


def _parameter(g: Builder, model: Value) -> Value:
    return assembled(model, (g.parameter(part.dtype, part.shape, sequence=part.sequence) for part in parts(model)))


def _differ_in_rank_only(a: Value, b: Value) -> bool:
    return (a.dtype, a.sequence) == (b.dtype, b.sequence) and None not in (a.shape, b.shape) and a.rank != b.rank


class _Loop:
    """Lowers the body until the types of the variables that it feeds back hold for every round.

    Types only loosen, and are remembered for the operator. An inner loop therefore does not begin again with each try
    of the outer one, which would take exponential time.
    """

    def __init__(self, g: Builder, op: Op, block: Block) -> None:
        self.g, self.block = g, block
        (self.condition,) = op.inputs["Condition"]
        self.boundary = Boundary(g, op, block)
        self.given = {name: _present(g, name) for name in self.boundary.names}
        self.fed_back = [name for name in self.given if name in self.boundary.early]
        self.seen = g.loop_types.setdefault(op, {})

    def start(self, name: str, result: Value) -> Value:
        """The first value. A single element, as in `total = 0`, takes the rank that the body gives it."""
        given, early = self.given[name], name in self.boundary.early
        unset = bool(given and is_placeholder(given))
        first = adapted(self.g, given, result, reshape=early or unset)
        if given and unset and not early and name in self.boundary.need_rank and given.rank != first.rank:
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

    def attempt(self) -> tuple[Body, dict[str, Value]] | None:
        g = self.g
        types = self.types()
        with g.body() as body:
            g.parameter(INT64, ())
            g.parameter(BOOL, ())
            for name, model in types.items():
                g.assign(name, _parameter(g, model))
            g.run(self.block)
            results = {name: value for name in self.given if (value := g.lookup(name))}
            for name in self.boundary.early.intersection(results):
                earlier = self.seen.get(name)
                if earlier and earlier.sequence == results[name].sequence:
                    self.seen[name] = covering(earlier, results[name])
                else:
                    self.seen[name] = covering(results[name])
            if list(map(signature, self.types().values())) != list(map(signature, types.values())):
                return None
            for name, result in results.items():
                if name not in types:
                    types[name] = covering(self.start(name, result), result)
                    _parameter(g, types[name])
                elif result.empty:
                    results[name] = stand_in(g, types[name])
            body.outputs = [_flag(g, self.condition), *_flat(results, types)]
        return body, types

    def lower(self, entered: Value) -> None:
        g = self.g
        tries = (self.attempt() for _ in range(_TRIES_PER_VARIABLE * (1 + len(self.fed_back))))
        settled = next(filter(None, tries), None)
        if settled is None:
            raise ValueError("the types of its variables never settle")
        body, types = settled
        if not types:
            return
        starts = {name: self.start(name, model) for name, model in types.items()}
        found = iter(g.node("Loop", None, entered, *_flat(starts, types), body=body))
        for name, model in types.items():
            last, given = assembled(model, found), self.given[name]
            if given and name not in self.boundary.need_rank and _differ_in_rank_only(given, last):
                last = choose(g, entered, last, given)  # with no round, it keeps its own
            g.assign(name, last)


@lowers("while", raw=True)
def while_(g: Builder, op: Op, *, sub_block: Block) -> None:
    entered = _flag(g, op.inputs["Condition"][0])
    loop = _Loop(g, op, sub_block)
    if entered.const is None or entered.const or None in loop.given.values():
        loop.lower(entered)


def _all_filled(g: Builder, names: Sequence[str]) -> Value:
    return functools.reduce(g.And, (g.Greater(g.Size(g.read(name)), 0) for name in names), g.const(True))


@lowers("conditional_block", "conditional_block_infer", raw=True)
def conditional_block(g: Builder, op: Op, *, sub_block: Block, is_scalar_condition: bool = False) -> None:
    taken = _flag(g, op.inputs["Cond"][0]) if is_scalar_condition else _all_filled(g, op.inputs.get("Input", ()))
    if taken.const is not None and (taken.const or is_scalar_condition):
        if taken.const:
            g.run(sub_block)
        return
    boundary = Boundary(g, op, sub_block)
    given = {name: _present(g, name) for name in boundary.names}
    with g.body() as body:
        g.run(sub_block)
        results = {name: value for name in given if (value := g.lookup(name))}
    made_inside = {value.name for node in body.nodes for value in node.outputs}
    others, types = {}, {}
    for name, result in results.items():
        old = given[name]
        if old is None and made_inside.isdisjoint(part.name for part in parts(result)):
            g.assign(name, result)  # without the branch it would have no value at all
            continue
        if old and result.empty:
            with g.body(body):
                result = results[name] = stand_in(g, old)
        reshape = bool(old and is_placeholder(old)) and name in boundary.need_rank
        others[name] = adapted(g, old, result, reshape=reshape)
        types[name] = covering(others[name], result) if old else covering(result)
    if types:
        with g.body(body):
            body.outputs = _flat(results, types)
        found = iter(g.node("If", taken, then_branch=body, else_branch=branch(g, lambda: _flat(others, types))))
        for name, model in types.items():
            g.assign(name, assembled(model, found))


def _authority(value: Value) -> tuple[bool, ...]:
    """Where the branches disagree on a type, the greatest decides."""
    is_float = value.dtype.kind == "f"
    return value.sequence, not value.empty, not is_placeholder(value), value.size != 1, value.dtype != FLOAT64, is_float


@lowers("select_input", raw=True)
def select_input(g: Builder, op: Op) -> None:
    (out,), mask = op.outputs["Out"], g.scalar(g.read(op.inputs["Mask"][0]), INT64)
    if mask.const is not None:
        g.assign(out, g.read(op.inputs["X"][int(mask.const)]))
        return
    options = {at: value for at, name in enumerate(op.inputs["X"]) if (value := _present(g, name))}
    model = max(options.values(), key=_authority)
    for at, value in options.items():
        options[at] = adapted(g, value, model, reshape=is_placeholder(value) and out in g.ranked_names)
    _, result = options.popitem()
    for at, value in options.items():
        result = choose(g, g.Equal(mask, at), value, result)
    g.assign(out, result)


@lowers("select_output", raw=True)
def select_output(g: Builder, op: Op) -> None:
    for name in op.outputs["Out"]:  # those that the mask passes over are never read
        g.assign(name, g.read(op.inputs["X"][0]))


@lowers("recurrent", raw=True, ignores="is_train has_states")
def static_rnn(
    g: Builder,
    op: Op,
    *,
    sub_block: Block,
    ex_states: Sequence[str] = (),
    states: Sequence[str] = (),
    reverse: bool = False,
) -> None:
    """Inside the block, the name of an input or an output stands for one step of it."""

    def ordered(x: Value) -> Value:
        return flip(g, x, axis=[0]) if reverse else x

    def step(index: Value, *previous: Value) -> list[Value]:
        for name, x in inputs.items():
            g.assign(name, g.Gather(x, index))
        for name, state in zip(ex_states, previous, strict=True):
            g.assign(name, state)
        g.run(sub_block)
        return [g.read(name) for name in (*states, *op.outputs["outputs"])]

    inputs = {name: ordered(g.read(name)) for name in op.inputs["inputs"]}
    starts = [x.typed([None] * x.rank) for x in map(g.read, op.inputs.get("initial_states", ()))]
    asserts = any(ZERO in each.writes() for each in sub_block.walk())
    if asserts:
        ex_states, states, starts = [ZERO, *ex_states], [ZERO, *states], [g.read(ZERO), *starts]
    results = repeat(g, g.dim(next(iter(inputs.values())), 0), step, starts)
    if asserts:
        g.assign(ZERO, results[0])
    for name, result in zip(op.outputs["outputs"], results[len(starts) :], strict=True):
        g.assign(name, ordered(result))


@lowers("rnn_memory_helper", ignores="dtype")
def rnn_memory_helper(g: Builder, x: Value) -> Value:
    return x


@lowers("split_lod_tensor", outputs="OutTrue OutFalse", only={"level": (0,)}, lod=False)
def split_rows(g: Builder, x: Value, mask: Value) -> tuple[Value, Value]:
    chosen = _row_mask(g, x, mask)
    return g.Compress(x, chosen, axis=0), g.Compress(x, g.Not(chosen), axis=0)


@lowers("merge_lod_tensor", "merge_lod_tensor_infer", only={"level": (0,)}, lod=False)
def merge_rows(g: Builder, x: Value, mask: Value, in_true: Value, in_false: Value) -> Value:
    chosen = _row_mask(g, x, mask)
    true_rows = g.CumSum(g.cast(chosen, INT64), 0, exclusive=1)
    false_rows = g.Add(g.Sub(g.arange(g.dim(chosen, 0)), true_rows), g.dim(in_true, 0))

    def joined() -> list[Value]:
        return [g.Concat(in_true, in_false, axis=0)]

    # A side that no row took has not run, and its other sizes mean nothing.
    only_side = branch(g, lambda: [choose(g, g.Equal(g.dim(in_true, 0), 0), in_false, in_true)])
    both_ran = g.Greater(g.Min(g.dim(in_true, 0), g.dim(in_false, 0)), 0)
    rows = g.If(both_ran, then_branch=branch(g, joined), else_branch=only_side)
    return g.Gather(rows, g.Where(chosen, true_rows, false_rows))


def _row_mask(g: Builder, x: Value, mask: Value) -> Value:
    if x.lod:
        raise UnsupportedError("an operand with LoD")
    return g.reshape(g.cast(mask, BOOL), [-1])


@lowers("print", raw=True, ignores=f"{_PRINT_OPTIONS} print_tensor_type print_tensor_shape print_tensor_layout")
def print_(g: Builder, op: Op) -> None:
    for name in op.writes():
        g.assign(name, g.read(op.inputs["In"][0]))


@lowers("assert", raw=True, ignores="summarize")
def assert_(g: Builder, op: Op) -> None:
    require(g, _flag(g, op.inputs["Cond"][0]))
