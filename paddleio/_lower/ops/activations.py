"""Activations, alone and fused into other operators by Paddle-Lite."""

from __future__ import annotations

from ..._errors import UnsupportedError
from ..builder import Builder
from ..registry import lowers
from ..value import Value

ONE_TO_ONE = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "exp": "Exp", "sqrt": "Sqrt", "abs": "Abs"}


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


@lowers("softmax", ignores="data_format")
def softmax(g: Builder, x: Value, *, axis: int = -1) -> Value:
    return g.Softmax(x, axis=axis) if x.shape != () else g.scalar(g.Softmax(g.reshape(x, [1])))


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
        case "prelu" if slopes:
            return prelu(g, x, slopes, mode=get("prelu_mode", "channel"))
        case _ if kind in ONE_TO_ONE:
            return g.node(ONE_TO_ONE[kind], x)[0]
    raise UnsupportedError(f"the fused activation {kind}")
