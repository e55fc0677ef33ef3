"""The formats that are written from a model's graph, and the edits that all of them take."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .._bytes.memory import collection_paused
from .._bytes.sniff import EXPORT_IT, WITH_WEIGHTS
from .._bytes.storage import MemoryStorage
from .._bytes.writing.staging import Stage
from .._dtypes import HALVES, VarType
from .._errors import UnsupportedError, listing
from .._formats.contents import Contents
from .._formats.inference.config_file import character_lines
from .._formats.inference.config_placing import place_config
from .._formats.inference.existing_files import replace_external_data
from .._program import ProgramFile, read_graph, read_program
from .._saving.in_place import is_source
from .._tensor.index import Index

if TYPE_CHECKING:
    from .._ir.graph import Graph
    from .._ir.quantisation_report import QuantizationReport


@dataclass(frozen=True)
class GraphEdits:
    """The options of `convert` that change a program's inputs and outputs. None means not given."""

    inputs: Sequence[str] | None = None
    outputs: Sequence[str] | None = None
    input_shapes: Mapping[str, Sequence[int]] | None = None
    rename: Mapping[str, str] | None = None

    @property
    def cuts(self) -> bool:
        return self.inputs is not None or self.outputs is not None


@dataclass(frozen=True)
class ProgramOptions:
    """The options of `convert` that one of the writers acts on. None means not given."""

    opset: int | None = None
    dtype: VarType | None = None
    targets: str | None = None
    quantize: str | None = None
    lite_version: str | None = None
    calibration: Iterable[Any] | None = None


class ProgramTarget(NamedTuple):
    name: str
    writer: Callable[[Stage, str, Contents, Graph, ProgramOptions], QuantizationReport | None]
    suffixes: tuple[str, ...]
    options: tuple[str, ...]  # the fields of ProgramOptions that it acts on


def _quantised(
    graph: Graph, options: ProgramOptions, target: Literal["onnx", "lite"]
) -> tuple[Graph, QuantizationReport]:
    from .._running.calibrating import quantised, samples_of

    if options.dtype is not None:
        raise ValueError("give either quantize or dtype, not both")
    return quantised(graph, samples_of(options.quantize, options.calibration), target)


def _write_onnx(
    stage: Stage, path: str, source: Contents, graph: Graph, options: ProgramOptions
) -> QuantizationReport | None:
    from .._onnx.exporting import export

    report = None
    if options.quantize is not None or options.calibration is not None:
        graph, report = _quantised(graph, options, "onnx")
    config = source.config()
    place_config(stage, path, config)
    replace_external_data(stage, path)
    characters = config and character_lines(config, source.name)
    metadata = {"character": characters} if characters else {}  # where RapidOCR looks
    export(stage, path, graph, opset=options.opset, dtype=options.dtype, metadata=metadata)
    return report


def _write_nb(
    stage: Stage, path: str, source: Contents, graph: Graph, options: ProgramOptions
) -> QuantizationReport | None:
    from .._program.lite.export import Releases, for_lite, write_nb
    from .._program.lite.platform import lite_platform

    report, targets = None, options.targets
    if targets is None and (platform := lite_platform(program_of(source, path))):
        targets = platform.processor
    # For x86, weights alone are rounded bit for bit as by Lite's converter.
    if options.calibration is not None or (options.quantize == "int8" and targets == "arm" and graph.optimised):
        graph, report = _quantised(graph, options, "lite")
        options = replace(options, quantize=None)
    place_config(stage, path, source.config(), same_program=is_source(source, path))
    with collection_paused():
        graph = for_lite(graph, targets, options.quantize, options.lite_version)
        with stage.create(path) as file:
            write_nb(file, graph, Releases(options.lite_version).oldest)
    return report


PROGRAM_TARGETS = {
    target.name: target
    for target in (
        ProgramTarget("onnx", _write_onnx, (".onnx",), ("opset", "dtype", "quantize", "calibration")),
        ProgramTarget("nb", _write_nb, (".nb",), ("targets", "quantize", "calibration", "lite_version")),
    )
}


def choose_program_target(path: str, format: str | None) -> ProgramTarget | None:
    if format is not None:
        return PROGRAM_TARGETS.get(format)
    return next((target for target in PROGRAM_TARGETS.values() if path.lower().endswith(target.suffixes)), None)


