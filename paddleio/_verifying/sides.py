"""Which program runs each side of the comparison: the real one where it can, and otherwise paddleio."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._bytes.sources import Source
from .._converting.convert import convert
from .._converting.program_targets import program_of
from .._dtypes import Array, VarType
from .._errors import FormatError, UnsupportedError
from .._formats.contents import Contents
from .._formats.inference.namesakes import usual_weight_names
from .._ir.normal import objections
from .._onnx.messages import element_type
from .._opening import opened
from .._program import ProgramFile, read_graph
from .._program.lite.platform import LitePlatform, lite_platform
from .._running.feeding import as_pairs, flattened
from .._running.predictor import Predictor
from .._running.runtime import FATAL_ONLY, import_runtime, run_session
from .._running.samples import Inputs
from .real_programs import LITE, PADDLE, Interpreter, UnavailableError

_BFLOAT16 = "tensor(bfloat16)"
_NOT_PASSED = (VarType.BF16, VarType.COMPLEX64, VarType.COMPLEX128)  # Paddle 3 reads them as float32


class Side(NamedTuple):
    program: str  # for the report
    outputs: list[list[Array]]  # of each run


Runner: TypeAlias = Callable[[Sequence[Inputs]], Side]


class _OtherProcessorError(UnavailableError):
    """No fault of the interpreter: none on this machine could serve."""


def source_runner(model: Contents, source: Source, python: Interpreter, scratch: str) -> Runner:
    """Raises UnavailableError, and so does the runner if the program fails."""
    program = program_of(model, "a verified file")
    if program.form == "rewritten":
        raise UnavailableError("Paddle runs only the whole program, and this is a part")
    if platform := lite_platform(program):
        _check_lite(platform, python)
        module, files = LITE, [_stored_lite_file(program, source, scratch)]
    else:
        _check_paddle(program, python)
        names = ("source.json" if program.form == "JSON" else "source.pdmodel", "source.pdiparams")
        module, files = PADDLE, [os.path.join(scratch, name) for name in names]
        convert(model, files[1], durable=False)
        files = files if model.index else [files[0], ""]
    run = _real_runner(python, module, files, program, scratch)

    def run_source(runs: Sequence[Inputs]) -> Side:
        try:
            return run(runs)
        except FormatError as error:
            raise UnavailableError(error.problem) from None

    return run_source


def written_runner(path: str, options: Mapping[str, Any], python: Interpreter, scratch: str) -> Runner:
    """For a file of Paddle's or Lite's. A failure of the real program is the file's."""
    with opened(path, quantization_fold=options.get("quantize_fold")) as written:
        if written.program is None:
            raise ValueError("--verify runs a model, but the target has no program; `paddleio diff` compares tensors")
        program = program_of(written, "a verified file")
        try:
            if platform := lite_platform(program):
                _check_lite(platform, python, options.get("lite_version"))
                return _real_runner(python, LITE, [path], program, scratch)
            if options.get("quantize_fold"):
                raise UnavailableError("these weights are for paddle-mobile")
            _check_paddle(program, python)
            return _real_runner(python, PADDLE, _paddle_files(written), program, scratch)
        except UnavailableError as reason:
            if python.is_named and not isinstance(reason, _OtherProcessorError):
                raise cannot_serve(python, "the written file", reason) from None
            predictor, title = Predictor(written, optimize=False), f"paddleio ({reason})"
            return lambda runs: Side(title, [predictor.run(inputs) for inputs in runs])


def cannot_serve(python: Interpreter, what: str, reason: UnavailableError) -> UnsupportedError:
    return UnsupportedError(f"this interpreter cannot run {what}: {reason}", python.path)


