"""Reshaping and splitting in the ways that old opsets lack."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.value import INT64, Node, Value
from .rules import before


@before(14, "Reshape")
def reshape_allowing_zero(g: Builder, x: Value, shape: Value, *, node: Node) -> Value | None:
    """A 0 used always to copy the operand's size, so an empty operand first gets its zeros in those places."""
    if not node.attrs.get("allowzero"):
        return None
    if not x.size and not (shape.items is not None and all(shape.items)):
        column = g.Reshape(x, g.Where(g.Equal(g.arange(g.dim(shape, 0)), 0), -1, 1))
        x = g.Expand(column, g.cast(g.Greater(g.Abs(shape), 0), INT64))
    return g.Reshape(x, shape)


@before(15, "Shape")
def part_of_shape(g: Builder, x: Value, *, node: Node) -> Value | None:
    return g.shape(x, node.attrs.get("start", 0), node.attrs.get("end")) if node.attrs else None


@before(13, "Split")
def split_at_computed_places(g: Builder, x: Value, sizes: Value | None = None, *, node: Node) -> list[Value] | None:
    if sizes is None or sizes.entry:
        return None
    parts, start = [], g.const([0])
    for at in range(len(node.outputs)):
        end = g.Add(start, g.slice(sizes, 0, at, at + 1))
        parts.append(g.slice(x, node.attrs.get("axis", 0), start, end))
        start = end
    return parts
