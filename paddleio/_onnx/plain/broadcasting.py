"""Repeating elements, which OpenCV 4 gets wrong in several ways. It needs fixed sizes, so free ones mostly stay."""

from __future__ import annotations

import functools

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import Node, Value
from .sizes import SizeTracker

_MOST_COPIES = 16


def tile(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4 repeats all that follows an axis which stays as it is, and that axis too."""
    g, (x, repeats) = r.g, node.inputs
    if not x or not x.shape or not repeats or not repeats.entry:
        return None
    counts = g.known(repeats, "repeats")
    if 0 in (*counts, *x.dims):  # ONNX Runtime drops an Expand to a constant size of 0
        return None
    if not any(times == 1 != x.dims[axis] and max(counts[axis:]) > 1 for axis, times in enumerate(counts)):
        return None
    for axis, times in enumerate(counts):
        if times <= _MOST_COPIES:
            x = g.concat([x] * times, axis)
        else:
            x = g.flatten(g.Expand(g.unsqueeze(x, axis), [times, *[1] * (x.rank - axis)]), axis, axis + 1)
    return x


def vectors_as_rows(r: SizeTracker, node: Node) -> Value | None:
    """OpenCV 4 takes some vectors for columns and some for rows."""
    g, (y,), operands = r.g, node.outputs, list(filter(None, node.inputs))
    if (y.size or 0) < 2 or r.computes_on_sizes(node) or not any(_is_vector(x) and not x.entry for x in operands):
        return None

    def as_row(x: Value) -> Value:
        shape = [*[1] * max(y.rank - 1, 1), x.size or -1]
        source = (flat := r.maker(x, "Reshape")) and flat.inputs[0]
        return g.reshape(source if source and source.shape == tuple(shape) else x, shape) if _is_vector(x) else x

    if node.type != "Expand":
        return g.reshape(g.node(node.type, *map(as_row, operands), **node.attrs)[0], _sizes(y))
    x, shape = operands
    return x if x.shape == y.shape else g.Expand(as_row(x), shape) if y.rank > 1 else None


def _is_vector(x: Value) -> bool:
    return len(x.shape or ()) == 1 and x.size != 1


def _sizes(x: Value) -> list[int]:
    return [x.static(axis) for axis in range(x.rank)]


def extreme_of_one_shape(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4 misplaces an operand that is repeated along a middle axis, and MNN takes no third one."""
    g, (y,), operands = r.g, node.outputs, list(filter(None, node.inputs))

    def whole(x: Value) -> Value:
        if not y.size or x.size in (None, 1) or x.rank < 3 or x.shape == y.shape:
            return x
        return g.Expand(x, _sizes(y))

    found = list(map(whole, operands))
    if len(found) < 3 and found == operands:
        return None
    return functools.reduce(lambda a, b: g.node(node.type, a, b)[0], found)


def gather_by_vector(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4 takes a vector of elements or of computed indices for a column, and so gives one more axis."""
    (y,), (x, indices) = node.outputs, node.inputs
    if not y.size or y.rank < 2 or not x or not indices or indices.entry or not any(map(_is_vector, (x, indices))):
        return None
    return r.g.Reshape(r.g.Gather(*node.inputs, **node.attrs), _sizes(y))


def expand_to_whole_shape(r: Rewriter, node: Node) -> Value | None:
    """ncnn lines up the wrong axes if the shape is the shorter, or if the operand gains a fourth axis."""
    (x, shape), (y,) = node.inputs, node.outputs
    if not x or not x.shape or not shape or not y.size or not (shape.size != y.rank or 2 < x.rank < y.rank):
        return None
    return r.g.Expand(r.g.unsqueeze(x, *range(y.rank - x.rank)), _sizes(y))


def scatter_into_column(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4 gives some vectors a second axis, and then finds that the ranks differ."""
    g, (y,), operands = r.g, node.outputs, list(filter(None, node.inputs))
    if not all(x.size and x.rank == 1 for x in operands):
        return None
    columns = (g.reshape(x, [*_sizes(x), 1]) for x in operands)
    return g.reshape(g.ScatterElements(*columns, **{**node.attrs, "axis": 0}), _sizes(y))
