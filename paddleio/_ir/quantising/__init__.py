"""Quantised programs as a whole: their one form and their scales, and making one from a float program."""

from __future__ import annotations

from ..graph import Graph
from ..levels import Levels, has_quantisers, levels_of
from ..names import only
from ..normal import untyped_editor
from ..passes import optimize
from ..passes.unifying import UNIFYING
from ..rewriting import rewrite

__all__ = ["Levels", "in_one_form", "levels_of", "scales_of"]


def _is_quantised(graph: Graph) -> bool:
    """As read or normal."""
    return has_quantisers(graph) or any(
        "quantize_weight_bits" in op.attrs or op.type.startswith("calib") for op in graph.main.walk()
    )


def in_one_form(graph: Graph) -> Graph:
    """With batch norms and biases folded into the layers. A float program is given back as it is."""
    return optimize(graph) if _is_quantised(graph) and not graph.optimised else graph


def scales_of(graph: Graph) -> dict[str, Levels]:
    """By the name of each quantised weight and activation, with nothing folded in."""
    if not _is_quantised(graph):
        return {}
    rewrite(e := untyped_editor(graph), UNIFYING)
    found = {}
    for op in e.graph.main.walk():
        if op.type == "dequantize_linear" and (levels := levels_of(e, only(op.outputs, "Y"))):
            maker = None if e.is_weight(levels.name) else e.value(levels.name).producer
            found[only(maker.inputs, "X") if maker else levels.name] = levels
    return found
