"""Activations."""

from __future__ import annotations

import math

from ..primitives.shorthands import TensorOps
from ..primitives.value import Node, Value
from .rules import simplifies


@simplifies("Gelu")
def gelu(g: TensorOps, x: Value, *, node: Node) -> Value:
    if node.attrs.get("approximate") == "tanh":
        curve = g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        curve = g.Erf(g.Div(x, math.sqrt(2)))
    return g.Mul(g.Mul(x, g.Add(curve, 1.0)), 0.5)


@simplifies("Mish")
def mish(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Mul(x, g.Tanh(g.Softplus(x)))


@simplifies("HardSwish")
def hard_swish(g: TensorOps, x: Value, *, node: Node) -> Value:
    """In the form that OpenVINO fuses again."""
    return g.Div(g.Mul(x, g.Clip(g.Add(x, 3), 0, 6)), 6)


@simplifies("HardSigmoid")
def hard_sigmoid(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Clip(g.Add(g.Mul(x, node.attrs["alpha"]), node.attrs["beta"]), 0, 1)


@simplifies("Celu")
def celu(g: TensorOps, x: Value, *, node: Node) -> Value:
    alpha = node.attrs.get("alpha", 1.0)
    return g.Add(g.Relu(x), g.Min(g.Mul(g.Sub(g.Exp(g.Div(x, alpha)), 1), alpha), 0))


@simplifies("Elu Selu")
def elu(g: TensorOps, x: Value, *, node: Node) -> Value:
    alpha = node.attrs.get("alpha", 1.0)
    if node.type == "Selu":
        return g.Mul(g.Elu(x, alpha=alpha), node.attrs["gamma"])
    return g.Add(g.Relu(x), g.Mul(g.Sub(g.Exp(g.Min(x, 0)), 1), alpha))


@simplifies("LeakyRelu PRelu")
def leaky(g: TensorOps, x: Value, slopes: Value | None = None, *, node: Node) -> Value:
    return g.Sub(g.Relu(x), g.Mul(g.Relu(g.Neg(x)), slopes or node.attrs["alpha"]))


@simplifies("ThresholdedRelu")
def thresholded(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Where(g.Greater(x, node.attrs["alpha"]), x, 0)


@simplifies("Softplus")
def softplus(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Add(g.Relu(x), g.Log(g.Add(g.Exp(g.Neg(g.Abs(x))), 1)))


@simplifies("Softsign")
def softsign(g: TensorOps, x: Value, *, node: Node) -> Value:
    return g.Div(x, g.Add(g.Abs(x), 1))


@simplifies("LogSoftmax")
def log_softmax(g: TensorOps, x: Value, *, node: Node) -> Value:
    axes = [node.attrs.get("axis", -1)]
    shifted = g.Sub(x, g.reduce("Max", x, axes, keep=True))
    return g.Sub(shifted, g.Log(g.reduce("Sum", g.Exp(shifted), axes, keep=True)))


@simplifies("Hardmax")
def hardmax(g: TensorOps, x: Value, *, node: Node) -> Value:
    axis = node.attrs.get("axis", -1)
    return g.cast(g.Equal(g.ArgMax(x, axis=axis), g.along(g.arange(g.dim(x, axis)), axis, x.rank)), x.dtype)
