"""Arithmetic that other runtimes would round otherwise, or could not do on constants."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ..folding import ELEMENTWISE
from ..rewriting import Rewriter
from ..tensors import TensorOps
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


def _exact_quotient(g: TensorOps, a: Value, b: Value) -> Value:
    """Of whole numbers. The remainder, worked out exactly in two halves, corrects the last bit of a product."""
    inverse = g.Reciprocal(b)
    rough = g.Mul(a, inverse)
    spread = g.Mul(rough, _HALF_MANTISSA + 1)
    high = g.Sub(spread, g.Sub(spread, rough))
    halves = [high, g.Sub(rough, high)]
    coarse = g.Mul(g.Floor(g.Mul(b, 1 / _HALF_MANTISSA)), _HALF_MANTISSA)
    remainder = a
    for half, part in itertools.product(halves, (coarse, g.Sub(b, coarse))):
        remainder = g.Sub(remainder, g.Mul(half, part))
    return g.Add(rough, g.Where(g.Equal(b, 0), 0, g.Mul(remainder, inverse)))


def division_by_size(r: Rewriter, node: Node) -> Value | None:
    """MNN takes a size to be 1 when it turns such a division into a product, so the file has the product itself.

    OpenVINO turns every division into one, so that 61 / 122 is below a half, and a resize picks other neighbours.
    """
    g, (a, b), (result,) = r.g, node.inputs, node.outputs
    if (
        not a
        or not b
        or result.dtype.kind != "f"
        or not (r.follows_from_sizes(b) or (b.entry and r.follows_from_sizes(a)))
    ):
        return None
    if b.entry and np.all(np.frexp(np.asarray(b.const))[0] == 0.5):  # a power of two has an exact reciprocal
        return None
    if result.dtype == FLOAT32 and _is_whole(r, a) and _is_whole(r, b):
        return _exact_quotient(g, a, b)
    return None if b.entry else g.Mul(a, g.Reciprocal(b))


def whole_power(r: Rewriter, node: Node) -> Value | None:
    """ncnn knows a square, but takes the logarithm of the base for a higher power, as in GELU's cube."""
    x, exponent = node.inputs
    if not x or not exponent or exponent.shape != () or exponent.items not in ([3], [4], [5]):
        return None
    return functools.reduce(r.g.Mul, [x] * int(r.g.known(exponent, "an exponent")[0]))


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


def product_of_two_batches(r: Rewriter, node: Node) -> Value | None:
    """MNN goes wrong where each operand is repeated along a batch axis of the other."""
    g, (a, b) = r.g, node.inputs
    if not a or not b or not a.shape or not b.shape or min(a.rank, b.rank) < 3:
        return None
    pairs = set(itertools.zip_longest(a.dims[-3::-1], b.dims[-3::-1], fillvalue=1))
    if not (any(own == 1 != other for own, other in pairs) and any(other == 1 != own for own, other in pairs)):
        return None
    a = g.Expand(a, g.ints([g.shape(b, 0, -2), 1, 1]))
    return g.MatMul(a, g.Expand(b, g.ints([g.shape(a, 0, -2), 1, 1])))


def count_of_selection(r: Rewriter, node: Node) -> Value | None:
    """Old ONNX Runtimes cannot add up nothing, as on a level of a feature pyramid that has no region."""
    x, axes = node.inputs[0], node.attrs.get("axes", ())
    if not r.has_empty_batches or not x or not x.shape or x.dtype.kind != "i":
        return None
    ends = [int(dim is None and axis in axes) for axis, dim in enumerate(x.shape)]
    return r.g.ReduceSum(r.g.Pad(x, [0] * x.rank + ends), **node.attrs) if any(ends) else None
