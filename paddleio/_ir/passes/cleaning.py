"""Removing what a run need not do: identities, dropout, and arithmetic on weights alone."""

from __future__ import annotations

import numpy as np

from ..editor import Editor
from ..graph import Op
from ..inference import MAX_CONSTANT_ELEMENTS
from ..names import assigned, only
from ..rewriting import Rule

_STORABLE = frozenset(map(np.dtype, ("bool", "int32", "int64", "float32", "float64")))


def is_plain(e: Editor, op: Op, *slots: str) -> bool:
    """Whether it is understood, reads only these slots, and has no more than one result that is used."""
    is_fixed = len(op.reads()) == len(op.inputs.keys() & slots)
    return not op.obstacle and is_fixed and not any(map(e.is_used, _further_results(op)))


def _further_results(op: Op) -> list[str]:
    first = only(op.outputs, "Out") or only(op.outputs, "Y") or only(op.outputs, "Output")
    return [name for name in assigned(op) if name != first]


def _assign(e: Editor, op: Op) -> str:
    return op.inputs["X"][0]


def _scale(e: Editor, op: Op) -> str | None:
    return op.inputs["X"][0] if is_plain(e, op, "X") and (op.attrs["scale"], op.attrs["bias"]) == (1, 0) else None


def _dropout(e: Editor, op: Op) -> str | None:
    if not is_plain(e, op, "X", "Seed"):
        return None
    (x,), dropped = op.inputs["X"], op.attrs["dropout_prob"]
    is_unscaled = op.attrs["dropout_implementation"] == "upscale_in_train" or dropped == 0
    return x if is_unscaled else e.add("scale", x, scale=1 - dropped)


IDENTITIES: dict[str, Rule] = {"assign": _assign, "scale": _scale, "dropout": _dropout}


def fold_constant(e: Editor, op: Op) -> None:
    """An operator on weights alone becomes weights, if inference has worked out its results."""
    if op.type == "feed" or op.blocks or not all(map(e.is_weight, op.reads())):
        return
    results = {name: e.inference.type_of(name) for name in assigned(op) if e.is_used(name)}
    known = {name: value.entry for name, value in results.items() if value.entry and not value.lod}
    fit = all(entry.size <= MAX_CONSTANT_ELEMENTS and entry.code.dtype in _STORABLE for entry in known.values())
    if known and len(known) == len(results) and fit and e.pinned.isdisjoint(known):
        e.remove(op)
        for name, entry in known.items():
            e.define(name, entry.read(name))
