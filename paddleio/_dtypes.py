"""Paddle's type codes, and the NumPy dtypes that go with them."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._errors import FormatError, UnsupportedError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]
TypeLike: TypeAlias = "VarType | DTypeLike"


class VarType(IntEnum):
    """Paddle's codes for element types and for kinds of variable, which share one numbering."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    DENSE_TENSOR = 7
    LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_RANK_TABLE = 12
    DENSE_TENSOR_ARRAY = 13
    LOD_TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    CHANNEL = 16
    RAW = 17
    TUPLE = 18
    SIZE_T = 19
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24
    STRING = 25
    STRINGS = 26
    VOCAB = 27
    FEED_LIST = 28
    PSTRING = 29
    SPARSE_COO = 30
    SPARSE_CSR = 31
    FP8_E4M3FN = 32
    FP8_E5M2 = 33
    UINT16 = 36
    UINT32 = 37
    UINT64 = 38

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of an element type."""
        return _numpy_dtype(self)

    @classmethod
    def from_dtype(cls, dtype: TypeLike) -> VarType:
        """The code of a NumPy dtype or its name, in either byte order."""
        if isinstance(dtype, VarType):
            return dtype
        if isinstance(dtype, str) and dtype in CODE_BY_NAME:
            return CODE_BY_NAME[dtype]
        return code_of(np.dtype(dtype))


_ELEMENTS = (
    (VarType.BOOL, "bool", 1),
    (VarType.INT8, "int8", 1),
    (VarType.INT16, "int16", 2),
    (VarType.INT32, "int32", 4),
    (VarType.INT64, "int64", 8),
    (VarType.UINT8, "uint8", 1),
    (VarType.UINT16, "uint16", 2),
    (VarType.UINT32, "uint32", 4),
    (VarType.UINT64, "uint64", 8),
    (VarType.FP8_E4M3FN, "float8_e4m3fn", 1),
    (VarType.FP8_E5M2, "float8_e5m2", 1),
    (VarType.BF16, "bfloat16", 2),
    (VarType.FP16, "float16", 2),
    (VarType.FP32, "float32", 4),
    (VarType.FP64, "float64", 8),
    (VarType.COMPLEX64, "complex64", 8),
    (VarType.COMPLEX128, "complex128", 16),
)
WIDTHS = {code: width for code, _, width in _ELEMENTS}
CODE_BY_NAME = {name: code for code, name, _ in _ELEMENTS}
CODE_BY_NUMBER = {code.value: code for code in VarType}
_NAMES = {code: name for code, name, _ in _ELEMENTS}
FROM_ML_DTYPES = frozenset({VarType.BF16, VarType.FP8_E4M3FN, VarType.FP8_E5M2})
HALVES = (VarType.FP16, VarType.BF16)
FLOATS = FROM_ML_DTYPES | {VarType.FP16, VarType.FP32, VarType.FP64}


def type_name(code: VarType) -> str:
    """The name of the dtype, without importing ml_dtypes."""
    return _NAMES.get(code) or code.name.lower()


def describe(code: VarType, shape: Sequence[int]) -> str:
    return f"{type_name(code)}{list(shape)}"


@functools.cache
def _numpy_dtype(code: VarType) -> np.dtype[Any]:
    if code in FROM_ML_DTYPES:
        import ml_dtypes  # slow to import, and most models do not need it

        scalar_type: type[np.generic] = getattr(ml_dtypes, _NAMES[code])
        return np.dtype(scalar_type)
    if code is VarType.SIZE_T:
        return np.dtype(np.uint64)
    if code not in _NAMES:
        raise UnsupportedError(f"{code.name} is a kind of variable, not an element type, and has no dtype")
    return np.dtype(_NAMES[code])


@functools.lru_cache(maxsize=256)
def code_of(dtype: np.dtype[Any]) -> VarType:
    if dtype.name not in CODE_BY_NAME:
        raise UnsupportedError(f"Paddle has no type for {dtype}; convert it to one of {', '.join(CODE_BY_NAME)}")
    return CODE_BY_NAME[dtype.name]


def floating_code(dtype: TypeLike | None) -> VarType | None:
    """The value of a `dtype` option, which applies to floating tensors."""
    if dtype is None:
        return None
    try:
        code = VarType.from_dtype(dtype)
    except (TypeError, UnsupportedError):
        code = None
    if code not in FLOATS:
        choices = ", ".join(name for name, known in CODE_BY_NAME.items() if known in FLOATS)
        raise ValueError(f"dtype converts floating tensors and must be one of {choices}; got {dtype!r}")
    return code


def converted(code: VarType, floating: VarType | None) -> VarType:
    """What a tensor of type `code` becomes under a `dtype` option."""
    return floating if floating is not None and code in FLOATS else code


@dataclass(frozen=True, init=False)
class TensorDesc:
    """An element type and dims, with no values. A dim of -1 is unknown."""

    data_type: VarType
    dims: Shape

    def __init__(self, data_type: int | TypeLike, dims: Iterable[int]) -> None:
        code = VarType(data_type) if isinstance(data_type, int) else VarType.from_dtype(data_type)
        object.__setattr__(self, "data_type", code)
        object.__setattr__(self, "dims", tuple(map(operator.index, dims)))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data_type.dtype


# The shapes that NumPy can represent. A tensor with no elements passes any check of its size, whatever its dims.
MAX_AXES = 32  # NumPy 1's limit
MAX_ELEMENTS = 1 << 58  # counting a size of 0 as 1; they fit an array of any type


def check_shape(shape: Sequence[object], file: str, tensor: str) -> tuple[int, ...]:
    if len(shape) > MAX_AXES:
        raise FormatError(f"has {len(shape):,} axes, and the limit is {MAX_AXES}", file, tensor)
    dims = tuple([dim for dim in shape if type(dim) is int and dim >= 0])
    if len(dims) != len(shape) or math.prod(filter(None, dims)) > MAX_ELEMENTS:
        raise FormatError(f"no array can have the shape {list(shape)!s:.200}; the file is damaged", file, tensor)
    return dims
