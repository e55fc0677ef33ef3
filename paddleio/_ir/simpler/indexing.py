"""Gathering, scattering and selecting. Flat positions are worked out of int64 indices that are not negative."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..lowering.builder import Builder
from ..primitives.shorthands import TensorOps
from ..primitives.value import BOOL, INT64, Node, Value
from .rules import simplifies

_COMBINING = {"add": "Add", "mul": "Mul", "max": "Max", "min": "Min"}


def _numbers(g: TensorOps, x: Value, indices: Sequence[Value]) -> Value:
    """The flat positions that these indices have among the leading axes of `x`."""
    rest = enumerate(indices[1:], 1)
    return functools.reduce(lambda so_far, each: g.Add(g.Mul(so_far, g.dim(x, each[0])), each[1]), rest, indices[0])


def numbers_along(g: TensorOps, x: Value, indices: Value, axis: int) -> Value:
    """The flat positions of the elements that GatherElements reads and ScatterElements writes."""
    lines = [g.along(g.arange(g.dim(indices, each)), each, x.rank) for each in range(x.rank)]
    lines[axis] = indices
    return _numbers(g, x, lines)


@simplifies("GatherElements")
def gather_elements(g: TensorOps, x: Value, indices: Value, *, node: Node) -> Value:
    return g.Gather(g.Reshape(x, [-1]), numbers_along(g, x, indices, node.attrs.get("axis", 0)))


def _rows(g: TensorOps, x: Value, indices: Value) -> tuple[Value, Value]:
    """`x` with the axes that the indices name merged into one, and the indices along that."""
    count = indices.static(-1)
    columns = [g.Gather(indices, axis, axis=-1) for axis in range(count)]
    return g.flatten(x, 0, count - 1), _numbers(g, x, columns)


@simplifies("GatherND")
def gather_rows(g: TensorOps, x: Value, indices: Value, *, node: Node) -> Value:
    if not (count := node.attrs.get("batch_dims")):
        return g.Gather(*_rows(g, x, indices))
    column = g.ints([g.shape(indices, 0, -1), 1])
    batches = [g.Expand(g.along(g.arange(g.dim(x, axis)), axis, indices.rank), column) for axis in range(count)]
    return g.GatherND(x, g.concat([*batches, indices], indices.rank - 1))


@simplifies("ScatterND")
def scatter_rows(g: TensorOps, x: Value, indices: Value, updates: Value, *, node: Node) -> Value:
    table, rows = _rows(g, x, indices)
    shape = g.ints([g.Size(rows), g.shape(table, 1)])
    places, updates = g.Expand(g.along(rows, 0, table.rank), shape), g.reshape(updates, shape, allowzero=True)
    return g.reshape_like(g.ScatterElements(table, places, updates, **node.attrs), x)


@simplifies("Compress")
def compress(g: TensorOps, x: Value, mask: Value, *, node: Node) -> Value:
    axis = node.attrs.get("axis")
    return g.Gather(g.Reshape(x, [-1]) if axis is None else x, g.squeeze(g.NonZero(mask), 0), axis=axis or 0)


@simplifies("Trilu")
def triangle(g: TensorOps, x: Value, diagonal: Value | None = None, *, node: Node) -> Value:
    edges = g.unsqueeze(g.Add(g.arange(g.dim(x, -2)), diagonal or 0), 1)
    outside = g.Less if node.attrs.get("upper", 1) else g.Greater
    return g.Where(outside(g.arange(g.dim(x, -1)), edges), 0, x)


def _running_totals(g: Builder, places: Value, values: Value, combining: str) -> Value:
    """Each value combined with the earlier ones for its place, which lie next to it. Each round doubles the reach."""
    order = g.arange(g.dim(places, 0))
    with g.body() as body:
        _, _, reach = (g.parameter(dtype, ()) for dtype in (INT64, BOOL, INT64))
        totals = g.parameter(values.dtype, values.shape)
        earlier = g.Max(g.Sub(order, reach), 0)
        joins = g.And(g.Equal(g.Gather(places, earlier), places), g.GreaterOrEqual(order, reach))
        totals = g.Where(joins, g.node(combining, totals, g.Gather(totals, earlier))[0], totals)
        body.outputs = [g.Greater(g.reduce("Sum", g.cast(joins, INT64)), 0), g.Mul(reach, 2), totals]
    return g.node("Loop", None, g.Greater(g.dim(places, 0), 1), 1, values, body=body)[1]


def _ends_a_run(g: TensorOps, places: Value) -> Value:
    return g.Not(g.Equal(places, g.slice(g.concat([places, g.const([-1])], 0), 0, 1)))


def scatter_combining(g: Builder, x: Value, indices: Value, updates: Value, *, node: Node) -> Value | None:
    """Sorts the updates by their place, and combines those that share one, so that each place is written once."""
    if (combining := _COMBINING.get(node.attrs.get("reduction", "none"))) is None:
        return None
    flat = g.flatten(x)
    places = g.GatherElements(g.reshape_like(g.arange(g.dim(flat, 0)), x), indices, axis=node.attrs.get("axis", 0))
    places = g.flatten(places)
    if places.size == 0:
        return x
    places, order = g.node("TopK", places, g.shape(places), axis=0, largest=0)
    totals = _running_totals(g, places, g.Gather(g.flatten(updates), order), combining)
    last = g.Gather(g.NonZero(_ends_a_run(g, places)), 0)
    places = g.Gather(places, last)
    combined = g.node(combining, g.Gather(flat, places), g.Gather(totals, last))[0]
    return g.reshape_like(g.ScatterElements(flat, places, combined), x)


@simplifies("ScatterElements")
def scatter_by_adding(g: Builder, x: Value, indices: Value, updates: Value, *, node: Node) -> Value | None:
    """Sorting finds the last update of each element, and only its position is scattered."""
    if node.attrs.get("reduction", "none") != "none":
        return scatter_combining(g, x, indices, updates, node=node)
    flat, places = g.Reshape(x, [-1]), g.Reshape(numbers_along(g, x, indices, node.attrs.get("axis", 0)), [-1])
    count, size = g.dim(places, 0), g.dim(flat, 0)
    keys = g.TopK(g.Add(g.Mul(places, count), g.arange(count)), g.ints(count), largest=0)
    places, turns = g.Div(keys, count), g.Mod(keys, count)
    moves = g.Mul(g.Sub(g.Add(turns, size), places), g.cast(_ends_a_run(g, places), INT64))
    sources = g.ScatterElements(g.arange(size), places, moves, reduction="add")
    return g.reshape_like(g.Gather(g.Concat(flat, g.Reshape(updates, [-1]), axis=0), sources), x)
