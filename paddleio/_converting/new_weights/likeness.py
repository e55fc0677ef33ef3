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
_LEAST_OF_VECTORS = 0.9  # the norms of one stage share their channels, and so resemble each other anyway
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


def strayed(old: Mapping[str, Entry], keys: Mapping[str, str], new: Mapping[str, Entry]) -> tuple[str, str] | None:
    """An old weight that lives on in another of the new ones than `keys` says, and that other."""

    def sample(name: str, entry: Entry) -> Array:
        return _ranks(entry.read(name, VarType.FP64, 0, (min(entry.size, _SAMPLE_SIDE**2),)))

    by_shape: dict[Shape, dict[str, Array]] = {}
    for key, entry in new.items():
        if _has_values(entry):
            by_shape.setdefault(entry.shape, {})[key] = sample(key, entry)
    for name, key in keys.items():
        samples = by_shape.get(old[name].shape, {})
        if key in samples and _has_values(old[name]):
            values = sample(name, old[name])
            if (own := float(samples[key] @ values)) < _LEAST_LIKENESS:
                likeness, other = max((float(each @ values), other) for other, each in samples.items())
                if _stands_out(likeness, own, values.size) and (
                    len(old[name].shape) > 1 or likeness > _LEAST_OF_VECTORS
                ):
                    return name, other
    return None