def onnx_runner(path: str, changed: bytes | None = None) -> Runner:
    """`changed` is a message to run in the file's place."""
    runtime = import_runtime()
    settings = runtime.SessionOptions()
    settings.log_severity_level = FATAL_ONLY
    if changed:
        folder = os.path.dirname(os.path.abspath(path))
        settings.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    try:
        session = runtime.InferenceSession(changed or path, settings, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # the runtime's errors share no other base
        raise FormatError(f"ONNX Runtime cannot load it: {error}") from error
    names = {each.name for each in session.get_inputs()}
    has_bfloat16 = any(each.type == _BFLOAT16 for each in (*session.get_inputs(), *session.get_outputs()))
    session = _ByBits(session) if has_bfloat16 else session

    def run(inputs: Inputs) -> list[Array]:
        feeds = {name: as_pairs(data) for name, data in flattened(inputs).items() if name in names}
        try:
            return list(run_session(session, feeds))
        except Exception as error:
            raise FormatError(f"ONNX Runtime cannot run it: {' '.join(str(error).split())}") from error

    return lambda runs: Side(f"ONNX Runtime {runtime.__version__}", list(map(run, runs)))


class _ByBits(NamedTuple):
    """A session with bfloat16 ports, which ONNX Runtime does not convert from or to arrays."""

    session: Any

    def run(self, names: None, feeds: Mapping[str, Array], options: Any = None) -> list[Array | None]:
        wrap, values = import_runtime().OrtValue.ortvalue_from_numpy_with_onnx_type, {}
        for name, x in feeds.items():
            values[name] = wrap(np.array(x, order="C").view(f"u{x.itemsize}"), element_type(x.dtype))
        return list(map(self._array, self.session.run_with_ort_values(names, values, options)))

    @staticmethod
    def _array(value: Any) -> Array | None:
        if value.data_type() != _BFLOAT16:
            return value.numpy() if value.is_tensor() else None
        bits = ctypes.string_at(value.data_ptr(), size) if (size := value.tensor_size_in_bytes()) else b""
        return np.frombuffer(bits, VarType.BF16.dtype).reshape(value.shape())


def _real_runner(python: Interpreter, module: str, files: list[str], program: ProgramFile, scratch: str) -> Runner:
    def run(runs: Sequence[Inputs]) -> Side:
        in_order = [{port.name: inputs[port.name] for port in program.inputs} for inputs in runs]
        return Side(python.title(module), python.run(module, files, in_order, len(program.outputs), scratch))

    return run


def _release(text: str | None) -> tuple[int, ...]:
    """(2, 14) for 2.14rc0, and () for a build that has no number."""
    found = re.search(r"(\d+)(?:\.(\d+))?", text or "")
    return tuple(int(part or 0) for part in found.groups()) if found and int(found[1]) else ()


def _check_paddle(program: ProgramFile, python: Interpreter) -> None:
    release, graph = _release(python.version(PADDLE)), read_graph(program, {})
    if program.form == "JSON" and () < release < (3,):
        raise UnavailableError(f"{python.title(PADDLE)} does not read JSON programs")
    if graph.version >= 2_000_000 and () < release < (2,):
        raise UnavailableError(f"{python.title(PADDLE)} is too old for this program")
    for port in (*program.inputs, *program.outputs):
        if port.data_type in _NOT_PASSED:
            raise UnavailableError(f"the predictor of {python.title(PADDLE)} passes no {port.dtype} arrays")
    # Paddle also runs operators that feed no output, and some of its operators write files or call code.
    if unknown := objections(graph):
        raise UnavailableError(f"the program is not given to Paddle, since it has {unknown[0]}")


def _check_lite(platform: LitePlatform, python: Interpreter, only_for: str | None = None) -> None:
    """Lite checks none of this, and a file for another processor gives nonsense."""
    release = _release(python.version(LITE))
    if platform.accelerators or platform.processor not in (None, python.processor):
        hardware = " with ".join(filter(None, (platform.processor, *platform.accelerators)))
        raise _OtherProcessorError(f"{python.title(LITE)} for {python.processor} cannot judge a file for {hardware}")
    if only_for and release and release != _release(only_for):
        raise UnavailableError(f"the file is for Paddle-Lite {only_for} alone, and this is {python.title(LITE)}")


def _stored_lite_file(program: ProgramFile, source: Source, scratch: str) -> str:
    """The source's own bytes, which converting would not give."""
    if isinstance(source, bytes):
        with open(path := os.path.join(scratch, "source.nb"), "wb") as copy:
            copy.write(source)
        source = path
    if isinstance(source, str):
        with contextlib.suppress(OSError), open(source if os.path.isfile(source) else program.name, "rb") as file:
            if program.form == "Lite" and any(program.data[2:8]) and file.read(len(program.data)) == program.data:
                return os.path.abspath(file.name)
    raise UnavailableError("Paddle-Lite runs only a plain .nb file")


def _paddle_files(written: Contents) -> list[str]:
    """The program and its weights, or the folder if each weight has a file."""
    program = program_of(written, "a verified file").name
    folder, name = os.path.split(program)
    combined = (os.path.join(folder, each) for each in usual_weight_names(name))
    weights = next(filter(os.path.isfile, combined), "")
    return [program, weights] if weights or not written.index else [folder]
