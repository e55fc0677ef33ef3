"""Rewrites of a program that leave it less to do. Each pass is a table of rules."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._bytes.memory import collection_paused
from ..graph import Graph
from ..levels import has_quantisers
from ..normal import normalise, untyped_editor
from ..normal.sweeping import drop_unused
from ..rewriting import rewrite


@collection_paused()
def optimize(graph: Graph, *, keep: Collection[str] = (), in_place: bool = False) -> Graph:
    """A normal copy with the same outputs. The variables in `keep` retain their names and last values."""
    from .affine import FOLDS  # not with the other passes, which need no inference
    from .cleaning import IDENTITIES, fold_constant
    from .layers import products_of_unsure_rank

    e = untyped_editor(graph, keep, in_place=in_place)
    graph, e.overwrites = e.graph, in_place
    graph.optimised, graph.is_declared = True, False
    rewrite(e, IDENTITIES, nested=False)
    if has_quantisers(graph):
        from .unifying import UNIFYING

        rewrite(e, UNIFYING)
        e.final.update(op for op in graph.main.ops if "quantize" in op.type)  # or weights would become floats
    rewrite(e, fold_constant, nested=False)
    e.final.update(products_of_unsure_rank(graph))
    for rules in FOLDS:
        rewrite(e, rules, nested=False)
    if graph.outputs:  # a program for training is left whole
        drop_unused(graph, keep)
    vars(e).pop("inference", None)  # which refers to the editor, so that only a collection would free the weights
    return graph


def as_stored(graph: Graph) -> Graph:
    """An optimised graph as a file would hold it, with Lite's fusions and Paddle 2's control flow."""
    from ..normal.flattening import flatten
    from .fusing import fuse

    graph = normalise(graph)
    return replace(flatten(fuse(graph) if graph.optimised else graph), is_normal=False, is_typed=False)
