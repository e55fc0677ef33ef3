"""Resizing images."""

from __future__ import annotations

from collections.abc import Sequence

from ..builder import Builder
from ..registry import lowers
from ..value import FLOAT32, INT64, Value


@lowers("nearest_interp_v2", "nearest_interp", ignores="align_mode out_d", only={"interp_method": ("nearest",)})
def nearest(
    g: Builder,
    x: Value,
    out_size: Value | None = None,
    size_tensor: Sequence[Value] = (),
    scale_: Value | None = None,
    *,
    out_h: int = -1,
    out_w: int = -1,
    scale: Sequence[float] | float = (),
    align_corners: bool = True,
    data_layout: str = "NCHW",
) -> Value:
    x = g.channels_first(x, data_layout)
    factors = g.known(scale_ or scale, "a scale")
    scales, sizes = None, None
    if size_tensor or out_size or not factors or min(factors) <= 0:
        sizes = g.ints([g.shape(x, 0, 2), g.ints(size_tensor, out_size, [out_h, out_w])])
    else:
        scales = g.const([1, 1, factors[0], factors[-1]], FLOAT32)
        if g.op.type == "nearest_interp":  # its ratio comes from the sizes
            scales, sizes = None, g.cast(g.Mul(g.cast(g.shape(x), FLOAT32), scales), INT64)
    y = g.Resize(
        x,
        None,
        scales,
        sizes,
        mode="nearest",
        coordinate_transformation_mode="align_corners" if align_corners else "asymmetric",
        nearest_mode="round_prefer_ceil" if align_corners else "floor",
    )
    return g.channels_back(y, data_layout)
