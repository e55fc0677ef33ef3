"""Doing at low resolution the work that follows an enlargement."""

from __future__ import annotations

import numpy as np

from ..._dtypes import Array
from ..._ir.primitives.value import END, FLOAT32, Node, Value
from .matching import NEAREST, Conv, Tuner, blocked, conv_of, either_order, is_image

POINTWISE = "Relu Sigmoid Tanh LeakyRelu HardSigmoid"
_MIN_CHANNELS = 48  # of an enlarged image; fewer do not pay for rearranging the result
# Two neighbouring results of a 3-tap filter on a doubled signal see the same two samples: [result, sample, tap].
_TAPS = np.array([[[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]]], FLOAT32)


def _unfolded(m: Tuner, value: Value | None) -> tuple[Value, int] | None:
    node = m.sole_maker(value, "DepthToSpace")
    if node and node.inputs[0] and node.attrs.get("mode") == "CRD":
        return node.inputs[0], node.attrs["blocksize"]
    return None


def transposed_conv(m: Tuner, node: Node) -> Value | None:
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


def activation_first(m: Tuner, node: Node) -> Value | None:
    """Before a DepthToSpace, it fuses with the Conv."""
    if not (unfolded := _unfolded(m, node.inputs[0])):
        return None
    y = m.g.node(node.type, unfolded[0], **node.attrs)[0]
    return m.g.DepthToSpace(y, blocksize=unfolded[1], mode="CRD")


def _halved(m: Tuner, value: Value | None) -> Value | None:
    """What `value` would be at half its size, if it comes from repeating each pixel an even number of times."""
    node = m.sole_maker(value, "Resize")
    if not node or node.attrs != NEAREST or len(node.inputs) != 3 or not node.inputs[2]:
        return None
    factors = node.inputs[2].items or []
    if factors[:2] != [1, 1] or not all(factor in (2, 4, 8, 16) for factor in factors[2:]):
        return None
    halves = [1, 1, factors[2] / 2, factors[3] / 2]
    return node.inputs[0] if max(halves) == 1 else m.g.Resize(node.inputs[0], None, halves, **node.attrs)


def _three_by_three(m: Tuner, node: Node, *after: str) -> Conv | None:
    conv = conv_of(node) if m.maker(node.inputs[0], *after) else None
    return conv if conv and (conv.weight.shape[2:], conv.strides, conv.pads) == ((3, 3), [1, 1], [1] * 4) else None


def _conv_of_doubled(m: Tuner, half: Value, weight: Array, bias: Array) -> Value:
    """A 3x3 Conv of a doubled image needs four products for each result, not nine."""
    weight = np.einsum("oikl,yak,xbl->oyxiab", weight, _TAPS, _TAPS, optimize=True)
    y = m.conv(half, weight.reshape(4 * len(bias), -1, 2, 2), np.repeat(bias, 4), pads=[1] * 4)
    return m.g.slice(m.g.DepthToSpace(y, blocksize=2, mode="CRD"), [2, 3], [1, 1], [-1, -1])


def conv_of_enlarged(m: Tuner, node: Node) -> Value | None:
    """The enlarged images may be joined to others, which get a Conv of their own."""
    conv, concat = _three_by_three(m, node, "Concat", "Resize"), m.sole_maker(node.inputs[0], "Concat")
    if not conv:
        return None
    parts = [part for part in concat.inputs if part] if concat and concat.attrs["axis"] in (1, -3) else [conv.x]
    if not all(map(is_image, parts)):
        return None
    halves = [_halved(m, part) for part in parts]
    is_halved = np.repeat([half is not None for half in halves], [part.static(1) for part in parts])
    if is_halved.sum() < _MIN_CHANNELS or is_halved.mean() < 0.5:
        return None
    y = _conv_of_doubled(m, m.g.concat([half for half in halves if half], 1), conv.weight[:, is_halved], conv.bias)
    if rest := [part for part, half in zip(parts, halves, strict=True) if not half]:
        y = m.g.Add(m.conv(m.g.concat(rest, 1), conv.weight[:, ~is_halved], pads=[1] * 4), y)
    return y


def conv_of_pyramid_level(m: Tuner, node: Node) -> Value | None:
    """A level of a feature pyramid is the level above, doubled, plus a few channels widened. Each is cheap alone."""
    g, conv, add = m.g, _three_by_three(m, node, "Add"), m.sole_maker(node.inputs[0], "Add")
    if not conv or not add or (channels := conv.weight.shape[1]) < _MIN_CHANNELS:
        return None
    for lateral, above in either_order(add):
        if lateral.name not in m.widened or not is_image(above) or not lateral.dims[1] == above.dims[1] == channels:
            continue
        x, widening = m.widened[lateral.name]
        if 4 * x.static(1) > channels or not (half := _halved(m, above)):
            continue
        size = g.Mul(g.shape(half, 2), 2)
        padded = g.Pad(g.Expand(x, size), [0, 0, 1, 1] * 2)  # the Add may have broadcast it
        ends = (-2, -1, END)
        taps = [g.slice(padded, [2, 3], [row, col], [ends[row], ends[col]]) for row in range(3) for col in range(3)]
        weight = g.MatMul(np.ascontiguousarray(conv.weight.transpose(0, 2, 3, 1)).reshape(-1, channels), widening)
        weight = g.Reshape(weight, [0, len(conv.bias), 9 * x.static(1)])
        y = g.Reshape(g.MatMul(weight, g.flatten(g.concat(taps, 1), 2)), g.ints([0, 0, size]))
        return g.Add(y, _conv_of_doubled(m, half, conv.weight, conv.bias))
    return None


def depth_to_space(m: Tuner, node: Node) -> Value | None:
    """ONNX Runtime moves one axis at a time several times faster than it does all at once."""
    g, x, size = m.g, node.inputs[0], node.attrs["blocksize"]
    if not x or not is_image(x) or node.attrs.get("mode") != "CRD":
        return None
    channels, image = x.static(1) // size**2, g.shape(x, 2)
    y = g.Transpose(g.Reshape(x, g.ints([0, channels * size, size, g.ReduceProd(image)])), perm=[0, 1, 3, 2])
    y = g.Transpose(g.Reshape(y, g.ints([0, channels, size, g.Mul(image, [1, size])])), perm=[0, 1, 3, 2, 4])
    return g.Reshape(y, g.ints([0, channels, g.Mul(image, size)]))
