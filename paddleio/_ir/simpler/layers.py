"""Normalisations, and windows over volumes as windows over images."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..lowering.builder import Builder
from ..operators.pixels import unfold
from ..primitives.shorthands import TensorOps
from ..primitives.value import Node, Value
from .rules import simplifies

_USUAL_WINDOW = {"strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4}


def _standardised(g: TensorOps, x: Value, first_axis: int, node: Node) -> Value:
    axes = list(range(first_axis, x.rank))
    centred = g.Sub(x, g.ReduceMean(x, axes=axes, keepdims=1))
    variance = g.ReduceMean(g.Pow(centred, 2.0), axes=axes, keepdims=1)
    return g.Div(centred, g.Sqrt(g.Add(variance, node.attrs.get("epsilon", 1e-5))))


@simplifies("LayerNormalization")
def layer_norm(g: TensorOps, x: Value, scale: Value, bias: Value | None = None, *, node: Node) -> Value:
    y = g.Mul(_standardised(g, x, x.axis(node.attrs.get("axis", -1)), node), scale)
    return g.Add(y, bias) if bias else y


@simplifies("InstanceNormalization")
def instance_norm(g: TensorOps, x: Value, scale: Value, bias: Value, *, node: Node) -> Value:
    return g.Add(g.Mul(_standardised(g, x, 2, node), g.along(scale, 1, x.rank)), g.along(bias, 1, x.rank))


@simplifies("BatchNormalization")
def batch_norm(g: TensorOps, x: Value, *vectors: Value, node: Node) -> Value:
    scale, bias, mean, variance = (g.along(vector, 1, x.rank) for vector in vectors)
    return g.Add(g.Mul(g.Sub(x, mean), g.Div(scale, g.Sqrt(g.Add(variance, node.attrs["epsilon"])))), bias)


@simplifies("LRN")
def local_response(g: TensorOps, x: Value, *, node: Node) -> Value:
    size, planes = node.attrs["size"], g.reshape(g.Mul(x, x), [0, 1, g.dim(x, 1), -1])
    planes = g.Pad(planes, [0, 0, (size - 1) // 2, 0, 0, 0, size // 2, 0])
    means = g.reshape_like(g.AveragePool(planes, kernel_shape=[size, 1], strides=[1, 1]), x)
    return g.Mul(x, g.Pow(g.Add(g.Mul(means, node.attrs["alpha"]), node.attrs["bias"]), -node.attrs["beta"]))


@simplifies("GlobalAveragePool GlobalMaxPool")
def global_pool(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.reduce("Max" if node.type == "GlobalMaxPool" else "Mean", x, range(2, x.rank), keep=True)


def _window(node: Node, count: int, axes: Sequence[int | None]) -> dict[str, Any]:
    """The node's attributes for these of its `count` spatial axes. None is an axis that is left as it is."""

    def chosen(values: Sequence[int], neutral: int) -> list[int]:
        return [neutral if axis is None else values[axis] for axis in axes]

    attrs = dict(node.attrs)
    for name, neutral in (("kernel_shape", 1), ("strides", 1), ("dilations", 1), ("output_padding", 0)):
        if name in attrs:
            attrs[name] = chosen(attrs[name], neutral)
    if pads := attrs.get("pads"):
        attrs["pads"] = chosen(pads[:count], 0) + chosen(pads[count:], 0)
    return attrs


def _on_a_line(g: TensorOps, x: Value, *rest: Value | None, node: Node) -> Value:
    filters = [g.unsqueeze(rest[0], 2), *rest[1:]] if rest and rest[0] else []
    return g.squeeze(g.node(node.type, g.unsqueeze(x, 2), *filters, **_window(node, 1, [None, 0]))[0], 2)


@simplifies("AveragePool MaxPool")
def pool(g: TensorOps, x: Value, *, node: Node) -> Value | list[Value] | None:
    if len(node.outputs) > 1:
        return _maxima_with_places(g, x, node)
    if x.rank != 5:
        return _on_a_line(g, x, node=node) if x.rank == 3 else None
    images = g.node(node.type, g.flatten(x, 1, 2), **_window(node, 3, [1, 2]))[0]
    layers = g.reshape(images, [g.shape(x, 0, 3), g.ReduceProd(g.shape(images, 2))])  # -1 fails for an empty batch
    columns = g.node(node.type, layers, **_window(node, 3, [0, None]))[0]
    return g.reshape(columns, [g.shape(columns, 0, 3), g.shape(images, 2)])


