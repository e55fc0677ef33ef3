"""Running a model on ONNX Runtime."""

from __future__ import annotations

import contextlib
import operator
import os
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, overload

import numpy as np

from .._bytes.sources import Source
from .._dtypes import Array
from .._errors import FormatError, PaddleIOError, listing, plural
from .._formats.contents import Contents
from .._ir.graph import Graph
from .._ir.normal import untyped_editor
from .._ir.passes import optimize as optimize_graph
from .._ir.primitives.value import LodNeededError, ShapeNeededError
from .._model import Model
from .._onnx.lowering import InputType, check_outputs, declared_inputs, refusal, unsupported
from .._opening import Openable, opened
from .._program import read_graph
from .._tensor.values import DenseTensor, dense_as_stored
from .failures import UnexplainedError
from .owning import owned_copies
from .runtime import import_runtime
from .session import Session, providers_for

_MAX_SESSIONS = 8
_BRIEF_SECONDS = 0.02  # such a run is over before Ctrl-C is missed, and saves the microseconds of watching for it
_Key: TypeAlias = tuple[tuple[InputType, ...], tuple[str, ...]]


class Predictor:
    """Runs a model. `source`, `params` and further options are those of `open`; `source` may also be a `Model`.

    `outputs` names any variables of the program to give in place of its own outputs. `threads` limits the threads of
    one run, and `device` is "cpu", "cuda" or "cuda:N". With `parallel_branches`, those threads take independent
    branches of the program at the same time. Several threads may call `run` at once.
    """

    def __init__(
        self,
        source: Openable,
        params: Source | None = None,
        *,
        outputs: Sequence[str] | str | None = None,
        threads: int | None = None,
        device: str = "cpu",
        optimize: bool = True,
        parallel_branches: bool = False,
        **open_options: Any,
    ) -> None:
        if threads is not None and operator.index(threads) < 1:
            raise ValueError(f"threads must be at least 1; got {threads}")
        import_runtime()
        self._threads = threads
        self._providers = providers_for(device)
        self._optimize = optimize
        if not isinstance(source, Model | Contents):
            open_options["mmap"] = False
        elif params is not None or open_options:
            raise TypeError("params and the options of open do not apply to a Model that is already open")
        with opened(source, params, **open_options) as contents:
            self._source_graph = _detached_graph(contents)
        if outputs is not None:
            from .._ir.passes.ports import with_outputs

            self._source_graph = with_outputs(self._source_graph, [outputs] if isinstance(outputs, str) else [*outputs])
        self._declared = declared_inputs(self._source_graph)
        self._outputs = tuple(self._source_graph.outputs)
        check_outputs(self._source_graph, self._outputs)
        self._graph = self._optimised(self._source_graph)
        self._parallel = False
        if parallel_branches and device == "cpu":
            from .parallel_branches import has_parallel_branches

            self._parallel = has_parallel_branches(self._graph)
        self._lock = threading.Lock()
        self._sessions: dict[_Key, Session] = {}
        self._need_sizes: set[_Key] = set()
        self._loops = any(op.type == "loop" for op in self._graph.main.walk())
        self._last_plain: tuple[object, Session, bool] | None = None  # dtypes and shapes, and whether its run is brief
        _LIVE[id(self)] = self
        if all(given.dtype is not None and given.shape is not None for given in self._declared.values()):
            with contextlib.suppress(LodNeededError, ShapeNeededError):  # the first inputs will tell
                self._session_for(tuple(map(_any_size, self._declared.values())), self._outputs)
        elif reasons := unsupported(self._graph):
            raise refusal(self._graph, reasons)

    def _after_fork(self) -> None:
        """Sessions that the child cannot use are made again when it needs them."""
        self._lock, self._last_plain = threading.Lock(), None
        self._sessions = {key: session for key, session in self._sessions.items() if session.outlive_fork()}

    def _optimised(self, graph: Graph) -> Graph:
        """The graph that gives the program's own outputs. Other variables are fetched from `graph`, which must stay."""
        return optimize_graph(graph) if self._optimize else untyped_editor(graph).graph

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
        tensors = {name: self._checked(name, given) for name, given in self._by_name(inputs).items()}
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
                graph = self._graph if outputs == self._outputs else self._source_graph
                inputs = dict(zip(self._declared, types, strict=True))
                try:
                    self._sessions[key] = Session(
                        graph, inputs, outputs, self._providers, self._threads, self._parallel
                    )
                except ShapeNeededError:
                    self._need_sizes.add(key)
                    raise
                if len(self._sessions) > _MAX_SESSIONS:
                    del self._sessions[list(self._sessions)[1]]  # the first is the one for ordinary runs
            return self._sessions[key]

    def _by_name(self, inputs: tuple[Any, ...]) -> dict[str, Any]:
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            if set(inputs[0]) == set(self._declared):
                return {name: inputs[0][name] for name in self._declared}
            found = listing(list(map(str, inputs[0]))) or "none"
        elif len(inputs) == len(self._declared):
            return dict(zip(self._declared, inputs, strict=True))
        else:
            found = str(len(inputs))
        expected = listing([f"{name} {_describe(given)}" for name, given in self._declared.items()], 32)
        raise FormatError(
            f"the model takes {plural(len(self._declared), 'input')} ({expected}), but got {found}", self._graph.name
        )

    def _checked(self, name: str, given: Any) -> DenseTensor:
        declared = self._declared[name]
        array = np.asarray(given)
        if isinstance(given, list | tuple | int | float) and declared.dtype is not None:
            array = self._converted(name, array, declared.dtype)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        wrong_dtype = array.dtype.kind in "OSUMm" or (declared.dtype is not None and array.dtype != declared.dtype)
        if wrong_dtype or (declared.shape is not None and array.ndim != len(declared.shape)):
            found = _describe(InputType(array.dtype, array.shape))
            raise FormatError(f"input {name} must be {_describe(declared)}, but is {found}", self._graph.name)
        return dense_as_stored(array, given.lod if isinstance(given, DenseTensor) else ())

    def _converted(self, name: str, array: Array, dtype: np.dtype[Any]) -> Array:
        """Python's numbers have no dtype, so they take the input's if it holds them."""
        whole = array.dtype.kind in "iu" and dtype.kind in "iu"
        if not (whole or np.can_cast(array.dtype, dtype, "same_kind")):
            return array
        with np.errstate(over="ignore"):
            converted = array.astype(dtype)
        if (lost := converted != array if whole else np.isfinite(array) & ~np.isfinite(converted)).any():
            raise FormatError(f"input {name} is {dtype.name}, which cannot hold {array[lost][0]}", self._graph.name)
        return converted

    def __repr__(self) -> str:
        return f"<paddleio.Predictor {self._graph.name!r}: {self.input_names} -> {self.output_names}>"


