"""Whether a conversion keeps a model's outputs."""

from __future__ import annotations

import contextlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._comparing import compare_entries
from .._converting import convert
from .._dtypes import Array
from .._entry import ArrayEntry
from .._errors import FormatError, PaddleIOError, plural
from .._folders import OpenFiles
from .._formats.targets import names_a_folder
from .._lower.session import import_runtime
from .._model import Model
from .._opening import open as open_model
from .._passes.ports import cut
from .._predictor import Predictor
from .._program import read_graph
from .._program_targets import choose_program_target
from .._samples import Inputs, first_run, flattened, read_inputs
from .real_paddle import NoPaddleError, run_in_paddle

# Of an output's largest finite magnitude, or of 1 if that is smaller.
TOLERANCE, LOSSY_TOLERANCE = 5e-4, 5e-2
FAILED = "verification failed, so nothing was written"
_LOSSY_OPTIONS = ("quantize", "quantize_fold", "dtype")
_FATAL_ONLY = 4
_Runner = Callable[[Inputs], list[Array]]


@dataclass
class Outcome:
    name: str
    error: float | None  # the largest among the finite values; None if the shapes differ
    allowed: float
    fault: str | None
    telling: bool  # false if zeros would have passed too


@dataclass
class Verdict:
    reference: str
    inputs: Inputs
    outcomes: list[Outcome]


def verify(
    model: Model, target: str, options: Mapping[str, Any], input_files: Sequence[str], tolerance: float | None
) -> Verdict:
    """Converts with `options` into a scratch folder, and runs the result. `target` itself is left alone."""
    if tolerance is None:
        tolerance = LOSSY_TOLERANCE if any(options.get(name) for name in _LOSSY_OPTIONS) else TOLERANCE
    with tempfile.TemporaryDirectory(prefix="paddleio-") as scratch:
        path = os.path.join(scratch, "written", "" if names_a_folder(target) else os.path.basename(target))
        try:
            with warnings.catch_warnings(action="ignore"):  # the conversion proper will give them
                convert(model, path, **{**options, "durable": False})
        except PaddleIOError as error:
            error.file = target if (error.file or "").startswith(scratch) else error.file
            raise
        with _reported_as(target):
            run_written = _load(path, options)

        part = _part_of(model, options)
        source = Predictor(part, optimize=False)
        given = read_inputs(input_files, source.input_names)
        shapes = {name: shape for name, shape in (options.get("input_shapes") or {}).items() if name not in given}
        inputs, outputs = first_run(source, given, shapes, 0)
        try:
            version, expected = run_in_paddle(part, source._source_graph, inputs, scratch)
            reference = f"Paddle {version}"
        except NoPaddleError as reason:
            expected, reference = [each.data for each in outputs], f"the source program, unoptimised ({reason})"

        rename = options.get("rename") or {}
        with _reported_as(target):
            found = run_written({rename.get(name, name): tensor for name, tensor in inputs.items()})
        del run_written  # Windows cannot remove a mapped file
    if len(found) != len(expected):
        raise FormatError(f"{FAILED}: it has {plural(len(found), 'output')}, not {len(expected)}", target)
    outcomes = [_compared(*each, tolerance) for each in zip(source.output_names, found, expected, strict=True)]
    return Verdict(reference, inputs, outcomes)


@contextlib.contextmanager
def _reported_as(target: str) -> Iterator[None]:
    try:
        yield
    except PaddleIOError as error:
        raise FormatError(f"{FAILED}: {error.problem}", target) from error


def _part_of(model: Model, options: Mapping[str, Any]) -> Model:
    """The source between the variables at which the conversion cuts it."""
    contents, inputs, outputs = model._contents, options.get("inputs"), options.get("outputs")
    if contents.program is None or (inputs is None and outputs is None):
        return model
    part = cut(read_graph(contents.program, contents.index), inputs, outputs)
    program = replace(contents.program, form="rewritten", data=b"", make_graph=lambda: part)
    return Model(replace(contents, program=program), model._name, OpenFiles(mmap=False), None)


def _load(path: str, options: Mapping[str, Any]) -> _Runner:
    kind = choose_program_target(path, options.get("format"))
    if kind and kind.name == "onnx":
        return _load_onnx(path)
    with open_model(path, mmap=False, quantization_fold=options.get("quantize_fold")) as written:
        if written.program is None:
            raise ValueError("--verify runs a model, but the target has no program; `paddleio diff` compares tensors")
        return Predictor(written, optimize=False).run


def _load_onnx(path: str) -> _Runner:
    runtime = import_runtime()
    settings = runtime.SessionOptions()
    settings.log_severity_level = _FATAL_ONLY
    try:
        session = runtime.InferenceSession(path, settings, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # the runtime's errors share no other base
        raise FormatError(f"ONNX Runtime cannot load it: {error}") from error
    names = {each.name for each in session.get_inputs()}

    def run(inputs: Inputs) -> list[Array]:
        try:
            return list(session.run(None, {name: data for name, data in flattened(inputs).items() if name in names}))
        except Exception as error:
            raise FormatError(f"ONNX Runtime cannot run it: {' '.join(str(error).split())}") from error

    return run


def _compared(name: str, found: Array, expected: Array, tolerance: float) -> Outcome:
    found, expected = np.asarray(found), np.asarray(expected)
    is_exact = expected.dtype.kind in "biu"
    sizes = np.abs(expected.astype(np.complex128))
    largest = float(sizes.max(initial=0, where=np.isfinite(sizes)))
    allowed = 0.0 if is_exact else tolerance * max(1.0, largest)
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        fault = f"is {found.dtype}{list(found.shape)}, expected {expected.dtype}{list(expected.shape)}"
        return Outcome(name, None, allowed, fault, True)
    result = compare_entries(name, ArrayEntry(found), ArrayEntry(expected), allowed)
    differing = f"{result.mismatched:,} of {plural(expected.size, 'value')} differ"
    differing += f" ({result.nonfinite:,} NaN or infinite)" if result.nonfinite else ""
    return Outcome(name, result.max_abs_error, allowed, differing if result.differs else None, largest > allowed)
