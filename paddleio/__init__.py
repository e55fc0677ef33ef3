"""Read, check and convert PaddlePaddle tensors and models without PaddlePaddle."""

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

__version__ = "0.1.0"

__all__ = [
    "DenseTensor",
    "FormatError",
    "Model",
    "PaddleIOError",
    "PaddleIOWarning",
    "Program",
    "SelectedRows",
    "TensorDesc",
    "TensorInfo",
    "TruncatedError",
    "UnsupportedError",
    "VarType",
    "Variable",
    "cast",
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