def program_of(model: Contents, target: str) -> ProgramFile:
    if (program := model.program) is None:
        problem = f"has no program, only tensors, so it cannot become {os.path.basename(target)}"
        problem += f"; {EXPORT_IT}, or if you have one of this network, {WITH_WEIGHTS}"
        raise UnsupportedError(model.unpaired or problem, model.name)
    return program


@collection_paused()
def graph_to_write(model: Contents, path: str, edits: GraphEdits, *, optimize: bool = False) -> Graph:
    """The model's graph, cut, reshaped and renamed in that order, with weights of the dtypes that it computes in."""
    from .._ir import passes
    from .._ir.passes import ports

    graph = read_graph(program_of(model, path), model.index)
    for name, var in graph.variables().items():
        entry = graph.weights.get(name)
        if entry and entry.code in HALVES and var.data_type is VarType.FP32:
            graph.weights[name] = entry.converted(VarType.FP32)
    if edits.cuts:
        graph = ports.cut(graph, edits.inputs, edits.outputs)
        if is_for_training(model, path):
            _refuse_noise(graph)
    if edits.input_shapes:
        graph = ports.with_input_shapes(graph, edits.input_shapes)
    if edits.rename:
        graph = ports.with_port_names(graph, edits.rename)
    return passes.optimize(graph) if optimize else graph


def is_for_training(model: Contents, path: str) -> bool:
    return model.stored_as in ("training", None) and not program_of(model, path).outputs


def _refuse_noise(graph: Graph) -> None:
    """Only plain dropout has a switch for inference. Other kinds are spelt out in the program."""
    from .._ir.schemas import SCHEMAS

    noisy = (op for op in graph.main.walk() if op.type in SCHEMAS and SCHEMAS[op.type].family == "randomness")
    if drawn := [name for op in noisy for name in op.writes()]:
        problem = (
            f"the outputs depend on the random {listing(drawn)}, as with Dropout2D or drop path in training; "
            "give these weights to a model that was exported for inference (--weights), or make the noise an input"
        )
        raise UnsupportedError(problem, graph.name)


def suits_paddle_2(model: Contents, path: str) -> bool:
    from .._program.protobuf import for_paddle

    return for_paddle.suits_paddle_2(read_graph(program_of(model, path), model.index))


def is_retyped(model: Contents, floating: VarType | None) -> bool:
    """Whether its weights would no longer have the types that its program declares."""
    index, program = model.index, model.program
    weights = [each for each in program.weights if each.name in index] if program and floating else []
    return any(each.data_type not in (None, index[each.name].converted(floating).code) for each in weights)


def with_declared_types(model: Contents, path: str) -> Contents:
    """Halves that a float32 program declares as float32 are widened. Paddle's own mixed precision stays as it is."""
    index, program = model.index, program_of(model, path)
    halved = [
        each.name
        for each in program.weights
        if each.data_type is VarType.FP32 and each.name in index and index[each.name].code in HALVES
    ]
    if not halved or any(var.data_type in HALVES for var in read_graph(program, index).variables().values()):
        return model
    widened = Index({**index, **{name: index[name].converted(VarType.FP32) for name in halved}})
    return replace(model, index=widened)


def as_protobuf(
    model: Contents, graph: Graph, floating: VarType | None = None, *, keep_callstack: bool, is_copy: bool = False
) -> Contents:
    """`model` with `graph` as a program that Paddle 2.6 runs, or as a copy, and its weights stored as `floating`."""
    from .._ir.passes.stored_types import with_weights_as
    from .._program.protobuf.for_paddle import for_paddle_2
    from .._program.protobuf.writer import encode_program

    graph = graph if is_copy else for_paddle_2(graph)
    if floating is not None:
        graph = with_weights_as(graph, floating)
    data = encode_program(graph, keep_callstack=keep_callstack)
    program = read_program(MemoryStorage(data, graph.name))
    declared = [variable.name for variable in program.weights]
    index = Index({name: graph.weights[name] for name in declared if name in graph.weights})
    extras = {name: model.extras[name] for name in declared if name in model.extras}
    # Paddle looks every weight up in the .info file.
    info = model.info if all(name in model.index for name in index) and model.program and model.program.data else None
    return replace(model, index=index, program=program, extras=extras, info=info)
