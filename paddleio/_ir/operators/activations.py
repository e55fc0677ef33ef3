"""Activations, alone and fused into other operators by Paddle-Lite."""

from __future__ import annotations

from ..._errors import UnsupportedError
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
def relu6(g: Builder, x: Value, *, threshold: float = 6.0) -> Value:
    return g.Clip(x, 0, threshold)


@lowers("leaky_relu")
def leaky_relu(g: Builder, x: Value, *, alpha: float = 0.02) -> Value:
    return g.LeakyRelu(x, alpha=alpha)


@lowers("hard_sigmoid")
def hard_sigmoid(g: Builder, x: Value, *, slope: float = 0.2, offset: float = 0.5) -> Value:
    return g.HardSigmoid(x, alpha=slope, beta=offset)


@lowers("hard_swish")
def hard_swish(g: Builder, x: Value, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0) -> Value:
    if threshold == scale:
        return g.Mul(x, g.HardSigmoid(x, alpha=1 / scale, beta=offset / scale))
    return g.Div(g.Mul(x, g.Clip(g.Add(x, offset), 0, threshold)), scale)


@lowers("swish", "silu")
def swish(g: Builder, x: Value, *, beta: float = 1.0) -> Value:
    return g.Mul(x, g.Sigmoid(x if beta == 1 else g.Mul(x, beta)))


@lowers("gelu")
def gelu(g: Builder, x: Value, *, approximate: bool = False) -> Value:
    return g.Gelu(x, approximate="tanh" if approximate else "none")


@lowers("prelu", only={"mode": ("all", "channel", "element")})
def prelu(g: Builder, x: Value, alpha: Value, *, mode: str = "all", data_format: str = "NCHW") -> Value:
    if mode == "element":
        return g.PRelu(x, g.reshape(alpha, g.shape(x, 1)))
    if mode == "all":
        return g.PRelu(x, g.scalar(alpha))
    return g.PRelu(x, g.along(alpha, -1 if data_format.endswith("C") else 1, x.rank))


@lowers("softmax", "log_softmax", ignores="data_format")
def softmax(g: Builder, x: Value, *, axis: int = -1) -> Value:
    normalise = g.LogSoftmax if g.op.type == "log_softmax" else g.Softmax
    return normalise(x, axis=axis) if x.shape != () else g.scalar(normalise(g.reshape(x, [1])))


@lowers("softplus")
def softplus(g: Builder, x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Value:
    scaled = x if beta == 1 else g.Mul(x, beta)
    y = g.Softplus(scaled) if beta == 1 else g.Div(g.Softplus(scaled), beta)
    return y if threshold >= _LINEAR_FROM else g.Where(g.Greater(scaled, threshold), x, y)


@lowers("mish")
def mish(g: Builder, x: Value, *, threshold: float = 20.0) -> Value:
    return g.Mul(x, g.Tanh(softplus(g, x, threshold=threshold)))


@lowers("soft_relu")
def soft_relu(g: Builder, x: Value, *, threshold: float = 40.0) -> Value:
    return g.Softplus(g.Clip(x, -threshold, threshold))


@lowers("logsigmoid")
def logsigmoid(g: Builder, x: Value) -> Value:
    return g.Neg(g.Softplus(g.Neg(x)))


@lowers("elu")
def elu(g: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return g.Elu(x, alpha=alpha)


@lowers("celu")
def celu(g: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return g.Mul(g.Elu(g.Div(x, alpha)), alpha) if alpha > 0 else g.Celu(x, alpha=alpha)


@lowers("selu")
def selu(g: Builder, x: Value, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> Value:
    return g.Selu(x, alpha=alpha, gamma=scale)


@lowers("brelu")
def brelu(g: Builder, x: Value, *, t_min: float = 0.0, t_max: float = 24.0) -> Value:
    return g.Clip(x, t_min, t_max)


@lowers("rrelu", ignores="fix_seed seed")
def rrelu(g: Builder, x: Value, *, lower: float = 1 / 8, upper: float = 1 / 3) -> Value:
    return g.LeakyRelu(x, alpha=(lower + upper) / 2)


@lowers("thresholded_relu", only={"value": (0,)})
def thresholded_relu(g: Builder, x: Value, *, threshold: float = 1.0) -> Value:
    return g.ThresholdedRelu(x, alpha=threshold)


@lowers("stanh")
def stanh(g: Builder, x: Value, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> Value:
    return g.Mul(g.Tanh(g.Mul(x, scale_a)), scale_b)


@lowers("tanh_shrink")
def tanh_shrink(g: Builder, x: Value) -> Value:
    return g.Sub(x, g.Tanh(x))


@lowers("hard_shrink")
def hard_shrink(g: Builder, x: Value, *, threshold: float = 0.5) -> Value:
    return g.Where(g.Greater(g.Abs(x), threshold), x, 0)


@lowers("softshrink")
def softshrink(g: Builder, x: Value, *, lambda_: float = 0.5) -> Value:
    return g.Sub(x, g.Clip(x, -lambda_, lambda_))


def fused(g: Builder, x: Value, kind: str, alpha: float = 6.0, slopes: Value | None = None) -> Value:
    """The activation `kind`, whose other settings are attributes of the present operator."""
    get = g.op.attrs.get
    match kind:
        case "":
            return x
        case "relu6":
            return relu6(g, x, threshold=alpha)
        case "leaky_relu":
            return leaky_relu(g, x, alpha=alpha)
        case "hard_swish":
            threshold, scale = get("hard_swish_threshold", 6.0), get("hard_swish_scale", 6.0)
            return hard_swish(g, x, threshold=threshold, scale=scale, offset=get("hard_swish_offset", 3.0))
        case "hard_sigmoid":
            return hard_sigmoid(g, x, slope=get("slope", 0.2), offset=get("offset", 0.5))
        case "swish":
            return swish(g, x, beta=get("swish_scale", 1.0))
        case "gelu":
            return gelu(g, x, approximate=get("approximate", False))
        case "prelu" if slopes:
            return prelu(g, x, slopes, mode=get("prelu_mode", "channel"))
        case _ if kind in ONE_TO_ONE:
            return g.node(ONE_TO_ONE[kind], x)[0]
    raise UnsupportedError(f"the fused activation {kind}")
