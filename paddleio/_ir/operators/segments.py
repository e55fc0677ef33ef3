"""Pooling rows by segment, and passing them along the edges of a graph."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import INT64, Ints, Value
from .indexing import put_along_axis
from .shaping import repeat_interleave

_REDUCTIONS = {"SUM": "add", "MEAN": "mean", "MAX": "amax", "MIN": "amin"}


def _pooled(g: Builder, rows: Value, owners: Value, count: Value, kind: str) -> Value:
    """An owner without rows gets zeros."""
    zeros = g.full([count, g.shape(rows, 1)], 0, rows.dtype)
    places = g.Expand(g.along(g.ints(owners), 0, rows.rank), g.shape(rows))
    return put_along_axis(g, zeros, places, rows, axis=0, reduce=_REDUCTIONS[kind], include_self=kind == "SUM")


@lowers("segment_pool", lod=False)
def segment_pool(g: Builder, x: Value, segment_ids: Value, *, pooltype: str) -> Value:
    count = g.Add(g.reduce("Max", g.ints([segment_ids, -1])), 1)
    return _pooled(g, x, segment_ids, count, pooltype)


def _message(g: Builder, x: Value, y: Value, message_op: str) -> Value:
    """Both have one row for each edge, and the rows are broadcast."""
    rank = max(x.rank, y.rank)
    x, y = (g.unsqueeze(each, *range(1, 1 + rank - each.rank)) for each in (x, y))
    return g.node(message_op.title(), x, y)[0]


@lowers("graph_send_recv", "graph_send_ue_recv", lod=False)
def send_and_receive(
    g: Builder,
    x: Value,
    src_index: Value,
    dst_index: Value,
    y: Value | None = None,
    out_size_: Value | None = None,
    *,
    message_op: str = "ADD",
    reduce_op: str,
    out_size: Ints,
) -> Value:
    messages = g.Gather(x, g.ints(src_index))
    size = g.Gather(g.ints(out_size_, out_size, 0), 0)
    count = g.Where(g.Greater(size, 0), size, g.dim(x, 0))
    return _pooled(g, _message(g, messages, y, message_op) if y else messages, dst_index, count, reduce_op)


@lowers("graph_send_uv", lod=False)
def send_between(g: Builder, x: Value, y: Value, src_index: Value, dst_index: Value, *, message_op: str) -> Value:
    return _message(g, g.Gather(x, g.ints(src_index)), g.Gather(y, g.ints(dst_index)), message_op)


@lowers("graph_reindex", lod=False)
def reindex(g: Builder, x: Value, neighbors: Value, count: Value) -> tuple[Value, ...]:
    """Nodes are numbered in order of appearance. `count` goes through `x` once for each kind of edge."""
    nodes, _, numbers, _ = g.node("Unique", g.ints([x, neighbors]), sorted=0, results=4)
    owners = g.Gather(numbers, g.Mod(g.arange(g.Size(count)), g.Size(x)))
    targets = repeat_interleave(g, owners, g.cast(count, INT64), repeats=0, dim=0)
    return tuple(g.cast(each, x.dtype) for each in (g.slice(numbers, 0, g.Size(x)), targets, nodes))
