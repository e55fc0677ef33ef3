"""Seeded pictures with structure, for the models that see nothing in noise. They are [height, width], from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._dtypes import Array, Shape

_GRAIN = 0.03  # flat areas would give equal scores, which each program orders in its own way
_LINE_HEIGHT = 20
# The strokes of a letter, in fifths of its height and quarters of its width: top, bottom, left and right.
_STROKES = ((0, 5, 0, 1), (0, 5, 3, 4), (0, 1, 0, 4), (2, 3, 0, 4), (4, 5, 0, 4), (0, 5, 1.5, 2.5))


def page(height: int, width: int, random: np.random.Generator) -> Array:
    """Lines of dark marks like letters on white. A low picture holds one line."""
    picture = np.ones((height, width))
    size = max(_LINE_HEIGHT if height >= 4 * _LINE_HEIGHT else height * 3 // 5, 1)
    margin = min(size, (height - size) // 2)
    for top in range(margin, height - margin - size + 1, 2 * size):
        end = width - int(random.uniform(0.05, 0.3) * width)
        for left in range(margin, end - size // 2, max(size * 4 // 5, 1)):
            letter = picture[top : top + size, left : left + size * 3 // 5]
            for at in random.choice(len(_STROKES), 3, replace=False):
                edges = np.multiply(_STROKES[at], np.repeat(np.divide(letter.shape, (5, 4)), 2)).round().astype(int)
                letter[edges[0] : edges[1], edges[2] : edges[3]] = 0
    return picture


def shapes(height: int, width: int, random: np.random.Generator) -> Array:
    """Overlapping ovals of many sizes and shades."""
    y, x = np.linspace(0, 1, height)[:, None], np.linspace(0, 1, width)
    picture = np.full((height, width), random.random())
    for radius in np.geomspace(0.4, 0.03, 12):
        row, column, stretch, shade = random.random(4)
        picture[np.hypot(y - row, (x - column) * (0.5 + stretch)) < radius] = shade
    return picture


def drawn(draw: Callable[..., Array], low: float, high: float, shape: Shape, random: np.random.Generator) -> Array:
    """An input of this shape, from `low` to `high`. What is no image gets noise."""
    if len(shape) != 4 or not all(shape):
        return random.uniform(low, high, shape)
    is_last = shape[3] in (1, 3, 4) and shape[1] not in (1, 3, 4)
    picture = draw(*shape[1:3], random)[..., None] if is_last else draw(*shape[2:], random)
    return low + (high - low) * (picture * (1 - _GRAIN) + random.uniform(0, _GRAIN, shape))
