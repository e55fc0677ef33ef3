"""Where two models part, given the same inputs."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._dtypes import Array
from .._errors import FormatError, listing, plural
from .._running.samples import Inputs
from .._tensor.comparing import compare_entries
from .._tensor.entry import ArrayEntry
from .counterparts import counterparts, squeezed
from .judging import EXACT
from .tracing import Trace

_LEAST_SCALE = 1e-3  # a smaller tensor may be all rounding, or the far tail of a sigmoid
_HEALED = 100  # a real error seldom shrinks this much in a step
_MOST_MISTAKES = 2  # in a row, as where a bias and a batch norm are folded


@dataclass(frozen=True)
class Allowance:
    """A share of each tensor's scale, unless `atol` or `rtol` is given for each value."""

    of_scale: float = EXACT.of_scale
    atol: float | None = None
    rtol: float | None = None


@dataclass(frozen=True)
class Gap:
    """One variable of A, beside its counterpart in B."""

    name: str
    operator: str
    counterpart: str
    shape: list[int]
    is_output: bool
    max_abs_error: float | None  # among the finite values; None if the shapes differ
    error: float | None  # that, over the largest magnitude in A
    difference: str | None  # in words; None if they agree
    nonfinite: int = 0  # the values that differ and are NaN or infinite on one side

    def __str__(self) -> str:
        other = "" if self.counterpart == self.name else f" against {self.counterpart}"
        size = f", by up to {self.max_abs_error:.3g}, or {self.error:.3g} of its scale" if self.error else ""
        return f"{self.name} ({self.operator}){other}: {self.difference or 'equal'}{size}"


def inputs_for(names: list[str], inputs: Inputs, file: str) -> Inputs:
    """By name if the other model has the same ones, and otherwise in order."""
    if len(names) != len(inputs):
        problem = f"takes {plural(len(names), 'input')} ({listing(names)}), but the other model {len(inputs)}"
        raise FormatError(problem, file)
    return inputs if set(names) == set(inputs) else dict(zip(names, inputs.values(), strict=True))


def gaps_between(a: Trace, b: Trace, allowance: Allowance) -> list[Gap]:
    """For each variable of `a` that has a counterpart, in running order."""
    pairs, namesakes = counterparts(a, b)
    names = [name for name in dict.fromkeys([*a.makers, *a.outputs]) if pairs.get(name) in b.arrays]
    gaps = {name: _gap(a, name, b, pairs[name], allowance) for name in names}
    _drop_mistaken(a, gaps, namesakes)
    return list(gaps.values())


def _scale(array: Array) -> float:
    sizes = np.abs(array if array.dtype.kind in "fc" else array.astype(np.float64))
    largest = float(sizes.max(initial=0))
    return max(
        largest if math.isfinite(largest) else float(sizes.max(initial=0, where=np.isfinite(sizes))), _LEAST_SCALE
    )


def _gap(a: Trace, name: str, b: Trace, other: str, allowance: Allowance) -> Gap:
    ours, theirs, is_output = a.arrays[name], b.arrays[other], name in a.outputs
    place = (name, a.makers.get(name, ("input", []))[0], other, list(ours.shape), is_output)
    if ours.dtype.kind == "c" and theirs.shape == (*ours.shape, 2):  # as ONNX holds it
        theirs = theirs[..., 0] + 1j * theirs[..., 1]
    if squeezed(ours) != squeezed(theirs) or (is_output and ours.size > 1 and ours.shape != theirs.shape):
        return Gap(*place, None, None, f"its shape is {list(ours.shape)} against {list(theirs.shape)}")
    scale, atol = _scale(ours), allowance.atol
    if (atol, allowance.rtol) == (None, None):
        atol = allowance.of_scale * scale if ours.dtype.kind in "fc" else 0.0
    found = compare_entries(name, ArrayEntry(ours.reshape(-1)), ArrayEntry(theirs.reshape(-1)), atol, allowance.rtol)
    difference = f"{found.mismatched:,} of {plural(ours.size, 'value')} differ" if found.mismatched else None
    if found.nonfinite:
        difference = f"{difference} ({found.nonfinite:,} NaN or infinite)"
    largest = min(found.max_abs_error, 1e300)  # JSON has no infinity
    return Gap(*place, largest, largest / scale, difference, found.nonfinite)


def _drop_mistaken(a: Trace, gaps: dict[str, Gap], namesakes: set[str]) -> None:
    """Two tensors that differ are no counterparts after all, if what is computed from them soon agrees again."""
    after: dict[str, tuple[float, int]] = {}  # the least error among the next pairs, and the mistakes on the way there
    for name, (_, needs) in reversed(a.makers.items()):
        error, mistakes = after.get(name, (math.inf, 0))
        if gap := gaps.get(name):
            own = 1.0 if gap.error is None or gap.nonfinite else gap.error
            is_sure = gap.is_output or (name in namesakes and gap.error is not None)
            if gap.difference and not is_sure and own > _HEALED * error and mistakes < _MOST_MISTAKES:
                del gaps[name]
                mistakes += 1
            else:
                error, mistakes = own, 0
        array = a.arrays.get(name)
        if array is None or (array.dtype.kind == "f" and array.size > 1 and array.min() != array.max()):
            for source in needs:  # sizes, choices and constants would hide an error
                after[source] = min(after.get(source, (math.inf, 0)), (error, mistakes))
