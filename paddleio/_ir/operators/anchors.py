"""Default boxes for every cell of a feature map."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT64, Operand, Value

_MAX_PER_CELL = 1 << 16


def _extent(g: Builder, x: Value) -> Value:
    """The width and the height."""
    return g.cast(g.Gather(g.shape(x), [3, 2]), FLOAT32)


def cells(g: Builder, x: Value) -> Value:
    """The column and the row of each cell of a feature map, as float32 [height, width, 2]."""
    lines = (g.along(g.cast(g.arange(g.dim(x, axis)), FLOAT32), axis - 2, 2) for axis in (3, 2))
    return g.stack([g.Expand(line, g.shape(x, 2)) for line in lines], -1)


def _around(g: Builder, centres: Value, sizes: Sequence[Sequence[float]], shifts: Operand = 0) -> Value:
    halves, centres = np.reshape(sizes, (-1, 2)) / 2, g.Add(g.unsqueeze(centres, 2), shifts)
    return g.concat([g.Sub(centres, halves), g.Add(centres, halves)], 3)


def _with_variances(g: Builder, boxes: Value, variances: Sequence[float], like: Value) -> tuple[Value, Value]:
    dtype = like.dtype if like.dtype.kind == "f" else FLOAT32
    return g.cast(boxes, dtype), g.Expand(g.const(variances, dtype), g.shape(boxes))


def _steps(g: Builder, input: Value, image: Value, step_w: float, step_h: float) -> Value:
    return g.const([step_w, step_h], FLOAT32) if step_w and step_h else g.Div(_extent(g, image), _extent(g, input))


def _check_count(count: int) -> None:
    if count > _MAX_PER_CELL:
        raise UnsupportedError(f"more than {_MAX_PER_CELL} boxes for each cell")


@lowers("prior_box", lod=False)
def prior_box(
    g: Builder,
    input: Value,
    image: Value,
    *,
    min_sizes: Sequence[float],
    variances: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    flip: bool,
    clip: bool,
    step_w: float,
    step_h: float,
    offset: float,
    min_max_aspect_ratios_order: bool,
) -> tuple[Value, Value]:
    _check_count(len(aspect_ratios) * max(len(min_sizes), len(aspect_ratios)))
    ratios, sizes = [1.0], []
    for ratio in aspect_ratios:
        if all(abs(ratio - other) >= 1e-6 for other in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    for at, size in enumerate(min_sizes):
        group = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        if max_sizes:
            side = math.sqrt(size * max_sizes[at])
            group.insert(1 if min_max_aspect_ratios_order else len(group), (side, side))
        sizes += group
    centres = g.Mul(g.Add(cells(g, input), offset), _steps(g, input, image, step_w, step_h))
    boxes = g.Div(_around(g, centres, sizes), g.Tile(_extent(g, image), [2]))
    return _with_variances(g, g.Clip(boxes, 0, 1) if clip else boxes, variances, input)


@lowers("density_prior_box", lod=False)
def density_prior_box(
    g: Builder,
    input: Value,
    image: Value,
    *,
    variances: Sequence[float],
    fixed_sizes: Sequence[float],
    fixed_ratios: Sequence[float],
    densities: Sequence[int],
    clip: bool,
    flatten_to_2d: bool,
    step_w: float,
    step_h: float,
    offset: float,
) -> tuple[Value, Value]:
    _check_count(len(fixed_ratios) * sum(density**2 for density in densities))
    sizes, places, counts = [], [], []
    for size, density in zip(fixed_sizes, densities, strict=True):
        for ratio in fixed_ratios:
            sizes += [(size * math.sqrt(ratio), size / math.sqrt(ratio))] * density**2
            places += [(column + 0.5, row + 0.5) for row in range(density) for column in range(density)]
            counts += [[density]] * density**2
    steps = _steps(g, input, image, step_w, step_h)
    step = g.cast(g.Mul(g.reduce("Sum", steps), 0.5), INT64)  # Paddle spaces the boxes by whole pixels
    spacing = g.cast(g.Div(step, np.array(counts)), FLOAT32)
    shifts = g.Sub(g.Mul(spacing, np.array(places)), g.Mul(g.cast(step, FLOAT32), 0.5))
    boxes = _around(g, g.Mul(g.Add(cells(g, input), offset), steps), sizes, shifts)
    boxes = g.Div(boxes, g.Tile(_extent(g, image), [2]))
    boxes = g.Clip(boxes, 0, 1) if clip else g.Min(g.Max(boxes, [0, 0, -np.inf, -np.inf]), [np.inf, np.inf, 1, 1])
    return _with_variances(g, g.reshape(boxes, [-1, 4]) if flatten_to_2d else boxes, variances, input)


@lowers("anchor_generator", lod=False)
def anchor_generator(
    g: Builder,
    input: Value,
    *,
    anchor_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    variances: Sequence[float],
    stride: Sequence[float],
    offset: float,
) -> tuple[Value, Value]:
    _check_count(len(anchor_sizes) * len(aspect_ratios))
    sizes = []
    for ratio in aspect_ratios:
        width = math.floor(math.sqrt(stride[0] * stride[1] / ratio) + 0.5)
        height = math.floor(np.float32(width * ratio) + 0.5)
        sizes += [(size / stride[0] * width - 1, size / stride[1] * height - 1) for size in anchor_sizes]
    centres = g.Add(g.Mul(cells(g, input), stride), [offset * (step - 1) for step in stride])
    return _with_variances(g, _around(g, centres, sizes), variances, input)
