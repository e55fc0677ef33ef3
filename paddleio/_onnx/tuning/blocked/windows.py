"""Convolutions and pools on blocked images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._dtypes import Array
from ...._ir.primitives.value import FLOAT32, Node, Value
from ..matching import is_image
from .filters import Filter
from .layout import Blocker, Size, sizes_of, slid


def _slid_sizes(sizes: Sequence[Size], kernel: Sequence[int], attrs: dict[str, Any]) -> tuple[Size, ...]:
    pads, strides, dilations = attrs.get("pads", [0] * 4), attrs.get("strides", [1, 1]), attrs.get("dilations", [1, 1])
    margins = [(kernel[axis] - 1) * dilations[axis] + 1 - pads[axis] - pads[axis + 2] for axis in (0, 1)]
    return (sizes[0], *map(slid, sizes[1:], margins, strides))


def _filled_bias(m: Blocker, bias: Value) -> Value:
    if not (channels := bias.static(0)) % m.block:
        return bias
    return m.g.const(np.take(np.asarray(bias.const), np.arange(m.filled(channels)), mode="clip"), FLOAT32)


def _is_constant_bias(bias: Value | None, y: Value) -> bool:
    return not bias or (bias.entry is not None and bias.shape == y.dims[1:2])


def conv(m: Blocker, node: Node) -> Value | None:
    x, weight, bias = (*node.inputs, None)[:3]
    y, attrs = node.outputs[0], node.attrs
    if not x or not x.shape or not is_image(y) or attrs.get("auto_pad"):
        return None
    if not weight or not weight.entry or not weight.size or not _is_constant_bias(bias, y):
        return None
    outputs, inputs, *kernel = weight.entry.shape
    groups = attrs.get("group", 1)
    if groups == 1 and inputs < m.block and not m.twin(x):  # one kernel reads a few plain channels directly
        source, sizes, input_block = x, sizes_of(x), 1
    else:
        is_depthwise = inputs == 1 and outputs == groups > 1
        if groups > 1 and not is_depthwise and (inputs % m.block or outputs % (groups * m.block)):
            return None
        if x.dims[1] is None:  # filling up would hide a wrong number of channels
            x = m.g.Reshape(x, [0, inputs * groups, 0, 0])
        (source, sizes), input_block = m.blocked(x), 1 if is_depthwise else m.block
        attrs = {**attrs, "group": m.filled(groups) if is_depthwise else groups}
    operands = [source, m.g.weight(weight.name, Filter(weight, input_block, m.block))]
    operands += [_filled_bias(m, bias)] if bias else []
    return m.plain(m.add("Conv", operands, m.shape_for(y), **attrs), y, _slid_sizes(sizes, kernel, attrs))


def scaled_channels(m: Blocker, x: Value, factors: Array, shifts: Array) -> Value | None:
    """As a depthwise convolution, which also takes an activation."""
    weight, bias = m.g.const(factors.reshape(-1, 1, 1, 1), FLOAT32), m.g.const(shifts, FLOAT32)
    return conv(m, Node("Conv", [x, weight, bias], [x], {"group": len(factors)}))


def batch_norm(m: Blocker, node: Node) -> Value | None:
    x, *vectors = node.inputs
    if not x or not m.twin(x) or len(node.outputs) > 1 or node.attrs.get("training_mode"):
        return None
    if not all(each and each.entry and each.shape == x.dims[1:2] for each in vectors):
        return None
    scale, shift, mean, variance = (np.asarray(each.const) for each in vectors if each)
    with np.errstate(all="ignore"):
        factors = scale / np.sqrt(variance + np.float32(node.attrs.get("epsilon", 1e-5)))
        return scaled_channels(m, x, factors, shift - mean * factors)


def pool(m: Blocker, node: Node) -> Value | None:
    twin, y, attrs = m.twin(node.inputs[0]), node.outputs[0], node.attrs
    if not twin or len(node.outputs) > 1 or attrs.get("auto_pad") or attrs.get("ceil_mode"):
        return None
    kernel = attrs.get("kernel_shape")
    sizes = _slid_sizes(twin.sizes, kernel, attrs) if kernel else (twin.sizes[0], 1, 1)
    return m.plain(m.add(node.type, [twin.value], m.shape_for(y), **attrs), y, sizes)
