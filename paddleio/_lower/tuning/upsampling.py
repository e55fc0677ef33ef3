"""Doing at low resolution the work that follows an enlargement."""

from __future__ import annotations

import numpy as np

from ..value import FLOAT32, Node, Value
from .matching import Matcher, blocked, conv_of, is_image

POINTWISE = ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid")
# Two neighbouring results of a 3-tap filter on a doubled signal see the same two samples: [result, sample, tap].
_TAPS = np.array([[[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]]], FLOAT32)


def _unfolded(m: Matcher, value: Value | None) -> tuple[Value, int] | None:
    node = m.maker(value, "DepthToSpace")
    if node and node.inputs[0] and node.attrs.get("mode") == "CRD":
        return node.inputs[0], node.attrs["blocksize"]
    return None


def transposed_conv(m: Matcher, node: Node) -> Value | None:
    """One whose windows just touch is a pointwise Conv and a DepthToSpace. A second one joins the first."""
    conv = conv_of(node, "ConvTranspose")
    size = conv.strides[0] if conv else 0
    if not conv or size < 2 or {*conv.weight.shape[2:], *conv.strides} != {size} or any(conv.pads):
        return None
    x, outer = _unfolded(m, conv.x) or (conv.x, 1)
    outputs = len(conv.bias) * size**2
    if blocked(outputs * outer**2) > blocked(outputs):  # the zeros of the joined weight would cost time
        x, outer = conv.x, 1
    same = np.eye(outer, dtype=FLOAT32)
    weight = np.einsum("iokl,ya,xb->oykxliab", conv.weight, same, same).reshape(outputs * outer**2, -1, 1, 1)
    y = m.conv(x, weight, np.repeat(conv.bias, (size * outer) ** 2))
    return m.g.DepthToSpace(y, blocksize=size * outer, mode="CRD")


def activation_first(m: Matcher, node: Node) -> Value | None:
    """Before a DepthToSpace, it fuses with the Conv."""
    if not (unfolded := _unfolded(m, node.inputs[0])):
        return None
    y = m.g.node(node.type, unfolded[0], **node.attrs)[0]
    return m.g.DepthToSpace(y, blocksize=unfolded[1], mode="CRD")


def _halved(m: Matcher, value: Value | None) -> Value | None:
    """What `value` would be at half its size, if it comes from repeating each pixel an even number of times."""
    node = m.maker(value, "Resize")
    nearest = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    if not node or {"mode": "nearest", **node.attrs} != nearest or len(node.inputs) != 3 or not node.inputs[2]:
        return None
    factors = node.inputs[2].items or []
    if factors[:2] != [1, 1] or not all(factor in (2, 4, 8, 16) for factor in factors[2:]):
        return None
    halves = [1, 1, factors[2] / 2, factors[3] / 2]
    return node.inputs[0] if max(halves) == 1 else m.g.Resize(node.inputs[0], None, halves, **node.attrs)


def conv_of_enlarged(m: Matcher, node: Node) -> Value | None:
    """A 3x3 Conv of doubled images, which may be joined to others, needs four products for each result, not nine."""
    if not m.maker(node.inputs[0], "Concat", "Resize"):
        return None
    conv, concat = conv_of(node), m.maker(node.inputs[0], "Concat")
    if not conv or (conv.weight.shape[2:], conv.strides, conv.pads) != ((3, 3), [1, 1], [1] * 4):
        return None
    parts = [part for part in concat.inputs if part] if concat and concat.attrs["axis"] in (1, -3) else [conv.x]
    if not all(map(is_image, parts)):
        return None
    halves = [_halved(m, part) for part in parts]
    is_halved = np.repeat([half is not None for half in halves], [part.static(1) for part in parts])
    if is_halved.sum() < 48 or is_halved.mean() < 0.5:  # too little to pay for rearranging the result
        return None
    g = m.g
    weight = np.einsum("oikl,yak,xbl->oyxiab", conv.weight[:, is_halved], _TAPS, _TAPS, optimize=True)
    low = g.concat([half for half in halves if half], 1)
    y = m.conv(low, weight.reshape(4 * len(conv.bias), -1, 2, 2), np.repeat(conv.bias, 4), pads=[1] * 4)
    y = g.slice(g.DepthToSpace(y, blocksize=2, mode="CRD"), [2, 3], [1, 1], [-1, -1])
    if rest := [part for part, half in zip(parts, halves, strict=True) if not half]:
        y = g.Add(m.conv(g.concat(rest, 1), conv.weight[:, ~is_halved], pads=[1] * 4), y)
    return y
