"""Arithmetic that other runtimes get wrong, or could not do on constants."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ..._ir.primitives.folding import ELEMENTWISE
from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import BOOL, INT32, Dims, Node, Value
from ..._ir.simpler import einsum, functions
from .sizes import SizeTracker

_MAX_WEIGHT = 1 << 22  # elements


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
    if not _may_cross(a.dims[:-2], b.dims[:-2]):
        return None
    a = g.Expand(a, g.ints([g.shape(b, 0, -2), 1, 1]))
    return g.MatMul(a, g.Expand(b, g.ints([g.shape(a, 0, -2), 1, 1])))


def crossed_comparison(r: Rewriter, node: Node) -> Value | None:
    """MNN compares the bits of floats where each operand is repeated along an axis of the other."""
    g, (a, b) = r.g, node.inputs
    if not a or not b or a.dtype.kind != "f" or not _may_cross(a.shape or (), b.shape or ()):
        return None
    return g.node(node.type, g.Expand(a, g.shape(b)), b)[0]


def _may_cross(first: Dims, second: Dims) -> bool:
    pairs = itertools.zip_longest(first[::-1], second[::-1], fillvalue=1)
    return any(_may_repeat(*one) and _may_repeat(*other[::-1]) for one, other in itertools.permutations(pairs, 2))


def _may_repeat(size: int | None, other: int | None) -> bool:
    return size in (1, None) and other != 1


def round_to_even(r: Rewriter, node: Node) -> Value | None:
    """MNN takes a half away from zero."""
    x = node.inputs[0]
    return x and functions.round_to_even(r.g, x, node=node)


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


def magnitude_of_parts(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO moves it before the Concat of a vector, for all that read the vector."""
    x = source = node.inputs[0]
    while between := r.maker(source, "Cast", "Expand", "Identity", "Reshape"):  # which it may find to do nothing
        source = between.inputs[0]
    is_joined = x and len(x.shape or ()) == 1 and x.dtype.kind != "u" and r.maker(source, "Concat")
    return r.g.Abs(r.g.Neg(x)) if is_joined else None


def equal_floats(r: Rewriter, node: Node) -> Value | None:
    """MNN compares the bits, so that -0 is not 0 and NaN is NaN."""
    g, (a, b) = r.g, node.inputs
    if g.opset < 12 or not a or a.dtype.kind != "f":
        return None
    return g.And(g.LessOrEqual(a, b), g.LessOrEqual(b, a))


def whole_part(r: SizeTracker, node: Node) -> Value | None:
    """OpenCV 4 keeps integers as floats, and their fractions with them."""
    g, x = r.g, node.inputs[0]
    if not x or not x.size or x.dtype.kind != "f" or node.outputs[0].dtype.kind not in "iu":
        return None
    if r.maker(x, "Ceil", "Floor") or r.follows_from_sizes(x):
        return None
    return g.Cast(g.Mul(g.Floor(g.Abs(x)), g.Sign(x)), **node.attrs)


def whole_quotient(r: SizeTracker, node: Node) -> Value | None:
    """OpenCV 4 divides integers as floats, and leaves the fraction."""
    g, (y,) = r.g, node.outputs
    if not y.size or y.dtype.kind != "i" or r.computes_on_sizes(node):
        return None
    quotient = g.Div(*node.inputs)
    return g.Sub(quotient, g.Mod(quotient, 1, fmod=1))


def wrapping_cast(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 5 saturates."""
    x = node.inputs[0]
    if not x or x.dtype.kind != "i" or node.outputs[0].dtype != np.uint8:
        return None
    return r.g.Cast(r.g.Mod(r.g.cast(x, np.promote_types(x.dtype, np.int32)), 256), **node.attrs)


def is_nan(r: Rewriter, node: Node) -> Value | None:
    """MNN lacks it. Of the comparisons, only this one is false for NaN in both MNN and OpenVINO."""
    g, x = r.g, node.inputs[0]
    return g.Not(g.LessOrEqual(x, x)) if g.opset >= 12 else None


def is_infinite(r: Rewriter, node: Node) -> Value | None:
    """MNN lacks it, and a runtime may narrow float64, so the largest number is no bound."""
    g = r.g
    if g.opset < 12 or node.origin == "nextafter":  # MNN would get that wrong, so it had better refuse
        return None
    size = g.Abs(node.inputs[0])
    return g.And(g.LessOrEqual(1, size), g.LessOrEqual(size, g.Mul(size, 0.5)))


def diagonal_product(r: Rewriter, node: Node) -> Value | None:
    """MNN disregards a letter that an operand repeats."""
    if all(len(set(term)) == len(term) for term in node.attrs["equation"].split("->")[0].split(",")):
        return None
    return einsum.einsum(r.g, *filter(None, node.inputs), node=node)


def less_of_floats(r: Rewriter, node: Node) -> Value | None:
    """MNN compares the bits, so that -1 is less than -2. Greater would not do: OpenVINO's is true for NaN."""
    g, (a, b) = r.g, node.inputs
    if not a or not b or a.dtype.kind != "f" or any(x.entry and np.all(np.asarray(x.const) > 0) for x in (a, b)):
        return None
    if g.opset < 12:
        return g.And(g.Greater(b, a), g.Or(g.Less(a, b), g.Less(b, a)))
    return g.Greater(g.cast(g.LessOrEqual(a, b), INT32), g.cast(g.LessOrEqual(b, a), INT32))  # OpenCV 4 has no And


def function_of_number(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 5 miscounts the rounds of a binary search whose length it has to work out from constants."""
    numbers = [np.asarray(x.const) for x in node.inputs if x and x.entry and x.shape == ()]
    if len(numbers) < len(node.inputs):
        return None
    with np.errstate(all="ignore"):
        return r.g.const((np.log if node.type == "Log" else np.float_power)(*numbers), node.outputs[0].dtype)


def extreme_of_integers(r: SizeTracker, node: Node) -> Value | None:
    """MNN rounds them to floats."""
    g, (y,) = r.g, node.outputs
    if not y.size or y.dtype.kind != "i" or len(node.inputs) != 2 or r.computes_on_sizes(node):
        return None
    a, b = node.inputs
    return g.Where(g.Greater(a, b) if node.type == "Max" else g.Greater(b, a), a, b)


def sign_of_many_bits(r: Rewriter, node: Node) -> Value | None:
    """OpenCV 4's floats drop the lowest bits of four bytes or more, so it had better refuse, and it has no And."""
    g, divisions = r.g, 0
    if not node.origin.startswith("bitwise_"):
        return None
    rest = next((x for x in node.inputs if x and not x.entry), None)
    while (step := r.maker(rest, "Div", "Sub")) and step.origin == node.origin:  # one division for each byte
        rest, divisions = step.inputs[0], divisions + (step.type == "Div")
    return g.Neg(g.cast(g.And(*(g.Less(x, 0) for x in node.inputs)), node.outputs[0].dtype)) if divisions > 3 else None
