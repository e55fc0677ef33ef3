"""A whole program for Lite: fitted to its kernels, fused, and spelt as its file has it."""

from __future__ import annotations

import functools
import math

from ...._dtypes import type_name
from ...._errors import FormatError, UnsupportedError
from ...._ir.graph import Graph, Op
from ...._ir.names import copy_of
from ...._ir.normal import normalise
from ...._ir.normal.checking import objection
from ...._ir.normal.flattening import flatten
from ...._ir.normal.sweeping import drop_unused, has_effect
from ...._ir.passes.fusing import fuse
from ...._ir.rewriting import rewrite
from ...._tensor.entry import filled
from ..tables import ASSERT_RESULT
from .editor import LiteEditor
from .fitting import STORABLE, fit
from .int8 import choose_int8_layers, scale_weights, set_quantisers_aside, spell_quantisers
from .int8_layers import is_calib
from .lod import restore_lod
from .releases import Releases
from .rules.emptiness import peel_empty_starts
from .rules.fusions import is_fusable
from .sharing import share_sizes
from .signatures import INT64
from .spelling import spelt

_MOST_FILLED = 256 << 20  # bytes


def rewritten(graph: Graph, processor: str, releases: Releases, *, quantising: bool) -> Graph:
    editor_of = functools.partial(LiteEditor, processor=processor, releases=releases, quantising=quantising)
    graph = _checked_copy(graph)
    if reasons := _fill_sparse_weights(graph) | _fit_all(editor_of(graph)):
        lite = f"Paddle-Lite {releases.oldest}" if len(releases.wanted) == 1 else "Paddle-Lite"
        problem = f"{lite} on {processor} has no correct kernel for {'; '.join(sorted(reasons))}"
        raise UnsupportedError(problem, graph.name)
    e = editor_of(graph)
    share_sizes(e)
    _make_empty_weights(e)
    restore_lod(e)
    choose_int8_layers(e)
    graph = fuse(graph, functools.partial(is_fusable, e))
    if any(map(is_calib, graph.main.walk())):
        spell_quantisers(editor_of(graph))
    return spelt(editor_of(flatten(graph)))


def _checked_copy(graph: Graph) -> Graph:
    if not graph.outputs:
        problem = "the program has no outputs, as in a training checkpoint; export the model for inference"
        raise FormatError(problem, graph.name)
    graph = copy_of(graph) if graph.is_typed else normalise(graph)
    drop_unused(graph, matters=_matters)
    if fault := next((op.fault for op in graph.main.walk() if op.fault), None):
        raise FormatError(fault, graph.name)
    peel_empty_starts(graph)
    return normalise(graph)


def _fit_all(e: LiteEditor) -> set[str]:
    """Gives what could not be fitted."""
    _type_inputs(e)
    scale_weights(e)
    if e.on_arm:
        set_quantisers_aside(e)
    e.free_sizes()
    rewrite(e, lambda _, op: fit(e, op), again=True)
    drop_unused(e.graph, matters=_matters)
    if reasons := set(map(objection, e.graph.main.walk())) - {""}:
        from ...._ir.decomposing.rule import NO_EQUIVALENT

        return {reason.removesuffix(f" with {NO_EQUIVALENT}") for reason in reasons}
    stored = {e.dtype(name) for name in (*e.graph.inputs, *e.graph.weights)}
    return {f"{type_name(code)} data" for code in stored - STORABLE}


def _matters(op: Op) -> bool:
    """Lite prints and saves nothing."""
    stands_for_assert = any(name.startswith(ASSERT_RESULT) for name in op.writes())
    return stands_for_assert or (has_effect(op) and op.type not in ("print", "save", "save_combine"))


def _fill_sparse_weights(graph: Graph) -> set[str]:
    """Gives what stands in the way of storing the weights."""
    obstacles = set()
    for name, entry in graph.weights.items():
        if entry.lod:
            obstacles.add("a weight with LoD")
        elif entry.rows is not None and 4 * math.prod((entry.height or 0, *entry.shape[1:])) > _MOST_FILLED:
            obstacles.add(f"SelectedRows that would fill more than {_MOST_FILLED >> 20} MiB")
        elif entry.rows is not None:
            graph.weights[name] = filled(name, entry)
    return obstacles


def _make_empty_weights(e: LiteEditor) -> None:
    """Lite cannot load one."""
    with e.at_the_start():
        for name in [name for name, entry in e.graph.weights.items() if not entry.size]:
            entry = e.graph.weights.pop(name)
            made = e.add_op("fill_constant", shape=list(entry.shape), dtype=int(entry.code))
            e.rename_result(made, made.writes()[0], name)


def _type_inputs(e: LiteEditor) -> None:
    """The oldest Lite files do not record the dtype of an input."""
    for var in map(e.value, e.graph.inputs):
        if var.data_type is None and any(var.name in op.inputs.get("Ids", ()) for op in var.uses):
            var.data_type = INT64
