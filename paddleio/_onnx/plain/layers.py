"""The layers of a network, as converters know them."""

from __future__ import annotations

import math

import numpy as np

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import FLOAT32, Node, Value
from ..._ir.simpler import activations, sampling, shaping
from ..._tensor.scaled import ScaledEntry
from .sizes import SizeTracker

_MOST_SPREAD = 1 << 24  # elements of a filter with its zeros


def hard_swish(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO fuses the one operator into the convolution before it, but not the pair."""
    for x, other in (node.inputs, reversed(node.inputs)):
        gate = r.maker(other, "HardSigmoid", alone=True)
        if gate and x and gate.inputs[0] and gate.inputs[0].name == x.name:
            is_usual = math.isclose(gate.attrs["alpha"], 1 / 6, rel_tol=1e-7) and gate.attrs["beta"] == 0.5
            return r.g.HardSwish(x) if is_usual else None
    return None


def gelu(r: Rewriter, node: Node) -> Value | None:
    """With the half as the last factor, MNN would put the approximation by tanh in its place."""
    g, x = r.g, node.inputs[0]
    if g.opset >= 20 or node.attrs.get("approximate") == "tanh":
        return None
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0))


def layer_norm(r: Rewriter, node: Node) -> Value | None:
    """ncnn normalises the last axis only."""
    g, (x, *factors) = r.g, node.inputs
    if not x or not x.shape or (axis := x.axis(node.attrs.get("axis", -1))) == x.rank - 1:
        return None
    vectors = (g.flatten(each) for each in factors if each)
    return g.reshape_like(g.LayerNormalization(g.flatten(x, axis), *vectors, **{**node.attrs, "axis": axis}), x)


def predicted_filters(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO needs to know how many filters there are, and SOLOv2 predicts one of 1x1 for each instance."""
    g, (x, filters, *bias) = r.g, node.inputs
    if not x or not filters or not filters.shape or filters.dims[0] is not None or set(filters.dims[2:]) != {1}:
        return None
    if node.attrs.get("group", 1) != 1 or set(node.attrs.get("strides", [1])) != {1} or any(node.attrs.get("pads", ())):
        return None
    y = g.MatMul(g.squeeze(filters, *range(2, filters.rank)), g.flatten(x, 2))
    y = g.Add(y, g.unsqueeze(bias[0], 1)) if bias and bias[0] else y
    return g.reshape(y, [g.shape(y, 0, 2), g.shape(x, 2)], allowzero=True)


def prelu(r: Rewriter, node: Node) -> Value | None:
    """Most runtimes take the slopes to be those of axis 1, whatever their shape."""
    g, (x, slopes) = r.g, node.inputs
    if not x or not slopes or x.shape is None or slopes.size == 1:
        return None
    if slopes.shape and slopes.shape[1:] == (1,) * (x.rank - 2):
        return None
    return activations.leaky(g, x, slopes, node=node)


def space_to_depth(r: Rewriter, node: Node) -> Value | None:
    """MNN's own leaves parts of its result unset."""
    x = node.inputs[0]
    return shaping.space_to_depth(r.g, x, node=node) if x and x.shape else None


def reflecting_grid(r: SizeTracker, node: Node) -> Value | None:
    """MNN does not reflect."""
    x, grid = node.inputs
    if not x or not grid or node.attrs.get("padding_mode") != "reflection":
        return None
    return sampling.grid_sample(r.g, x, grid, node=node)


def spread_filters(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4 disregards the dilations of a transposed convolution, so the filters get zeros between their weights."""
    (x, filters, *bias), gaps = node.inputs, node.attrs.get("dilations", [1])
    if max(gaps) == 1 or not x or not x.size or not filters or type(filters.entry) is ScaledEntry or not filters.entry:
        return None
    weights = np.asarray(filters.const)
    kernel = [(size - 1) * gap + 1 for size, gap in zip(weights.shape[2:], gaps, strict=True)]
    if math.prod((*weights.shape[:2], *kernel)) > _MOST_SPREAD:
        return None
    spread = np.zeros([*weights.shape[:2], *kernel], weights.dtype)
    spread[:, :, *(slice(None, None, gap) for gap in gaps)] = weights
    return r.g.ConvTranspose(x, spread, *bias, **{**node.attrs, "dilations": None, "kernel_shape": kernel})


def response_without_bias(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO takes the bias of a local response to be 1."""
    attrs, bias = node.attrs, node.attrs["bias"]
    if bias == 1 or bias <= 0:
        return None
    y = r.g.LRN(node.inputs[0], **{**attrs, "alpha": attrs["alpha"] / bias, "bias": 1.0})
    return r.g.Mul(y, bias ** -attrs["beta"])


def softplus_with_threshold(r: Rewriter, node: Node) -> Value | None:
    """ncnn drops the threshold. Softplus lies above the identity, so past the threshold it is lowered below it."""
    g, (condition, x, y) = r.g, node.inputs
    quotient, comparison = r.maker(y, "Div"), r.maker(condition, "Greater")
    if node.origin not in ("softplus", "mish") or not comparison or not x or x.dtype != FLOAT32:
        return None
    scaled, threshold = comparison.inputs
    (beta,), (limit,) = g.known((quotient and quotient.inputs[1]) or 1, "beta"), g.known(threshold or 0, "a threshold")
    if abs(limit) + 1 > beta * 1e37:  # the bound has to be positive, and finite when doubled
        return None
    is_past, bound = g.Ceil(g.Clip(g.Sub(scaled, threshold), 0, 1)), (abs(limit) + 1) / beta
    return g.Max(g.Sub(g.Min(y, bound), g.Mul(is_past, 2 * bound)), x)
