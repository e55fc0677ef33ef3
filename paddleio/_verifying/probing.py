"""The search for inputs whose outputs would show a wrong conversion: two, on which the outputs differ."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._dtypes import Array, Shape
from .._errors import FormatError
from .._running import pictures
from .._running.predictor import Predictor
from .._running.samples import FREE_SIZES, Inputs, Style, first_run
from .judging import LEAST_CHANGE, change_of

_CLEAR_CHANGE = 0.25


class Trial(NamedTuple):
    style: str
    inputs: Inputs
    outputs: list[Array]


def _noise(low: float, high: float, shape: Shape, random: np.random.Generator) -> Array:
    return random.uniform(low, high, shape)


_USUAL = {
    "noise": Style(),
    "a page": Style(functools.partial(pictures.drawn, pictures.page, -2, 2.2)),
    "shapes": Style(functools.partial(pictures.drawn, pictures.shapes, -2, 2.2)),
    "a pale page": Style(functools.partial(pictures.drawn, pictures.page, -1, 1)),
    "shapes from 0 to 1": Style(functools.partial(pictures.drawn, pictures.shapes, 0, 1)),
    "noise from 0 to 1": Style(functools.partial(_noise, 0, 1)),
}
# These magnify rounding errors in a model that is not made for them.
_EXTREME = {
    "noise from -10 to 10": Style(functools.partial(_noise, -10, 10), 3),
    "a page from 0 to 255": Style(functools.partial(pictures.drawn, pictures.page, 0, 255), 3),
    "shapes from 0 to 255": Style(functools.partial(pictures.drawn, pictures.shapes, 0, 255), 3),
    "noise from 0 to 255": Style(functools.partial(_noise, 0, 255)),
}


def choose_trials(source: Predictor, given: Inputs, shapes: Mapping[str, Sequence[int]]) -> list[Trial]:
    """Given inputs are taken as they are."""
    inputs, outputs = first_run(source, given, shapes, 0)
    best = [Trial("given" if given else "random", inputs, [each.data for each in outputs])]
    if given or not inputs:
        return best
    best_changes = [0.0] * len(outputs)
    for styles, enough in ((_USUAL, _CLEAR_CHANGE), (_USUAL | _EXTREME, LEAST_CHANGE)):
        for sizes in _workable_sizes(source, shapes) if max(best_changes) <= enough else ():
            for pair in _pairs(source, sizes, styles):
                changes = [change_of(arrays) for arrays in zip(*(trial.outputs for trial in pair), strict=True)]
                if _merit(changes) > _merit(best_changes):
                    best, best_changes = list(pair), changes
                if min(best_changes) > _CLEAR_CHANGE:
                    return best
            if max(best_changes) > enough:
                break
    return best if len(best) == 2 else best * 2  # which shows that nothing changed


def _merit(changes: Sequence[float]) -> tuple[int, float]:
    return sum(change > LEAST_CHANGE for change in changes), sum(min(change, _CLEAR_CHANGE) for change in changes)


def _workable_sizes(source: Predictor, shapes: Mapping[str, Sequence[int]]) -> Iterator[dict[str, Shape]]:
    seen = []
    for sizes in FREE_SIZES:
        try:
            inputs, _ = first_run(source, {}, shapes, 0, free_sizes=[sizes])
        except FormatError:
            continue
        if (found := {name: tensor.shape for name, tensor in inputs.items()}) not in seen:
            seen.append(found)
            yield found


def _pairs(source: Predictor, shapes: Mapping[str, Shape], styles: Mapping[str, Style]) -> Iterator[tuple[Trial, ...]]:
    trials: list[Trial] = []
    for seed, (name, style) in enumerate(styles.items()):
        with contextlib.suppress(FormatError):
            inputs, outputs = first_run(source, {}, shapes, seed, style=style)
            has_image = any(len(x.shape) == 4 and x.dtype.kind == "f" for x in inputs.values())
            trials.append(Trial(name if has_image else "random", inputs, [each.data for each in outputs]))
            yield from itertools.product(trials[:-1], trials[-1:])
