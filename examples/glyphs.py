"""Shaky digits of seven strokes, 28 pixels square: what the example model learns from and reads."""

from itertools import pairwise

import numpy as np

CORNERS = np.array([(-5, -9), (5, -9), (-5, 0), (5, 0), (-5, 9), (5, 9)], "float32")
# Each digit as paths through those corners.
PATHS = ["01540", "15", "013245", "0154 23", "023 15", "102354", "104532", "015", "01540 23", "451023"]


def draw(digit: int, rng: np.random.Generator) -> np.ndarray:
    corners = CORNERS + rng.normal(0, 0.6, CORNERS.shape) + rng.uniform(12, 15, 2)
    pixels = np.stack(np.meshgrid(np.arange(28), np.arange(28)), axis=-1)[:, :, None]
    strokes = [pair for path in PATHS[digit].split() for pair in pairwise(path)]
    ink = np.concatenate([np.linspace(corners[int(start)], corners[int(end)], 20) for start, end in strokes])
    distance = np.linalg.norm(pixels - ink, axis=-1).min(axis=-1)
    return np.clip(2 - distance, 0, 1).astype("float32")


def as_text(images: np.ndarray) -> str:
    rows = np.hstack(list(images))[::2]
    return "\n".join("".join(" #"[int(value > 0.5)] for value in row).rstrip() for row in rows)
