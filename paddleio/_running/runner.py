"""Choosing, making and keeping the sessions of one program."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np

from .._dtypes import Array
from .._errors import FormatError, LodNeededError, PaddleIOError, ShapeNeededError, UnsupportedError
from .._onnx.inputs import InputType
from .._tensor.threads import get_num_threads
from .._tensor.values import DenseTensor
from .background import while_collecting
from .feeding import checked_inputs
from .owning import Weights, WeightsLostError
from .plan import OnnxInMemory, Plan
from .recipe import Facts, Original, Recipe
from .runtime import Starter
from .session import Session, UnexplainedError, providers_for

if TYPE_CHECKING:
    from .._ir.graph import Graph
    from .cache import Cache

_MAX_SESSIONS = 8
_BRIEF_SECONDS = 0.02  # such a run is over before Ctrl-C is missed, and saves the microseconds of watching for it
_Key: TypeAlias = tuple[tuple[InputType, ...], tuple[str, ...]]


class Runner:
    def __init__(
        self,
        recipe: Recipe,
        facts: Facts,
        threads: int | None = None,
        device: str = "cpu",
        parallel: bool = False,
        cache: Cache | None = None,
    ) -> None:
        self._recipe, self._cache = recipe, cache
        self._declared, self._outputs, self._loops, self._waits_for = facts
        self._ordinary = (tuple(map(_any_size, self._declared.values())), self._outputs)
        self._threads, self._providers, self._parallel = threads, providers_for(device), parallel
        self._lock = threading.Lock()
        self._sessions: dict[_Key, Session] = {}
        self._inherited: dict[_Key, Session] = {}
        self._need_sizes: set[_Key] = set()
        self._last_plain: tuple[object, Session, bool] | None = None  # dtypes and shapes, and whether its run is brief
        _LIVE[id(self)] = self

    def _start(self) -> None:
        """Makes the session for ordinary runs, unless that has to wait for the first inputs."""
        try:
            if self._waits_for == "sizes":
                self._need_sizes.add(self._ordinary)
            elif not self._waits_for:
                self._session_for(*self._ordinary)
                self._recipe.forget()
        except ShapeNeededError:
            self._waits_for = "sizes"
        except LodNeededError:
            self._waits_for = "inputs"

    def _after_fork(self) -> None:
        """Sessions that the child cannot use are made again when it needs them."""
        self._lock, self._last_plain = threading.Lock(), None
        self._inherited |= {key: session for key, session in self._sessions.items() if not session.outlive_fork()}
        self._sessions = {key: session for key, session in self._sessions.items() if key not in self._inherited}

    @property
    def input_names(self) -> list[str]:
        return list(self._declared)

    @property
    def output_names(self) -> list[str]:
        return list(self._outputs)

    @overload
    def run(self, *inputs: Any, lod: Literal[False] = False) -> list[Array]: ...
    @overload
    def run(self, *inputs: Any, lod: Literal[True]) -> list[DenseTensor]: ...
    def run(self, *inputs: Any, lod: bool = False) -> list[Array] | list[DenseTensor]:
        """The outputs for inputs given in order, or as one mapping by name. A `DenseTensor` carries LoD.

        With `lod=True` the outputs are `DenseTensor`s. An input's dtype and rank are binding; its sizes are not.
        """
        plain = not lod and all(type(given) is np.ndarray for given in inputs)
        kinds = [(given.dtype, given.shape) for given in inputs] if plain else None
        if (last := self._last_plain) and last[0] == kinds:  # checking again would cost a small model 5%
            return last[1].run_arrays(inputs, last[2])
        session, tensors = self._prepared(self._outputs, inputs)
        started = time.perf_counter()
        session, results = self._results(session, self._outputs, tensors)
        if kinds and all(dtype.isnative for dtype, _ in kinds):
            self._last_plain = (kinds, session, not self._loops and time.perf_counter() - started < _BRIEF_SECONDS)
        return results if lod else [result.data for result in results]

    def _fetch(self, names: Sequence[str], *inputs: Any) -> list[DenseTensor]:
        """The last values of any variables of the main block."""
        session, tensors = self._prepared(names, inputs)
        return self._results(session, names, tensors)[1]

    def _results(
        self, session: Session, names: Sequence[str], tensors: dict[str, DenseTensor]
    ) -> tuple[Session, list[DenseTensor]]:
        """With the session that gave them."""
        try:
            return session, session.run(tensors)
        except UnexplainedError as failure:
            with contextlib.suppress(PaddleIOError):
                if (exact := self._session_for(_types(tensors), tuple(names))) is not session:
                    return exact, exact.run(tensors)
            raise FormatError(failure.problem, failure.file) from failure.__cause__

    def _prepared(self, names: Sequence[str], inputs: tuple[Any, ...]) -> tuple[Session, dict[str, DenseTensor]]:
        tensors = checked_inputs(inputs, self._declared, self._recipe.name)
        exact = _types(tensors)
        general = (tuple(map(_any_size, exact)), tuple(names))
        session = None
        if general not in self._need_sizes:
            with contextlib.suppress(ShapeNeededError):
                session = self._session_for(*general)
        return session or self._session_for(exact, tuple(names)), tensors

    def _session_for(self, types: tuple[InputType, ...], outputs: tuple[str, ...]) -> Session:
        key = (types, outputs)
        if session := self._sessions.get(key):
            return session
        with self._lock:
            if key not in self._sessions:
                try:
                    self._sessions[key] = self._renewed(key) if key in self._inherited else self._new_session(key)
                except ShapeNeededError:
                    self._need_sizes.add(key)
                    raise
                if len(self._sessions) > _MAX_SESSIONS:
                    del self._sessions[list(self._sessions)[1]]  # the first is the one for ordinary runs
            return self._sessions[key]

    def _new_session(self, key: _Key) -> Session:
        parallel = self._parallel and len(self._providers) == 1 and (self._threads or get_num_threads()) > 1
        plan = functools.cache(lambda: self._plan(key, parallel=parallel, feeds_tables=not self._cache))
        takes_any_size = all(given == _any_size(given) for given in key[0])  # one for each size would fill the disk
        if (cache := self._cache) and (takes_any_size or cache.has_room_for(key)):
            for find in (cache.plan, lambda subject: cache.store(subject, plan())):
                if found := find((key, parallel)):
                    with contextlib.suppress(UnsupportedError, OSError):
                        return self._session_of(found, key)
        return self._session_of(plan(), key)

    def _renewed(self, key: _Key) -> Session:
        """In a forked process, a session like its parent's."""
        old = self._inherited[key]
        try:
            session = self._session_of(old.plan, key) if old.plan else self._new_session(key)
        except WeightsLostError:
            if not old.go_on_alone():
                raise
            return old
        if not self._waits_for:
            self._recipe.forget()
        return session

    def _plan(self, key: _Key, **options: bool) -> Plan:
        inputs = dict(zip(self._declared, key[0], strict=True))
        is_last = key == self._ordinary and not self._waits_for
        return self._recipe.plan(inputs, key[1], len(self._providers) == 1, is_last, **options)

    def _session_of(self, plan: Plan, key: _Key) -> Session:
        explain = functools.partial(self._recipe.failure, dict(zip(self._declared, key[0], strict=True)), key[1])
        threads = self._threads or get_num_threads()  # the runtime's own count ignores limits
        return while_collecting(lambda: Session(plan, self._providers, threads, self._recipe.name, explain))


