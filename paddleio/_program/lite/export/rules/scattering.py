"""Rules for the gathers and scatters that Lite lacks, which all go through the numbers of the elements."""

from __future__ import annotations

from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from ..signatures import Refusal
from .shorthands import BOOL, INT32, INT64, along, counted, part, reshaped, shape_of, size_of, total


def _spread(r: Rewriter, x: str, like: str) -> str:
    """Lite's expand takes no booleans."""
    wide = r.cast(x, INT32) if r.dtype(x) is BOOL else x
    return r.cast(r.make("expand_v2", wide, shape_of(r, like), rank=r.rank(like)), r.dtype(x))


def _numbers(r: Rewriter, x: str, indices: list[str]) -> str:
    """Of the elements of `x` that have these indices on its axes."""
    numbers = r.cast(indices[0], INT64)
    for axis, index in enumerate(indices[1:], 1):
        numbers = total(r, [r.make("elementwise_mul", numbers, size_of(r, x, axis)), index])
    return numbers


def _numbers_along(r: Rewriter, x: str, index: str, axis: int) -> str:
    if not (rank := r.rank(x)):
        raise Refusal("a 0-d operand")
    lines = [along(r, counted(r, size_of(r, index, each)), each, rank) for each in range(rank)]
    lines[axis] = index
    return _numbers(r, x, lines)


def _picked(r: Rewriter, x: str, numbers: str, like: str) -> str:
    found = r.make("gather", reshaped(r, x, [-1]), reshaped(r, numbers, [-1]))
    return r.make("reshape2", found, shape_of(r, like), rank=r.rank(like))


def _added(r: Rewriter, x: str, numbers: str, values: str) -> str:
    flat = r.make("scatter_nd_add", reshaped(r, x, [-1]), reshaped(r, numbers, [-1, 1]), reshaped(r, values, [-1]))
    return r.make("reshape2", r.cast(flat, r.dtype(x)), shape_of(r, x), rank=r.rank(x))


def _replaced(r: Rewriter, x: str, numbers: str, values: str) -> str:
    """Lite can only add. So sorting finds the last value for each element, and only its position is scattered."""
    numbers, old = reshaped(r, numbers, [-1]), reshaped(r, x, [-1])
    count = r.cast(size_of(r, numbers, 0), INT64)
    keys = r.make("argsort", total(r, [r.make("elementwise_mul", numbers, count), counted(r, count)]))
    numbers, turns = r.make("elementwise_div", keys, count), r.make("elementwise_mod", keys, count)
    following = part(r, r.make("concat", [numbers, r.const([-1], INT64)]), 0, 1)
    steps = r.make("elementwise_sub", total(r, [turns, size_of(r, old, 0)]), numbers)
    steps = r.make("elementwise_mul", steps, r.make("not_equal", numbers, following))
    sources = _added(r, counted(r, size_of(r, old, 0)), numbers, steps)
    both = [r.cast(each, INT32 if r.dtype(x) is BOOL else r.dtype(x)) for each in (old, reshaped(r, values, [-1]))]
    return r.cast(_picked(r, r.make("concat", both), sources, x), r.dtype(x))


def _in_rows(r: Rewriter, x: str, indices: list[str]) -> str:
    """The numbers of the elements of `x[indices]`."""
    rest = r.rank(x) - len(indices)
    if rest:
        ranks = [max(r.rank(index), 1) for index in indices]
        indices = [reshaped(r, index, [0] * rank + [1] * rest) for index, rank in zip(indices, ranks, strict=True)]
    lines = [along(r, counted(r, size_of(r, x, len(indices) + at)), at, rest) for at in range(rest)]
    return _numbers(r, x, indices + lines)


@rule("take_along_axis index_sample")
def _take_along(r: Rewriter, op: Op) -> str:
    x, index = operand(op) or operand(op, "Input"), operand(op, "Index")
    return _picked(r, x, _numbers_along(r, x, index, op.attrs.get("Axis", 1)), index)


