"""Operators on axes, spelt so that every runtime knows the rank of their results."""

from __future__ import annotations

from ..rewriting import Rewriter
from ..value import Node, Value


def one_axis_at_a_time(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4 adds no more than one."""
    x, axes = node.inputs
    if not x or x.shape is None or not axes or not axes.entry:
        return None
    places = sorted(axis % node.outputs[0].rank for axis in r.g.known(axes, "axes"))
    for axis in places:
        x = r.g.Unsqueeze(x, [axis])
    return x


def reduction_of_named_axes(r: Rewriter, node: Node) -> Value | None:
    x = node.inputs[0]
    if not x or x.shape is None or len(node.inputs) > 1 or "axes" in node.attrs:
        return None
    if x.rank:
        return r.g.node(node.type, x, axes=list(range(x.rank)), **node.attrs)[0]
    return r.g.scalar(r.g.node(node.type, r.g.reshape(x, [1]), axes=[0])[0])


def top_k(r: Rewriter, node: Node) -> list[Value] | None:
    """OpenVINO has to see that k is one number."""
    x, k = node.inputs
    return None if not k or k.entry or r.maker(k, "Reshape") else r.g.node("TopK", x, r.g.Reshape(k, [1]), **node.attrs)
