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
    strides, dilations = strides or [1] * count, dilations or [1] * count
    pads = [0] * 2 * count
    if padding_algorithm == "SAME":
        dilations = [1] * count
        same = same_pads(g, x, [filter.static(axis + 2) for axis in range(count)], strides)
        if same.entry:
            pads = g.known(same, "pads")
        else:
            x = g.Pad(x, g.ints([0, 0, g.slice(same, 0, 0, count), 0, 0, g.slice(same, 0, count)]))
    elif padding_algorithm != "VALID" and paddings:
        pads = explicit_pads(paddings, count)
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
    strides, dilations = strides or [1] * count, dilations or [1] * count
    pads, same = [0] * 2 * count, None
    if padding_algorithm == "SAME":
        dilations = [1] * count
        same = same_pads(g, x, [filter.static(axis + 2) for axis in range(count)], strides)
        if same.entry:
            pads, same = g.known(same, "pads"), None
    elif padding_algorithm != "VALID" and paddings:
        pads = explicit_pads(paddings, count)
    extra = [stride - 1 for stride in strides] if output_size else output_padding or None
    attrs = {"strides": strides, "pads": pads, "dilations": dilations, "group": groups or 1, "output_padding": extra}
    y = g.ConvTranspose(x, filter, bias and g.flatten(bias), **attrs)
    if same:
        y = g.slice(y, range(2, 2 + count), g.slice(same, 0, 0, count), g.Sub(g.shape(y, 2), g.slice(same, 0, count)))
    if output_size:  # cut from the largest that is allowed
        y = g.slice(y, range(2, 2 + count), [0] * count, output_size)
    return g.channels_back(y, data_format)
