"""Scaling and mixing channels in fewer passes over an image."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.value import FLOAT32, Node, Value
from .matching import Conv, Tuner, conv_of, either_order, is_image, number_in

_EPSILON = 2.0**-16  # so that 1 - epsilon is exact


def _with_number(node: Node | None) -> tuple[Value, float] | None:
    for x, other in either_order(node) if node else ():
        if is_image(x) and (number := number_in(other)) is not None:
            return x, number
    return None


def _follows_conv(m: Tuner, x: Value) -> bool:
    """Whether a Conv makes it, with or without an activation. The Mul is that of a hard swish."""
    if activation := m.maker(x, "Relu", "Clip", "LeakyRelu", "Mul"):
        return bool(m.maker(activation.inputs[0], "Conv"))
    return bool(m.maker(x, "Conv"))


def shift_as_batch_norm(m: Tuner, node: Node) -> Value | None:
    """ONNX Runtime leaves its blocked layout to add a number, but not for a batch norm."""
    if not (added := _with_number(node)):
        return None
    x, factor = _with_number(m.sole_maker(added[0], "Mul")) or (added[0], 1.0)
    if not _follows_conv(m, x) or x.dims[2:] == (1, 1):
        return None
    vectors = (np.full(x.static(1), value, FLOAT32) for value in (factor, added[1], 0, 1 - _EPSILON))
    return m.g.BatchNormalization(x, *vectors, epsilon=_EPSILON)


def _is_gate(value: Value, x: Value) -> bool:
    return is_image(x) and is_image(value) and value.dims[1:] == (x.dims[1], 1, 1) != x.dims[1:]


def _widening(m: Tuner, value: Value | None) -> Conv | None:
    conv = conv_of(m.maker(value, "Conv"))
    return conv if conv and conv.is_pointwise and conv.weight.shape[0] >= 2 * conv.weight.shape[1] else None


def pool_before_widening(m: Tuner, node: Node) -> Value | None:
    conv = _widening(m, node.inputs[0])
    return conv and m.conv(m.g.GlobalAveragePool(conv.x), conv.weight, conv.bias)


def gated_residual(m: Tuner, node: Node) -> Value | None:
    """x + x * gate is x * (1 + gate). If a widening Conv makes x, the gate goes on its weight, one for each image."""
    g = m.g
    for x, other in either_order(node):
        product = m.sole_maker(other, "Mul")
        for same, gate in either_order(product) if product else ():
            if same.name == x.name and _is_gate(gate, x):
                gate, conv = g.Add(gate, 1.0), _widening(m, x)
                if not conv or conv.bias.any() or m.uses[x.name] > 3:
                    return g.Mul(x, gate)
                weight = g.Mul(g.squeeze(gate, 3), conv.weight[:, :, 0, 0])
                y = g.MatMul(weight, g.flatten(conv.x, 2))
                y = g.Reshape(y, g.ints([0, 0, g.shape(conv.x, 2)]))
                m.widened[y.name] = conv.x, weight
                return y
    return None


def merged_pointwise(m: Tuner, node: Node) -> Value | None:
    """Two pointwise Convs with nothing between them, where one is less work."""
    first = conv_of(m.sole_maker(node.inputs[0], "Conv"))
    second = first and conv_of(node)
    if not first or not second or not first.is_pointwise or not second.is_pointwise:
        return None
    a, b = first.weight[:, :, 0, 0], second.weight[:, :, 0, 0]
    if len(b) * a.shape[1] > a.size + b.size:
        return None
    return m.conv(first.x, np.einsum("om,mi->oi", b, a)[:, :, None, None], (b * first.bias).sum(1) + second.bias)