_LIVE: weakref.WeakValueDictionary[int, Predictor] = weakref.WeakValueDictionary()


def _after_fork() -> None:
    for predictor in list(_LIVE.values()):
        predictor._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def graph_of(predictor: Predictor) -> Graph:
    """Its program as it was read, which must not be changed."""
    return predictor._source_graph


def _detached_graph(contents: Contents) -> Graph:
    """The model's program, with weights of its own: the file or buffer may be overwritten while a Predictor lives."""
    if contents.unpaired:
        raise FormatError(contents.unpaired, contents.name)
    if contents.program is None:
        raise FormatError(
            "holds tensors but no program, so it cannot run; give a model exported for inference "
            "(.pdmodel, .json, __model__ or .nb), as paddle.jit.save writes",
            contents.name,
        )
    graph = read_graph(contents.program, contents.index)
    graph.weights = owned_copies(graph.weights)
    return graph


def _types(tensors: Mapping[str, DenseTensor]) -> tuple[InputType, ...]:
    return tuple(InputType(tensor.dtype, tensor.shape, len(tensor.lod)) for tensor in tensors.values())


def _any_size(given: InputType) -> InputType:
    return replace(given, shape=(None,) * len(given.shape or ()))


def _describe(given: InputType) -> str:
    dims = "" if given.shape is None else [-1 if dim is None else dim for dim in given.shape]
    return f"{'numbers' if given.dtype is None else given.dtype.name}{dims}"
