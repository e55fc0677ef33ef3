"""Activations, normalisations and comparisons that old opsets lack, or lack for integers."""

from __future__ import annotations

import functools
import math

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.value import FLOAT64, Node, Value
from .rules import before


@before(20, "Gelu")
def gelu(g: Builder, x: Value, *, node: Node) -> Value:
    if node.attrs.get("approximate") == "tanh":
        curve = g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        curve = g.Erf(g.Div(x, math.sqrt(2)))
    return g.Mul(g.Mul(x, g.Add(curve, 1.0)), 0.5)


@before(18, "Mish")
def mish(g: Builder, x: Value, *, node: Node) -> Value:
    return g.Mul(x, g.Tanh(g.Softplus(x)))


@before(14, "HardSwish")
def hard_swish(g: Builder, x: Value, *, node: Node) -> Value:
    """In the form that OpenVINO fuses again."""
    return g.Div(g.Mul(x, g.Clip(g.Add(x, 3), 0, 6)), 6)


@before(12, "Celu")
def celu(g: Builder, x: Value, *, node: Node) -> Value:
    alpha = node.attrs.get("alpha", 1.0)
    return g.Add(g.Relu(x), g.Min(g.Mul(g.Sub(g.Exp(g.Div(x, alpha)), 1), alpha), 0))


@before(17, "LayerNormalization")
def layer_norm(g: Builder, x: Value, scale: Value, bias: Value | None = None, *, node: Node) -> Value:
    axes = list(range(x.axis(node.attrs.get("axis", -1)), x.rank))
    centred = g.Sub(x, g.ReduceMean(x, axes=axes, keepdims=1))
    variance = g.ReduceMean(g.Pow(centred, 2.0), axes=axes, keepdims=1)
    y = g.Mul(g.Div(centred, g.Sqrt(g.Add(variance, node.attrs.get("epsilon", 1e-5)))), scale)
    return g.Add(y, bias) if bias else y


@before(13, "Softmax LogSoftmax Hardmax")
def on_last_axis(g: Builder, x: Value, *, node: Node) -> Value | None:
    """They used to work on the axis and all later ones together, and the default was 1."""
    axis = node.attrs.setdefault("axis", -1)
    if axis == -1 or x.axis(axis) == x.rank - 1:
        return None
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    return g.transpose(g.node(node.type, g.transpose(x, order), axis=x.rank - 1)[0], order)


@before(12, "GreaterOrEqual LessOrEqual")
def or_equal(g: Builder, a: Value, b: Value, *, node: Node) -> Value:
    """NaN is neither. OpenVINO's Less knows that, and its Greater does not."""
    a, b = (a, b) if node.type == "GreaterOrEqual" else (b, a)
    return g.Or(g.Less(b, a), g.Equal(a, b)) if a.dtype.kind == "f" else g.Not(g.Less(a, b))


@before(12, "Max Min")
def integer_extreme(g: Builder, *xs: Value, node: Node) -> Value | None:
    if xs[0].dtype.kind == "f":
        return None
    beats = g.Greater if node.type == "Max" else g.Less
    return functools.reduce(lambda a, b: g.Where(beats(a, b), a, b), xs)


@before(12, "Clip")
def clip(g: Builder, x: Value, low: Value | None = None, high: Value | None = None, *, node: Node) -> Value | None:
    """ONNX Runtime also lacks the old Clip for float64."""
    if x.dtype.kind == "f" and x.dtype != FLOAT64:
        return None
    x = g.Max(x, low) if low else x
    return g.Min(x, high) if high else x


@before(12, "Pow")
def power(g: Builder, x: Value, exponent: Value, *, node: Node) -> Value | None:
    """Paddle and ONNX Runtime also raise integers in float64."""
    if x.dtype.kind != "f":
        return g.cast(g.Pow(g.cast(x, FLOAT64), g.cast(exponent, FLOAT64)), x.dtype)
    return None if exponent.dtype == x.dtype else g.Pow(x, g.cast(exponent, x.dtype))


@before(14, "CumSum")
def running_sum(g: Builder, x: Value, axis: Value, *, node: Node) -> Value | None:
    return g.cast(g.CumSum(g.cast(x, "float32"), axis, **node.attrs), x.dtype) if x.dtype == "float16" else None
