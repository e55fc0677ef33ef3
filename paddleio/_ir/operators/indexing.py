"""Gathers, scatters and embeddings."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import BOOL, INT64, Value
from .shaping import broadcast_all

_REDUCTIONS = {"add": "add", "mean": "add", "mul": "mul", "multiply": "mul", "amax": "max", "amin": "min"}


def _index(g: Builder, x: Value) -> Value:
    return x if x.dtype.kind == "i" and x.dtype.itemsize >= 4 else g.cast(x, INT64)


@lowers("lookup_table_v2", "lookup_table")
def embedding(g: Builder, ids: Value, w: Value, *, padding_idx: int) -> Value:
    ids = _index(g, g.squeeze(ids, -1) if g.op.type == "lookup_table" else ids)
    rows = g.Gather(w, ids)
    if padding_idx == -1:
        return rows
    return g.Where(g.unsqueeze(g.Equal(ids, padding_idx), -1), 0, rows)


@lowers("gather", lod=False)
def gather(g: Builder, x: Value, index: Value, axis_: Value | None = None, *, axis: int) -> Value:
    index = g.flatten(index) if index.rank == 2 else index
    return g.Gather(x, _index(g, index), axis=g.known(axis_ or axis, "an axis")[0])


@lowers("index_select", lod=False)
def index_select(g: Builder, x: Value, index: Value, *, dim: int) -> Value:
    return g.Gather(x, _index(g, g.flatten(index)), axis=dim)


@lowers("gather_nd", lod=False)
def gather_nd(g: Builder, x: Value, index: Value) -> Value:
    if index.dims[-1] == 0:
        return g.Expand(x, g.ints([g.shape(index, 0, -1), g.shape(x)]))
    y, declared = g.GatherND(x, g.cast(index, INT64)), g.declared().declared_shape
    return y.typed([None] * len(declared)) if y.shape is None and declared else y


@lowers("index_sample")
def index_sample(g: Builder, x: Value, index: Value) -> Value:
    return g.GatherElements(x, index, axis=1)


@lowers("take_along_axis", lod=False)
def take_along_axis(g: Builder, input: Value, index: Value, *, axis: int) -> Value:
    return g.GatherElements(input, index, axis=axis)


@lowers("multiplex", lod=False)
def multiplex(g: Builder, x: Sequence[Value], ids: Value) -> Value:
    return g.GatherND(g.stack(x, 0), g.stack([g.ints(ids), g.arange(g.dim(ids, 0))], 1))


@lowers("where_index", lod=False)
def nonzero(g: Builder, condition: Value) -> Value:
    if condition.rank == 0:
        return g.slice(nonzero(g, g.flatten(condition)), 1, 0, 0)
    return g.transpose(g.NonZero(g.cast(condition, BOOL)), [1, 0])


@lowers("masked_select", lod=False)
def masked_select(g: Builder, x: Value, mask: Value) -> Value:
    x, mask = broadcast_all(g, [x, mask])
    return g.Compress(g.flatten(x), g.flatten(mask), axis=0)


def _scatter_along(g: Builder, x: Value, index: Value, updates: Value, axis: int, reduction: str | None) -> Value:
    """A vector of indices along one axis. Unlike ScatterND, ScatterElements is safe when threads meet a repeat."""
    indices = g.Expand(g.along(index, axis, x.rank), g.shape(updates))
    return g.ScatterElements(x, indices, updates, axis=axis, reduction=reduction)


@lowers("scatter")
def scatter(g: Builder, x: Value, ids: Value, updates: Value, *, overwrite: bool) -> Value:
    ids = g.ints(ids)
    updates = g.slice(g.unsqueeze(updates, *range(x.rank - updates.rank)), 0, 0, g.shape(ids))
    if overwrite:
        return _scatter_along(g, x, ids, updates, 0, None)
    cleared = _scatter_along(g, x, ids, g.full(g.shape(updates), 0, x.dtype), 0, None)
    return _scatter_along(g, cleared, ids, updates, 0, "add")


@lowers("index_add")
def index_add(g: Builder, x: Value, index: Value, add_value: Value, *, axis: int) -> Value:
    return _scatter_along(g, x, index, add_value, x.axis(axis), "add")


def _scatter_at(g: Builder, x: Value, indices: Sequence[Value], updates: Value, reduction: str | None) -> Value:
    """`x[indices] = updates`, with one tensor of indices for each of the leading axes."""
    count, rows = len(indices), g.const(0)
    for axis, index in enumerate(indices):
        size = g.dim(x, axis)
        # The look-up counts from the end and, unlike a remainder, fails on an index that is out of range.
        rows = g.Add(g.Mul(rows, size), g.Gather(g.arange(size), g.cast(index, INT64)))
    updates = g.Expand(updates, g.ints([g.shape(rows), g.shape(x, count)]))
    updates = g.reshape(updates, [g.Size(rows), g.shape(x, count)], allowzero=True)
    table = g.flatten(x, 0, count - 1) if count else g.unsqueeze(x, 0)
    return g.reshape_like(_scatter_along(g, table, rows, updates, 0, reduction), x)


@lowers("scatter_nd_add")
def scatter_nd_add(g: Builder, x: Value, index: Value, updates: Value) -> Value:
    if (count := index.static(-1)) == 0:
        return g.Add(x, g.reduce("Sum", g.unsqueeze(updates, 0), range(index.rank)))
    return _scatter_at(g, x, [g.Gather(index, at, axis=-1) for at in range(count)], updates, "add")


@lowers("index_put")
def index_put(g: Builder, x: Value, indices: Sequence[Value], value: Value, *, accumulate: bool) -> Value:
    def columns(index: Value) -> list[Value]:
        if index.dtype != BOOL:
            return [index]
        found = g.NonZero(index)
        return [g.Gather(found, axis) for axis in range(index.rank)]

    return _scatter_at(
        g, x, [each for index in indices for each in columns(index)], value, "add" if accumulate else None
    )


@lowers("put_along_axis")
def put_along_axis(
    g: Builder, input: Value, index: Value, value: Value, *, axis: int, reduce: str, include_self: bool
) -> Value:
    shape, kind = g.shape(index), _REDUCTIONS.get(reduce)
    if value.size != 1 and value.rank == index.rank:
        value = g.slice(value, range(value.rank), [0] * value.rank, shape)
    value = g.Expand(g.cast(value, input.dtype), shape)
    put = functools.partial(g.ScatterElements, axis=axis)
    if kind in ("max", "min") and g.opset < 18:  # in order, so that the last one written wins
        value, order = g.node("TopK", value, g.ints(g.dim(value, axis)), axis=axis, largest=int(kind == "min"))
        y = put(input, g.GatherElements(index, order, axis=axis), value)
        return g.node(kind.title(), y, input)[0] if include_self else y
    if kind and not include_self:
        input = put(input, index, value if kind in ("max", "min") else g.full(shape, kind == "mul", input.dtype))
    y = put(input, index, value, reduction=kind)
    if reduce != "mean":
        return y
    counts = put(g.full(g.shape(y), include_self, y.dtype), index, g.full(shape, 1, y.dtype), reduction="add")
    return g.Div(y, g.Max(counts, 1))


@lowers("shard_index")
def shard_index(g: Builder, x: Value, *, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Value:
    size = -(-index_num // nshards)
    return g.Where(g.Equal(g.Div(x, size), shard_id), g.Mod(x, size), ignore_value)
