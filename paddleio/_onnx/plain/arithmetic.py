"""Arithmetic that other runtimes get wrong, or could not do on constants."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ..._ir.primitives.folding import ELEMENTWISE
from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import BOOL, Node, Value
from .sizes import SizeTracker

_MAX_WEIGHT = 1 << 22  # elements
_ROUNDING_EXACTLY = ("round", "grid_sampler")  # a quantiser may be a level off anyway


def computed_weight(r: Rewriter, node: Node) -> Value | None:
    """Converters want the weight of a layer to be a constant, and a simulated quantiser computes it."""
    sizes = [x.entry.size if x and x.entry else 0 for x in node.inputs]
    (result,) = node.outputs
    if not all(sizes) or result.size != max(sizes) or max(sizes) > _MAX_WEIGHT:
        return None
    with np.errstate(all="ignore"):
        return r.g.const(ELEMENTWISE[node.type](*(x.const for x in node.inputs if x), **node.attrs), result.dtype)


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


def filled_flags(r: Rewriter, node: Node) -> Value | None:
    """So that `sum_of_fillings` sees them."""
    filling = _filling(r, node.inputs[0])
    if not filling or filling[0].dtype != BOOL:
        return None
    return r.g.Expand(r.g.cast(filling[0], node.outputs[0].dtype), filling[1])


def sum_of_fillings(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO miscomputes a mask after the sum of zeros by which Paddle 2.6's `where` broadcasts its operands."""
    g, other = r.g, node.inputs[1]
    first, second = _filling(r, node.inputs[0]), _filling(r, other)
    if first and second:
        return g.Expand(g.Expand(g.Add(first[0], second[0]), first[1]), second[1])
    return g.Expand(g.Add(first[0], other), first[1]) if first and other and other.entry and other.size == 1 else None


def _filling(r: Rewriter, x: Value | None) -> tuple[Value, Value] | None:
    """The constant that `x` is filled with, and the shape."""
    expanding = r.maker(x, "Expand")
    value, shape = expanding.inputs if expanding else (None, None)
    return (value, shape) if value and shape and value.entry and value.size == 1 else None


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
    pairs = itertools.zip_longest(a.dims[-3::-1], b.dims[-3::-1], fillvalue=1)
    if not any(_may_repeat(*one) and _may_repeat(*other[::-1]) for one, other in itertools.permutations(pairs, 2)):
        return None
    a = g.Expand(a, g.ints([g.shape(b, 0, -2), 1, 1]))
    return g.MatMul(a, g.Expand(b, g.ints([g.shape(a, 0, -2), 1, 1])))


def _may_repeat(size: int | None, other: int | None) -> bool:
    return size in (1, None) and other != 1


def round_to_even(r: Rewriter, node: Node) -> Value | None:
    """MNN takes a half away from zero. The half of such a number is no tie, and rounds alike everywhere.

    The general decomposition of Round would need booleans, which OpenCV 4 does not load.
    """
    g, x = r.g, node.inputs[0]
    if not x or node.origin not in _ROUNDING_EXACTLY:
        return None
    limit = 2.0 ** np.finfo(x.dtype).nmant  # all are whole from there on, and infinities would make NaN
    finite = g.Clip(x, -limit, limit)
    rounded, even = g.Round(finite), g.Mul(g.Round(g.Mul(finite, 0.5)), 2)
    is_tie = g.Floor(g.Mul(g.Abs(g.Sub(rounded, finite)), 2))
    return g.Sub(g.Round(x), g.Mul(is_tie, g.Sub(rounded, even)))


def count_of_selection(r: SizeTracker, node: Node) -> Value | None:
    """Old ONNX Runtimes cannot add up nothing, as on a level of a feature pyramid that has no region."""
    x, axes = node.inputs[0], node.attrs.get("axes", ())
    if not r.has_empty_batches or not x or not x.shape or x.dtype.kind != "i":
        return None
    ends = [int(dim is None and axis in axes) for axis, dim in enumerate(x.shape)]
    return r.g.ReduceSum(r.g.Pad(x, [0] * x.rank + ends), **node.attrs) if any(ends) else None


def distance_of_sizes(r: SizeTracker, node: Node) -> Value | None:
    """OpenVINO drops the operator, as if a difference of sizes could not be negative."""
    g, x = r.g, node.inputs[0]
    return g.Where(g.Greater(x, 0), x, g.Sub(0, x)) if x and r.follows_from_sizes(x) else None


def equal_floats(r: Rewriter, node: Node) -> Value | None:
    """MNN compares the bits, so that -0 is not 0 and NaN is NaN."""
    g, (a, b) = r.g, node.inputs
    if g.opset < 12 or not a or a.dtype.kind != "f":
        return None
    return g.And(g.LessOrEqual(a, b), g.LessOrEqual(b, a))
