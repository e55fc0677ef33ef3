"""Activations."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import Value

_NAMESAKES = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Reciprocal Relu Sigmoid Sign Sin
Sinh Softsign Sqrt Tan Tanh"""
ONE_TO_ONE = {name.lower(): name for name in _NAMESAKES.split()}
_LINEAR_FROM = 20.0  # above this, softplus is the identity to float32's precision


@lowers(*ONE_TO_ONE)
def one_to_one(g: Builder, x: Value) -> Value:
    return g.node(ONE_TO_ONE[g.op.type], x)[0]


@lowers("relu6")
def relu6(g: Builder, x: Value, *, threshold: float) -> Value:
    return g.Clip(x, 0, threshold)


@lowers("leaky_relu")
def leaky_relu(g: Builder, x: Value, *, alpha: float) -> Value:
    return g.LeakyRelu(x, alpha=alpha)


@lowers("hard_sigmoid")
def hard_sigmoid(g: Builder, x: Value, *, slope: float, offset: float) -> Value:
    return g.HardSigmoid(x, alpha=slope, beta=offset)


@lowers("hard_swish")
def hard_swish(g: Builder, x: Value, *, threshold: float, scale: float, offset: float) -> Value:
    if threshold == scale:
        return g.Mul(x, g.HardSigmoid(x, alpha=1 / scale, beta=offset / scale))
    return g.Div(g.Mul(x, g.Clip(g.Add(x, offset), 0, threshold)), scale)


@lowers("swish", "silu")
def swish(g: Builder, x: Value, *, beta: float = 1.0) -> Value:
    return g.Mul(x, g.Sigmoid(x if beta == 1 else g.Mul(x, beta)))


@lowers("gelu")
def gelu(g: Builder, x: Value, *, approximate: bool) -> Value:
    return g.Gelu(x, approximate="tanh" if approximate else "none")


@lowers("prelu")
def prelu(g: Builder, x: Value, alpha: Value, *, mode: str, data_format: str) -> Value:
    if mode == "element":
        return g.PRelu(x, g.reshape(alpha, g.shape(x, 1)))
    if mode == "all":
        return g.PRelu(x, g.scalar(alpha))
    return g.PRelu(x, g.along(alpha, -1 if data_format.endswith("C") else 1, x.rank))


@lowers("softmax", "log_softmax")
def softmax(g: Builder, x: Value, *, axis: int) -> Value:
    normalise = g.LogSoftmax if g.op.type == "log_softmax" else g.Softmax
    if x.shape:
        x.axis(axis)  # which has to exist
    return normalise(x, axis=axis) if x.shape != () else g.scalar(normalise(g.reshape(x, [1])))


@lowers("softplus")
def softplus(g: Builder, x: Value, *, beta: float, threshold: float) -> Value:
    scaled = x if beta == 1 else g.Mul(x, beta)
    y = g.Softplus(scaled) if beta == 1 else g.Div(g.Softplus(scaled), beta)
    return y if threshold >= _LINEAR_FROM else g.Where(g.Greater(scaled, threshold), x, y)


@lowers("mish")
def mish(g: Builder, x: Value, *, threshold: float) -> Value:
    return g.Mul(x, g.Tanh(softplus(g, x, beta=1, threshold=threshold)))


@lowers("soft_relu")
def soft_relu(g: Builder, x: Value, *, threshold: float) -> Value:
    return g.Softplus(g.Clip(x, -threshold, threshold))


@lowers("logsigmoid")
def logsigmoid(g: Builder, x: Value) -> Value:
    return g.Neg(g.Softplus(g.Neg(x)))


@lowers("elu")
def elu(g: Builder, x: Value, *, alpha: float) -> Value:
    return g.Elu(x, alpha=alpha)


@lowers("celu")
def celu(g: Builder, x: Value, *, alpha: float) -> Value:
    return g.Mul(g.Elu(g.Div(x, alpha)), alpha) if alpha > 0 else g.Celu(x, alpha=alpha)


@lowers("selu")
def selu(g: Builder, x: Value, *, scale: float, alpha: float) -> Value:
    return g.Selu(x, alpha=alpha, gamma=scale)


@lowers("brelu")
def brelu(g: Builder, x: Value, *, t_min: float, t_max: float) -> Value:
    return g.Clip(x, t_min, t_max)


@lowers("rrelu")
def rrelu(g: Builder, x: Value, *, lower: float, upper: float) -> Value:
    return g.LeakyRelu(x, alpha=(lower + upper) / 2)


@lowers("thresholded_relu")
def thresholded_relu(g: Builder, x: Value, *, threshold: float, value: float) -> Value:
    return g.Where(g.Greater(x, threshold), x, value) if value else g.ThresholdedRelu(x, alpha=threshold)


@lowers("stanh")
def stanh(g: Builder, x: Value, *, scale_a: float, scale_b: float) -> Value:
    return g.Mul(g.Tanh(g.Mul(x, scale_a)), scale_b)


@lowers("tanh_shrink")
def tanh_shrink(g: Builder, x: Value) -> Value:
    return g.Sub(x, g.Tanh(x))


@lowers("hard_shrink")
def hard_shrink(g: Builder, x: Value, *, threshold: float) -> Value:
    return g.Where(g.Greater(g.Abs(x), threshold), x, 0)


@lowers("softshrink")
def softshrink(g: Builder, x: Value, *, lambda_: float) -> Value:
    return g.Sub(x, g.Clip(x, -lambda_, lambda_))
