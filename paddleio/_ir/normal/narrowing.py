"""Paddle 3 passes Python's numbers through float64 on their way to another type. Few devices compute in it."""

from __future__ import annotations

import numpy as np

from ..._dtypes import VarType
from ..editor import Editor
from ..graph import Op
from ..literals import literal
from ..primitives.value import MAX_TRACKED
from ..rewriting import Replacement, results_of

# These only move the elements in these slots, so a cast may come before them as well as after.
_MOVES = {
    **dict.fromkeys("assign concat expand_v2 expand_as_v2 flatten_contiguous_range flip gather".split(), ("X",)),
    **dict.fromkeys("reshape2 squeeze2 stack tile transpose2 unsqueeze2".split(), ("X",)),
    **dict.fromkeys(("fill_constant", "fill_any_like"), ("ValueTensor",)),
    "slice": ("Input",),
    "where": ("X", "Y"),
}
_MOST_STEPS = 32  # values between a cast and the numbers that it converts
_INTEGERS = (VarType.INT32, VarType.INT64)


def cast_early(e: Editor, op: Op) -> Replacement | None:
    """For a `cast` from float64: the same elements, with no float64 before them."""
    (x,), wanted = op.inputs["X"], e.value(op.writes()[0]).data_type
    if op.fault or e.value(x).data_type is not VarType.FP64 or wanted is None or wanted is VarType.FP64:
        return None
    return _narrowed(e, x, wanted) if _is_only_moved(e, x) else None


def _is_small_constant(e: Editor, name: str) -> bool:
    """Not one that follows from an input's declared sizes, since a run may bring others."""
    op, traced = e.value(name).producer, e.inference.read(name)
    return not (op and op.reads()) and traced.entry is not None and traced.entry.size <= MAX_TRACKED


def _is_only_moved(e: Editor, name: str) -> bool:
    """Whether its elements come from constants and narrower values, with nothing computed but a range of integers."""
    pending = [(name, False)]  # and whether it has to hold integers
    for _ in range(_MOST_STEPS):
        if not pending:
            return True
        name, whole = pending.pop()
        if e.value(name).data_type is not VarType.FP64 or _is_small_constant(e, name):
            if whole and not _holds_integers(e, name):
                return False
        elif (sources := _sources(e, name, whole)) is not None:
            pending += sources
        else:
            return False
    return False


def _sources(e: Editor, name: str, whole: bool) -> list[tuple[str, bool]] | None:
    """The values whose elements it takes, each with whether it has to hold integers. None if it computes its own."""
    op = e.value(name).producer
    if not op or op.obstacle or op.fault or e.value(name).kind is not VarType.DENSE_TENSOR:
        return None
    if op.type in ("cast", "range"):
        return [(each, whole or op.type == "range") for each in op.reads()]
    if op.type == "elementwise_add":  # adding zeros is Paddle's way to broadcast
        others = [(each, whole) for each in op.reads() if not _is_zero(e, each)]
        return others if len(others) < len(op.reads()) else None
    if op.type in _MOVES and not (whole and op.type.startswith("fill")):
        return [(each, whole) for slot in _MOVES[op.type] for each in op.inputs.get(slot, ())]
    return None


def _is_zero(e: Editor, name: str, depth: int = 4) -> bool:
    if _is_small_constant(e, name):
        return not np.any(np.asarray(e.constant(name)))
    op = e.value(name).producer
    if not op or op.obstacle or not depth:
        return False
    if op.type in ("cast", "elementwise_add"):
        return all(_is_zero(e, each, depth - 1) for each in op.reads())
    return op.type == "fill_any_like" and op.attrs["value"] == 0


def _holds_integers(e: Editor, name: str) -> bool:
    if e.value(name).data_type in _INTEGERS:
        return True
    known = e.constant(name) if _is_small_constant(e, name) else None
    return known is not None and bool(np.all((np.abs(known) < 2**53) & (known == np.trunc(known))))


def _narrowed(e: Editor, name: str, wanted: VarType) -> str:
    var, op = e.value(name), e.value(name).producer
    if var.data_type is wanted:
        return name
    if _is_small_constant(e, name):
        with np.errstate(all="ignore"):
            return literal(e, np.asarray(e.constant(name)).astype(wanted.dtype))
    if op is None or var.data_type is not VarType.FP64:
        return e.add("cast", name, out_dtype=int(wanted))
    if op.type == "cast":
        return _narrowed(e, op.inputs["X"][0], wanted)
    if op.type == "range":
        bounds = {slot: _narrowed(e, bound, VarType.INT64) for slot, (bound,) in op.inputs.items()}
        return _narrowed(e, e.add("range", **bounds), wanted)
    if op.type == "elementwise_add":
        summed = VarType.INT32 if wanted is VarType.BOOL else wanted
        x, y = (
            e.add("cast", _narrowed(e, each, wanted), out_dtype=int(summed))
            for each in (*op.inputs["X"], *op.inputs["Y"])
        )
        return e.add("cast", results_of(e.again(op, X=x, Y=y))[0], out_dtype=int(wanted))
    slots = {slot: [_narrowed(e, x, wanted) for x in op.inputs[slot]] for slot in _MOVES[op.type] if slot in op.inputs}
    typed = {"dtype": int(wanted)} if "dtype" in op.attrs else {}
    return results_of(e.again(op, **slots, **typed))[0]
