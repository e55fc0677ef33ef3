"""Convolutions."""

from __future__ import annotations

from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import Ints, Value


def explicit_pads(paddings: Sequence[int], count: int) -> list[int]:
    """Paddle's paddings for `count` axes in ONNX's order: all starts, then all ends."""
    if len(paddings) not in (count, 2 * count):
        raise ValueError(f"{len(paddings)} paddings do not fit {count} axes")
    return [*paddings, *paddings] if len(paddings) == count else [*paddings[::2], *paddings[1::2]]


def same_pads(g: Builder, x: Value, kernel: Sequence[int], strides: Sequence[int]) -> Value:
    """The pads of SAME for the spatial axes, in ONNX's order. A constant where the sizes do not matter or are known."""
    totals = []
    for axis, (size, stride) in enumerate(zip(kernel, strides, strict=True), 2):
        fixed = stride == 1 or size == 1
        totals.append(size - 1 if fixed else g.Max(g.Sub(size - 1, g.Mod(g.Sub(g.dim(x, axis), 1), stride)), 0))
    total = g.ints(totals)
    before = g.Div(total, 2)
    return g.concat([before, g.Sub(total, before)], 0)


def pads_of(
    g: Builder, x: Value, kernel: Sequence[int], strides: Sequence[int], paddings: Sequence[int], algorithm: str
) -> Value:
    if algorithm == "SAME":
        return same_pads(g, x, kernel, strides)
    count = len(kernel)
    return g.ints(explicit_pads(paddings, count) if paddings and algorithm != "VALID" else [0] * 2 * count)


def _geometry(
    g: Builder,
    x: Value,
    filter: Value,
    strides: Sequence[int],
    dilations: Sequence[int],
    paddings: Sequence[int],
    algorithm: str,
) -> tuple[Sequence[int], Sequence[int], list[int], Value | None]:
    """Strides, dilations and pads for a node, and the pads that only the run can tell. SAME disregards dilations."""
    ones, is_same = [1] * (filter.rank - 2), algorithm == "SAME"
    strides, dilations = strides or ones, ones if is_same else dilations or ones
    kernel = [filter.static(axis) for axis in range(2, filter.rank)] if is_same else ones
    pads = pads_of(g, x, kernel, strides, paddings, algorithm)
    if pads.entry:
        return strides, dilations, g.known(pads, "pads"), None
    return strides, dilations, [0] * 2 * len(ones), pads


@lowers("conv2d", "depthwise_conv2d", "conv3d")
def conv(
    g: Builder,
    input: Value,
    filter: Value,
    bias: Value | None = None,
    *,
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
    groups: int,
    padding_algorithm: str,
    data_format: str,
) -> Value:
    x, count = g.channels_first(input, data_format), filter.rank - 2
    strides, dilations, pads, computed = _geometry(g, x, filter, strides, dilations, paddings, padding_algorithm)
    if computed:
        x = g.Pad(x, g.ints([0, 0, g.slice(computed, 0, 0, count), 0, 0, g.slice(computed, 0, count)]))
    y = g.Conv(x, filter, bias and g.flatten(bias), strides=strides, pads=pads, dilations=dilations, group=groups or 1)
    return g.channels_back(y, data_format)


@lowers("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
def conv_transpose(
    g: Builder,
    input: Value,
    filter: Value,
    bias: Value | None = None,
    *,
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
    output_padding: Sequence[int],
    output_size: Ints,
    groups: int,
    padding_algorithm: str,
    data_format: str,
) -> Value:
    x, count = g.channels_first(input, data_format), filter.rank - 2
    strides, dilations, pads, computed = _geometry(g, x, filter, strides, dilations, paddings, padding_algorithm)
    extra = [stride - 1 for stride in strides] if output_size else output_padding or None
    attrs = {"strides": strides, "pads": pads, "dilations": dilations, "group": groups or 1, "output_padding": extra}
    y = g.ConvTranspose(x, filter, bias and g.flatten(bias), **attrs)
    if computed:
        starts, ends = g.slice(computed, 0, 0, count), g.slice(computed, 0, count)
        y = g.slice(y, range(2, 2 + count), starts, g.Sub(g.shape(y, 2), ends))
    if output_size:  # cut from the largest that is allowed
        y = g.slice(y, range(2, 2 + count), [0] * count, output_size)
    return g.channels_back(y, data_format)
