"""Handles on a predictor's inputs and outputs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from .._dtypes import Array
from .._errors import FormatError, UnsupportedError
from .._lite.handles import Handle
from .._tensor.values import DenseTensor
from .enums import DataType


class MisuseError(FormatError, RuntimeError):
    """Paddle raises one or the other of its bases."""


class Result(np.ndarray[Any, Any]):
    """An output of `run(inputs)`: an array that is also read as a `paddle.Tensor` is."""

    def numpy(self) -> Array:
        return np.array(self)


class Tensor(Handle):
    """An input or an output. Get one from a predictor; it follows that predictor's runs."""

    _Error, _READ_ONLY = MisuseError, "is an output; only the handles of get_input_handle can be set"

    def __init__(self, name: str, dtype: np.dtype[Any] | None = None, *, is_input: bool) -> None:
        super().__init__(name, (0,), is_input=is_input)
        self._declared = dtype

    def _hold(self, array: Array) -> None:
        self._array, self._shape = array, array.shape

    def _values(self) -> Array:
        """As in Paddle, a smaller shape takes the first of the values."""
        if self._array is None:
            fix = "set them with copy_from_cpu" if self._is_input else "call run() first"
            raise MisuseError(f"{self._name} has no values yet; {fix}")
        if self._array.shape == self._shape:
            return self._array
        if (size := math.prod(self._shape)) > self._array.size:
            found = f"was reshaped to {list(self._shape)} but holds {self._array.size:,} values"
            raise MisuseError(f"input {self._name} {found}; call copy_from_cpu after reshape")
        return self._array.ravel()[:size].reshape(self._shape)

    def _fed(self) -> DenseTensor:
        array, declared = self._values(), self._declared
        # Paddle's kernels take either width of integer, whichever the model declares.
        if declared is not None and declared != array.dtype and declared.kind == array.dtype.kind == "i":
            converted = array.astype(declared)
            array = converted if np.array_equal(converted, array) else array
        return self._with_lod(array)

    def type(self) -> DataType:
        dtype = np.dtype(self._declared or "float32") if self._array is None else self._array.dtype
        if dtype.name.upper() not in DataType.__members__:
            raise UnsupportedError(f"{self._name} holds {dtype}, which DataType lacks; see copy_to_cpu().dtype")
        return DataType[dtype.name.upper()]

    def reshape(self, shape: Iterable[int]) -> None:
        self._shape = self._checked_dims(shape, "reshaped")

    def copy_from_cpu(self, data: Array) -> None:
        """Copies the values, and takes their shape and dtype."""
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu takes a NumPy array; got {type(data).__name__}")
        self.share_external_data(np.array(data, data.dtype.newbyteorder("="), order="C"))

    def share_external_data(self, data: Any) -> None:
        """Takes an array in place of Paddle's tensor. Each run reads what it then holds."""
        self._require_input()
        self._hold(np.asarray(data))

    def share_external_data_by_ptr_name(self, *_: object) -> NoReturn:
        raise UnsupportedError("paddleio.inference cannot take a pointer; give share_external_data an array")

    def copy_to_cpu(self) -> Array:
        return self._values().copy()

    def __repr__(self) -> str:
        return f"<paddleio.inference.Tensor {self._name!r}>"
