"""A float32 tensor that is stored as integers."""

from __future__ import annotations

import math

import numpy as np

from .._dtypes import Array, VarType
from .entry import DecodedEntry, Entry

_PIECE = 1 << 20  # elements


class ScaledEntry(DecodedEntry):
    """float32(stored) * step, with one step for all or for each index along an axis."""

    def __init__(self, name: str, stored: Entry, steps: Array, axis: int) -> None:
        super().__init__(VarType.FP32, stored.shape)
        self.annotated_like(stored)
        self.stored, self.steps, self.axis = stored, steps, axis
        self._name = name
        # consecutive elements that share a step
        self._run = stored.size if len(steps) == 1 else math.prod(stored.shape[axis + 1 :])

    def steps_along(self, axis: int) -> Array | None:
        """One for each index, unless they change along another axis."""
        is_even = (self.steps == self.steps[0]).all()
        return np.resize(self.steps, self.shape[axis]) if is_even or axis == self.axis else None

    def decode(self, target: Array, first: int) -> None:
        for done in range(0, target.size, _PIECE):
            piece = target[done : done + _PIECE]
            with np.errstate(all="ignore"):
                self._scale(self.stored.read(self._name, None, first + done, piece.shape), piece, first + done)

    def _scale(self, values: Array, target: Array, first: int) -> None:
        """A window may start and end anywhere, so it is taken as at most five boxes."""
        run, channels = self._run, len(self.steps)
        while values.size:
            channel, inside = first // run % channels, first % run
            if inside or values.size < run:
                box = (1, 1, min(run - inside, values.size))
            elif channel or values.size < channels * run:
                box = (1, min(channels - channel, values.size // run), run)
            else:
                box = (values.size // (channels * run), channels, run)
            count, steps = math.prod(box), self.steps[channel : channel + box[1], None]
            np.multiply(values[:count].reshape(box), steps, out=target[:count].reshape(box))
            values, target, first = values[count:], target[count:], first + count
