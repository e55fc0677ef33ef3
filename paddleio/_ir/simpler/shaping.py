"""Measuring, reshaping, cutting and padding."""

from __future__ import annotations

from ..primitives.shorthands import TensorOps
from ..primitives.value import Node, Value
from .rules import simplifies


@simplifies("Shape")
def part_of_shape(g: TensorOps, x: Value, *, node: Node) -> Value | None:
    return g.shape(x, node.attrs.get("start", 0), node.attrs.get("end")) if node.attrs else None


@simplifies("Size")
def count(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.reduce("Prod", g.shape(x))


@simplifies("Flatten")
def as_matrix(g: TensorOps, x: Value, *, node: Node) -> Value:
    axis = node.attrs.get("axis", 1)
    sides = (g.shape(x, 0, axis), g.shape(x, axis))
    return g.reshape(x, [1 if side.size == 0 else g.ReduceProd(side) for side in sides], allowzero=True)


@simplifies("Split")
def slices(g: TensorOps, x: Value, sizes: Value | None = None, *, node: Node) -> list[Value]:
    axis, parts, start = node.attrs.get("axis", 0), [], g.const([0])
    sizes = sizes or g.ints([g.Div(g.dim(x, axis), len(node.outputs))] * len(node.outputs))
    for at in range(len(node.outputs)):
        end = g.Add(start, g.slice(sizes, 0, at, at + 1))
        parts.append(g.slice(x, axis, start, end))
        start = end
    return parts


@simplifies("Tile")
def tiled(g: TensorOps, x: Value, repeats: Value, *, node: Node) -> Value:
    for axis, times in enumerate(g.elements(repeats.typed([x.rank]))):
        if times != 1:
            x = g.Gather(x, g.Mod(g.arange(g.Mul(g.dim(x, axis), times)), g.dim(x, axis)), axis=axis)
    return x


@simplifies("Pad")
def padded(g: TensorOps, x: Value, pads: Value, value: Value | None = None, *, node: Node) -> Value:
    mode, sides = node.attrs.get("mode", "constant"), g.elements(pads.typed([2 * x.rank]))
    for axis, (before, after) in enumerate(zip(sides[: x.rank], sides[x.rank :], strict=True)):
        if before == after == 0:
            continue
        if mode == "constant" and isinstance(before, int) and isinstance(after, int) and min(before, after) >= 0:
            parts = [_margin(g, x, axis, before, value), x, _margin(g, x, axis, after, value)]
            x = g.concat([part for part in parts if part], axis)
            continue
        size = g.dim(x, axis)
        places, last = g.Range(g.Neg(before), g.Add(size, after), 1), g.Sub(size, 1)
        if mode == "constant":
            x = g.Concat(x, _margin(g, x, axis, 1, value), axis=axis)
            places = g.Where(g.Less(places, 0), size, g.Min(places, size))
        elif mode == "reflect":
            places = g.Sub(last, g.Abs(g.Sub(g.Abs(places), last)))
        x = g.Gather(x, g.Max(places if mode == "constant" else g.Min(places, last), 0), axis=axis)
    return x


def _margin(g: TensorOps, x: Value, axis: int, width: int, value: Value | None) -> Value | None:
    return g.full([g.shape(x, 0, axis), width, g.shape(x, axis + 1)], value or 0, x.dtype) if width else None


@simplifies("SpaceToDepth")
def space_to_depth(g: TensorOps, x: Value, *, node: Node) -> Value:
    size, (batch, channels, *image) = node.attrs["blocksize"], g.elements(g.shape(x))
    height, width = (g.Div(each, size) for each in image)
    blocks = g.transpose(g.reshape(x, [batch, channels, height, size, width, size], allowzero=True), [0, 3, 5, 1, 2, 4])
    return g.reshape(blocks, [batch, g.Mul(channels, size * size), height, width], allowzero=True)


@simplifies("DepthToSpace")
def depth_to_space(g: TensorOps, x: Value, *, node: Node) -> Value:
    """Lowerings ask it for nothing but the mode CRD."""
    size, (batch, depth, height, width) = node.attrs["blocksize"], g.elements(g.shape(x))
    channels = g.Div(depth, size * size)
    blocks = g.transpose(g.reshape(x, [batch, channels, size, size, height, width], allowzero=True), [0, 1, 4, 2, 5, 3])
    return g.reshape(blocks, [batch, channels, g.Mul(height, size), g.Mul(width, size)], allowzero=True)
