"""Normalisation layers, as they behave at inference."""

from __future__ import annotations

from ..._errors import UnsupportedError
from ..attributes import uses_batch_statistics
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import Value
from .activations import fused

_MAX_POWER_ITERATIONS = 1000


@lowers(
    "batch_norm",
    "sync_batch_norm",
    outputs="Y",
    ignores="momentum MomentumTensor",
    reads="use_global_stats trainable_statistics",
)
def batch_norm(
    g: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
) -> Value:
    scale, bias = scale or g.full(g.shape(mean), 1, x.dtype), bias or g.full(g.shape(mean), 0, x.dtype)
    x = g.channels_first(x, data_layout)
    if uses_batch_statistics(g.op):
        return g.channels_back(_by_batch(g, x, scale, bias, epsilon), data_layout)
    statistics = (g.cast(value, x.dtype) for value in (scale, bias, mean, variance))
    return g.channels_back(g.BatchNormalization(x, *statistics, epsilon=epsilon), data_layout)


def _by_batch(g: Builder, x: Value, scale: Value, bias: Value, epsilon: float) -> Value:
    """Paddle passes on a batch that has only one element to a channel."""
    axes = [0, *range(2, x.rank)]
    centred = g.Sub(x, g.reduce("Mean", x, axes, keep=True))
    deviation = g.Sqrt(g.Add(g.reduce("Mean", g.Mul(centred, centred), axes, keep=True), epsilon))
    y = _scaled(g, g.Div(centred, deviation), scale, bias)
    if any(x.dims[axis] not in (None, 1) for axis in axes):
        return y
    return g.Where(g.Equal(g.reduce("Prod", g.Gather(g.shape(x), axes)), 1), x, y)


@lowers("layer_norm", outputs="Y")
def layer_norm(
    g: Builder,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Value:
    axis = x.axis(begin_norm_axis)
    shape = [-1] if axis == x.rank - 1 else g.shape(x, axis)
    scale = g.reshape(g.cast(scale, x.dtype), shape) if scale else g.full(g.shape(x, axis), 1, x.dtype)
    bias = bias and g.reshape(g.cast(bias, x.dtype), shape)
    return g.LayerNormalization(x, scale, bias, axis=axis, epsilon=epsilon)


def _scaled(g: Builder, x: Value, scale: Value | None, bias: Value | None, axis: int = 1) -> Value:
    x = g.Mul(x, g.along(g.cast(scale, x.dtype), axis, x.rank)) if scale else x
    return g.Add(x, g.along(g.cast(bias, x.dtype), axis, x.rank)) if bias else x


@lowers("affine_channel")
def affine_channel(g: Builder, x: Value, scale: Value, bias: Value, *, data_layout: str = "NCHW") -> Value:
    return _scaled(g, x, scale, bias, -1 if data_layout.endswith("C") else 1)


def _per_channel(g: Builder, x: Value, scale: Value | None, bias: Value | None, epsilon: float) -> Value:
    scale = g.cast(scale, x.dtype) if scale else g.full(g.shape(x, 1, 2), 1, x.dtype)
    bias = g.cast(bias, x.dtype) if bias else g.full(g.shape(x, 1, 2), 0, x.dtype)
    return g.InstanceNormalization(x, scale, bias, epsilon=epsilon)


@lowers("instance_norm", outputs="Y")
def instance_norm(
    g: Builder,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
    activation_type: str = "",
    alpha: float = 6.0,
) -> Value:
    if x.rank == 2:
        return fused(g, g.squeeze(_per_channel(g, g.unsqueeze(x, 2), scale, bias, epsilon), 2), activation_type, alpha)
    return fused(g, _per_channel(g, x, scale, bias, epsilon), activation_type, alpha)


@lowers("group_norm", outputs="Y", ignores="channels")
def group_norm(
    g: Builder,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
) -> Value:
    x = g.channels_first(x, data_layout)
    y = g.reshape_like(_per_channel(g, g.reshape(x, [0, groups, -1]), None, None, epsilon), x)
    return g.channels_back(_scaled(g, y, scale, bias), data_layout)


@lowers("lrn", only={"norm_region": ("AcrossChannels",)})
def lrn(
    g: Builder,
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "NCHW",
) -> Value:
    """ONNX scales the mean of the squares by alpha, and Paddle their sum."""
    y = g.LRN(g.channels_first(x, data_format), size=n, bias=k, alpha=alpha * n, beta=beta)
    return g.channels_back(y, data_format)


@lowers("spectral_norm", lod=False)
def spectral_norm(
    g: Builder, weight: Value, u: Value, v: Value, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Value:
    if power_iters > _MAX_POWER_ITERATIONS:
        raise UnsupportedError(f"more than {_MAX_POWER_ITERATIONS} power iterations")

    def unit(vector: Value) -> Value:
        return g.Div(vector, g.Add(g.reduce("L2", vector), eps))

    matrix, u, v = g.Flatten(g.move_axis(weight, dim, 0)), g.reshape(u, [1, -1]), g.reshape(v, [-1, 1])
    for _ in range(power_iters):
        v = g.reshape(unit(g.MatMul(u, matrix)), [-1, 1])
        u = g.reshape(unit(g.MatMul(matrix, v)), [1, -1])
    return g.Div(weight, g.scalar(g.MatMul(u, g.MatMul(matrix, v))))
