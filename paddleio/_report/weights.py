"""The distribution of a tensor's values, found a piece at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._dtypes import FLOATS, Array
from .._tensor.cast import cast
from .._tensor.entry import Entry

_BINS, _TALLEST = 48, 30
_PIECE_VALUES = 1 << 16
_PAST_FLOAT16 = 65520  # what rounds to infinity there


def _numbers(name: str, entry: Entry) -> Iterator[Array]:
    for piece in entry.pieces(name, _PIECE_VALUES):
        yield cast(np.abs(piece) if piece.dtype.kind == "c" else piece, np.float64)


def distribution(name: str, entry: Entry) -> dict[str, Any]:
    """The heights of the bins follow the square roots of their counts, so that a lone outlier shows."""
    low, high = math.inf, -math.inf
    found = dict.fromkeys(("nan", "inf", "overflow", "zeros"), 0)
    for values in _numbers(name, entry):
        if not (finite := np.isfinite(values)).all():
            found["nan"] += int(np.isnan(values).sum())
            found["inf"] += int(np.isinf(values).sum())
            values = values[finite]
        low, high = float(values.min(initial=low)), float(values.max(initial=high))
        found["zeros"] += int(np.count_nonzero(values == 0))
        if entry.code in FLOATS and max(-low, high) >= _PAST_FLOAT16:
            found["overflow"] += int(np.count_nonzero(np.abs(values) >= _PAST_FLOAT16))
    if low > high:
        return {**found, "min": None, "max": None, "bins": []}
    counts = np.zeros(_BINS, np.int64)
    if width := high / 2 - low / 2:  # halves cannot overflow
        for values in _numbers(name, entry):
            places = (values[np.isfinite(values)] / 2 - low / 2) / width * _BINS
            counts += np.bincount(np.minimum(places.astype(np.intp), _BINS - 1), minlength=_BINS)
    else:
        counts[_BINS // 2] = 1
    heights = np.ceil(np.sqrt(counts / counts.max()) * _TALLEST).astype(int)
    return {**found, "min": low, "max": high, "bins": heights.tolist()}
