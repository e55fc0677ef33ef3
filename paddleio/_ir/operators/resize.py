"""Resizing lines, images and volumes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT64, Ints, Value
from .functions import round_half_away

# For each method, the elements that it mixes, counted from the last one before the place that it samples.
_TAPS = {"nearest": [0], "linear": [0, 1], "bilinear": [0, 1], "trilinear": [0, 1], "bicubic": [-1, 0, 1, 2]}
# What the old and the new grid have in common, by Resize's names.
_CORNERS, _CENTRES, _ORIGINS = "align_corners", "half_pixel", "asymmetric"
_NEAREST = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": _ORIGINS}
_LONGEST_CHECKED = 1 << 16
_CUBIC_SLOPE, _SMOOTH_CUBIC_SLOPE = -0.75, -0.5  # at a distance of 1


class Sizes(NamedTuple):
    """Vectors with one element for each axis that is resized."""

    before: Value
    after: Value
    scales: Value | None
    stepping_scales: Value | None  # the same, if the step between samples comes from them and not from the sizes
    overrule_scales: bool  # whether both were given, so that `after` need not follow from `scales`


def _scales(g: Builder, given: Value | Sequence[float] | float, count: int, *, one_for_all: bool) -> Value | None:
    if not isinstance(given, Value) and not (np.size(given) and np.min(given) > 0):
        return None
    return g.Expand(g.slice(g.flatten(g.cast(given, FLOAT32)), 0, 0, 1 if one_for_all else count), [count])


def _sizes(
    g: Builder, x: Value, scales: Value | None, computed: Ints | None, stated: Sequence[int], *, by_scales: bool
) -> Sizes:
    """Paddle prefers computed sizes to scales, and those to the sizes that its attributes state."""
    before, count = g.shape(x, 2), x.rank - 2
    if scales and not computed:
        after = g.cast(g.Mul(g.cast(before, FLOAT32), scales), INT64)
    else:
        after = g.reshape(g.ints(computed, stated[-count:]), [count])
    if any(size is not None and size <= 0 for size in after.items or ()):
        raise ValueError(f"it asks for the size {after.items}")
    return Sizes(before, after, scales, scales if by_scales else None, bool(scales and computed))


def _ratios(g: Builder, sizes: Sizes, alignment: str) -> Value:
    """Input steps per output step on each axis, rounded as Paddle rounds them."""
    old, new = g.cast(sizes.before, FLOAT32), g.cast(sizes.after, FLOAT32)
    if alignment == _CORNERS:
        return g.Div(g.Sub(old, 1), g.Max(g.Sub(new, 1), 1))
    scales = sizes.stepping_scales
    ratios = g.Where(g.Greater(new, 1), g.Div(1, scales) if scales else g.Div(old, new), 0)
    return g.Where(_stay(g, sizes), 1, ratios)


def _stay(g: Builder, sizes: Sizes) -> Value:
    """Paddle copies an operand whose sizes all stay, whatever the scales."""
    return g.Equal(g.reduce("Max", g.Abs(g.Sub(sizes.before, sizes.after))), 0)


def _cubic_weights(g: Builder, distance: Value, slope: float) -> Value:
    """Up to a distance of 2."""
    near = g.Add(g.Mul(g.Sub(g.Mul(distance, slope + 2), slope + 3), g.Mul(distance, distance)), 1)
    far = g.Mul(g.Sub(g.Mul(g.Add(g.Mul(g.Sub(distance, 5), distance), 8), distance), 4), slope)
    return g.Where(g.Greater(distance, 1), far, near)


def _sample(g: Builder, x: Value, axis: int, places: Value, taps: Sequence[int]) -> Value:
    """Along one axis, the weighted sum of the elements that lie `taps` away from each of the fractional `places`."""
    sources = g.Add(g.Floor(places), np.array(taps)[:, None] if len(taps) > 1 else 0)
    y = g.Gather(x, g.Min(g.Max(g.cast(sources, INT64), 0), g.Sub(g.dim(x, axis), 1)), axis=axis)
    if len(taps) == 1:
        return y
    distance = g.Abs(g.Sub(sources, places))
    weights = g.Sub(1, distance) if len(taps) == 2 else _cubic_weights(g, distance, _CUBIC_SLOPE)
    weights = g.unsqueeze(g.cast(weights, x.dtype), *range(2, x.rank - axis + 1))
    return g.reduce("Sum", g.Mul(y, weights), [axis])


def _whole_factors(sizes: Sizes) -> list[float] | None:
    """The scales, if they are whole numbers whose float32 reciprocals lead Paddle to the exact quotients."""
    pairs = zip(sizes.before.items or (), sizes.after.items or (), strict=True)
    factors = (sizes.scales.items or [None]) if sizes.scales else [old and new and new / old for old, new in pairs]
    exact = all(n and n == int(n) and float(np.float32(1 / n)) >= 1 / n for n in factors)
    return factors if exact else None


def _same_neighbours(sizes: Sizes) -> bool:
    """Whether the sizes are known, and no way of rounding their ratio picks another nearest element than Paddle's."""
    for old, new in zip(sizes.before.items or [None], sizes.after.items or [None], strict=False):
        if not old or not new or new > _LONGEST_CHECKED:
            return False
        steps, exact = np.arange(new, dtype=FLOAT32), np.arange(new) * old // new
        ratio, scale = np.float32(old) / np.float32(new), np.float32(new) / np.float32(old)
        if any(np.any(np.floor(places) != exact) for places in (steps * ratio, steps / scale, steps * (1 / scale))):
            return False
    return True


