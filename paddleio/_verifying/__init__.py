"""Whether a conversion keeps a model's outputs."""

from __future__ import annotations

import contextlib
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._bytes.sources import Source
from .._converting.convert import convert
from .._converting.program_targets import choose_program_target
from .._dtypes import Array
from .._errors import FormatError, PaddleIOError, plural
from .._formats.contents import Contents
from .._formats.targets import names_a_folder
from .._ir.passes.ports import cut
from .._opening import opened
from .._program import read_graph
from .._running.feeding import as_complex
from .._running.input_files import inputs_in_files
from .._running.predictor import Predictor
from .._running.runner import graph_of
from .._tensor.names import renames
from .._tensor.values import DenseTensor
from .judging import EXACT, LOSSY, Outcome, Tolerance, judge
from .probing import Trial, choose_trials
from .real_programs import Interpreter, UnavailableError, find_interpreter
from .sides import Side, cannot_serve, onnx_runner, source_runner, written_runner

FAILED = "verification failed, so nothing was written"
_LOSSY_OPTIONS = ("quantize", "quantize_fold", "dtype")


@dataclass(frozen=True)
class Request:
    input_files: Sequence[str] = ()
    tolerance: float | None = None
    python: str | None = None


@dataclass
class Verdict:
    source_program: str
    written_program: str
    trials: list[Trial]
    outcomes: list[Outcome]
    parting: str | None = None


def verify(model: Contents, source: Source, target: str, options: Mapping[str, Any], request: Request) -> Verdict:
    """Converts `model`, opened from `source`, into a scratch folder, and runs that. `target` is left alone."""
    python, kind = find_interpreter(request.python), choose_program_target(target, options.get("format"))
    is_onnx = kind is not None and kind.name == "onnx"
    with tempfile.TemporaryDirectory(prefix="paddleio-") as scratch:
        path = _written(model, target, options, scratch)
        with _reported_as(target, python):
            run_written = onnx_runner(path) if is_onnx else written_runner(path, options, python, scratch)

        part = _part_of(model, options)
        predictor = Predictor(part, optimize=False)
        rename = renames(options.get("rename") or {}, predictor.input_names)
        trials = _trials(predictor, request.input_files, options, rename)
        try:
            expected = source_runner(part, source, python, scratch)([trial.inputs for trial in trials])
        except UnavailableError as reason:
            if python.is_named and is_onnx:  # it would have no part at all
                raise cannot_serve(python, "the source", reason) from None
            expected = Side(f"the source program, unoptimised ({reason}), in paddleio", [t.outputs for t in trials])

        with _reported_as(target, python):
            found = run_written([{rename.get(name, name): x for name, x in trial.inputs.items()} for trial in trials])
        del run_written  # Windows cannot remove a mapped file
        if (count := len(found.outputs[0])) != len(expected.outputs[0]):
            raise FormatError(f"{FAILED}: it has {plural(count, 'output')}, not {len(expected.outputs[0])}", target)
        tolerance = (
            _default_tolerance(predictor, options) if request.tolerance is None else Tolerance(request.tolerance)
        )
        by_output = (zip(*side.outputs, strict=True) for side in (found, expected))
        outcomes = [
            judge(name, list(map(_with_rank_of, ours, theirs)), theirs, tolerance)
            for name, ours, theirs in zip(predictor.output_names, *by_output, strict=True)
        ]
        verdict = Verdict(expected.program, found.program, trials, outcomes)
        if any(each.fault for each in outcomes):
            verdict.parting = _parting(part, path, is_onnx, options, trials, tolerance)
    return verdict


def _trials(
    source: Predictor, files: Sequence[str], options: Mapping[str, Any], rename: Mapping[str, str]
) -> list[Trial]:
    given = inputs_in_files(files, source)
    if not given and (samples := options.get("calibration")):  # made-up inputs may lie outside their range
        first, names = samples[0], source.input_names
        arrays = {name: first[rename.get(name, name)] if isinstance(first, Mapping) else first for name in names}
        given = {name: x if isinstance(x, DenseTensor) else DenseTensor(x) for name, x in arrays.items()}
    shapes = {name: shape for name, shape in (options.get("input_shapes") or {}).items() if name not in given}
    return choose_trials(source, given, shapes)


def _parting(
    source: Contents, path: str, is_onnx: bool, options: Mapping[str, Any], trials: list[Trial], tolerance: Tolerance
) -> str | None:
    """Where the two part, in words. The real programs give only outputs, so paddleio runs what they ran."""
    from .parting import Allowance, gaps_between
    from .tracing import OnnxTracer, PaddleTracer

    with contextlib.suppress(PaddleIOError, MemoryError), contextlib.ExitStack() as stack:  # the verdict stands anyway
        written = None if is_onnx else stack.enter_context(opened(path, quantization_fold=options.get("quantize_fold")))
        ours, theirs = PaddleTracer(source), OnnxTracer(path) if written is None else PaddleTracer(written)
        rename = renames(options.get("rename") or {}, ours.input_names)
        for trial in trials:
            found = theirs.run({rename.get(name, name): x for name, x in trial.inputs.items()})
            gaps = gaps_between(ours.run(trial.inputs), found, Allowance(tolerance.of_scale))
            if first := next((gap for gap in gaps if gap.difference), None):
                return f"they first part at {first}"
        return f"as paddleio runs the two, no variable is off by more than {tolerance.of_scale:g} of its scale"
    return None


def _written(model: Contents, target: str, options: Mapping[str, Any], scratch: str) -> str:
    path = os.path.join(scratch, "written", "" if names_a_folder(target) else os.path.basename(target))
    try:
        with warnings.catch_warnings(action="ignore"):  # the conversion proper will give them
            convert(model, path, **{**options, "durable": False})
    except PaddleIOError as error:
        error.file = target if (error.file or "").startswith(scratch) else error.file
        raise
    return path


@contextlib.contextmanager
def _reported_as(target: str, python: Interpreter) -> Iterator[None]:
    try:
        yield
    except PaddleIOError as error:
        if error.file == python.path:
            raise
        raise FormatError(f"{FAILED}: {error.problem}", target) from error


def _part_of(model: Contents, options: Mapping[str, Any]) -> Contents:
    """The source between the variables at which the conversion cuts it."""
    inputs, outputs = options.get("inputs"), options.get("outputs")
    if model.program is None or (inputs is None and outputs is None):
        return model
    part = cut(read_graph(model.program, model.index), inputs, outputs)
    return replace(model, program=model.program.rewritten(lambda: part))


def _default_tolerance(source: Predictor, options: Mapping[str, Any]) -> Tolerance:
    """A quantiser in the program turns a change in the last bit into a whole step."""
    is_quantised = any("quantize" in op.type for op in graph_of(source).main.walk())
    return LOSSY if is_quantised or any(options.get(name) for name in _LOSSY_OPTIONS) else EXACT


def _with_rank_of(found: Array, expected: Array) -> Array:
    """Releases of Paddle and Lite disagree on whether a lone number has an axis."""
    if expected.dtype.kind == "c" and np.shape(found) == (*expected.shape, 2):  # as ONNX holds it
        found = as_complex(found)
    is_lone = {np.shape(found), expected.shape} == {(), (1,)}
    return np.reshape(found, expected.shape) if is_lone else np.asarray(found)
