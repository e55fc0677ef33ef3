"""Pooling, whose padding each runtime reads in its own way."""

from __future__ import annotations

import math

import numpy as np

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import Node, Value
from ..._ir.simpler import layers


def global_pool(r: Rewriter, node: Node) -> Value | None:
    """After a global pool, ncnn's converter would build a fixed batch size into the number of channels."""
    x = node.inputs[0]
    if not x or not x.shape or x.shape[0] in (None, 1):
        return None
    return r.g.reduce("Mean", x, range(2, x.rank), keep=True)


def _pads(node: Node) -> tuple[list[int], list[int]]:
    pads = list(node.attrs.get("pads", ()))
    return pads[: len(pads) // 2], pads[len(pads) // 2 :]


def _may_overhang(node: Node) -> bool:
    """Whether a window exceeds the padded image by a stride. Paddle still gives one element then, and ceil_mode none.

    A free size counts for a maximum only, since ncnn has no other right spelling of an average.
    """
    x, least = node.inputs[0], 1 if node.type == "MaxPool" else math.inf
    axes = zip(x.dims[2:] if x else (), _pads(node)[0], node.attrs["strides"], node.attrs["kernel_shape"], strict=True)
    return any((length or least) + 2 * pad + stride <= size for length, pad, stride, size in axes)


def rounding_up(r: Rewriter, node: Node) -> Value | None:
    """One stride less one at each end is ONNX's ceil_mode, as long as no window can start in the padding."""
    starts, ends = _pads(node)
    if starts == ends or node.attrs.get("count_include_pad") or len(node.outputs) > 1 or _may_overhang(node):
        return None
    axes = zip(starts, ends, node.attrs["strides"], node.attrs["kernel_shape"], strict=True)
    if not all(end == start + stride - 1 and start + stride <= size for start, end, stride, size in axes):
        return None
    return r.g.node(node.type, *node.inputs, **{**node.attrs, "pads": starts * 2, "ceil_mode": 1})[0]


def padding_apart(r: Rewriter, node: Node) -> Value | None:
    """ncnn misplaces uneven padding, and OpenCV 4 decides by the name of the exporter whether padding counts."""
    g, x, (starts, ends), is_max = r.g, node.inputs[0], _pads(node), node.type == "MaxPool"
    disputed = starts != ends if is_max else node.attrs.get("count_include_pad") and any(starts + ends)
    if not x or not disputed or len(node.outputs) > 1:
        return None
    padded = g.Pad(x, [0, 0, *starts, 0, 0, *ends], np.finfo(x.dtype).min if is_max else None)
    return g.node(node.type, padded, **{**node.attrs, "pads": [0, 0] * len(starts)})[0]


def volumes_and_places(r: Rewriter, node: Node) -> Value | list[Value] | None:
    """MNN miscounts the padding of a volume, and misplaces the positions of maxima."""
    x = node.inputs[0]
    if not x or not x.shape or not (len(node.outputs) > 1 or (x.rank == 5 and any(node.attrs.get("pads", ())))):
        return None
    return layers.pool(r.g, x, node=node)