def _disputed(sizes: Sizes, alignment: str) -> bool:
    """Whether known sizes show a linear case that runtimes differ on: one pixel, or a scale that is not their ratio."""
    old, new, scales = sizes.before.const, sizes.after.const, sizes.stepping_scales and sizes.stepping_scales.const
    if old is None or new is None:
        return False
    return (alignment == _CENTRES and 1 in new) or (scales is not None and bool(np.any(old * scales != new)))


def _nearest_node(g: Builder, x: Value, sizes: Sizes) -> Value | None:
    """One Resize, where that picks the elements that Paddle picks."""
    if not sizes.overrule_scales and (factors := _whole_factors(sizes)):
        return g.Resize(x, None, g.const([1, 1, *factors], FLOAT32), **_NEAREST)
    if not sizes.stepping_scales and _same_neighbours(sizes):
        return g.Resize(x, None, None, g.ints([g.shape(x, 0, 2), sizes.after]), **_NEAREST)
    return None


def _linear_node(g: Builder, x: Value, sizes: Sizes, alignment: str) -> Value | None:
    """One Resize, where runtimes agree with Paddle on it."""
    scales, after = sizes.stepping_scales, sizes.after
    if (scales and sizes.overrule_scales) or _disputed(sizes, alignment):
        return None
    if alignment == _CENTRES and (not after.entry or 1 in (after.items or ())):
        alignment = "pytorch_half_pixel"  # which differs for a size of 1
    by_scale = scales and g.concat([g.const([1, 1], FLOAT32), scales], 0)
    by_size = None if scales else g.ints([g.shape(x, 0, 2), after])
    return g.Resize(x, None, by_scale, by_size, mode="linear", coordinate_transformation_mode=alignment)


def _by_gathering(g: Builder, x: Value, sizes: Sizes, method: str, alignment: str) -> Value:
    """For all other cases: Resize divides where Paddle multiplies, and so would pick other neighbours."""
    ratios = _ratios(g, sizes, alignment)
    for axis in reversed(range(x.rank - 2)):
        steps, ratio = g.cast(g.arange(g.Gather(sizes.after, axis)), FLOAT32), g.Gather(ratios, axis)
        places = g.Sub(g.Mul(g.Add(steps, 0.5), ratio), 0.5) if alignment == _CENTRES else g.Mul(steps, ratio)
        if method == "nearest" and alignment == _CORNERS:
            places = round_half_away(g, places)
        x = _sample(g, x, axis + 2, places, _TAPS[method])
    return x


