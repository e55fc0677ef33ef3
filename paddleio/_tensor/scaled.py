"""A float32 tensor that is stored as integers."""

from __future__ import annotations

import math

import numpy as np

from .._dtypes import Array, VarType
from .entry import DecodedEntry, Entry
from .tiles import tiles_of_run

_PIECE = 1 << 20  # elements


class ScaledEntry(DecodedEntry):
    """float32(stored) * step, with one step for all or for each index along an axis."""

    def __init__(self, name: str, stored: Entry, steps: Array, axis: int) -> None:
        super().__init__(VarType.FP32, stored.shape)
        self.annotated_like(stored)
        self.stored, self.steps, self.axis = stored, steps, axis
        self._name = name
        run = stored.size if len(steps) == 1 else math.prod(stored.shape[axis + 1 :])  # elements that share a step
        self._grid = (stored.size // max(len(steps) * run, 1), len(steps), run)

    def steps_along(self, axis: int) -> Array | None:
        """One for each index, unless they change along another axis."""
        is_even = (self.steps == self.steps[0]).all()
        return np.resize(self.steps, self.shape[axis]) if is_even or axis == self.axis else None

    def decode(self, target: Array, first: int) -> None:
        for done in range(0, target.size, _PIECE):
            piece = target[done : done + _PIECE]
            values = self.stored.read(self._name, None, first + done, piece.shape)
            for (_, channel, _), box, at in tiles_of_run(self._grid, first + done, piece.size):
                part, steps = slice(at, at + math.prod(box)), self.steps[channel : channel + box[1], None]
                with np.errstate(all="ignore"):
                    np.multiply(values[part].reshape(box), steps, out=piece[part].reshape(box))
