"""Read, check and convert PaddlePaddle tensors and models without PaddlePaddle."""

import importlib as _importlib
import typing as _typing

from ._cast import cast
from ._core import get_simd_level, set_simd_level
from ._dtypes import TensorDesc, VarType
from ._errors import FormatError, PaddleIOError, PaddleIOWarning, TruncatedError, UnsupportedError
from ._model import Model
from ._opening import load, open
from ._program import Program, Variable
from ._saving import save
from ._stream import dumps, iter_tensors, loads, read_selected_rows, read_tensor, write_tensor
from ._tensor import DenseTensor, SelectedRows, TensorInfo
from ._threads import get_num_threads, set_num_threads

if _typing.TYPE_CHECKING:
    from . import cuv as cuv
    from . import dask as dask
    from . import lite as lite
    from ._converting import convert
    from ._predictor import Predictor

__version__ = "0.1.0"

__all__ = [
    "DenseTensor",
    "FormatError",
    "Model",
    "PaddleIOError",
    "PaddleIOWarning",
    "Predictor",
    "Program",
    "SelectedRows",
    "TensorDesc",
    "TensorInfo",
    "TruncatedError",
    "UnsupportedError",
    "VarType",
    "Variable",
    "cast",
    "convert",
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


def __getattr__(name: str) -> object:
    """The larger parts are imported on first use."""
    if name in ("cuv", "dask", "lite"):
        return _importlib.import_module(f".{name}", __name__)
    if name == "convert":
        return _importlib.import_module("._converting", __name__).convert
    if name == "Predictor":
        return _importlib.import_module("._predictor", __name__).Predictor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
