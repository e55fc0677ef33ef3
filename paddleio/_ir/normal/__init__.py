"""The normal form, which is all that passes and back ends see.

Each operator agrees with its schema and has every attribute, or else has an obstacle. Nothing is fused, and nothing
depends on the version or the form of the file. Each value is assigned once, and its type is inferred.
"""

from __future__ import annotations

from collections.abc import Collection

from ..._dtypes import VarType
from ..editor import Editor
from ..graph import OWN_TYPES, Graph
from ..names import copy_of
from ..rewriting import rewrite
from ..schemas import SCHEMAS
from .checking import check, objection, trust_weights_only
from .lite_marks import UNFUSING, is_from_lite, settle_lite_marks
from .onednn import settle_onednn
from .quantised import settle_quantisation
from .structuring import SPELLINGS, structure
from .sweeping import drop_unused
from .versions import ALIASES, NORMAL_VERSION, guard_ranks, resolve_guard, settle_versions


def normalise(graph: Graph, keep: Collection[str] = ()) -> Graph:
    """A copy, unless it is normal already, with what its outputs and the variables in `keep` depend on."""
    if graph.is_normal and graph.is_typed:
        return graph
    return infer_types(untyped_editor(graph, keep), keep)


def infer_types(e: Editor, keep: Collection[str] = ()) -> Graph:
    """The steps that `untyped_editor` leaves out."""
    e.inference.type_all()
    rewrite(e, {"atleast_1d": resolve_guard})
    if any(var.data_type is VarType.FP64 for var in e.values.values()):
        from .narrowing import cast_early

        rewrite(e, {"cast": cast_early})
        if e.graph.outputs or keep:
            drop_unused(e.graph, keep)
    return e.graph


def untyped_editor(graph: Graph, keep: Collection[str] = (), *, in_place: bool = False) -> Editor:
    """Of a copy whose types are inferred only where asked for. Lowering finds them anyway, so ONNX needs few."""
    if (graph := graph if in_place else copy_of(graph)).is_normal:
        return Editor(graph, keep)
    graph.is_typed = False
    structure(graph)
    if graph.outputs or keep:
        drop_unused(graph, keep)
    e = _settled(graph, keep)
    trust_weights_only(graph)
    guard_ranks(e)
    graph.version, graph.is_normal = NORMAL_VERSION, True
    return e


def _settled(graph: Graph, keep: Collection[str] = ()) -> Editor:
    e = Editor(graph, keep)
    if from_lite := is_from_lite(graph):
        from .lite_int8 import settle_lite_int8

        settle_lite_int8(e)
    settle_quantisation(e)
    settle_onednn(e)
    settle_lite_marks(e, from_lite)
    settle_versions(e)
    check(graph)
    if from_lite:
        from .lite_sparse import unpack_filters

        unpack_filters(e)
    return e


def objections(graph: Graph) -> list[str]:
    """What is not understood in a graph as read, needed or not."""
    structure(graph := copy_of(graph))
    _settled(graph)
    return [reason for op in graph.main.walk() if (reason := objection(op))]


def families() -> dict[str, str]:
    """Each type of operator that a file may have, with its family."""
    found = dict.fromkeys((*UNFUSING, "sparse_conv2d", "fused_attention"), "lite") | dict.fromkeys(SPELLINGS, "control")
    found |= {name: schema.family for name, schema in SCHEMAS.items() if name not in OWN_TYPES}
    return found | {name: found[successor] for name, successor in ALIASES.items()}
