"""Raising convolutions, pools and resampling. All work on channels first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ..lowering.builder import Builder
from ..operators.convolution import same_pads
from ..primitives.value import FLOAT32, INT32, INT64, Node, Value
from .raiser import Raiser, raises

_RESIZING = {("nearest", 4): "nearest", ("linear", 4): "bilinear", ("linear", 5): "trilinear"}


def _paddings(pads: Sequence[int]) -> list[int]:
    """From all starts and then all ends, to Paddle's order."""
    starts, ends = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    return list(starts) if starts == ends else [size for pair in zip(starts, ends, strict=True) for size in pair]


@raises("Conv ConvTranspose")
def convolution(r: Raiser, x: Value, weight: Value, bias: Value | None = None, *, node: Node) -> Value | None:
    count, attrs = weight.rank - 2, node.attrs
    if count not in (2, 3):
        return None
    settings = {name: list(attrs[name]) for name in ("strides", "dilations", "output_padding") if name in attrs}
    op_type = f"conv{count}d" if node.type == "Conv" else f"conv{count}d_transpose"
    paddings, groups = _paddings(attrs.get("pads", [0] * 2 * count)), attrs.get("group", 1)
    y = r.op(op_type, node.outputs[0], Input=x, Filter=weight, paddings=paddings, groups=groups, **settings)
    return r.g.Add(y, r.g.along(bias, 1, weight.rank)) if bias else y


@raises("AveragePool")
def counting_the_padding(r: Raiser, x: Value, *, node: Node) -> Value | None:
    """Paddle's versions differ in how much of it they count."""
    g, count = r.g, x.rank - 2
    if not node.attrs.get("count_include_pad"):
        return None
    window = {name: node.attrs[name] for name in ("kernel_shape", "strides")}
    pads = same_pads(g, x, *window.values()) if "auto_pad" in node.attrs else g.ints(node.attrs["pads"])
    return g.AveragePool(g.Pad(x, g.ints([0, 0, g.slice(pads, 0, 0, count), 0, 0, g.slice(pads, 0, count)])), **window)


@raises("AveragePool MaxPool")
def pool(r: Raiser, x: Value, *, node: Node) -> Value | None:
    count, attrs = x.rank - 2, node.attrs
    if count not in (2, 3) or len(node.outputs) > 1:
        return None
    return r.op(
        f"pool{count}d",
        node.outputs[0],
        X=x,
        pooling_type="max" if node.type == "MaxPool" else "avg",
        ksize=list(attrs["kernel_shape"]),
        strides=list(attrs["strides"]),
        paddings=_paddings(attrs.get("pads", [0] * 2 * count)),
        padding_algorithm="SAME" if "auto_pad" in attrs else "EXPLICIT",
    )


@raises("Resize")
def resize(
    r: Raiser, x: Value, _: None, scales: Value | None, sizes: Value | None = None, *, node: Node
) -> Value | None:
    g, kind = r.g, node.attrs["coordinate_transformation_mode"]
    if not (method := _RESIZING.get((node.attrs["mode"], x.rank))):
        return None
    given = g.slice(sizes or g.cast(scales or [], FLOAT32), 0, 2)
    settings: dict[str, Any] = {"align_corners": kind == "align_corners", "align_mode": int("half" not in kind)}
    if given.const is None:
        settings |= {"OutSize": g.cast(given, INT32)} if sizes else {"Scale": given}
    elif sizes:
        settings |= dict(zip(("out_d", "out_h", "out_w")[5 - x.rank :], given.const.tolist(), strict=True))
    else:
        settings["scale"] = given.const.tolist()
    return r.op(f"{method}_interp_v2", node.outputs[0], X=x, **settings)


@raises("GridSample")
def grid_sample(r: Raiser, x: Value, grid: Value, *, node: Node) -> Value:
    padding, corners = node.attrs.get("padding_mode", "zeros"), bool(node.attrs.get("align_corners"))
    return r.op("grid_sampler", node.outputs[0], X=x, Grid=grid, padding_mode=padding, align_corners=corners)


def _neighbours(g: Builder, place: Value, size: Value, corners: bool) -> Iterator[tuple[Value, Value]]:
    """The two indices on one axis with their weights, for a `place` from -1 to 1."""
    last = g.Add(size, -1)
    place = g.Add(g.Mul(g.Add(place, 1), g.Mul(last if corners else size, 0.5)), 0 if corners else -0.5)
    below = g.Floor(place)
    past = g.Sub(place, below)
    for index, share in ((below, g.Add(g.Neg(past), 1)), (g.Add(below, 1), past)):
        inside = g.Min(g.Relu(index), last)
        beyond = g.Sub(index, inside)
        yield g.cast(inside, INT64), g.Reshape(g.Relu(g.Sub(share, g.Mul(beyond, beyond))), [-1, 1])


@raises("GridSample")
def whole_pixels(r: Raiser, x: Value, grid: Value, *, node: Node) -> Value | None:
    """For the form that networks use. The simpler one gathers each channel apart."""
    g, corners, terms = r.g, bool(node.attrs.get("align_corners")), []
    if node.attrs.get("padding_mode", "zeros") != "zeros":
        return None
    pixels = g.reshape(g.move_axis(x, 1, 3), [-1, g.dim(x, 1)])
    tops = g.along(g.Mul(g.arange(g.dim(x, 0)), g.dim(x, 2)), 0, 4)
    columns, rows = (
        list(_neighbours(g, g.slice(grid, 3, at, at + 1), g.cast(g.dim(x, 3 - at), x.dtype), corners)) for at in (0, 1)
    )
    for (row, row_weight), (column, column_weight) in itertools.product(rows, columns):
        places = g.Reshape(g.Add(g.Mul(g.Add(row, tops), g.dim(x, 3)), column), [-1])
        r.facts.naturals.add(places.name)
        terms.append(g.Mul(g.Gather(pixels, places), g.Mul(row_weight, column_weight)))
    return g.move_axis(g.reshape(g.Sum(*terms), [g.shape(grid, 0, 3), g.dim(x, 1)]), 3, 1)
