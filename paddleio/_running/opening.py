"""From an open model to a program that depends on no file or buffer staying as it is."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .._bytes.sources import Source
from .._errors import FormatError
from .._formats.contents import Contents
from .._model import Model
from .._opening import Openable, opened
from .._program import ProgramFile, read_graph
from .owning import Weights, owned_copies
from .recipe import Original

if TYPE_CHECKING:
    from .._ir.graph import Graph


@contextmanager
def opened_to_run(source: Openable, params: Source | None, options: dict[str, Any]) -> Iterator[Contents]:
    if not isinstance(source, Model | Contents):
        options = {**options, "mmap": False}
    elif params is not None or options:
        raise TypeError("params and the options of open do not apply to a Model that is already open")
    with opened(source, params, **options) as contents:
        yield contents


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


def original_of(program: ProgramFile, contents: Contents, outputs: list[str] | None) -> Original:
    if program.make_graph:  # which has weights of its own
        from .._ir.names import copy_of

        graph = program.make_graph()
        graph.weights = owned_copies(graph.weights)
        program, weights = program.rewritten(lambda: copy_of(graph)), Weights({})
    else:
        weights = Weights(contents.index)
    return Original(functools.partial(_read, program, weights, outputs), weights)


def _read(program: ProgramFile, weights: Weights, outputs: list[str] | None) -> Graph:
    graph = read_graph(program, weights.entries)
    if outputs is None:
        return graph
    from .._ir.passes.ports import with_outputs

    return with_outputs(graph, outputs)
