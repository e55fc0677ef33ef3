"""Raising gathers and scatters."""

from __future__ import annotations

from ..._dtypes import VarType
from ..primitives.value import END, FLOAT32, INT64, Node, Value
from ..simpler.indexing import numbers_along
from .raiser import Raiser, raises


@raises("Gather")
def one_item(r: Raiser, x: Value, index: Value, *, node: Node) -> Value | None:
    if index.shape != () or index.const is None or x.shape is None:
        return None
    at, axis = int(index.const), node.attrs.get("axis", 0)
    return r.g.squeeze(r.g.slice(x, axis, at, at + 1 or END), axis)


@raises("Gather GatherElements GatherND ScatterElements ScatterND")
def from_the_front(r: Raiser, x: Value, index: Value, *updates: Value, node: Node) -> Value | None:
    """Paddle takes no negative index, and the rules after this one take only int64."""
    g = r.g
    if r.facts.is_natural(index) and index.dtype == INT64:
        return None
    is_natural, index = r.facts.is_natural(index), g.cast(index, INT64)
    if not is_natural:
        first = node.attrs.get("batch_dims", 0)
        whole_rows = node.type.endswith("ND")
        size = g.shape(x, first, first + index.static(-1)) if whole_rows else g.dim(x, node.attrs.get("axis", 0))
        index = g.Add(index, g.Mul(g.cast(g.Less(index, 0), INT64), size))
    r.facts.naturals.add(index.name)
    return g.node(node.type, x, index, *updates, **node.attrs)[0]


@raises("Gather")
def gather(r: Raiser, x: Value, index: Value, *, node: Node) -> Value:
    g, axis = r.g, x.axis(node.attrs.get("axis", 0))
    if index.rank == 1:
        return r.op("gather", node.outputs[0], X=x, Index=index, axis=axis)
    rows = g.Gather(x, g.reshape(index, [index.size or -1]), axis=axis)
    if index.rank == 0:
        return g.squeeze(rows, axis)
    return g.reshape(rows, [g.shape(x, 0, axis), g.shape(index), g.shape(x, axis + 1)], allowzero=True)


@raises("GatherND")
def gather_rows(r: Raiser, x: Value, index: Value, *, node: Node) -> Value | None:
    return None if node.attrs.get("batch_dims") else r.op("gather_nd", node.outputs[0], X=x, Index=index)


@raises("ScatterElements")
def scatter(r: Raiser, x: Value, index: Value, updates: Value, *, node: Node) -> Value | None:
    """On a processor, Paddle writes the updates in order."""
    g, reduction = r.g, node.attrs.get("reduction", "none")
    if index.size == 0:
        return x
    if reduction not in ("none", "add"):
        return None
    flat, numbers = g.Reshape(x, [-1]), numbers_along(g, x, index, node.attrs.get("axis", 0))
    updates = g.Reshape(updates, [-1])
    if reduction == "add":
        y = r.op("scatter_nd_add", flat, X=flat, Index=g.Reshape(numbers, [-1, 1]), Updates=updates)
    else:
        y = r.op("scatter", flat, X=flat, Ids=g.Reshape(numbers, [-1]), Updates=updates)
    return g.reshape_like(y, x)


@raises("Trilu")
def triangle(r: Raiser, x: Value, diagonal: Value | None = None, *, node: Node) -> Value | None:
    if diagonal and diagonal.const is None:
        return None
    return r.op("tril_triu", x, X=x, diagonal=r.g.known(diagonal or 0, "")[0], lower=not node.attrs.get("upper", 1))


@raises("Trilu")
def masked_triangle(r: Raiser, x: Value, *diagonal: Value, node: Node) -> Value | None:
    if x.dtype.kind != "i" or not r.has("tril_triu", VarType.FP32):
        return None
    return r.g.Mul(x, r.g.cast(r.g.Trilu(r.g.full(r.g.shape(x, -2), 1, FLOAT32), *diagonal, **node.attrs), x.dtype))


@raises("NonZero")
def nonzero(r: Raiser, x: Value, *, node: Node) -> Value:
    g, (y,) = r.g, node.outputs
    rows = r.op("where_index", y.typed(y.dims[::-1]), Condition=g.cast(x, bool))
    return g.unsqueeze(g.squeeze(rows, 1), 0) if x.rank == 1 else g.transpose(rows, [1, 0])
