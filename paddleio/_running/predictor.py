"""Running a model on ONNX Runtime."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._bytes.sources import Source
from .._errors import FormatError
from .._formats.contents import Contents
from .._model import Model
from .._opening import Openable, opened
from .._program import ProgramFile, read_graph
from .memory import collection_paused, return_freed_memory
from .owning import Weights, owned_copies
from .recipe import Facts, Recipe
from .runner import Runner
from .runtime import import_runtime
from .session import providers_for

if TYPE_CHECKING:
    from .._ir.graph import Graph
    from .cache import Cache


class Predictor(Runner):
    """Runs a model. `source`, `params` and further options are those of `open`; `source` may also be a `Model`.

    `outputs` names any variables of the program to give in place of its own outputs. `threads` limits the threads of
    one run, and `device` is "cpu", "cuda" or "cuda:N". With `parallel_branches`, those threads take independent
    recurrent layers and loops at the same time. `cache` is a folder that keeps the prepared model for later starts.
    Several threads may call `run` at once.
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
        cache: str | os.PathLike[str] | None = None,
        **open_options: Any,
    ) -> None:
        if threads is not None and operator.index(threads) < 1:
            raise ValueError(f"threads must be at least 1; got {threads}")
        import_runtime()
        providers_for(device)
        if not isinstance(source, Model | Contents):
            open_options["mmap"] = False
        elif params is not None or open_options:
            raise TypeError("params and the options of open do not apply to a Model that is already open")
        names = None if outputs is None else [outputs] if isinstance(outputs, str) else list(outputs)
        with collection_paused():
            with opened(source, params, **open_options) as contents:
                program = runnable_program(contents)
                recipe = _recipe(program, contents, names, optimize)
                stored = None
                if cache is not None and device == "cpu":
                    stored = _cache(cache, program, recipe.weights, (names, bool(optimize)))
                recalled = stored and stored.recall("facts")
                facts = Facts.from_note(recalled) if recalled else recipe.facts()
            super().__init__(recipe, facts, threads, device, parallel_branches, stored)
            self._start()
            if stored and not recalled:
                stored.record("facts", facts._replace(waits_for=self._waits_for).as_note())
            elif recalled and self._waits_for:  # the cache may lack the sessions that are to come
                recipe.weights.keep()
        if recipe.weights.in_files:
            return_freed_memory()

    def __repr__(self) -> str:
        return f"<paddleio.Predictor {self._recipe.name!r}: {self.input_names} -> {self.output_names}>"


def graph_of(predictor: Predictor) -> Graph:
    """Its program as it was read, which must not be changed."""
    return predictor._recipe.source()


def runnable_program(contents: Contents) -> ProgramFile:
    if contents.unpaired:
        raise FormatError(contents.unpaired, contents.name)
    if contents.program is None:
        raise FormatError(
            "holds tensors but no program, so it cannot run; give a model exported for inference "
            "(.pdmodel, .json, __model__ or .nb), as paddle.jit.save writes",
            contents.name,
        )
    return contents.program


def _recipe(program: ProgramFile, contents: Contents, outputs: list[str] | None, optimize: bool) -> Recipe:
    """It depends on no file or buffer staying as it is."""
    if program.make_graph:  # which has weights of its own
        graph = program.make_graph()
        graph.weights = owned_copies(graph.weights)
        program, weights = program.rewritten(lambda: graph), Weights({})
    else:
        weights = Weights(contents.index)
    read = functools.partial(_read, program, weights, outputs)
    return Recipe(program.name, read, weights, functools.partial(_rewritten, optimize))


def _read(program: ProgramFile, weights: Weights, outputs: list[str] | None) -> Graph:
    graph = read_graph(program, weights.entries)
    if outputs is None:
        return graph
    from .._ir.passes.ports import with_outputs

    return with_outputs(graph, outputs)


def _rewritten(optimize: bool, graph: Graph) -> Graph:
    from .._ir import normal, passes

    return passes.optimize(graph) if optimize else normal.untyped_editor(graph).graph


def _cache(folder: str | os.PathLike[str], program: ProgramFile, weights: Weights, options: object) -> Cache:
    from .cache import Cache

    if program.make_graph:
        raise ValueError("cache needs a model as it is stored; open it without optimize=True")
    return Cache(folder, program.data, (program.form, weights.description(), options))
