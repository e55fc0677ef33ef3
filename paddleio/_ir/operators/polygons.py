"""How far polygons overlap. Each is x1, y1, x2, y2... along the last axis, and need not be convex.

A polygon is taken as the signed sum of the areas under its edges. What two of them share is then a sum over pairs of
edges, which has no special case for shared edges or corners.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..lowering.builder import Builder
from ..primitives.value import INT32, INT64, Value

CORNERS = (4, 8, 12, 16)  # the numbers that Paddle knows


class Edges(NamedTuple):
    """Each field is [polygons, edges]."""

    x0: Value
    y0: Value
    x1: Value
    y1: Value

    def spread(self, g: Builder, axis: int) -> Edges:
        return Edges(*(g.unsqueeze(field, axis) for field in self))

    def steps(self, g: Builder) -> tuple[Value, Value]:
        return g.Sub(self.x1, self.x0), g.Sub(self.y1, self.y0)

    def height(self, g: Builder, x: Value) -> Value:
        """At an x within its span."""
        run, rise = self.steps(g)
        return g.Add(self.y0, g.Mul(rise, _ratio(g, g.Sub(x, self.x0), run)))


def _ratio(g: Builder, a: Value, b: Value) -> Value:
    """`a` where `b` is 0."""
    return g.Div(a, g.Where(g.Equal(b, 0), 1, b))


def _cross(g: Builder, a: tuple[Value, Value], b: tuple[Value, Value]) -> Value:
    return g.Sub(g.Mul(a[0], b[1]), g.Mul(a[1], b[0]))


def _edges(g: Builder, polygons: Value, corners: int) -> Edges:
    starts = 2 * np.arange(corners)
    ends = np.roll(starts, -1)
    return Edges(*(g.Gather(polygons, places, axis=1) for places in (starts, starts + 1, ends, ends + 1)))


def _area(g: Builder, edges: Edges) -> Value:
    heights = g.Sub(g.Add(edges.y0, edges.y1), g.Mul(g.slice(edges.y0, 1, 0, 1), 2))
    return g.Mul(g.Abs(g.reduce("Sum", g.Mul(edges.steps(g)[0], heights), [1])), 0.5)


def _crossings(g: Builder, edges: Edges) -> Value:
    """How far along each edge the polygon's other edges cross it, in order, and then 1s."""
    own, other = edges.spread(g, 2), edges.spread(g, 1)
    offset = g.Sub(other.x0, own.x0), g.Sub(other.y0, own.y0)
    turn = _cross(g, own.steps(g), other.steps(g))
    along_own, along_other = (_ratio(g, _cross(g, offset, each.steps(g)), turn) for each in (other, own))
    margin = g.Min(along_own, along_other, g.Sub(1, along_own), g.Sub(1, along_other))
    crosses = g.And(g.Greater(margin, 1e-5), g.Greater(g.Abs(turn), 0))
    most = g.reduce("Max", g.reduce("Sum", g.cast(crosses, INT64), [2]))
    return g.node("TopK", g.Where(crosses, along_own, 1), g.ints(g.Add(most, 1)), largest=0)[0]


def _untwisted(g: Builder, edges: Edges) -> Edges:
    """The edges, cut where they cross each other."""
    ends, own = _crossings(g, edges), edges.spread(g, 2)
    starts = g.slice(g.Pad(ends, [0, 0, 1, 0, 0, 0]), 2, 0, -1)
    run, rise = own.steps(g)
    fields = (g.Add(first, g.Mul(at, step)) for at in (starts, ends) for first, step in ((own.x0, run), (own.y0, rise)))
    return Edges(*(g.flatten(field, 1) for field in fields))


def _sides(g: Builder, edges: Edges) -> Value:
    """1 for an edge that has the inside below it, and -1 for the others. Each edge that is passed swaps the two."""
    own, other = edges.spread(g, 2), edges.spread(g, 1)
    middle = g.Mul(g.Add(own.x0, own.x1), 0.5)
    spans = g.Xor(g.Less(other.x0, middle), g.Less(other.x1, middle))
    heights, own_height, numbers = other.height(g, middle), own.height(g, middle), g.arange(g.dim(edges.x0, 1))
    is_earlier = g.Less(numbers, g.unsqueeze(numbers, 1))  # decides between edges that lie on each other
    is_above = g.Or(g.Greater(heights, own_height), g.And(g.Equal(heights, own_height), is_earlier))
    above = g.reduce("Sum", g.cast(g.And(spans, is_above), INT32), [2])
    return g.cast(g.Sub(1, g.Mul(g.Mod(above, 2), 2)), edges.x0.dtype)


def _area_between(g: Builder, a: Edges, b: Edges) -> Value:
    """Where both edges span the same x."""
    left = g.Max(g.Min(a.x0, a.x1), g.Min(b.x0, b.x1))
    right = g.Min(g.Max(a.x0, a.x1), g.Max(b.x0, b.x1))
    first, last = (g.Sub(a.height(g, x), b.height(g, x)) for x in (left, right))
    gaps = g.Add(g.Abs(first), g.Abs(last))
    saved_by_crossing = _ratio(g, g.Min(g.Mul(first, last), 0), gaps)
    area = g.Mul(g.Sub(right, left), g.Add(g.Mul(gaps, 0.5), saved_by_crossing))
    return g.Where(g.Less(left, right), area, 0)


class Polygons:
    """What can be worked out for each polygon alone is worked out once, outside any loop that compares them."""

    def __init__(self, g: Builder, polygons: Value, corners: int) -> None:
        self.g = g
        edges = _edges(g, polygons, corners)
        self.areas, self.edges = _area(g, edges), _untwisted(g, edges)
        self.sides = _sides(g, self.edges)
        self.bounds = [g.reduce(kind, field, [1]) for kind in ("Min", "Max") for field in (edges.x0, edges.y0)]

    def may_meet(self, a: Value, b: Value) -> Value:
        """`a` and `b` are numbers of polygons, here and below."""
        g = self.g
        ours, theirs = ([g.Gather(bound, each) for bound in self.bounds] for each in (a, b))
        gaps = (g.Sub(low[axis], high[axis + 2]) for low, high in ((ours, theirs), (theirs, ours)) for axis in (0, 1))
        return g.LessOrEqual(g.Max(*gaps), 0)

    def overlap(self, a: Value, b: Value) -> Value:
        """Intersection over union."""
        g = self.g
        ours, theirs = (Edges(*(g.Gather(field, each) for field in self.edges)) for each in (a, b))
        signs = g.Mul(g.unsqueeze(g.Gather(self.sides, a), 2), g.unsqueeze(g.Gather(self.sides, b), 1))
        between = _area_between(g, ours.spread(g, 2), theirs.spread(g, 1))
        shared = g.Mul(g.reduce("Sum", g.Mul(signs, between), [1, 2]), -0.5)
        areas = g.Gather(self.areas, a), g.Gather(self.areas, b)
        # What rounding leaves of the sum for polygons that lie apart must not count at a threshold of 0.
        is_real = g.And(g.Greater(g.Min(*areas), 0), g.Greater(shared, g.Mul(g.Max(*areas), 1e-5)))
        return g.Where(is_real, g.Div(shared, g.Sub(g.Add(*areas), shared)), 0)
