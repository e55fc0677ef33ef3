"""The types under which values cross the edge of a sub-graph.

Paddle's variables may change their dtype, rank and LoD from one assignment to the next. ONNX's may change only their
shape, and most lowerings need a rank.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..primitives.value import BOOL, INT64, Body, Value, common_shape
from .builder import Builder

_UNDEFINED = 1.77113e27  # what Paddle's tracer gives a Python variable that has no value yet


def parts(value: Value) -> list[Value]:
    """The ONNX values that stand for a variable."""
    return [value, *value.lod]


def assembled(model: Value, found: Iterator[Value]) -> Value:
    """The inverse of `parts`, with the type of `model`."""
    value = replace(next(found), dtype=model.dtype, shape=model.shape, sequence=model.sequence, empty=model.empty)
    return value.with_lod([assembled(level, found) for level in model.lod])


def covering(*values: Value) -> Value:
    """A type that holds for all these values. The last one decides the dtype."""
    values = tuple(value for value in values if not value.empty) or values
    last = values[-1]
    same_depth = all(len(value.lod) == len(last.lod) for value in values)
    lod = [covering(*levels) for levels in zip(*(value.lod for value in values), strict=True)] if same_depth else []
    shape = common_shape(*(value.shape for value in values))
    return Value("", last.dtype, shape, lod=tuple(lod), sequence=last.sequence, empty=last.empty)


def signature(value: Value) -> list[object]:
    return [(part.dtype, part.shape, part.sequence, part.empty) for part in parts(value)]


def stand_in(g: Builder, model: Value) -> Value:
    """Something of the right type, for a variable that has no value."""
    if model.sequence:
        value = g.SequenceEmpty(dtype=model.dtype)
    else:
        value = g.full([dim or 0 for dim in model.shape or ()], 0, model.dtype)
    return value.with_lod([stand_in(g, level) for level in model.lod])


def is_placeholder(value: Value) -> bool:
    """Whether it may be what an export puts in a variable ahead of its first real assignment."""
    if value.size != 1 or value.const is None:
        return False
    number = value.const.item()
    return bool(number == 0 or abs(number / _UNDEFINED - 1) < 1e-6)


def adapted(g: Builder, value: Value | None, model: Value, *, reshape: bool) -> Value:
    """`value` in a form that can share an ONNX value with `model`. With `reshape`, one element takes its rank."""
    if value is None or value.sequence != model.sequence or value.empty:
        return stand_in(g, model)
    if value.sequence:
        if value.dtype != model.dtype and not model.empty:
            raise ValueError(f"it mixes arrays of {value.dtype} and {model.dtype}")
        return value
    result = g.cast(value, model.dtype)
    if reshape and value.size == 1 and model.shape is not None and value.rank != model.rank:
        result = g.reshape(result, [1] * model.rank)
    return result.with_lod(value.lod)


def fitted(value: Value, model: Value) -> list[Value]:
    return parts(value)[: 1 + len(model.lod)]


def branch(g: Builder, make: Callable[[], Sequence[Value]]) -> Body:
    with g.body() as body:
        body.outputs = list(make())
    return body


def choose(g: Builder, condition: Value, yes: Value, no: Value) -> Value:
    """One of two values of the same dtype, whatever their shapes."""
    if condition.const is not None:
        return yes if condition.const else no
    model = covering(no, yes)
    if model.size == 1 and not (model.sequence or model.lod) and model.dtype.kind in "bi":
        return g.Where(condition, yes, no)
    first, second = branch(g, lambda: fitted(yes, model)), branch(g, lambda: fitted(no, model))
    return assembled(model, iter(g.node("If", condition, then_branch=first, else_branch=second)))


def repeat(g: Builder, count: Value, step: Callable[..., Sequence[Value]], states: Sequence[Value] = ()) -> list[Value]:
    """A counted loop. `step(index, *states)` gives the next states, of the same ranks, and then values to stack."""
    with g.body() as body:
        index, going = g.parameter(INT64, ()), g.parameter(BOOL, ())
        current = [g.parameter(state.dtype, state.shape, sequence=state.sequence) for state in states]
        body.outputs = [going, *step(index, *current)]
    return g.node("Loop", count, True, *states, body=body)
