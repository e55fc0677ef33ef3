"""What a lowered program is told of its inputs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class InputType(NamedTuple):
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None  # None stands for an unknown rank or size
    lod_level: int = 0


def lod_name(name: str, level: int) -> str:
    return f"{name}.lod{level}"
