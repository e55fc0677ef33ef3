"""Handles on a predictor's inputs and outputs."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from .._dtypes import Array
from .._errors import FormatError, UnsupportedError
from .._tensor.values import DenseTensor, Lod, dense_as_stored
from .enums import DataType


class MisuseError(FormatError, RuntimeError):
    """Paddle raises one or the other of its bases."""


class Result(np.ndarray[Any, Any]):
    """An output of `run(inputs)`: an array that is also read as a `paddle.Tensor` is."""

    def numpy(self) -> Array:
        return np.array(self)


class Tensor:
    """An input or an output. Get one from a predictor; it follows that predictor's runs."""

    def __init__(self, name: str, dtype: np.dtype[Any] | None = None, *, is_input: bool) -> None:
        self._name, self._declared, self._is_input = name, dtype, is_input
        self._array: Array | None = None
        self._shape: tuple[int, ...] = (0,)
        self._lod: Lod = ()

    def _hold(self, array: Array) -> None:
        self._array, self._shape = array, array.shape

    def _require_input(self) -> None:
        if not self._is_input:
            raise MisuseError(f"{self._name} is an output; only the handles of get_input_handle can be set")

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
        try:
            return DenseTensor(array, self._lod) if self._lod else dense_as_stored(array, ())
        except ValueError as error:
            raise MisuseError(f"input {self._name}: {error}") from None

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> DataType:
        dtype = np.dtype(self._declared or "float32") if self._array is None else self._array.dtype
        if dtype.name.upper() not in DataType.__members__:
            raise UnsupportedError(f"{self._name} holds {dtype}, which DataType lacks; see copy_to_cpu().dtype")
        return DataType[dtype.name.upper()]

    def lod(self) -> list[list[int]]:
        return [list(level) for level in self._lod]

    def set_lod(self, lod: Iterable[Iterable[int]]) -> None:
        """Offsets, which are checked against the shape on running."""
        self._require_input()
        self._lod = tuple(tuple(map(operator.index, level)) for level in lod)

    def reshape(self, shape: Iterable[int]) -> None:
        self._require_input()
        dims = tuple(map(operator.index, shape))
        if any(dim < 0 for dim in dims):
            raise MisuseError(f"input {self._name} cannot be reshaped to {list(dims)}; give every size")
        self._shape = dims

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
