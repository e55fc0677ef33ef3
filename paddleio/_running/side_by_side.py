"""Running the parts of a program on threads, where that proves faster. Both classes run like a session."""

from __future__ import annotations

import contextlib
import itertools
import queue
import threading
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._dtypes import Array
from .background import Job, shared_out
from .plan import Plan

_TRIES = 3  # in a row, since idle threads go on spinning and would slow the other way
_NEXT_CONTEST = 16  # times as many runs
_LEAST_GAIN = 1.05


class _Part:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._inputs = [each.name for each in session.get_inputs()]
        self._outputs = [each.name for each in session.get_outputs()]

    def run(self, values: Mapping[str, Array], options: Any) -> dict[str, Array]:
        results = self._session.run(self._outputs, {name: values[name] for name in self._inputs}, options)
        return dict(zip(self._outputs, results, strict=True))


class SideBySide:
    def __init__(self, plan: Plan, whole: Any, providers: list[Any], threads: int) -> None:
        models, settings = iter(plan.models[1:]), {"session.intra_op.allow_spinning": "0"}
        self._stages = [
            [
                _Part(each.load(providers, max(threads // count, 1), settings))
                for each in itertools.islice(models, count)
            ]
            for count in plan.stages
        ]
        self._outputs = [each.name for each in whole.get_outputs()]
        self._threads = min(threads, max(plan.stages))
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        for _ in range(self._threads - 1):
            threading.Thread(target=_serve, args=(self._jobs,), name="paddleio-branches", daemon=True).start()
            weakref.finalize(self, self._jobs.put, None)

    def run(self, _: None, feeds: Mapping[str, Array], options: Any = None) -> list[Array]:
        values = dict(feeds)
        for parts in self._stages:
            for results in shared_out(lambda part: part.run(values, options), parts, self._threads, self._jobs.put):
                values.update(results)
        return [values[name] for name in self._outputs]


def _serve(jobs: queue.SimpleQueue[Job | None]) -> None:
    while job := jobs.get():
        job()
        del job


@dataclass
class _Contest:
    """The least time for each element of the inputs, side by side and whole."""

    runs: int = 0
    starts_at: int = 0
    times: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    is_won_by_parts: bool = False


class FasterOfTwo:
    """Short or uneven branches lose by being split. So both ways are timed for each size of input, now and again."""

    def __init__(self, whole: Any, parts: SideBySide) -> None:
        self._whole, self._parts = whole, parts
        self._contests: dict[tuple[int, ...], _Contest] = {}
        self._last: tuple[object, _Contest] = None, _Contest()

    def run(self, _: None, feeds: Mapping[str, Array], options: Any = None) -> Any:
        shapes, (last, contest) = [array.shape for array in feeds.values()], self._last
        if shapes != last:
            sizes = tuple(size.bit_length() for shape in shapes for size in shape)
            contest = self._contests.setdefault(sizes, _Contest())
            self._last = shapes, contest
        turn, contest.runs = contest.runs - contest.starts_at, contest.runs + 1
        if turn < 0:
            return self._run(feeds, options, True) if contest.is_won_by_parts else self._whole.run(None, feeds, options)
        started = time.perf_counter()
        results = self._run(feeds, options, turn < _TRIES)
        split, whole = contest.times
        elements = sum(array.size for array in feeds.values()) or 1
        (split if turn < _TRIES else whole).append((time.perf_counter() - started) / elements)
        if len(whole) >= _TRIES:
            contest.is_won_by_parts = bool(split) and min(split) * _LEAST_GAIN < min(whole)
            contest.starts_at, contest.times = contest.runs * _NEXT_CONTEST, ([], [])
        return results

    def _run(self, feeds: Mapping[str, Array], options: Any, in_parts: bool) -> Any:
        if in_parts:
            with contextlib.suppress(Exception):  # the whole program fails in terms that can be explained
                return self._parts.run(None, feeds, options)
        return self._whole.run(None, feeds, options)
