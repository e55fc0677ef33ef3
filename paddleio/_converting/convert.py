"""`convert`: any readable format to any writable one, a piece at a time."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from .._bytes.sources import PathLike, Source
from .._bytes.writing.staging import Stage
from .._dtypes import TypeLike, VarType, floating_code
from .._errors import UnsupportedError
from .._formats.contents import Contents, WriteOptions
from .._formats.targets import TARGETS
from .._model import Model
from .._opening import Openable, opened
from .._saving.in_place import format_in_place, guard_of, lost_by_rewriting
from .._saving.save import left_behind, refuse_options, target_path
from .._tensor.names import Patterns
from .model_files import form_asked, keeps_program, plan_files
from .program_targets import (
    PROGRAM_TARGETS,
    GraphEdits,
    ProgramOptions,
    as_protobuf,
    choose_program_target,
    graph_to_write,
    is_retyped,
    name_list,
    program_of,
    suits_paddle_2,
    with_declared_types,
)
from .selecting import Edits, edited

FORMATS = (*TARGETS, *PROGRAM_TARGETS)
_CAST_TYPES = (VarType.FP16, VarType.BF16, VarType.FP32)  # in which a program can store its weights


def convert(
    source: Openable,
    target: PathLike,
    *,
    params: Source | None = None,
    format: str | None = None,
    dtype: TypeLike | None = None,
    optimize: bool | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    opset: int | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    targets: Literal["x86", "arm"] | None = None,
    quantize: Literal["int8", "int16"] | None = None,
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
) -> None:
    """Write a file, a folder or an open `Model` in another format, atomically and through a fixed buffer.

    The format follows the suffix, as in `save`. Paddle's own layouts keep the program: `x.pdiparams`, `x.pdmodel` and
    `x.json` each mean both files, and any program can become `x.pdmodel`, `x.onnx` or `x.nb`.

    A program is cut at the variables `inputs` and `outputs`, then takes `input_shapes`, and then `rename` gives its
    inputs and outputs new names. `optimize` defaults to on for ONNX and `.nb`. `x.onnx` takes `opset` and
    `dtype="float16"`; `x.nb` takes `targets` (by default that of a `.nb` source, or else "x86"), `lite_version` and
    `quantize`. A program that is rewritten drops the exporter's call stacks, unless `keep_callstack` is true; with
    `False`, so does one that would be copied. A model's `inference.yml` is written beside it.

    The target may be the source, if the format stays and nothing but precision is lost.

    Tensors go through these steps, each of which sees the names that the one before left:

    1. `names="training"` gives them their training names, from `.info` or from the checkpoint `names_from`.
    2. `include` and `exclude` choose among them by glob pattern.
    3. `rename` maps old names to new.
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
    if names_from is not None and names is None and layout is None:
        raise ValueError("names_from serves names='training' or a layout; give one of them")
    write_options = WriteOptions(align, quantize_fold, max_shard_size)
    program_options = ProgramOptions(opset, floating, targets, quantize, lite_version)
    graph_edits = GraphEdits(name_list(inputs), name_list(outputs), input_shapes, rename)
    meter = _Meter(progress)

    # The sources close before the files are renamed, since Windows cannot replace an open file.
    with Stage(durable=durable, on_write=meter.advance) as stage, contextlib.ExitStack() as sources:
        model = original = sources.enter_context(opened(source, params, **open_options))
        format = format_in_place(model, path, format)
        is_cut = inputs is not None or outputs is not None
        if program_target := choose_program_target(path, format):
            given = {**vars(edits), "rename": None, **vars(write_options), **vars(program_options)}
            refuse_options(given, program_target.options, program_target.name)
            graph = graph_to_write(model, path, graph_edits, optimize=optimize is None or optimize)
            meter.total = sum(entry.nbytes for entry in graph.weights.values())
            stage.guard = guard_of(model, lambda: "parts of its program" if is_cut or input_shapes else None)
            program_target.writer(stage, path, model, graph, program_options)
            return
        if keeps_program(path, format) and model.program:
            stored = {old: new for old, new in (rename or {}).items() if names or _is_stored(model, old)}
            ports = {old: new for old, new in (rename or {}).items() if old not in stored}
            edits = dataclasses.replace(edits, rename=stored or None)
            graph_edits = dataclasses.replace(graph_edits, rename=ports or None)
            # Edited tensors leave their program behind, so it need not learn of their types.
            casts = floating in _CAST_TYPES and not any(vars(edits).values()) and is_retyped(model, floating)
            model = _with_program_for(
                path, model, graph_edits, bool(optimize), floating if casts else None, keep_callstack
            )
            floating = None if casts else floating
            files = plan_files(path, format, model)
        else:
            files = plan_files(path, format, model)
            given = {**vars(graph_edits), "rename": None, "optimize": optimize or None}
            if files.target.records and any(given.values()):
                program_of(model, path)
            refuse_options(given, (), files.target.name)
        refuse_options(vars(program_options), ("dtype",), files.target.name)
        reference = None if names_from is None else sources.enter_context(opened(names_from))
        chosen, transposed = edited(model, edits, reference, path)
        tensors = {name: entry.converted(floating) for name, entry in chosen.tensors()}
        meter.total = sum(entry.size if quantize_fold else entry.nbytes for entry in tensors.values())

        def loss() -> str | None:
            if is_cut or (input_shapes and optimize):
                return "parts of its program"
            if include is not None or exclude is not None or len(tensors) < len(model.index):
                return "the tensors that are left out"
            return lost_by_rewriting(original, model, files.target) or left_behind(chosen, files.target, write_options)

        stage.guard = guard_of(original, functools.cache(loss))
        files.write(stage, chosen.with_tensors(tensors), write_options, transposed)


def _is_stored(model: Contents, name: str) -> bool:
    return name in model.index or name in model.extras


def _with_program_for(
    path: str, model: Contents, edits: GraphEdits, optimize: bool, floating: VarType | None, keep_callstack: bool | None
) -> Contents:
    """A program is copied where that will do. Otherwise it is written anew, which is always as protobuf."""
    program, asked = program_of(model, path), form_asked(path)
    form = "Lite" if program.is_from_lite else program.form
    changed = optimize or form == "rewritten" or any(value is not None for value in vars(edits).values())
    if asked == "JSON" and (changed or floating):
        what = "has been changed" if changed else "must cast its weights"
        raise UnsupportedError(f"a program that {what} cannot be written as JSON; use .pdmodel", path)
    misread = asked == "protobuf" and (form != asked or not suits_paddle_2(model, path))
    if changed or floating or misread or (form == "protobuf" and keep_callstack is False):
        graph = graph_to_write(model, path, edits, optimize=optimize)
        return as_protobuf(model, graph, floating, keep_callstack=bool(keep_callstack))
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
