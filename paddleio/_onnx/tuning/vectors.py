"""Convolutions of single pixels, as in a squeeze-and-excitation gate, are products of a matrix and a vector."""

from __future__ import annotations

from ..._ir.primitives.value import Node, Value
from .matching import Tuner, conv_of


def _as_rows(m: Tuner, x: Value) -> Value:
    node = m.maker(x, "Unsqueeze")
    if node and (rows := node.inputs[0]) and rows.shape == x.dims[:2]:
        return rows
    if node := m.sole_maker(x, "GlobalAveragePool"):
        return m.g.ReduceMean(node.inputs[0], axes=[2, 3], keepdims=0)
    return m.g.Flatten(x)


def conv_of_pixel(m: Tuner, node: Node) -> Value | None:
    x = node.inputs[0]
    conv = conv_of(node) if x and x.shape and x.shape[2:] == (1, 1) else None
    if not conv or not conv.is_pointwise:
        return None
    y = m.g.Gemm(_as_rows(m, conv.x), conv.weight[:, :, 0, 0], conv.bias, transB=1)
    return m.g.unsqueeze(y, 2, 3)


def activation_of_rows(m: Tuner, node: Node) -> Value | None:
    """Next to the Gemm, it fuses with it."""
    unsqueeze = m.sole_maker(node.inputs[0], "Unsqueeze")
    if not unsqueeze or not m.sole_maker(unsqueeze.inputs[0], "Gemm"):
        return None
    return m.g.Unsqueeze(m.g.node(node.type, unsqueeze.inputs[0], **node.attrs)[0], *unsqueeze.inputs[1:])
