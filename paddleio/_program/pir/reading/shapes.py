"""Operators that reshape, join, split and repeat tensors."""

from __future__ import annotations

from ...._dtypes import VarType
from .builder import Builder, Untranslatable, constant_of, flattened
from .document import Node, Value
from .rules import by_form, take, translates


@translates("shape shape64", "shape")
def _shape(b: Builder, node: Node) -> None:
    (x,), (out,) = node.inputs, node.outputs
    if out.data_type is VarType.INT32:
        b.emit("shape", {"Input": x}, {"Out": out})
    else:
        widen(b, b.shape_of(x), out)


def widen(b: Builder, sizes: Value, out: Value) -> None:
    """Paddle 3 keeps sizes as int64, and the slots that take them want int32: let them skip the cast."""
    b.cast(sizes, out.data_type, out)
    if out.is_final:
        out.narrow = sizes


@translates("repeat_interleave repeat_interleave_with_tensor_index", "repeat_interleave")
def _repeat_interleave(b: Builder, node: Node) -> None:
    """Paddle 2 writes out of bounds for a negative axis."""
    node.attrs["axis"] = range(len(node.inputs[0].dims))[take(node, "axis")]
    node.attrs.pop("output_size", None)
    by_form(b, node)


@translates("stack")
def _stack(b: Builder, node: Node) -> None:
    items, out = flattened(node.inputs[0]), node.outputs[0]
    by_form(b, node)
    if out.is_final and all(item.shape in ((), (1,)) and not item.root.changes for item in items):
        out.parts = list(items)
        out.constant = constant_of(out)


@translates("expand_as", "expand_v2")
def _expand_as(b: Builder, node: Node) -> None:
    """`target_shape` is only what was known of the other tensor when the program was written."""
    (x, other), (out,) = node.inputs, node.outputs
    target = take(node, "target_shape")
    if other is not None and other.dims:
        b.expand(x, b.shape_of(other), out)
    else:
        b.unary("expand_v2", x, out, shape=list(map(int, target)))


@translates("shape_broadcast", "elementwise_max")
def _shape_broadcast(b: Builder, node: Node) -> None:
    out = node.outputs[0]
    if any(len(shape.dims) != 1 or shape.dims[0] < 0 for shape in node.inputs):
        raise Untranslatable("shapes of unknown rank")
    rank = max(shape.dims[0] for shape in node.inputs)
    first, second = (_padded(b, b.cast(shape, out.data_type), rank) for shape in node.inputs)
    b.where(b.binary("equal", first, 1), second, first, out)


def _padded(b: Builder, shape: Value, rank: int) -> Value:
    if shape.dims[0] == rank:
        return shape
    ones = b.full(1, shape.data_type, (rank - shape.dims[0],))
    if not shape.dims[0]:
        return ones
    out = Value(shape.data_type, (rank,))
    b.emit("concat", {"X": [ones, shape]}, {"Out": out}, axis=0)
    return out
