"""Pooling: windowed, global and adaptive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..builder import Builder
from ..registry import lowers
from ..value import Ints, Value
from .convolution import PADDING_ALGORITHMS, explicit_pads, same_pads


def _adaptive_axis(g: Builder, x: Value, axis: int, bins: Value, largest: bool) -> Value:
    """Bin i covers floor(i * size / bins) up to ceil((i + 1) * size / bins)."""
    size, index = g.dim(x, axis), g.arange(bins)
    starts = g.Div(g.Mul(index, size), bins)
    ends = g.Div(g.Add(g.Mul(g.Add(index, 1), size), g.Sub(bins, 1)), bins)
    if largest:  # a short bin repeats its last element
        steps = g.arange(g.reduce("Max", g.Sub(ends, starts)))
        members = g.Min(g.Add(g.unsqueeze(starts, 1), steps), g.unsqueeze(g.Sub(ends, 1), 1))
        return g.reduce("Max", g.Gather(x, members, axis=axis), [axis + 1])
    positions = g.unsqueeze(g.arange(size), 1)
    inside = g.cast(g.And(g.GreaterOrEqual(positions, starts), g.Less(positions, ends)), x.dtype)
    weights = g.Div(inside, g.cast(g.Sub(ends, starts), x.dtype))
    return g.move_axis(g.MatMul(g.move_axis(x, axis, -1), weights), -1, axis)


def _adaptive(g: Builder, x: Value, bins: Value, largest: bool) -> Value:
    pairs = list(zip(x.dims[2:], bins.items or (), strict=True))
    if all(size and count and size % count == 0 for size, count in pairs):
        kernel = [size // count for size, count in pairs]
        return g.node("MaxPool" if largest else "AveragePool", x, kernel_shape=kernel, strides=kernel)[0]
    for axis in range(2, x.rank):
        x = _adaptive_axis(g, x, axis, g.Gather(bins, axis - 2), largest)
    return x


@lowers("pool2d", "pool3d", only={"pooling_type": ("max", "avg"), **PADDING_ALGORITHMS})
def pool(
    g: Builder,
    x: Value,
    *,
    pooling_type: str,
    ksize: Ints,
    strides: Sequence[int] = (),
    paddings: Sequence[int] = (),
    global_pooling: bool = False,
    adaptive: bool = False,
    exclusive: bool = True,
    ceil_mode: bool = False,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    x, largest, count = g.channels_first(x, data_format), pooling_type == "max", x.rank - 2
    if global_pooling or (adaptive and g.ints(ksize).items == [1] * count):
        return g.channels_back(g.GlobalMaxPool(x) if largest else g.GlobalAveragePool(x), data_format)
    if adaptive:
        return g.channels_back(_adaptive(g, x, g.ints(ksize), largest), data_format)
    kernel, strides = g.known(g.ints(ksize), "ksize"), strides or [1] * count
    attrs: dict[str, Any] = {"kernel_shape": kernel, "strides": strides, "ceil_mode": int(ceil_mode)}
    if padding_algorithm == "SAME":
        same = same_pads(g, x, kernel, strides)
        if same.entry or ceil_mode or any(size < stride for size, stride in zip(kernel, strides, strict=True)):
            attrs["pads"] = g.known(same, "SAME padding")
        else:
            attrs["auto_pad"] = "SAME_UPPER"
    elif padding_algorithm != "VALID" and paddings:
        attrs["pads"] = explicit_pads(paddings, count)
    padded = "auto_pad" in attrs or any(attrs.get("pads", ()))
    y = g.MaxPool(x, **attrs) if largest else g.AveragePool(x, count_include_pad=int(padded and not exclusive), **attrs)
    return g.channels_back(y, data_format)
