"""The formats that are written from a model's graph."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from ._errors import UnsupportedError
from ._formats.wrong_file import EXPORT_IT
from ._model import Model
from ._program import ProgramFile, read_graph
from ._staging import Stage

if TYPE_CHECKING:
    from ._program.ir import Graph


@dataclass(frozen=True)
class ProgramOptions:
    """The options of `convert` that act on a graph. None means not given."""

    opset: int | None = None
    input_shapes: Mapping[str, Sequence[int]] | None = None
    outputs: Iterable[str] | None = None


class ProgramTarget(NamedTuple):
    name: str
    writer: Callable[[Stage, str, Graph, ProgramOptions], None]
    suffixes: tuple[str, ...]
    options: tuple[str, ...]  # the arguments of `convert` that it acts on
    optimized: bool  # what optimize=None means


def _write_onnx(stage: Stage, path: str, graph: Graph, options: ProgramOptions) -> None:
    from ._lower import export

    names = None if options.outputs is None else list(options.outputs)
    export(stage, path, graph, opset=options.opset, input_shapes=options.input_shapes, outputs=names)


PROGRAM_TARGETS = {
    target.name: target
    for target in (ProgramTarget("onnx", _write_onnx, (".onnx",), ("opset", "input_shapes", "outputs"), True),)
}


def choose_program_target(path: str, format: str | None) -> ProgramTarget | None:
    if format is not None:
        return PROGRAM_TARGETS.get(format)
    return next((target for target in PROGRAM_TARGETS.values() if path.lower().endswith(target.suffixes)), None)


def program_of(model: Model, target: str) -> ProgramFile:
    if (program := model._contents.program) is None:
        problem = f"has no program, only tensors, so it cannot become {os.path.basename(target)}; {EXPORT_IT}"
        raise UnsupportedError(problem, model._name)
    return program


def _graph_to_write(model: Model, path: str, optimize: bool, keep: Iterable[str]) -> Graph:
    from . import _passes

    graph = read_graph(program_of(model, path), model._contents.index)
    return _passes.optimize(graph, keep=keep) if optimize else graph


def write_program(
    stage: Stage, path: str, target: ProgramTarget, model: Model, options: ProgramOptions, optimize: bool | None
) -> None:
    keep = [options.outputs] if isinstance(options.outputs, str) else list(options.outputs or ())
    options = options if options.outputs is None else replace(options, outputs=keep)
    graph = _graph_to_write(model, path, target.optimized if optimize is None else optimize, keep)
    target.writer(stage, path, graph, options)
