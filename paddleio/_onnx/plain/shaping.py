"""Operators on axes, spelt so that every runtime knows the rank of their results."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.folding import ELEMENTWISE
from ..._ir.primitives.rewriting import Rewriter, bodies
from ..._ir.primitives.value import Node, Value
from ..._ir.simpler import shaping
from .sizes import SizeTracker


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


def sum_of_two_axes(r: Rewriter, node: Node) -> Value | None:
    """ncnn, which needs fixed sizes, adds up nothing if a single axis comes as an operand."""
    g, x, axes = r.g, node.inputs[0], list(node.attrs.get("axes", ()))
    if g.opset < 13 or not x or not x.size or x.dtype.kind != "f" or len(axes) != 1:
        return None
    y = g.ReduceSum(g.unsqueeze(x, x.rank), **{**node.attrs, "axes": [x.axis(axes[0]), x.rank]})
    return g.squeeze(y, x.rank) if node.attrs.get("keepdims", 1) else y


def top_k(r: Rewriter, node: Node) -> list[Value] | None:
    """OpenVINO has to see that k is one number."""
    x, k = node.inputs
    return None if not k or k.entry or r.maker(k, "Reshape") else r.g.node("TopK", x, r.g.Reshape(k, [1]), **node.attrs)


def size(r: Rewriter, node: Node) -> Value | None:
    """MNN works it out on converting, before the free sizes are known."""
    x = node.inputs[0]
    return x and r.g.ReduceProd(r.g.shape(x), axes=[0], keepdims=0)


def _starts_with_batch(r: Rewriter, vector: Value | None, x: Value) -> bool:
    """Whether its first element is the first size of `x`."""
    if node := r.maker(vector, "Shape"):
        return bool(node.inputs[0] and node.inputs[0].name == x.name)
    if node := r.maker(vector, "Slice", "Gather"):
        starts_at_front = bool(node.inputs[1] and node.inputs[1].items == [0]) and len(node.inputs) < 5
        return starts_at_front and node.outputs[0].size != 0 and _starts_with_batch(r, node.inputs[0], x)
    node = r.maker(vector, "Concat", "Cast", "Reshape", "Unsqueeze")
    return bool(node and _starts_with_batch(r, node.inputs[0], x))


def reshape_by_constant(r: SizeTracker, node: Node) -> Value | None:
    """0 for the batch and -1 for one more free size need no arithmetic on shapes, which NPU toolchains cannot do."""
    x, target = node.inputs
    if not x or not target or not target.items or not all(dim is None or dim > 0 for dim in target.items[1:]):
        return None
    first, *rest = target.items
    copies_batch = (first == 0 and not node.attrs) or (first is None and _starts_with_batch(r, target, x))
    if target.entry or not copies_batch or rest.count(None) > 1 or (None in rest and r.has_empty_batches):
        return None
    return r.g.Reshape(x, [0, *(dim or -1 for dim in rest)])


def without_allowzero(r: Rewriter, node: Node) -> Value | None:
    x, target = node.inputs
    needless = node.attrs.get("allowzero") and target and target.items is not None and all(target.items)
    return r.g.Reshape(x, target) if needless else None


def empty_constants(r: Rewriter, node: Node) -> None:
    """OpenVINO reads one as a single number, so it is made at run time."""
    for at, x in enumerate(node.inputs):
        if x and x.entry and not x.entry.size:
            node.inputs[at] = r.g.unfolded("Expand", r.g.const(0, x.dtype), r.g.const(x.entry.shape), like=x)


def two_axes_at_a_time(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4 misplaces the elements of a third axis."""
    g, x, axes = r.g, node.inputs[0], sorted(node.attrs.get("axes", ()))
    if not x or not x.shape or not 2 < len(axes) < x.rank or (node.type == "ReduceMean" and x.dtype.kind != "f"):
        return None
    for at in range(len(axes), 0, -2):
        x = g.node(node.type, x, axes=axes[max(at - 2, 0) : at], keepdims=1)[0]
    return x if node.attrs.get("keepdims", 1) else g.squeeze(x, *axes)


def padding_of_two_axes(r: Rewriter, node: Node) -> Value | None:
    """MNN leaves the corners unset where it pads a third one."""
    g, (x, pads, *value) = r.g, node.inputs
    if not x or not x.shape or not pads or not (sides := pads.items):
        return None
    axes = [axis for axis in range(x.rank) if sides[axis :: x.rank] != [0, 0]]
    if len(axes) < 3:
        return None
    for at in range(0, len(axes), 2):
        chosen = [int(axis in axes[at : at + 2]) for axis in range(x.rank)]
        x = g.Pad(x, g.Mul(pads, chosen * 2), *value, **node.attrs)
    return x


def padding_by_value(r: Rewriter, node: Node) -> Value | None:
    """Whatever the value, MNN pads an empty tensor with zeros, and OpenCV 4 integers."""
    x, pads, value = [*node.inputs, None][:3]
    if not x or not pads or not value:
        return None
    fills_integers = x.size and x.dtype.kind == "i" and pads.entry and value.items != [0]
    if 0 not in (x.shape or ()) and not (fills_integers and node.attrs.get("mode", "constant") == "constant"):
        return None
    return shaping.padded(r.g, x, pads, value, node=node)


def own_states(r: Rewriter, node: Node) -> None:
    """OpenCV 5 overwrites the first states of a loop, though something else may read them."""
    for at, x in enumerate(node.inputs[2:], 2):
        if x and not x.sequence:
            node.inputs[at] = r.g.unfolded("Identity", x, like=x)


def own_shapes(g: Builder) -> None:
    """OpenCV 4 no longer takes a shape for a constant once arithmetic has read it."""
    nodes = [node for body in bodies(g.main) for node in body.nodes]
    operands = {x.name for node in nodes if node.type in ELEMENTWISE for x in node.inputs if x}
    for node in nodes:
        if node.type == "Reshape" and (shape := node.inputs[1]) and shape.entry and shape.name in operands:
            node.inputs[1] = g.weight("shape", shape.entry)


def join_of_nothing(r: Rewriter, node: Node) -> Value | None:
    """ncnn takes an empty slice for the whole, as in a roll by 0."""
    axis = node.attrs["axis"]
    parts = [x for x in node.inputs if x and not (x.shape and x.shape[axis] == 0)]
    return r.g.concat(parts, axis) if 0 < len(parts) < len(node.inputs) else None
