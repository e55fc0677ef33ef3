"""Selecting and scattering."""

from __future__ import annotations

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import INT32, INT64, Node, Value
from ..._ir.simpler import indexing

_MAY_VANISH = "Add Cast Div Expand Identity Mul Slice Sub".split()  # where ONNX Runtime finds that they do nothing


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
