"""Handles on a predictor's values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._dtypes import Array
from .._errors import FormatError, UnsupportedError
from .._program import Variable
from .._tensor.values import DenseTensor
from .handles import Handle
from .places import PrecisionType, TargetType

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

_PRECISIONS = {
    "bool": PrecisionType.BOOL,
    "int8": PrecisionType.INT8,
    "int16": PrecisionType.INT16,
    "int32": PrecisionType.INT32,
    "int64": PrecisionType.INT64,
    "uint8": PrecisionType.UINT8,
    "float16": PrecisionType.FP16,
    "float32": PrecisionType.FP32,
    "float64": PrecisionType.FP64,
}


def _getter(dtype: str) -> Callable[[Tensor], list[Any]]:
    return lambda self: self.data(dtype).ravel().tolist()


def _setter(dtype: str) -> Callable[..., None]:
    return lambda self, data, type=TargetType.Host: self._set_flat(data, dtype, type)


class Tensor(Handle):
    """An input, an output, a weight or an intermediate. Get one from a predictor; it follows that predictor's runs."""

    _READ_ONLY = "is read-only here; only the tensors of get_input can be set"

    def __init__(self, declared: Variable, result: Callable[[], DenseTensor | None] | None = None) -> None:
        """Only an input has no `result`, and only an input can be set."""
        super().__init__(declared.name, declared.shape or (), is_input=result is None)
        self._result = result
        self._dtype = np.dtype("float32") if declared.dtype is None else declared.dtype
        self._target = TargetType.Host
        self._is_sized = False
        self._is_lent = False  # whether the caller may hold a writable view of `_array`

    def _refresh(self) -> None:
        if self._result and (value := self._result()):
            self._hold(value.data)
            self._lod = value.lod

    def _hold(self, array: Array) -> None:
        self._array, self._shape, self._dtype = array, array.shape, array.dtype
        self._is_sized, self._is_lent = True, False

    def _values(self) -> Array:
        self._refresh()
        if self._array is None:
            fix = "call run() first" if self._result else "set it with from_numpy, or with resize and set_float_data"
            raise FormatError(f"{self._name} has no values yet; {fix}")
        return self._array

    def _snapshot(self) -> DenseTensor:
        """Values that later changes of this input leave alone."""
        return self._with_lod(self._values().copy() if self._is_lent else self._values())

    def _require_size(self) -> None:
        self._require_input()
        if not self._is_sized and (not self._shape or min(self._shape) < 0):
            raise FormatError(f"input {self._name} has no size yet; call resize first")

    def precision(self) -> PrecisionType:
        self._refresh()
        return _PRECISIONS.get(self._dtype.name, PrecisionType.Unk)

    def target(self) -> TargetType:
        return self._target

    def resize(self, shape: Iterable[int]) -> None:
        """The values stay if their number does."""
        dims = self._checked_dims(shape, "resized")
        kept = self._array if self._array is not None and self._array.size == math.prod(dims) else None
        self._array, self._shape, self._is_sized = None if kept is None else kept.reshape(dims), dims, True

    def from_numpy(self, array: ArrayLike, place: TargetType = TargetType.Host) -> None:
        """Copies the values, and takes their shape and dtype."""
        self._require_input()
        given = np.asarray(array)
        if given.dtype.name not in _PRECISIONS:
            raise UnsupportedError(f"input {self._name} cannot hold {given.dtype}; use one of {', '.join(_PRECISIONS)}")
        self._hold(np.array(given, given.dtype.newbyteorder("="), order="C"))
        self._target = place

    def numpy(self) -> Array:
        """A view of the values. That of an input is `mutable_data()`."""
        return self._values().view() if self._result else self.mutable_data()

    def data(self, dtype: DTypeLike | None = None) -> Array:
        """A read-only view of the values, which must be of `dtype` if that is given."""
        view = self._values().view()
        if dtype is not None and view.dtype != dtype:
            raise FormatError(f"{self._name} holds {view.dtype}, not {np.dtype(dtype)}; numpy() gives any dtype")
        view.flags.writeable = False
        return view

    def mutable_data(self, dtype: DTypeLike | None = None) -> Array:
        """A writable view of an input, in the shape that `resize` gave. It starts as zeros when it is new."""
        self._require_size()
        if self._array is None or (dtype is not None and self._dtype != dtype):
            self.from_numpy(np.zeros(self._shape, self._dtype if dtype is None else dtype), self._target)
        self._is_lent = True
        return self._values().view()

    def _set_flat(self, data: ArrayLike, dtype: str, target: TargetType) -> None:
        self._require_size()
        try:
            values = np.asarray(data, dtype).reshape(self._shape)
        except (ValueError, OverflowError) as error:
            wanted = f"{math.prod(self._shape):,} values of {dtype}"
            raise FormatError(f"input {self._name} of shape {list(self._shape)} takes {wanted}: {error}") from None
        self.from_numpy(values, target)

    float_data, set_float_data = _getter("float32"), _setter("float32")
    int32_data, set_int32_data = _getter("int32"), _setter("int32")
    int64_data, set_int64_data = _getter("int64"), _setter("int64")
    int8_data, set_int8_data = _getter("int8"), _setter("int8")
    uint8_data, set_uint8_data = _getter("uint8"), _setter("uint8")

    def __repr__(self) -> str:
        return f"<paddleio.lite.Tensor {self._name!r}>"
