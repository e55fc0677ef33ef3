"""Operators that reshape, join, split and repeat tensors."""

from __future__ import annotations

from ...._dtypes import VarType
from .document import Node
from .rules import by_form, take, translates
from .translator import Translator


@translates("shape shape64", "shape")
def _shape(b: Translator, node: Node) -> None:
    (x,), (out,) = node.inputs, node.outputs
    if out.data_type is VarType.INT32:
        b.make("shape", x, out=out)
    else:
        b.cast(b.shape_of(x), out.data_type, out)


@translates("repeat_interleave repeat_interleave_with_tensor_index", "repeat_interleave")
def _repeat_interleave(b: Translator, node: Node) -> None:
    """Paddle 2 writes out of bounds for a negative axis."""
    node.attrs["axis"] = range(len(node.inputs[0].dims))[take(node, "axis")]
    node.attrs.pop("output_size", None)
    by_form(b, node)


@translates("expand_as", "expand_v2")
def _expand_as(b: Translator, node: Node) -> None:
    """`target_shape` is only what was known of the other tensor when the program was written."""
    (x, other), (out,) = node.inputs, node.outputs
    target = take(node, "target_shape")
    if other is not None and other.dims:
        b.make("expand_v2", x, b.shape_of(other), out=out, shape=[])
    else:
        b.make("expand_v2", x, out=out, shape=list(map(int, target)))
