"""Fine-tuned weights still resemble those that they started from, which shows what names and shapes leave open.

Those trained from scratch resemble nothing, and then there is no verdict.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ..._dtypes import FLOATS, Array, Shape, VarType
from ..._formats.inference.training import AbsentEntry
from ..._tensor.entry import Entry

_SAMPLE_SIDE = 32
_LEAST_LIKENESS = 0.5
_LEAST_SIGMAS = 5.5  # by chance, once in fifty million pairs


def _ranks(values: Array) -> Array:
    """Centred and of length 1, so that a product of two is their rank correlation. Outliers cannot sway that."""
    values = values.reshape(-1)
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - float(values.size)
    scaled: Array = ranks / (np.linalg.norm(ranks) or 1)
    return scaled


def _stands_out(likeness: float, other: float, count: int) -> bool:
    least = max(_LEAST_LIKENESS, math.tanh(_LEAST_SIGMAS / math.sqrt(count - 3))) if count > 8 else math.inf
    return likeness > least and other < likeness / 2


def _has_values(entry: Entry) -> bool:
    return entry.code in FLOATS and entry.size > 0 and not isinstance(entry, AbsentEntry)


def is_transposed(name: str, ours: Entry, theirs: Entry) -> bool | None:
    """Of two square matrices."""
    if not (_has_values(ours) and _has_values(theirs)):
        return None
    side = min(ours.shape[0], _SAMPLE_SIDE)
    old, new = (each.read(name, VarType.FP64, 0, (side, ours.shape[1]))[:, :side] for each in (ours, theirs))
    straight, across = (float(_ranks(old) @ _ranks(each)) for each in (new, new.T))
    return True if _stands_out(across, straight, side**2) else False if _stands_out(straight, across, side**2) else None


def strayed(old: Mapping[str, Entry], new: Mapping[str, Entry]) -> tuple[str, str] | None:
    """A new weight that comes from another old one than that of its name, and that other."""

    def sample(name: str, entry: Entry) -> Array:
        return _ranks(entry.read(name, VarType.FP64, 0, (min(entry.size, _SAMPLE_SIDE**2),)))

    by_shape: dict[Shape, list[str]] = {}
    for name in new:
        if _has_values(old[name]):
            by_shape.setdefault(old[name].shape, []).append(name)
    for names in (names for names in by_shape.values() if len(names) > 1):
        samples = np.stack([sample(name, old[name]) for name in names])
        for own, name in enumerate(names):
            values = sample(name, new[name])
            if samples[own] @ values < _LEAST_LIKENESS:
                likeness = samples @ values
                if _stands_out(likeness.max(), likeness[own], values.size):
                    return name, names[likeness.argmax()]
    return None
