"""Resizing lines, images and volumes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT64, Value
from .quantisation import round_half_away

_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")
_LONGEST_CHECKED = 1 << 16
_NEAREST = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
_CUBIC = -0.75  # the slope of the cubic kernel at a distance of 1


def _ratios(g: Builder, before: Value, after: Value, scales: Value | None, corners: bool) -> Value:
    """Input steps per output step on each axis, rounded as Paddle rounds them."""
    old, new = g.cast(before, FLOAT32), g.cast(after, FLOAT32)
    if corners:
        return g.Div(g.Sub(old, 1), g.Max(g.Sub(new, 1), 1))
    ratios = g.Where(g.Greater(new, 1), g.Div(1, scales) if scales else g.Div(old, new), 0)
    return g.Where(g.Equal(g.reduce("Max", g.Abs(g.Sub(before, after))), 0), 1, ratios)


def _cubic_weights(g: Builder, distance: Value) -> Value:
    near = g.Add(g.Mul(g.Sub(g.Mul(distance, _CUBIC + 2), _CUBIC + 3), g.Mul(distance, distance)), 1)
    far = g.Mul(g.Sub(g.Mul(g.Add(g.Mul(g.Sub(distance, 5), distance), 8), distance), 4), _CUBIC)
    return g.Where(g.Greater(distance, 1), far, near)


def _sample(g: Builder, x: Value, axis: int, places: Value, taps: Sequence[int]) -> Value:
    """Along one axis, the weighted sum of the elements that lie `taps` away from each of the fractional `places`."""
    sources = g.Add(g.Floor(places), np.array(taps)[:, None] if len(taps) > 1 else 0)
    y = g.Gather(x, g.Min(g.Max(g.cast(sources, INT64), 0), g.Sub(g.dim(x, axis), 1)), axis=axis)
    if len(taps) == 1:
        return y
    distance = g.Abs(g.Sub(sources, places))
    weights = g.Sub(1, distance) if len(taps) == 2 else _cubic_weights(g, distance)
    weights = g.unsqueeze(g.cast(weights, x.dtype), *range(2, x.rank - axis + 1))
    return g.reduce("Sum", g.Mul(y, weights), [axis])


def _whole_factors(before: Value, after: Value, scales: Value | None) -> list[float] | None:
    """The scales, if they are whole numbers whose float32 reciprocals lead Paddle to the exact quotients."""
    pairs = zip(before.items or (), after.items or (), strict=True)
    factors = (scales.items or [None]) if scales else [old and new and new / old for old, new in pairs]
    exact = all(n and n == int(n) and float(np.float32(1 / n)) >= 1 / n for n in factors)
    return factors if exact else None


def _same_neighbours(before: Value, after: Value) -> bool:
    """Whether the sizes are known, and no way of rounding their ratio picks another nearest element than Paddle's."""
    for old, new in zip(before.items or [None], after.items or [None], strict=False):
        if not old or not new or new > _LONGEST_CHECKED:
            return False
        steps, ratio = np.arange(new, dtype=FLOAT32), np.float32(old) / np.float32(new)
        scale = np.float32(new) / np.float32(old)
        if any(
            np.any(np.floor(places) != np.arange(new) * old // new)
            for places in (steps * ratio, steps / scale, steps * (1 / scale))
        ):
            return False
    return True


def _disputed(before: Value, after: Value, scales: Value | None, centred: bool) -> bool:
    """Whether known sizes show a linear case that runtimes differ on: a scale that is not their ratio, or one pixel."""
    if before.entry is None or after.entry is None:
        return False
    old, new = np.asarray(before.const), np.asarray(after.const)
    return (centred and 1 in new) or bool(scales and scales.entry and np.any(old * np.asarray(scales.const) != new))


@lowers(*(f"{name}_interp{ending}" for name in _METHODS for ending in ("", "_v2")))
def resize(
    g: Builder,
    x: Value,
    out_size: Value | None = None,
    size_tensor: Sequence[Value] = (),
    scale_: Value | None = None,
    *,
    interp_method: str,
    out_d: int,
    out_h: int,
    out_w: int,
    scale: Sequence[float] | float,
    align_corners: bool,
    align_mode: int,
    data_layout: str,
) -> Value:
    x, count = g.channels_first(x, data_layout), x.rank - 2
    is_v2, before, scales = g.op.type.endswith("v2"), g.shape(x, 2), None
    if not size_tensor and (scale_ or (np.size(scale) and np.min(scale) > 0)):
        scales = g.Expand(g.slice(g.flatten(g.cast(scale_ or scale, FLOAT32)), 0, 0, count if is_v2 else 1), [count])
    if scales and not out_size:
        after = g.cast(g.Mul(g.cast(before, FLOAT32), scales), INT64)
    else:
        after = g.reshape(g.ints(size_tensor, out_size, [out_d, out_h, out_w][-count:]), [count])
    if any(size is not None and size <= 0 for size in after.items or ()):
        raise ValueError(f"it asks for the size {after.items}")
    factors = _whole_factors(before, after, scales) if not (scales and out_size) else None
    scales = scales if is_v2 and not align_corners else None  # the others take their ratio from the sizes
    centred = not align_corners and interp_method != "nearest" and (align_mode == 0 or interp_method == "bicubic")
    nearest = interp_method == "nearest" and not align_corners and x.dtype == FLOAT32
    linear = interp_method.endswith("linear") and not (scales and out_size) and x.dtype == FLOAT32

    if nearest and factors:
        y = g.Resize(x, None, g.const([1, 1, *factors], FLOAT32), **_NEAREST)
    elif nearest and not scales and _same_neighbours(before, after):
        y = g.Resize(x, None, None, g.ints([g.shape(x, 0, 2), after]), **_NEAREST)
    elif linear and not _disputed(before, after, scales, centred):
        halves = "half_pixel" if after.entry and 1 not in (after.items or ()) else "pytorch_half_pixel"
        kind = "align_corners" if align_corners else halves if centred else "asymmetric"
        by_scale = scales and g.concat([g.const([1, 1], FLOAT32), scales], 0)
        by_size = None if scales else g.ints([g.shape(x, 0, 2), after])
        y = g.Resize(x, None, by_scale, by_size, mode="linear", coordinate_transformation_mode=kind)
    else:  # Resize divides where Paddle multiplies, and so would pick other neighbours
        y, ratios = x, _ratios(g, before, after, scales, align_corners)
        taps = [0] if interp_method == "nearest" else [-1, 0, 1, 2] if interp_method == "bicubic" else [0, 1]
        for axis in reversed(range(count)):
            steps, ratio = g.cast(g.arange(g.Gather(after, axis)), FLOAT32), g.Gather(ratios, axis)
            places = g.Sub(g.Mul(g.Add(steps, 0.5), ratio), 0.5) if centred else g.Mul(steps, ratio)
            places = round_half_away(g, places) if interp_method == "nearest" and align_corners else places
            y = _sample(g, y, axis + 2, places, taps)
    return g.channels_back(y.typed([*x.dims[:2], *(after.items or ())]), data_layout)
