"""Whether an output is the same on both sides, and whether that proves anything."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._dtypes import Array
from .._errors import plural
from .._tensor.comparing import compare_entries
from .._tensor.entry import ArrayEntry

LEAST_CHANGE = 5e-4  # of an output's scale


class Tolerance(NamedTuple):
    of_scale: float  # the scale is an output's largest finite magnitude, or 1 if that is smaller
    of_spread: float = np.inf  # of the distance between its extremes, so that no constant can pass
    overall: float = 0.0  # an output passes too if its `_overall_error` is below this


EXACT, LOSSY = Tolerance(5e-4, 0.05), Tolerance(5e-2, 0.25, 0.2)


@dataclass
class Outcome:
    name: str
    error: float | None  # the largest among the finite values; None if the shapes differ
    allowed: float
    fault: str | None
    overall: float | None = None  # the error of an output that passes only as a whole
    silence: str | None = None  # what the output is, if it proves nothing


def _numbers(array: Array) -> Array:
    return np.abs(array) if array.dtype.kind == "c" else array.astype(np.float64)


def _extent(arrays: Sequence[Array]) -> tuple[float, float]:
    """The scale and the spread of the finite values. A lone value spreads from 0."""
    values = np.concatenate([each[np.isfinite(each)] for each in map(_numbers, arrays)])
    largest = float(np.abs(values).max(initial=0))
    return max(largest, 1.0), float(np.ptp(values)) if values.size > 1 else largest


def change_of(arrays: Sequence[Array]) -> float:
    """How far an output varies, as a share of its scale: between two runs, or within a single one."""
    scale, spread = _extent(arrays)
    if len(arrays) == 2 and arrays[0].shape == arrays[1].shape:
        with np.errstate(all="ignore"):
            gaps = np.abs(_numbers(arrays[0]) - _numbers(arrays[1]))
        spread = float(gaps.max(initial=0, where=np.isfinite(gaps)))
    return float(spread > 0) if arrays[0].dtype.kind in "biu" else spread / scale


def silence_of(arrays: Sequence[Array]) -> str | None:
    if change_of(arrays) > LEAST_CHANGE:
        return None
    if not any(array.size for array in arrays):
        return "empty"
    if not any(np.isfinite(_numbers(array)).any() for array in arrays):
        return "NaN or infinite"
    return "constant" if any((np.abs(_numbers(array)) > LEAST_CHANGE).any() for array in arrays) else "all zero"


def judge(name: str, found: Sequence[Array], expected: Sequence[Array], tolerance: Tolerance) -> Outcome:
    """One output, over all runs."""
    (scale, spread), silence = _extent(expected), silence_of(expected)
    allowed = tolerance.of_scale * scale if silence else min(tolerance.of_scale * scale, tolerance.of_spread * spread)
    allowed = 0.0 if expected[0].dtype.kind in "biu" else allowed
    for ours, theirs in zip(found, expected, strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            fault = f"is {ours.dtype}{list(ours.shape)}, expected {theirs.dtype}{list(theirs.shape)}"
            return Outcome(name, None, allowed, fault)
    ours, theirs = (np.concatenate([array.ravel() for array in side]) for side in (found, expected))
    result = compare_entries(name, ArrayEntry(ours), ArrayEntry(theirs), allowed)
    if not result.differs:
        return Outcome(name, result.max_abs_error, allowed, None, None, silence)
    if tolerance.overall and not result.nonfinite and (overall := _overall_error(ours, theirs)) < tolerance.overall:
        return Outcome(name, result.max_abs_error, allowed, None, overall, silence)
    fault = f"{result.mismatched:,} of {plural(theirs.size, 'value')} differ"
    fault += f" ({result.nonfinite:,} NaN or infinite)" if result.nonfinite else ""
    return Outcome(name, result.max_abs_error, allowed, fault)


def _overall_error(found: Array, expected: Array) -> float:
    """The norm of the error over that of what stands out from the median. Integers are only equal or not.

    Narrowed weights move the edges of a mask, and there the error is as large as the values.
    """
    finite = np.isfinite(expected)
    ours, theirs = _numbers(found[finite]), _numbers(expected[finite])
    error, signal = ours - theirs, theirs - np.quantile(theirs, 0.5, method="lower")
    if expected.dtype.kind in "biu":
        error, signal = np.sign(error), np.sign(signal)
    return float(np.linalg.norm(error) / np.linalg.norm(signal)) if signal.any() else np.inf
