"""Keeping images channels-last from one integer kernel to the next."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT32, Node, Value
from ..tuning.channels import gated_residual
from ..tuning.matching import Tuner

_TO_LAST, _TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
_ELEMENTWISE = """Add Clip DequantizeLinear Div HardSigmoid LeakyRelu Mul QuantizeLinear Relu Sigmoid Sub Tanh
com.microsoft:QLinearAdd"""


def _held_last(r: Rewriter, value: Value | None) -> Value | None:
    node = r.maker(value, "Transpose")
    return node.inputs[0] if node and list(node.attrs["perm"]) == _TO_FIRST else None


def channels_last(r: Rewriter, value: Value) -> Value:
    return _held_last(r, value) or r.g.Transpose(value, perm=_TO_LAST)


def channels_first(r: Rewriter, value: Value) -> Value:
    return r.g.Transpose(value, perm=_TO_FIRST)


def _cancelled(r: Rewriter, node: Node) -> Value | None:
    return _held_last(r, node.inputs[0]) if list(node.attrs["perm"]) == _TO_LAST else None


def _follow(r: Rewriter, node: Node) -> Value | None:
    """An operator whose operands are images and single numbers takes the layout of any image that is channels-last."""
    operands, (result,) = [value for value in node.inputs if value], node.outputs
    if result.shape is None or any(value.shape is None or (value.rank != 4 and value.size != 1) for value in operands):
        return None
    images = [value for value in operands if value.size != 1 and value.dims[2:] != (1, 1)]  # gates have no say
    if not any(_held_last(r, value) for value in images or operands):
        return None
    attrs = {"axis": _TO_LAST.index(node.attrs["axis"] % 4)} if node.type == "Concat" else node.attrs
    moved = [channels_last(r, value) if value and value.rank == 4 else value for value in node.inputs]
    y = Value(r.g.fresh_name(node.type), result.dtype, tuple(result.dims[axis] for axis in _TO_LAST))
    r.g.main.nodes.append(Node(node.type, moved, [y], attrs, node.origin))
    return channels_first(r, y)


def _mean(r: Rewriter, node: Node) -> Value | None:
    """As a product, which is ten times as fast as ReduceMean."""
    g, x = r.g, _held_last(r, node.inputs[0])
    if not x or x.dtype != FLOAT32 or not x.dims[3]:
        return None
    pixels = g.flatten(x, 1, 2)
    count = g.dim(pixels, 1)
    shares = g.Expand(g.Div(1, g.cast(count, FLOAT32)), g.ints([1, count]))
    return channels_first(r, g.unsqueeze(g.MatMul(shares, pixels), 1).typed([x.dims[0], 1, 1, x.dims[3]]))


def _enlarged(r: Rewriter, node: Node) -> Value | None:
    """Resize copies one element at a time in this layout."""
    g, x, scales = r.g, _held_last(r, node.inputs[0]), [*node.inputs, None, None][2]
    if not x or not scales or not scales.entry or node.attrs.get("mode") != "nearest":
        return None
    factors = np.asarray(scales.const)
    if factors[:2].tolist() != [1, 1] or (factors % 1).any():
        return None
    high, wide = map(int, factors[2:])
    copies = g.Expand(g.unsqueeze(x, 2, 4), g.ints([1, 1, high, 1, wide, 1]))
    y = g.reshape(copies, g.Mul(g.shape(x), [1, high, wide, 1]), allowzero=True)
    return channels_first(r, y.typed([node.outputs[0].dims[axis] for axis in _TO_LAST]))


class _Mover(Rewriter):
    def __init__(self, g: TensorOps) -> None:
        super().__init__(g)
        self.convolved = {x.name for node in g.main.nodes if node.type == "Conv" and (x := node.inputs[0])}


def _unless_convolved(r: _Mover, node: Node) -> Value | None:
    """For a float convolution, the codes are the cheaper ones to transpose."""
    return None if node.type == "DequantizeLinear" and node.outputs[0].name in r.convolved else _follow(r, node)


def keep_channels_last(g: TensorOps) -> None:
    drop_unused(g.main)
    Tuner(g).rewrite([("Add", gated_residual)], main_only=True)  # which knows only channels first
    drop_unused(g.main)
    rules = (
        (f"{_ELEMENTWISE} Concat", _unless_convolved),
        ("Transpose", _cancelled),
        ("GlobalAveragePool", _mean),
        ("Resize", _enlarged),
    )
    _Mover(g).rewrite(rules, main_only=True)
    drop_unused(g.main)
