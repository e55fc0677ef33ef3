"""Normalisation layers, as they behave at inference."""

from __future__ import annotations

from ..builder import Builder
from ..registry import lowers
from ..value import Value


@lowers(
    "batch_norm",
    "sync_batch_norm",
    outputs="Y",
    ignores="momentum MomentumTensor use_global_stats trainable_statistics",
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
    statistics = (g.cast(value, x.dtype) for value in (scale, bias, mean, variance))
    y = g.BatchNormalization(g.channels_first(x, data_layout), *statistics, epsilon=epsilon)
    return g.channels_back(y, data_layout)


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
