"""Rewrites of a program, IR in and IR out. A pass takes an `Editor` and says whether it changed anything."""

from __future__ import annotations

from collections.abc import Iterable

from ..graph import Graph
from ..names import copy_of
from .affine import fold_factor_into_padded, fold_into_next, fold_into_previous
from .batch_statistics import without_batch_statistics
from .cleaning import remove_dead_code, remove_identities, remove_unused_variables
from .constants import fold_constants
from .fusing import fuse_into_layers, fuse_relu, with_bare_biases
from .old_editor import Editor
from .ranks import infer_ranks
from .renaming import rename_reused
from .unfusing import unfuse

__all__ = ["optimize", "single_assignment", "unfuse", "without_batch_statistics"]


def single_assignment(graph: Graph) -> Graph:
    """A copy in which each name of the main block is assigned once, as far as its sub-blocks allow."""
    graph = copy_of(graph)
    rename_reused(graph)
    return graph


def optimize(graph: Graph, *, keep: Iterable[str] = ()) -> Graph:
    """A copy with the same outputs and less to do. The variables in `keep` retain their names and last values."""
    graph, keep = with_bare_biases(copy_of(graph)), tuple(keep)
    rename_reused(graph, keep)
    editor = Editor(graph, keep)
    remove_dead_code(editor)
    remove_identities(editor)
    # A quantiser turns a change in the last bit into a whole step.
    if not any("quantize" in op.type for op in graph.main.walk()):
        fold_constants(editor)
        infer_ranks(editor)
        fold_into_previous(editor)
        for fold in (fold_into_next, fold_factor_into_padded):
            if fold(editor):
                remove_dead_code(editor)
        fuse_into_layers(editor)
        fuse_relu(editor)
        graph.optimised = True
    remove_unused_variables(editor)
    editor.settle()
    return graph
