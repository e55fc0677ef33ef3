"""Running a model on ONNX Runtime."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from .._bytes.memory import collection_paused, return_freed_memory
from .._tensor.names import name_list
from .recipe import Facts, Original, Recipe
from .rewriting import Rewriting
from .runner import Runner
from .session import providers_for

if TYPE_CHECKING:
    from .._bytes.sources import Source
    from .._ir.quantisation_report import QuantizationReport
    from .._opening import Openable
    from .cache import Cache

_FACTS = "facts"


class Predictor(Runner):
    """Runs a model. `source`, `params` and further options are those of `open`; `source` may also be a `Model`.

    `outputs` names any variables of the program to give in place of its own outputs. `threads` limits the threads of
    one run, and `device` is "cpu", "cuda" or "cuda:N". With `parallel_branches`, those threads take independent
    recurrent layers and loops at the same time. `cache` is a folder that keeps the prepared model for later starts.
    `quantize` and `calibration` are those of `convert`. Several threads may call `run` at once.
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
        quantize: Literal["int8"] | None = None,
        calibration: Iterable[Any] | None = None,
        cache: str | os.PathLike[str] | None = None,
        **open_options: Any,
    ) -> None:
        if threads is not None and operator.index(threads) < 1:
            raise ValueError(f"threads must be at least 1; got {threads}")
        providers_for(device)
        names = name_list(outputs)
        rewriting, folder = Rewriting(optimize, quantize, calibration, threads), cache if device == "cpu" else None
        options = folder is not None and (names, rewriting.description())
        with collection_paused():
            with _found(source, params, open_options, names, folder, options) as (name, original, stored):
                recipe = Recipe(name, original, rewriting, rewrites_once=rewriting.quantises)
                if recalled := stored and stored.recall(_FACTS):
                    facts = Facts.from_note(recalled[0])
                    rewriting.recall_report(recalled[1])
                else:
                    facts = recipe.facts()
            self._quantization = rewriting.report
            super().__init__(recipe, facts, threads, device, parallel_branches, stored)
            self._start()
            if stored and not recalled:
                facts = facts._replace(waits_for=self._waits_for)
                stored.record(_FACTS, [facts.as_note(), rewriting.report_as_note()])
            elif recalled and self._waits_for:  # the cache may lack the sessions that are to come
                recipe.original().weights.keep()
        if recalled or recipe.original().weights.in_files:
            return_freed_memory()

    @property
    def quantization(self) -> QuantizationReport | None:
        """What `quantize` did."""
        return self._quantization

    def __repr__(self) -> str:
        return f"<paddleio.Predictor {self._recipe.name!r}: {self.input_names} -> {self.output_names}>"


@contextlib.contextmanager
def _found(
    source: Openable,
    params: Source | None,
    open_options: dict[str, Any],
    outputs: list[str] | None,
    folder: str | os.PathLike[str] | None,
    options: object,
) -> Iterator[tuple[str, Callable[[], Original], Cache | None]]:
    """The model's name, a way to its program, and its entries in `folder`. It is opened only if need be."""
    files = None
    if folder is not None:
        from .cache import Cache, hashed
        from .usual_files import usual_files

        if not open_options and (files := usual_files(source, params)):
            by_files = Cache(folder, (files.description, options))
            found = (files.name, functools.partial(files.open, outputs), by_files)
            if by_files.recall(files.choices):
                yield found
                return
    from .opening import opened_to_run, original_of, runnable_program

    with opened_to_run(source, params, open_options) as contents:
        program, stored = runnable_program(contents), None
        if files and files.are_those_of(contents):
            yield found
            by_files.record(files.choices, "open takes these files")
            return
        original = original_of(program, contents, outputs)
        if folder is not None:
            if program.make_graph:
                raise ValueError("cache needs a model as it is stored; open it without optimize=True")
            stored = Cache(folder, (hashed(program.data), original.weights.description(), options))
        yield program.name, lambda: original, stored