@rule("put_along_axis")
def _put_along(r: Rewriter, op: Op) -> str:
    x, index, values = (operand(op, slot) for slot in ("Input", "Index", "Value"))
    how = op.attrs.get("Reduce", "assign")
    if how not in ("assign", "add"):
        raise Refusal(f"Reduce={how}")
    numbers = _numbers_along(r, x, index, op.attrs["Axis"])
    if r.rank(values) == r.rank(index):  # it may be larger
        sizes = {"StartsTensor": [r.const([0] * r.rank(x), INT32)], "EndsTensor": [shape_of(r, index)]}
        values = r.make("slice", values, rank=r.rank(x), axes=list(range(r.rank(x))), **sizes)
    values = _spread(r, values, index)
    if how == "assign":
        return _replaced(r, x, numbers, values)
    if not op.attrs.get("Include_self", True):
        x = _replaced(r, x, numbers, r.make("fill_any_like", values))
    return _added(r, x, numbers, values)


@rule("scatter")
def _scatter(r: Rewriter, op: Op) -> str:
    x, updates = operand(op), reshaped(r, operand(op, "Updates"), [-1])
    numbers = reshaped(r, _in_rows(r, x, [reshaped(r, operand(op, "Ids"), [-1])]), [-1])
    updates = r.make("gather", updates, counted(r, size_of(r, numbers, 0)))  # there may be more rows than ids
    if op.attrs.get("overwrite", True):
        return _replaced(r, x, numbers, updates)
    return _added(r, _replaced(r, x, numbers, r.make("fill_any_like", updates)), numbers, updates)


@rule("index_put")
def _index_put(r: Rewriter, op: Op) -> str:
    x, indices, values = operand(op, "x"), op.inputs["indices"], operand(op, "value")
    if BOOL in map(r.dtype, indices):
        # Listing the true places would make an empty tensor when there are none.
        if len(indices) > 1 or any(size != 1 for size in r.shape(values)[::-1][r.rank(x) - r.rank(indices[0]) :]):
            raise Refusal("a mask, unless it is the only index and all its places get the same value")
        mask = reshaped(r, indices[0], [0] * r.rank(indices[0]) + [1] * (r.rank(x) - r.rank(indices[0])))
        values = total(r, [x, values]) if op.attrs.get("accumulate") else _spread(r, values, x)
        return r.make("where", values, x, _spread(r, mask, x))
    indices = [
        r.make("elementwise_mod", total(r, [r.cast(index, INT64), size]), size)
        for index, size in ((index, size_of(r, x, axis)) for axis, index in enumerate(indices))
    ]
    numbers = _in_rows(r, x, indices)
    return (_added if op.attrs.get("accumulate") else _replaced)(r, x, numbers, _spread(r, values, numbers))


@rule("repeat_interleave")
def _repeat_interleave(r: Rewriter, op: Op) -> str:
    x, axis = operand(op), op.attrs.get("dim", 0)
    size = r.cast(size_of(r, x, axis), INT64)
    if not (repeats := operand(op, "RepeatsTensor")):
        count = op.attrs["Repeats"]
        places = r.make("elementwise_div", counted(r, r.make("elementwise_mul", size, count)), count)
    else:
        ends = r.make("cumsum", r.make("expand_v2", r.cast(reshaped(r, repeats, [-1]), INT64), size))
        marks = r.make("fill_any_like", counted(r, r.make("elementwise_add", part(r, ends, 0, -1), 1)))
        places = part(r, r.make("cumsum", _added(r, marks, ends, r.make("fill_any_like", ends, value=1.0))), 0, 0, -1)
    return r.make("gather", x, places, axis=axis)


@rule("broadcast_tensors")
def _broadcast_tensors(r: Rewriter, op: Op) -> None:
    frame = total(r, [r.make("fill_any_like", name, dtype=INT32) for name in op.inputs["X"]])
    for name, result in zip(op.inputs["X"], op.outputs["Out"], strict=True):
        r.native(Op("assign", {"X": [_spread(r, name, frame)]}, {"Out": [result]}))
