"""Read, check, convert and run PaddlePaddle tensors and models without PaddlePaddle."""

import importlib as _importlib
import typing as _typing

from ._core import get_simd_level, set_simd_level
from ._dtypes import TensorDesc, VarType
from ._errors import FormatError, PaddleIOError, PaddleIOWarning, TruncatedError, UnsupportedError
from ._tensor.cast import cast
from ._tensor.threads import get_num_threads, set_num_threads
from ._tensor.values import DenseTensor, SelectedRows, TensorInfo

if _typing.TYPE_CHECKING:
    from . import cuv as cuv
    from . import dask as dask
    from . import inference as inference
    from . import lite as lite
    from ._converting.convert import convert
    from ._examining.checking import CheckResult, check
    from ._examining.contents_diff import DiffResult
    from ._examining.diffing import diff
    from ._examining.runs_diff import RunDiffResult
    from ._ir.quantisation_report import QuantizationReport
    from ._model import Model
    from ._opening import load, open
    from ._program import Program, Variable
    from ._running.predictor import Predictor
    from ._saving.save import save
    from ._tensor.stream import dumps, iter_tensors, loads, read_selected_rows, read_tensor, write_tensor

__version__ = "0.1.0"

__all__ = [
    "CheckResult",
    "DenseTensor",
    "DiffResult",
    "FormatError",
    "Model",
    "PaddleIOError",
    "PaddleIOWarning",
    "Predictor",
    "Program",
    "QuantizationReport",
    "RunDiffResult",
    "SelectedRows",
    "TensorDesc",
    "TensorInfo",
    "TruncatedError",
    "UnsupportedError",
    "VarType",
    "Variable",
    "cast",
    "check",
    "convert",
    "diff",
    "dumps",
    "get_num_threads",
    "get_simd_level",
    "iter_tensors",
    "load",
    "loads",
    "open",
    "read_selected_rows",
    "read_tensor",
    "save",
    "set_num_threads",
    "set_simd_level",
    "write_tensor",
]


# A program pays for the parts that it uses: each of these is imported when it is first named.
_SUBMODULES = ("cuv", "dask", "inference", "lite")
_HOMES = {
    "convert": "_converting.convert",
    "diff": "_examining.diffing",
    "DiffResult": "_examining.contents_diff",
    "Model": "_model",
    "Predictor": "_running.predictor",
    "QuantizationReport": "_ir.quantisation_report",
    "RunDiffResult": "_examining.runs_diff",
    "save": "_saving.save",
    **dict.fromkeys(("check", "CheckResult"), "_examining.checking"),
    **dict.fromkeys(("load", "open"), "_opening"),
    **dict.fromkeys(("Program", "Variable"), "_program"),
    **dict.fromkeys(
        ("dumps", "iter_tensors", "loads", "read_selected_rows", "read_tensor", "write_tensor"), "_tensor.stream"
    ),
}

if not _typing.TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(_importlib.import_module(f".{_HOMES[name]}", __name__), name))


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]


# Tracebacks and pickles then name these by their public path.
for _name in __all__:
    if isinstance(globals().get(_name), type):
        globals()[_name].__module__ = __name__