def _alignment(method: str, align_corners: bool, align_mode: int) -> str:
    if align_corners:
        return _CORNERS
    return _CENTRES if method == "bicubic" or (method != "nearest" and align_mode == 0) else _ORIGINS


@lowers(*(f"{name}_interp{ending}" for name in _TAPS for ending in ("", "_v2")))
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
    x, is_v2 = g.channels_first(x, data_layout), g.op.type.endswith("v2")
    scales = None if size_tensor else _scales(g, scale_ or scale, x.rank - 2, one_for_all=not is_v2)
    sizes = _sizes(g, x, scales, size_tensor or out_size, [out_d, out_h, out_w], by_scales=is_v2 and not align_corners)
    alignment, y = _alignment(interp_method, align_corners, align_mode), None
    if x.dtype == FLOAT32 and interp_method == "nearest" and not align_corners:
        y = _nearest_node(g, x, sizes)
    elif x.dtype == FLOAT32 and interp_method.endswith("linear"):
        y = _linear_node(g, x, sizes, alignment)
    y = y or _by_gathering(g, x, sizes, interp_method, alignment)
    return g.channels_back(y.typed([*x.dims[:2], *(sizes.after.items or ())]), data_layout)


def _filter_matrix(g: Builder, old: Value, new: Value, ratio: Value, method: str, old_axis: int) -> Value:
    """The weight of each old element in each new one. The filter widens by as much as the axis shrinks."""
    sources, targets = (g.Add(g.cast(g.arange(size), FLOAT32), 0.5) for size in (old, new))
    offsets = g.Sub(g.unsqueeze(sources, 1 - old_axis), g.unsqueeze(g.Mul(targets, ratio), old_axis))
    distance = g.Div(g.Abs(offsets), g.Max(ratio, 1))
    if method == "bicubic":
        weights = _cubic_weights(g, g.Min(distance, 2), _SMOOTH_CUBIC_SLOPE)
    else:
        weights = g.Max(g.Sub(1, distance), 0)
    return g.Div(weights, g.reduce("Sum", weights, [old_axis], keep=True))


@lowers("interp_antialias")
def resize_smoothly(
    g: Builder,
    x: Value,
    out_size: Value | None = None,
    size_tensor: Sequence[Value] = (),
    scale_: Value | None = None,
    *,
    interp_method: str,
    out_h: int,
    out_w: int,
    scale: Sequence[float],
    align_corners: bool,
    data_layout: str,
) -> Value:
    if x.dtype.kind != "f":
        raise UnsupportedError(f"{x.dtype} values")
    y = x = g.channels_first(x, data_layout)
    scales = None if size_tensor else _scales(g, scale_ or scale, 2, one_for_all=False)
    sizes = _sizes(g, x, scales, size_tensor or out_size, [out_h, out_w], by_scales=True)
    if align_corners:
        ratios = g.Where(g.Greater(sizes.after, 1), _ratios(g, sizes, _CORNERS), 0)
    else:
        ratios = g.Div(1, scales) if scales else g.Div(g.cast(sizes.before, FLOAT32), g.cast(sizes.after, FLOAT32))
    ratios = g.Where(_stay(g, sizes), 1, ratios)
    for axis in (1, 0):
        old, new, ratio = (g.Gather(each, axis) for each in (sizes.before, sizes.after, ratios))
        weights = g.cast(_filter_matrix(g, old, new, ratio, interp_method, old_axis=1 - axis), x.dtype)
        y = g.MatMul(y, weights) if axis else g.MatMul(weights, y)
    return g.channels_back(y.typed([*x.dims[:2], *(sizes.after.items or ())]), data_layout)
