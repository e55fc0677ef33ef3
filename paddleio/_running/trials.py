"""What quantising costs at a model's outputs, on given inputs or made-up ones, and which layers fit a budget."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._dtypes import Array
from .._errors import FormatError
from .._ir.attributes import MOST_ROUNDS
from .._ir.graph import Graph
from .._ir.names import copy_of
from .._ir.quantising.floats import Site
from . import pictures
from .runner import runner_of
from .samples import Style, first_run

_TRIALS, _RANKING_TRIALS = 16, 4  # the inputs that errors are measured on
_MOST_GROUPS = 48  # of layers that are tried one at a time
_MOST_PAIRS = 1 << 24  # of rows
_MOST_MADE_UP_ROUNDS = 1000
_SORTING = ("nms", "top_k", "argsort", "generate_proposals")
_Quantised = Callable[[Sequence[Site]], Graph]
# In the ranges that images are usually normalised to. The first two only correct biases, and the others judge that.
_MADE_UP = [
    Style(functools.partial(pictures.drawn, draw, low, high))
    for low, high in ((-1, 1), (-2, 2.2), (-1, 1))
    for draw in (pictures.page, pictures.shapes)
]


def outputs_for(
    graph: Graph, names: Sequence[str], samples: Sequence[Any], threads: int | None
) -> Iterable[list[Array]]:
    runner = runner_of(graph, names, threads)
    for number, sample in enumerate(samples, 1):
        try:
            yield runner.run(sample)
        except FormatError as error:
            raise FormatError(f"calibration sample {number:,}: {error.problem}", error.file) from None


def _last_results(graph: Graph, sites: Sequence[Site]) -> list[str]:
    """Of the layers that no other follows. They show errors that a softmax, an argmax or a threshold hides."""
    results, followed = {site.result for site in sites}, set[str]()
    for op in reversed(graph.main.ops):
        if not (results.isdisjoint(op.writes()) and followed.isdisjoint(op.writes())):
            followed.update(op.needs())
    return [site.end for site in sites if site.result not in followed]


def _around_sorting(graph: Graph) -> tuple[list[str], set[str]]:
    """The values that the first NMS or top-k reads, and all that follow from one, whose rows come in no fixed order."""
    before, after = [], set[str]()
    for op in graph.main.ops:
        follows = not after.isdisjoint(op.needs())
        if follows or any(word in op.type for word in _SORTING):
            before += [name for name in op.reads() if not follows and name not in graph.weights]
            after.update(op.writes())
    return [name for name in before if name not in graph.inputs], after


def _matched(found: Array, expected: Array) -> tuple[Array, Array]:
    """Each expected row with the nearest one found, less a tenth, since the last of a ranking come and go."""
    axis = next((axis for axis, size in enumerate(expected.shape) if size != 1), 0)
    width = math.prod(expected.shape[axis + 1 :])
    if not (found.size and expected.size) or found.size % width or found.size * expected.size > _MOST_PAIRS * width**2:
        return found[:0], expected[:0]
    ours, theirs = (np.nan_to_num(x.reshape(-1, width)).astype(np.float64) for x in (found, expected))
    ours = ours[(np.square(ours).sum(1) - 2 * theirs @ ours.T).argmin(1)]
    best = np.argsort(np.square(ours - theirs).sum(1))[: len(theirs) - len(theirs) // 10]
    return ours[best], theirs[best]


class Trials:
    """Without samples it makes some up."""

    def __init__(self, graph: Graph, sites: Sequence[Site], samples: Sequence[Any], threads: int | None) -> None:
        ranked, self._unordered = _around_sorting(graph)
        self.names = list(dict.fromkeys([*graph.outputs, *_last_results(graph, sites), *ranked]))
        self._threads, self._is_made_up = threads, not samples
        if samples:
            self._samples = samples[:: -(-len(samples) // _TRIALS)]
            self._expected = list(outputs_for(graph, self.names, self._samples, threads))
        else:
            runner = runner_of(self.sure_to_end(graph), self.names, threads)
            runs = [first_run(runner, {}, {}, seed, style=style) for seed, style in enumerate(_MADE_UP)]
            self.guides, self._samples = ([inputs for inputs, _ in part] for part in (runs[:2], runs[2:]))
            self._expected = [[each.data for each in outputs] for _, outputs in runs[2:]]

    def sure_to_end(self, graph: Graph) -> Graph:
        """A loop may never end on made-up inputs, as when it waits for an error to fall below a negative tolerance."""
        if self._is_made_up and any(op.type == "loop" for op in graph.main.walk()):
            for op in (graph := copy_of(graph)).main.walk():
                if op.type == "loop":
                    op.notes[MOST_ROUNDS] = _MOST_MADE_UP_ROUNDS
        return graph

    def errors(self, graph: Graph, count: int = _TRIALS) -> dict[str, float]:
        sums: dict[str, Array] = {}
        runs = outputs_for(self.sure_to_end(graph), self.names, self._samples[:count], self._threads)
        for found, expected in zip(runs, self._expected, strict=False):
            for name, got, want in zip(self.names, found, expected, strict=True):
                if name in self._unordered and want.dtype.kind == "f" and want.ndim:
                    got, want = _matched(got, want)
                if want.dtype.kind == "f" and got.shape == want.shape and (finite := np.isfinite(want)).any():
                    got, want = got[finite], want[finite].astype(np.float64)
                    moments = [np.square(got - want).sum(), np.square(want).sum(), want.sum(), want.size]
                    sums[name] = sums.get(name, 0) + np.array(moments)
        return {name: _relative(*moments) for name, moments in sums.items()}

    def within(self, budget: float, sites: Sequence[Site], together: _Quantised, alone: _Quantised) -> list[Site]:
        """All of them, or else those that add the least error, as far as the budget allows."""

        def error(graph: Graph, count: int = _TRIALS) -> float:
            return max(self.errors(graph, count).values(), default=0)

        def merit(group: Sequence[Site]) -> float:
            return float(error(alone(group), _RANKING_TRIALS) / sum(site.size for site in group) ** 0.5)

        def first(count: int) -> list[Site]:
            return [site for group in groups[:count] for site in group]

        if not sites or error(together(sites)) <= budget:
            return list(sites)
        size = -(-len(sites) // _MOST_GROUPS)
        groups = sorted((sites[at : at + size] for at in range(0, len(sites), size)), key=merit)  # large ones gain more
        return first(bisect.bisect(range(1, len(groups)), False, key=lambda n: error(together(first(n))) > budget))


def _relative(error: float, squares: float, total: float, count: float) -> float:
    spread = max(squares - total**2 / count, 0.01 * squares, 1e-30)  # a constant is judged by its size
    return math.sqrt(error / spread) if math.isfinite(error) else math.inf
