"""The enums of `paddle.inference`."""

from __future__ import annotations

import enum

import numpy as np


class _Enum(enum.Enum):
    """A member converts to its number, but as in Paddle only those of `DataType` equal it."""

    def __index__(self) -> int:
        return int(self.value)


class DataType(int, _Enum):
    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7
    BFLOAT16 = 8


class PlaceType(_Enum):
    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


class PrecisionType(_Enum):
    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return 2 if dtype == DataType.BFLOAT16 else int(np.dtype(DataType(dtype).name.lower()).itemsize)
