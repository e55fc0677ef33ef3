"""Any program as JSON that every Paddle 3 loads, runs and trains."""

from __future__ import annotations

import json
from collections.abc import Collection

from ...._dtypes import VarType
from ...._ir.graph import Graph, Op
from ...._ir.normal import untyped_editor
from ...._ir.passes.stored_types import with_weights_as
from ...._tensor.entry import Entry, filled
from . import control, kept, operators  # noqa: F401  (control fills WRITINGS)
from .adapting import adapt
from .by_form import by_form, form_for
from .encoding import Json, attributes
from .onednn import forbid_overwriting, guard
from .training import trainable_weights
from .writer import WRITINGS, Value, Writer, region

# Later releases patch a file of this version as they load it, while 3.0 would misread their attributes.
_HEAD = {"magic": "pir", "trainable": True, "version": 1}
_MOST_LISTED = 256  # elements of a new constant that is spelt out in the program; a larger one is stored


def encode_program(
    graph: Graph, stored: Collection[str], frozen: Collection[str], floating: VarType | None = None
) -> tuple[bytes, dict[str, Entry]]:
    """The program and its weights. `stored` names those of the source, and `frozen` those that it does not train."""
    normal = untyped_editor(graph).graph  # first, since fused layers are unpacked only from constant weights
    # Even unused ones stay if none is added, so that one file of weights serves both the source and the result.
    is_shared = not any(_is_large(entry) for name, entry in normal.weights.items() if name not in stored)
    candidates = graph.weights if is_shared else normal.weights
    unused = {name: entry.converted(floating) for name, entry in candidates.items() if name in stored}
    trainable = normal.trainable = frozenset(trainable_weights(graph, normal, stored, frozen))
    e = adapt(normal if floating is None else with_weights_as(normal, floating))
    normal = e.graph
    weights = {name: filled(name, entry) for name, entry in sorted((unused | normal.weights).items())}
    weights = {
        name: entry for name, entry in weights.items() if name in stored or name in trainable or _is_large(entry)
    }
    w = Writer(e, _write)
    outputs = list(map(w.type_of, normal.outputs))
    forbid_overwriting(e)
    with w.block() as (main, _):
        for name, entry in weights.items():
            w.parameter(name, entry, name in trainable)
        for name in normal.inputs:
            operators.feed(w, name)
        w.write_ops(normal.main)
        _fetch(w, [*normal.inputs, *weights], outputs)
    document = {"base_code": _HEAD, "program": {"regions": [region(main)]}}
    data = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    return data, weights


def _is_large(entry: Entry) -> bool:
    return entry.size > _MOST_LISTED or entry.code.dtype.kind == "c"


def _write(w: Writer, op: Op) -> None:
    if kept.is_kept(op):
        kept.write(w, op)
    elif op.type in WRITINGS:
        WRITINGS[op.type](w, op)
    elif form := form_for(op):
        by_form(w, op, form)
        guard(w, op)


def _fetch(w: Writer, given: list[str], types: list[Json]) -> None:
    """A fetched value takes the output's name, so it may have no other, even once Paddle has merged equal operators."""
    named, latest = {w.read(name).origin for name in given}, dict[str, Value]()
    for column, name in enumerate(w.e.graph.outputs):
        value = latest.get(name) or w.read(name)
        while value.origin in named:
            (value,) = w.emit("assign", [value], [value.type])
        named.add(value.origin)
        latest[name] = value
        label = f"fetch_name_{column}" if name in w.e.graph.inputs else name  # Paddle 3.3 takes no name twice
        w.emit("fetch", [value], [types[column]], name=label, col=column)
        w.ops[-1]["OA"] += attributes({"persistable": [True]})
