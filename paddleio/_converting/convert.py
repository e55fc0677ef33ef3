"""`convert`: any readable format to any writable one, a piece at a time."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from .._bytes.memory import collection_paused
from .._bytes.sources import PathLike, Source
from .._bytes.writing.staging import Stage
from .._dtypes import TypeLike, VarType, floating_code
from .._errors import FormatError
from .._formats.contents import Contents, WriteOptions
from .._formats.targets import TARGETS, Target
from .._ir.quantisation_report import QuantizationReport
from .._model import Model
from .._opening import Openable, opened
from .._saving.in_place import format_in_place, guard_of, lost_by_rewriting
from .._saving.save import left_behind, refuse_options, target_path
from .._tensor.names import Patterns, name_list, renames
from .json_program import as_json
from .model_files import form_asked, has_a_program, keeps_program, plan_files
from .program_targets import (
    PROGRAM_TARGETS,
    GraphEdits,
    ProgramOptions,
    ProgramTarget,
    as_protobuf,
    choose_program_target,
    graph_to_write,
    is_for_training,
    is_retyped,
    program_of,
    suits_paddle_2,
    with_declared_types,
)
from .selecting import Edits, edited, nothing_called, split_rules
from .sources import opened_source

FORMATS = (*TARGETS, *PROGRAM_TARGETS)
_CAST_TYPES = (VarType.FP16, VarType.BF16, VarType.FP32)  # in which a program can store its weights


def convert(
    source: Openable,
    target: PathLike,
    *,
    params: Source | None = None,
    weights: Source | Model | None = None,
    format: str | None = None,
    dtype: TypeLike | None = None,
    optimize: bool | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    opset: int | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    targets: Literal["x86", "arm"] | None = None,
    quantize: Literal["int8", "int16"] | None = None,
    calibration: Iterable[Any] | None = None,
    lite_version: str | None = None,
    keep_callstack: bool | None = None,
    names: Literal["training"] | None = None,
    names_from: Source | Model | None = None,
    include: Patterns | None = None,
    exclude: Patterns | None = None,
    rename: Mapping[str, str] | None = None,
    layout: Literal["torch", "paddle"] | None = None,
    transpose: Patterns | None = None,
    align: int | None = None,
    durable: bool = True,
    quantize_fold: int | None = None,
    max_shard_size: int | str | None = None,
    progress: Callable[[int, int], object] | None = None,
    **open_options: Any,
) -> QuantizationReport | None:
    """Write a file, a folder or an open `Model` in another format, atomically and through a fixed buffer.

    The format follows the suffix, as in `save`. Paddle's own layouts keep the program: `x.pdiparams`, `x.pdmodel` and
    `x.json` each mean both files, and any program can become `x.pdmodel`, `x.json`, `x.onnx` or `x.nb`.

    A program is cut at the variables `inputs` and `outputs`, then takes `input_shapes`, and then `rename` gives its
    inputs and outputs new names. `optimize` defaults to on for ONNX and `.nb`. `x.onnx` takes `opset` and
    `dtype="float16"`; `x.nb` takes `targets` (by default that of a `.nb` source, or else "x86") and `lite_version`.
    Both take `quantize="int8"`; with `calibration`, inputs as `Predictor.run` takes them, activations are quantised
    too. A report is returned, except for a `.nb` whose weights are all rounded as by Lite's converter. A program that
    is rewritten drops the exporter's call stacks, unless `keep_callstack` is true; with `False`, so does one that
    would be copied. A model's `inference.yml` is written beside it.

    `weights` is a checkpoint of the same network, whose values replace the source's. They are matched by training
    name, from `.info` or `names_from`, or else by internal name. `include`, `exclude`, `rename`, `transpose` and
    `layout="paddle"` then act on the checkpoint.

    The target may be the source, if the format stays and nothing but precision is lost.

    Tensors go through these steps, each of which sees the names that the one before left:

    1. `names="training"` gives them their training names, from `.info` or from the checkpoint `names_from`.
    2. `include` and `exclude` choose among them by glob pattern.
    3. `rename` maps old names to new. Each `*` or `?` of a pattern carries over, as in `{"llama.*": "model.*"}`.
    4. `layout="torch"` or `"paddle"` transposes Linear weights and renames batch-norm statistics. `transpose` names
       by pattern the matrices that no file tells about; a pattern that starts with `!` names those to leave.

    `progress` is called with the bytes written and an estimate of the total. The other arguments are those of `open`
    and `save`.
    """
    path = target_path(target)
    if format is not None and format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {format!r}")
    floating = floating_code(dtype)
    edits = Edits(names, include, exclude, rename, layout, transpose)
    if transpose is not None and layout is None and weights is None:
        raise ValueError("transpose is part of a change of layout; give the layout too")
    if names_from is not None and names is None and layout is None and weights is None:
        raise ValueError("names_from serves names='training', a layout or weights; give one of them")
    graph_edits = GraphEdits(name_list(inputs), name_list(outputs), input_shapes)
    options = (
        WriteOptions(align, quantize_fold, max_shard_size),
        ProgramOptions(opset, floating, targets, quantize, lite_version, calibration),
    )
    meter = _Meter(progress)

    # The sources close before the files are renamed, since Windows cannot replace an open file.
    with Stage(durable=durable, on_write=meter.advance) as stage, contextlib.ExitStack() as sources:
        model = sources.enter_context(opened_source(source, params, weights, **open_options))
        checkpoint, reference = (None if x is None else sources.enter_context(opened(x)) for x in (weights, names_from))
        format = format_in_place(model, path, format)
        conversion = _Conversion(stage, meter, path, edits, graph_edits, *options, optimize, keep_callstack, checkpoint)
        model = conversion.with_new_weights(model, format, reference)
        if program_target := choose_program_target(path, format):
            return conversion.write_program(model, program_target)
        conversion.write_files(model, format, reference)
    return None


@dataclasses.dataclass
class _Conversion:
    stage: Stage
    meter: _Meter
    path: str
    edits: Edits
    graph_edits: GraphEdits
    write_options: WriteOptions
    program_options: ProgramOptions
    optimize: bool | None
    keep_callstack: bool | None
    checkpoint: Contents | None

    def with_new_weights(self, model: Contents, format: str | None, reference: Contents | None) -> Contents:
        if self.checkpoint is None:
            return model
        from .new_weights import with_weights

        its_own, self.edits = self.edits.split(self.checkpoint, for_program=has_a_program(self.path, format))
        return with_weights(model, self.checkpoint, reference, its_own, self.graph_edits, self.path)

    def _guard(self, model: Contents, loss: Callable[[], str | None]) -> None:
        def guard(path: str) -> None:
            guard_of(model, loss)(path)
            if self.checkpoint is not None:
                guard_of(self.checkpoint, lambda: "the checkpoint")(path)

        self.stage.guard = guard

    def write_program(self, model: Contents, target: ProgramTarget) -> QuantizationReport | None:
        given = {**vars(self.edits), "rename": None, **vars(self.write_options), **vars(self.program_options)}
        refuse_options(given, target.options, target.name)
        self._name_ports(model, self.edits.rename or {})
        graph = graph_to_write(model, self.path, self.graph_edits, optimize=self.optimize is None or self.optimize)
        self.meter.total = sum(entry.nbytes for entry in graph.weights.values())
        is_partial = self.graph_edits.cuts or self.graph_edits.input_shapes
        self._guard(model, lambda: "parts of its program" if is_partial else None)
        return target.writer(self.stage, self.path, model, graph, self.program_options)

    def write_files(self, source: Contents, format: str | None, reference: Contents | None) -> None:
        has_program = keeps_program(self.path, format) and source.program
        model, floating = self._with_program(source) if has_program else (source, self.program_options.dtype)
        files = plan_files(self.path, format, model)
        if not has_program:
            given = {**vars(self.graph_edits), "rename": None, "optimize": self.optimize or None}
            if files.target.records and any(given.values()):
                program_of(model, self.path)
            refuse_options(given, (), files.target.name)
        refuse_options(vars(self.program_options), ("dtype",), files.target.name)
        chosen, transposed = edited(model, self.edits, reference, self.path)
        tensors = {name: entry.converted(floating) for name, entry in chosen.tensors()}
        is_8_bit = self.write_options.quantize_fold
        self.meter.total = sum(entry.size if is_8_bit else entry.nbytes for entry in tensors.values())
        loss = functools.partial(self._loss, source, model, chosen, files.target, len(tensors))
        self._guard(source, functools.cache(loss))
        files.write(self.stage, chosen.with_tensors(tensors), self.write_options, transposed)

    def _with_program(self, model: Contents) -> tuple[Contents, VarType | None]:
        """Also gives the type that the weights have yet to take. A new name is either a tensor's or a port's."""
        rename, floating = self.edits.rename or {}, self.program_options.dtype
        tensors = {*model.index, *model.extras}.difference(self._outputs(model))
        stored, ports = (rename, {}) if self.edits.names else split_rules(rename, tensors)
        self.edits = dataclasses.replace(self.edits, rename=stored or None)
        self._name_ports(model, ports)
        # Edited tensors leave their program behind, so it need not learn of their types.
        casts = floating in _CAST_TYPES and not any(vars(self.edits).values()) and is_retyped(model, floating)
        now, later = (floating, None) if casts else (None, floating)
        return _with_program_for(
            self.path, model, self.graph_edits, bool(self.optimize), now, self.keep_callstack
        ), later

    def _outputs(self, model: Contents) -> Sequence[str]:
        given = self.graph_edits.outputs
        return [port.name for port in program_of(model, self.path).outputs] if given is None else given

    def _name_ports(self, model: Contents, rules: Mapping[str, str]) -> None:
        """A rule that matches no port is left for the graph to refuse, unless it may be meant for the checkpoint."""
        program, edits = program_of(model, self.path), self.graph_edits
        if not edits.outputs and is_for_training(model, self.path):
            advice = "name them with outputs (--output); `paddleio inspect --program` lists its variables"
            raise FormatError(f"a training program has no outputs of its own; {advice}", model.name)
        inputs = [port.name for port in program.inputs] if edits.inputs is None else edits.inputs
        ports = [*inputs, *self._outputs(model)]
        unused = split_rules(rules, ports)[1]
        if unused and self.checkpoint is not None:
            raise nothing_called(next(iter(unused)), [*ports, *self.checkpoint.index])
        self.graph_edits = dataclasses.replace(edits, rename=(renames(rules, ports) | unused) or None)

    def _loss(self, source: Contents, model: Contents, chosen: Contents, target: Target, count: int) -> str | None:
        if self.graph_edits.cuts or (self.graph_edits.input_shapes and self.optimize):
            return "parts of its program"
        if self.edits.include is not None or self.edits.exclude is not None or count < len(model.index):
            return "the tensors that are left out"
        return lost_by_rewriting(source, model, target) or left_behind(chosen, target, self.write_options)


@collection_paused()
def _with_program_for(
    path: str, model: Contents, edits: GraphEdits, optimize: bool, floating: VarType | None, keep_callstack: bool | None
) -> Contents:
    """A program is copied where that will do. One that is written anew is protobuf, unless the name asks for JSON."""
    program, asked = program_of(model, path), form_asked(path)
    form = "Lite" if program.is_from_lite else program.form
    changed = optimize or form == "rewritten" or any(value is not None for value in vars(edits).values())
    if asked == "JSON" and (changed or floating or form != asked):
        return as_json(model, graph_to_write(model, path, edits, optimize=optimize), floating)
    misread = asked == "protobuf" and (form != asked or not suits_paddle_2(model, path))
    is_copy = not (changed or floating or misread)
    if not is_copy or (form == "protobuf" and keep_callstack is False):
        graph = graph_to_write(model, path, edits, optimize=optimize)
        return as_protobuf(model, graph, floating, keep_callstack=bool(keep_callstack), is_copy=is_copy)
    return with_declared_types(model, path)


class _Meter:
    def __init__(self, report: Callable[[int, int], object] | None) -> None:
        self._report = report
        self._done = 0
        self.total = 0

    def advance(self, nbytes: int) -> None:
        self._done += nbytes
        if self._report:
            self._report(self._done, max(self._done, self.total))
