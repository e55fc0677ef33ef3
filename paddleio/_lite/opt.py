"""Paddle-Lite's converter, over `convert`."""

from __future__ import annotations

import inspect
import os
import tempfile
from collections.abc import Iterable
from typing import Literal

from .._bytes.sources import PathLike
from .._bytes.writing.staging import Stage
from .._converting.convert import convert
from .._converting.program_targets import program_of
from .._errors import FormatError, UnsupportedError, listing, printable, warn
from .._formats.contents import Contents
from .._ir.graph import Block
from .._ir.normal import families
from .._opening import opened
from .._program import read_graph
from .configs import CxxConfig

Cpu = Literal["x86", "arm"]
VERSION = "v2.12"
_QUANTIZATIONS: dict[str, Literal["int8", "int16"]] = {"QUANT_INT8": "int8", "QUANT_INT16": "int16"}
_MODEL_TYPES = ("naive_buffer", "protobuf")
# The CPU whose kernels Lite uses for whatever the accelerator lacks.
_CPU_OF: dict[str, Cpu] = {"arm": "arm", "opencl": "arm", "arm_metal": "arm"}
_CPU_OF |= {"x86": "x86", "x86_opencl": "x86", "x86_metal": "x86"}


def write_nb(model: Contents, prefix: str, target: Cpu, quantize: Literal["int8", "int16"] | None = None) -> None:
    convert(model, f"{prefix}.nb", format="nb", targets=target, quantize=quantize)


def write_protobuf(model: Contents, folder: str) -> None:
    convert(model, os.path.join(folder, "params"), format="combined", optimize=True)


def _one_of(value: str, choices: Iterable[str], what: str) -> str:
    if value not in choices:
        raise FormatError(f"{what} must be one of {', '.join(choices)}; got {value!r}")
    return value


