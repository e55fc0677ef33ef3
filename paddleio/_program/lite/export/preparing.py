"""A whole program for Lite: rewritten, pruned and declared."""

from __future__ import annotations

from dataclasses import replace

from ...._dtypes import VarType, type_name
from ...._errors import FormatError, UnsupportedError
from ...._ir.graph import Graph, Op, Var
from ...._ir.names import assigned
from ...._ir.normal.sweeping import drop_unnamed, drop_unused
from ...._ir.passes.from_lite import LITE_SEMANTICS
from ...._ir.passes.ports import cut
from ...protobuf.for_paddle import without_novelties
from .kernels import DTYPES
from .releases import Releases
from .rewriter import Rewriter, operand
from .rules.control import is_assert

_STORABLE = frozenset({*DTYPES.values(), VarType.INT8, VarType.UINT8})


def rewritten(graph: Graph, target: str, releases: Releases, *, quantising: bool) -> Graph:
    if not graph.outputs:
        problem = "the program has no outputs, as in a training checkpoint; export the model for inference"
        raise FormatError(problem, graph.name)
    inputs = list(dict.fromkeys(graph.inputs))
    rewriter = Rewriter(without_novelties(cut(graph, inputs, keep=is_assert)), target, releases, quantising)
    with rewriter.inside(rewriter.graph.main) as ops:
        rewriter.rewrite(ops)
    if not rewriter.refusals:
        graph = rewriter.graph  # swept again, for the constants that became attributes
        drop_unused(
            graph,
            matters=lambda op: op.type == "fetch" or is_assert(op) or not graph.weights.keys().isdisjoint(assigned(op)),
        )
        codes = {rewriter.dtype(name) for name in (*graph.inputs, *graph.weights)}
        rewriter.refusals.update(f"{type_name(code)} data" for code in codes - _STORABLE)
    if reasons := sorted(rewriter.refusals):
        lite = f"Paddle-Lite {releases.oldest}" if len(releases.wanted) == 1 else "Paddle-Lite"
        raise UnsupportedError(f"{lite} on {target} has no correct kernel for {'; '.join(reasons)}", graph.name)
    copied = dict.fromkeys(operand(op) for op in graph.main.walk() if op.type == "assign")
    with rewriter.inside(graph.main) as ops:
        for name in copied:
            if rewriter.var(name).kind is VarType.DENSE_TENSOR_ARRAY:  # Lite learns that from the first use
                rewriter.make("lod_array_length", name, rank=1)
        _bar_old_releases(rewriter)
    graph.main.ops += ops
    _declare(graph, rewriter)
    return replace(graph, version=LITE_SEMANTICS)


def _bar_old_releases(r: Rewriter) -> None:
    if barrier := r.releases.barrier(r.target):
        op_type, code, attrs = barrier
        operands = {"X": [r.make("fill_constant", rank=2, dtype=code, shape=[2, 1])]}
        results = [r.fresh(f"needs_lite_{r.releases.needed}") for _ in range(2 if op_type == "unbind" else 1)]
        r.native(Op(op_type, operands, {"Out": results}, attrs))


def _declare(graph: Graph, rewriter: Rewriter) -> None:
    """Lite keeps the variables of all blocks in one scope."""
    drop_unnamed(graph)
    for block in graph.blocks():
        for name in (name for op in block.ops for name in (*op.reads(), *op.writes())):
            if name not in block.vars and name not in graph.main.vars:
                graph.main.vars[name] = Var(name)
    holders = {"feed": VarType.FEED_MINIBATCH, "fetch": VarType.FETCH_LIST}
    for block in graph.blocks():
        for name, var in block.vars.items():
            var = rewriter.vars.get(name, var)
            stored = name in graph.weights or name in holders
            shape = (1,) if var.shape == () else var.shape
            code = var.data_type if var.data_type in _STORABLE else None
            block.vars[name] = Var(name, code, shape, holders.get(name, var.kind), stored, var.lod_level)
