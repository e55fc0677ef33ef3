"""Gathering, scattering and sampling that old opsets lack."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.operators.sampling import gathered
from ..._ir.primitives.value import BOOL, INT64, Node, Value
from .rules import before

_COMBINING = {"add": "Add", "mul": "Mul"}


@before(12, "GatherND")
def gather_by_batch(g: Builder, x: Value, indices: Value, *, node: Node) -> Value | None:
    if not (count := node.attrs.get("batch_dims")):
        return None
    column = g.ints([g.shape(indices, 0, -1), 1])
    batches = [g.Expand(g.along(g.arange(g.dim(x, axis)), axis, indices.rank), column) for axis in range(count)]
    return g.GatherND(x, g.concat([*batches, indices], indices.rank - 1))


@before(14, "Trilu")
def triangle(g: Builder, x: Value, diagonal: Value | None = None, *, node: Node) -> Value:
    edges = g.unsqueeze(g.Add(g.arange(g.dim(x, -2)), diagonal or 0), 1)
    outside = g.Less if node.attrs.get("upper", 1) else g.Greater
    return g.Where(outside(g.arange(g.dim(x, -1)), edges), 0, x)


@before(16, "GridSample")
def grid_sample(g: Builder, x: Value, grid: Value, *, node: Node) -> Value:
    """Lowerings ask it for nothing but bilinear sampling."""
    return gathered(g, x, grid, False, node.attrs.get("padding_mode", "zeros"), bool(node.attrs.get("align_corners")))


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


@before(16, "ScatterElements")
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
    is_last = g.Not(g.Equal(places, g.slice(g.concat([places, g.const([-1])], 0), 0, 1)))
    last = g.Gather(g.NonZero(is_last), 0)
    places = g.Gather(places, last)
    combined = g.node(combining, g.Gather(flat, places), g.Gather(totals, last))[0]
    return g.reshape_like(g.ScatterElements(flat, places, combined), x)