_LIVE: weakref.WeakValueDictionary[int, Runner] = weakref.WeakValueDictionary()


def _after_fork() -> None:
    for runner in list(_LIVE.values()):
        runner._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def graph_of(runner: Runner) -> Graph:
    """Its program as it was read, which must not be changed."""
    return runner._recipe.source()


def runner_of(graph: Graph, outputs: Sequence[str] | None = None, threads: int | None = None) -> Runner:
    """It runs like a Predictor, but on `graph` as it is, without optimising it or copying its weights."""
    from .._ir.names import copy_of
    from .._ir.normal import untyped_editor
    from .._ir.passes.ports import with_outputs

    graph = graph if outputs is None else with_outputs(graph, outputs)
    original = Original(lambda: copy_of(graph), Weights({}))
    recipe = Recipe(graph.name, lambda: original, lambda graph: untyped_editor(graph, in_place=True).graph)
    return Runner(recipe, recipe.facts(), threads)


def fresh_session(runner: Runner, inputs: Mapping[str, DenseTensor], starter: Starter) -> Session:
    """One like that which runs these inputs, but made by `starter`, with values called by the program's variables."""
    session, tensors = runner._prepared(runner._outputs, (inputs,))
    session, _ = runner._results(session, runner._outputs, tensors)
    key = next(key for key, each in runner._sessions.items() if each is session)
    plan = runner._plan(key, named=True)
    (model,) = plan.models
    assert isinstance(model, OnnxInMemory)
    return runner._session_of(plan._replace(models=[model._replace(starter=starter)]), key)


def _types(tensors: Mapping[str, DenseTensor]) -> tuple[InputType, ...]:
    return tuple(InputType(tensor.dtype, tensor.shape, len(tensor.lod)) for tensor in tensors.values())


def _any_size(given: InputType) -> InputType:
    return given._replace(shape=(None,) * len(given.shape or ()))
