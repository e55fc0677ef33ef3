"""Arithmetic that other runtimes would round otherwise, or could not do on constants."""

from __future__ import annotations

import numpy as np

from ..folding import ELEMENTWISE
from ..rewriting import Rewriter
from ..value import BOOL, FLOAT32, MAX_TRACKED, Node, Value

_MAX_WEIGHT = 1 << 22  # elements
_HALF_MANTISSA = 1 << 12  # the product of two whole numbers below this is exact in float32


def computed_weight(r: Rewriter, node: Node) -> Value | None:
    """Converters want the weight of a layer to be a constant, and a simulated quantiser computes it."""
    sizes = [x.entry.size if x and x.entry else 0 for x in node.inputs]
    (result,) = node.outputs
    if not all(sizes) or result.size != max(sizes) or max(sizes) > _MAX_WEIGHT:
        return None
    with np.errstate(all="ignore"):
        return r.g.const(ELEMENTWISE[node.type](*(x.const for x in node.inputs if x), **node.attrs), result.dtype)


def _is_whole(r: Rewriter, x: Value | None) -> bool:
    if x and x.entry:
        return x.entry.size <= MAX_TRACKED and not np.any(np.asarray(x.const) % 1)
    if cast := r.maker(x, "Cast"):
        return bool(cast.inputs[0] and cast.inputs[0].dtype.kind == "i")
    node = r.maker(x, "Sub", "Max")
    return bool(node and node.inputs[1] and node.inputs[1].entry and all(_is_whole(r, each) for each in node.inputs))


def ratio_of_sizes(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO multiplies by the reciprocal, so 61 / 122 is below a half, and a resize picks other neighbours.

    The remainder, worked out exactly in two halves, corrects the last bit.
    """
    g, (a, b), (result,) = r.g, node.inputs, node.outputs
    if result.dtype != FLOAT32 or (result.size or np.inf) > MAX_TRACKED or not (_is_whole(r, a) and _is_whole(r, b)):
        return None
    rough = g.Div(a, b)
    spread = g.Mul(rough, _HALF_MANTISSA + 1)
    high = g.Sub(spread, g.Sub(spread, rough))
    remainder = g.Sub(g.Sub(a, g.Mul(high, b)), g.Mul(g.Sub(rough, high), b))
    correctable = g.And(g.Greater(b, 0), g.Less(b, _HALF_MANTISSA))
    return g.Where(correctable, g.Add(rough, g.Div(remainder, b)), rough)


def truth(r: Rewriter, node: Node) -> Value | None:
    """MNN's booleans are integers, and its cast keeps a 5 and drops a half."""
    x = node.inputs[0]
    return r.g.Not(r.g.Equal(x, 0)) if x and node.outputs[0].dtype == BOOL != x.dtype else None


def product_of_matrices(r: Rewriter, node: Node) -> Value | None:
    """MNN crashes on a vector."""
    g, (a, b) = r.g, node.inputs
    if not a or not b or not a.shape or not b.shape or min(a.rank, b.rank) > 1:
        return None
    y = g.MatMul(g.unsqueeze(a, 0) if a.rank == 1 else a, g.unsqueeze(b, 1) if b.rank == 1 else b)
    return g.squeeze(y, *[y.rank - 2] * (a.rank == 1), *[y.rank - 1] * (b.rank == 1))
