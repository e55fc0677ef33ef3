"""Selecting and scattering."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import INT32, INT64, Node, Value
from ..._ir.simpler import indexing

_MAY_VANISH = "Add Cast Div Expand Identity Mul Slice Sub".split()  # where ONNX Runtime finds that they do nothing
_MOST_UPDATES = 1 << 12  # each costs 8 bytes of the file


def compress(r: Rewriter, node: Node) -> Value | None:
    """Few runtimes have it, and OpenVINO loses the rank."""
    x, mask = node.inputs
    return indexing.compress(r.g, x, mask, node=node) if x and mask else None


def gather_by_range(r: Rewriter, node: Node) -> Value | None:
    """ONNX Runtime makes a Slice of a Range and a Gather, and so misreads a negative bound."""
    x, indices = node.inputs
    source = indices
    while between := r.maker(source, *_MAY_VANISH):
        source = next((each for each in between.inputs if each and not each.entry), None)
    if not indices or not r.maker(source, "Range") or len(indices.shape or ()) != 1:
        return None
    return r.g.Gather(x, r.g.Reshape(indices, [-1]), **node.attrs)


def reducing_scatter(r: Rewriter, node: Node) -> Value | None:
    """MNN reads one attribute only, so the axis has to be the default one."""
    g, axis = r.g, node.attrs.get("axis", 0)
    if "reduction" not in node.attrs:
        return None
    operands = [g.move_axis(x, axis, 0) if axis else x for x in node.inputs if x]
    y = g.ScatterElements(*operands, reduction=node.attrs["reduction"])
    return g.move_axis(y, 0, axis) if axis else y


def where_of_one_shape(r: Rewriter, node: Node) -> Value | None:
    """MNN forgets to broadcast the last operand if the middle one needs none."""
    condition, chosen, other = node.inputs
    if not chosen or not other or 1 in (chosen.size, other.size):
        return None
    is_whole = other.size is not None and other.shape == node.outputs[0].shape  # a free size may turn out to be 1
    expanding = r.maker(other, "Expand")
    measuring = expanding and r.maker(expanding.inputs[1], "Shape")
    if is_whole or (measuring and measuring.inputs[0] and measuring.inputs[0].name == chosen.name):
        return None
    return r.g.Where(condition, chosen, r.g.Expand(other, r.g.shape(chosen)))


def triangle_of_integers(r: Rewriter, node: Node) -> Value | None:
    """Old ONNX Runtimes have it for int64, but not for the int32 that stands in for a mask."""
    g, (x, *diagonal) = r.g, node.inputs
    if not x or x.dtype != INT32:
        return None
    return g.cast(g.Trilu(g.cast(x, INT64), *diagonal, **node.attrs), INT32)


def scatter_of_many(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 5 takes no more updates than elements. The Gather keeps a wrong index out of the added ones."""
    g, (x, indices, updates), axis = r.g, node.inputs, node.attrs.get("axis", 0)
    if not x or not x.size or not indices or not indices.size or indices.static(axis) <= (size := x.static(axis)):
        return None
    if indices.static(axis) > _MOST_UPDATES:
        return None
    longer = g.Gather(x, np.minimum(np.arange(indices.static(axis)), size - 1), axis=axis)
    return g.slice(g.ScatterElements(longer, g.Gather(g.arange(size), indices), updates, **node.attrs), axis, 0, size)


def sum_of_integers(r: Rewriter, node: Node) -> Value | None:
    """MNN adds their bits as floats, which comes out right only for those that are not negative."""
    g, (x, indices, updates) = r.g, node.inputs
    if not x or not updates or x.dtype.kind != "i" or node.attrs.get("reduction") != "add":
        return None
    source = ((filling := r.maker(updates, "Expand")) and filling.inputs[0]) or updates
    if source.entry and np.all(np.asarray(source.const) >= 0):
        return None
    zeros, above = g.full(g.shape(x), 0, x.dtype), g.Where(g.Less(updates, 0), 0, updates)
    gains, losses = (g.ScatterElements(zeros, indices, part, **node.attrs) for part in (above, g.Sub(above, updates)))
    return g.Add(x, g.Sub(gains, losses))


def in_order_of_appearance(r: Rewriter, node: Node) -> list[Value] | None:
    """MNN always sorts."""
    if node.attrs.get("sorted", 1):
        return None
    g = r.g
    values, firsts, inverse, counts = g.node("Unique", *node.inputs, **{**node.attrs, "sorted": 1}, results=4)
    firsts, order = g.node("TopK", firsts, g.shape(firsts), axis=0, largest=0)
    places = g.ScatterElements(order, order, g.arange(g.dim(order, 0)))
    return [g.Gather(values, order), firsts, g.Gather(places, inverse), g.Gather(counts, order)]