def _maxima_with_places(g: TensorOps, x: Value, node: Node) -> list[Value]:
    """One axis at a time, the last first, so that the first of equal maxima wins."""
    count, places = x.rank - 2, g.reshape_like(g.arange(g.Size(x)), x)
    for at in reversed(range(count)):
        axis, width, pads = at + 2, node.attrs["kernel_shape"][at], node.attrs["pads"][at::count]
        starts = g.Range(-pads[0], g.Add(g.dim(x, axis), pads[1] - width + 1), node.attrs["strides"][at])
        members = g.Max(g.Min(g.Add(g.unsqueeze(starts, 1), np.arange(width)), g.Sub(g.dim(x, axis), 1)), 0)
        x, places = (g.Gather(each, members, axis=axis) for each in (x, places))
        best = g.ArgMax(x, axis=axis + 1)
        x, places = (g.squeeze(g.GatherElements(each, best, axis=axis + 1), axis + 1) for each in (x, places))
    return [x, places]


def _as_matrix_product(g: Builder, x: Value, weight: Value, bias: Value | None, node: Node) -> Value:
    kernel, groups = [weight.static(2), weight.static(3)], node.attrs.get("group", 1)
    strides, gaps, pads = (node.attrs.get(name, usual) for name, usual in _USUAL_WINDOW.items())
    if kernel == list(strides) == [1, 1] and not any(pads):
        patches = g.flatten(x, 2)
    else:
        patches = unfold(g, x, kernel_sizes=kernel, strides=strides, paddings=pads, dilations=gaps)
    patches = g.reshape(patches, [0, groups, -1, g.dim(patches, 2)])
    y = g.MatMul(g.reshape(weight, [groups, -1, g.dim(patches, 2)]), patches)
    height = g.Div(g.Add(g.dim(x, 2), pads[0] + pads[2] - (kernel[0] - 1) * gaps[0] - 1 + strides[0]), strides[0])
    y = g.reshape(y, [0, g.dim(weight, 0), height, -1])
    return g.Add(y, g.along(bias, 1, 4)) if bias else y


@simplifies("Conv ConvTranspose")
def convolution(g: Builder, x: Value, weight: Value, bias: Value | None = None, *, node: Node) -> Value | None:
    """A volume's is the sum of one over its images for each layer of the kernel."""
    if (node.type, weight.rank) == ("Conv", 4):
        return _as_matrix_product(g, x, weight, bias, node)
    if weight.rank != 5:
        return _on_a_line(g, x, weight, bias, node=node) if weight.rank == 3 else None
    depth, (stride, *_), (dilation, *_) = weight.static(2), node.attrs["strides"], node.attrs["dilations"]
    reach, (before, after), layers = (depth - 1) * dilation, node.attrs["pads"][::3], list(range(depth))
    x = g.move_axis(x, 2, 1)
    if node.type == "ConvTranspose":  # the same, over the images spread out with zeros between them
        spread = g.Pad(g.unsqueeze(g.flatten(x, 2), 2), [0] * 6 + [stride - 1, 0])
        x = g.reshape(spread, [0, -1, g.shape(x, 2)])
        after = reach - after - (stride - 1) + node.attrs.get("output_padding", [0])[0]
        before, stride, layers = reach - before, 1, layers[::-1]
    x, terms = g.Pad(x, [0, before, 0, 0, 0, 0, after, 0, 0, 0]), []
    for at, layer in enumerate(layers):
        images = g.slice(x, 1, at * dilation, g.Sub(g.dim(x, 1), reach - at * dilation), stride)
        operands = g.flatten(images, 0, 1), g.Gather(weight, layer, axis=2), None if at else bias
        terms.append(g.node(node.type, *operands, **_window(node, 3, [1, 2]))[0])
    y = functools.reduce(g.Add, terms)
    return g.move_axis(g.reshape(y, [g.dim(x, 0), -1, g.shape(y, 1)]), 1, 2)