class Opt:
    """Converts a Paddle model. Name it with `set_model_dir`, or `set_model_file` and `set_param_file`; choose
    `set_valid_places("arm")` or `"x86"`; give `set_optimize_out(prefix)`; and `run()` writes `prefix.nb`.

    `set_quant_model(True)` stores integer weights, of `set_quant_type("QUANT_INT16")` or `"QUANT_INT8"`.
    `set_model_type("protobuf")` writes `prefix/model` and `prefix/params` instead.
    """

    def __init__(self) -> None:
        self._config = CxxConfig()
        self._model_set = self._out = ""
        self._target: Cpu = "arm"
        self._model_type = "naive_buffer"
        self._quantized = False
        self._quant_type = "QUANT_INT16"

    def set_model_dir(self, path: PathLike) -> None:
        self._config.set_model_dir(path)

    def set_model_file(self, path: PathLike) -> None:
        self._config.set_model_file(path)

    def set_param_file(self, path: PathLike) -> None:
        self._config.set_param_file(path)

    def set_modelset_dir(self, path: PathLike) -> None:
        """Convert every folder in `path`, into the folder that `set_optimize_out` names."""
        self._model_set = os.fsdecode(path)

    def set_optimize_out(self, path: PathLike) -> None:
        self._out = os.fsdecode(path)

    def set_model_type(self, model_type: str) -> None:
        self._model_type = _one_of(model_type, _MODEL_TYPES, "the model type")

    def set_valid_places(self, places: str) -> None:
        """Comma-separated, best first."""
        names = [name.strip() for name in places.split(",")]
        usable = [name for name in names if name in ("arm", "x86")] or [name for name in names if name in _CPU_OF]
        if not usable:
            raise UnsupportedError(f"paddleio writes kernels for arm and x86 only; got {places!r}")
        self._target = _CPU_OF[usable[0]]
        if others := [name for name in names if name not in ("arm", "x86", "host")]:
            warn(f"paddleio writes no kernels for {listing(others)}, so the model will run on the {self._target} CPU")

    def set_quant_model(self, quantized: bool) -> None:
        self._quantized = quantized

    def set_quant_type(self, quant_type: str) -> None:
        self._quant_type = _one_of(quant_type, _QUANTIZATIONS, "the quantisation type")

    def enable_fp16(self) -> None:
        warn("paddleio writes no fp16 kernels, so the model will compute in float32")

    def set_sparse_model(self, sparse: bool) -> None:
        if sparse:
            warn("paddleio writes no sparse convolutions, so the weights will stay dense")

    def set_sparse_threshold(self, threshold: float) -> None:
        if not 0 <= threshold <= 1:
            raise FormatError(f"the sparse threshold must be from 0 to 1; got {threshold}")

    def record_model_info(self, record: bool) -> None:
        if record:
            warn("paddleio does not write the lists of kernels for tailoring Paddle-Lite's library")

    def set_passes_internal(self, passes: list[str]) -> None:
        """Names passes of Paddle-Lite, so it has no effect."""

    def run(self) -> None:
        if not self._out:
            raise FormatError("there is no name for the result; call set_optimize_out first")
        if not self._model_set:
            with opened(*self._config._sources()) as model:
                self._write(model, self._out)
            return
        folders = sorted((each.name, each.path) for each in os.scandir(self._model_set) if each.is_dir())
        if not folders:
            raise FormatError("holds no folder with a model", self._model_set)
        for name, folder in folders:
            with opened(folder) as model:
                self._write(model, os.path.join(self._out, name))

    def _write(self, model: Contents, out: str) -> None:
        if self._model_type == "naive_buffer":
            write_nb(model, out, self._target, _QUANTIZATIONS[self._quant_type] if self._quantized else None)
        elif self._quantized:
            raise UnsupportedError("paddleio quantises weights only for the model type naive_buffer", out)
        else:
            write_protobuf(model, out)

    def run_optimize(
        self, folder: PathLike, program: PathLike, params: PathLike, model_type: str, places: str, out: PathLike
    ) -> None:
        self.set_model_dir(folder)
        self.set_model_file(program)
        self.set_param_file(params)
        self.set_model_type(model_type)
        self.set_valid_places(places)
        self.set_optimize_out(out)
        self.run()

    def check_if_model_supported(self, print_ops: bool = True) -> None:
        """Raises what `run` would raise."""
        with opened(*self._config._sources()) as model, tempfile.TemporaryDirectory() as scratch:
            self._write(model, os.path.join(scratch, "model"))
            if print_ops:
                types = {op.type for op in read_graph(program_of(model, "a .nb file"), {}).main.walk()}
                print(*map(printable, sorted(types)), "This model is supported.", sep="\n")

    def version(self) -> str:
        """The version of Paddle-Lite whose files it writes."""
        return VERSION

    def help(self) -> None:
        print(inspect.getdoc(Opt))

    def print_all_ops(self) -> None:
        """Those that paddleio runs."""
        print(*sorted(families()), sep="\n")

    def print_all_ops_in_md_dormat(self) -> None:
        print("| Operator |", "|---|", *(f"| {name} |" for name in sorted(families())), sep="\n")

    def print_supported_ops(self) -> None:
        """Those that have a kernel for the valid places."""
        from .._program.lite.export.kernels import kernels_for

        print(*sorted(kernels_for(self._target, [VERSION.removeprefix("v")])), sep="\n")

    executablebin_help = help
    display_kernels_info = print_supported_ops

    def visualize_optimized_nb_model(self, path: PathLike, folder: PathLike) -> list[str]:
        """Writes each block as a Graphviz file, and returns their names without `.dot`."""
        with opened(path) as model:
            blocks = read_graph(program_of(model, "a drawing"), {}).blocks()
        drawings = {f"Block_{number}": _drawing(block) for number, block in enumerate(blocks)}
        with Stage() as stage:
            for name, drawing in drawings.items():
                with stage.create(os.path.join(os.fsdecode(folder), f"{name}.dot")) as file:
                    file.write(drawing.encode())
        return list(drawings)


def _quoted(text: str) -> str:
    return '"{}"'.format(printable(text).replace("\\", "\\\\").replace('"', '\\"'))


def _drawing(block: Block) -> str:
    lines: list[str] = []
    writers: dict[str, int] = {}
    for at, op in enumerate(block.ops):
        lines.append(f"  op{at} [label={_quoted(op.type)}]")
        lines += [f"  op{writers[name]} -> op{at} [label={_quoted(name)}]" for name in op.reads() if name in writers]
        writers |= dict.fromkeys(op.writes(), at)
    return "\n".join(["digraph G {", *lines, "}\n"])
