"""Normalisation layers, as they behave at inference."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, FLOAT64, Value

_MAX_POWER_ITERATIONS = 1000


@lowers("batch_norm")
def batch_norm(
    g: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float,
    data_layout: str,
    by_batch: bool,
) -> Value:
    scale, bias = scale or g.full(g.shape(mean), 1, x.dtype), bias or g.full(g.shape(mean), 0, x.dtype)
    x = g.channels_first(x, data_layout)
    if by_batch:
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


@lowers("layer_norm")
def layer_norm(
    g: Builder, x: Value, scale: Value | None = None, bias: Value | None = None, *, epsilon: float, begin_norm_axis: int
) -> Value:
    axis = x.axis(begin_norm_axis)
    shape = [-1] if axis == x.rank - 1 else g.shape(x, axis)
    scale = g.reshape(g.cast(scale, x.dtype), shape) if scale else g.full(g.shape(x, axis), 1, x.dtype)
    bias = bias and g.reshape(g.cast(bias, x.dtype), shape)
    return g.LayerNormalization(x, scale, bias, axis=axis, epsilon=epsilon)


@lowers("plain_rms_norm")
def plain_rms_norm(
    g: Builder, x: Value, scale: Value | None = None, *, normalized_shape: Sequence[int], epsilon: float
) -> Value:
    wide = x if x.dtype == FLOAT64 else g.cast(x, FLOAT32)
    mean = g.reduce("Mean", g.Mul(wide, wide), range(-(len(normalized_shape) or 1), 0), keep=True)
    y = g.cast(g.Mul(wide, g.Reciprocal(g.Sqrt(g.Add(mean, epsilon)))), (scale or x).dtype)
    return g.Mul(y, scale) if scale else y


def _scaled(g: Builder, x: Value, scale: Value | None, bias: Value | None, axis: int = 1) -> Value:
    x = g.Mul(x, g.along(g.cast(scale, x.dtype), axis, x.rank)) if scale else x
    return g.Add(x, g.along(g.cast(bias, x.dtype), axis, x.rank)) if bias else x


@lowers("affine_channel")
def affine_channel(g: Builder, x: Value, scale: Value, bias: Value, *, data_layout: str) -> Value:
    return _scaled(g, x, scale, bias, -1 if data_layout.endswith("C") else 1)


def _per_channel(g: Builder, x: Value, scale: Value | None, bias: Value | None, epsilon: float) -> Value:
    scale = g.cast(scale, x.dtype) if scale else g.full(g.shape(x, 1, 2), 1, x.dtype)
    bias = g.cast(bias, x.dtype) if bias else g.full(g.shape(x, 1, 2), 0, x.dtype)
    return g.InstanceNormalization(x, scale, bias, epsilon=epsilon)


@lowers("instance_norm")
def instance_norm(
    g: Builder, x: Value, scale: Value | None = None, bias: Value | None = None, *, epsilon: float
) -> Value:
    if x.rank == 2:
        return g.squeeze(_per_channel(g, g.unsqueeze(x, 2), scale, bias, epsilon), 2)
    return _per_channel(g, x, scale, bias, epsilon)


@lowers("group_norm")
def group_norm(
    g: Builder,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    groups: int,
    epsilon: float,
    data_layout: str,
) -> Value:
    x = g.channels_first(x, data_layout)
    y = g.reshape_like(_per_channel(g, g.reshape(x, [0, groups, -1]), None, None, epsilon), x)
    return g.channels_back(_scaled(g, y, scale, bias), data_layout)


@lowers("lrn")
def lrn(g: Builder, x: Value, *, n: int, k: float, alpha: float, beta: float, data_format: str) -> Value:
    """ONNX scales the mean of the squares by alpha, and Paddle their sum."""
    y = g.LRN(g.channels_first(x, data_format), size=n, bias=k, alpha=alpha * n, beta=beta)
    return g.channels_back(y, data_format)


@lowers("spectral_norm", lod=False)
def spectral_norm(g: Builder, weight: Value, u: Value, v: Value, *, dim: int, power_iters: int, eps: float) -> Value:
    if power_iters > _MAX_POWER_ITERATIONS:
        raise UnsupportedError(f"more than {_MAX_POWER_ITERATIONS} power iterations")

    def unit(vector: Value) -> Value:
        return g.Div(vector, g.Add(g.reduce("L2", vector), eps))

    matrix, u, v = g.Flatten(g.move_axis(weight, dim, 0)), g.reshape(u, [1, -1]), g.reshape(v, [-1, 1])
    for _ in range(power_iters):
        v = g.reshape(unit(g.MatMul(u, matrix)), [-1, 1])
        u = g.reshape(unit(g.MatMul(matrix, v)), [1, -1])
    return g.Div(weight, g.scalar(g.MatMul(u, g.MatMul(matrix, v))))
