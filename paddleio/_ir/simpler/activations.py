"""Activations."""

from __future__ import annotations

import math

from ..primitives.shorthands import TensorOps
from ..primitives.value import Node, Value
from .rules import formulas, simplifies

formulas(
    Celu=lambda g, x, alpha=1.0: g.Add(g.Relu(x), g.Min(g.Mul(g.Sub(g.Exp(g.Div(x, alpha)), 1), alpha), 0)),
    Elu=lambda g, x, alpha=1.0: g.Add(g.Relu(x), g.Mul(g.Sub(g.Exp(g.Min(x, 0)), 1), alpha)),
    HardSigmoid=lambda g, x, alpha, beta: g.Clip(g.Add(g.Mul(x, alpha), beta), 0, 1),
    HardSwish=lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3), 0, 6)), 6),  # in the form that OpenVINO fuses again
    Mish=lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x))),
    Selu=lambda g, x, alpha, gamma: g.Mul(g.Elu(x, alpha=alpha), gamma),
    Softplus=lambda g, x: g.Add(g.Relu(x), g.Log(g.Add(g.Exp(g.Neg(g.Abs(x))), 1))),
    Softsign=lambda g, x: g.Div(x, g.Add(g.Abs(x), 1)),
    ThresholdedRelu=lambda g, x, alpha: g.Where(g.Greater(x, alpha), x, 0),
)


@simplifies("Gelu")
def gelu(g: TensorOps, x: Value, *, node: Node) -> Value:
    if node.attrs.get("approximate") == "tanh":
        curve = g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        curve = g.Erf(g.Div(x, math.sqrt(2)))
    return g.Mul(g.Mul(x, g.Add(curve, 1.0)), 0.5)


@simplifies("LeakyRelu PRelu")
def leaky(g: TensorOps, x: Value, slopes: Value | None = None, *, node: Node) -> Value:
    return g.Sub(g.Relu(x), g.Mul(g.Relu(g.Neg(x)), slopes or node.attrs["alpha"]))


@simplifies("LogSoftmax")
def log_softmax(g: TensorOps, x: Value, *, node: Node) -> Value:
    axes = [node.attrs.get("axis", -1)]
    shifted = g.Sub(x, g.reduce("Max", x, axes, keep=True))
    return g.Sub(shifted, g.Log(g.reduce("Sum", g.Exp(shifted), axes, keep=True)))


@simplifies("Hardmax")
def hardmax(g: TensorOps, x: Value, *, node: Node) -> Value:
    axis = node.attrs.get("axis", -1)
    return g.cast(g.Equal(g.ArgMax(x, axis=axis), g.along(g.arange(g.dim(x, axis)), axis, x.rank)), x.dtype)
