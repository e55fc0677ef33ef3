"""Tensors of other frameworks, in and out, sharing memory with NumPy where they can."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._dtypes import FROM_ML_DTYPES, WIDTHS, Array, VarType, code_of, type_name
from .._errors import UnsupportedError

_DLPACK_CPU = (1, 0)
_DLPACK_HOST_DEVICES = (1, 3)  # the CPU, and pinned memory
# NumPy's DLPack does not know these types, so they cross as integers of the same width.
_CARRIERS = {1: "uint8", 2: "int16"}
_NARROW_FLOATS = {type_name(code): code for code in FROM_ML_DTYPES}


def is_foreign_tensor(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def to_numpy(tensor: Any) -> Array:
    """The values of an array-like or a DLPack tensor. One on a GPU is copied."""
    if type(tensor) is np.ndarray:
        return tensor
    if isinstance(tensor, np.ndarray | np.generic):
        if "numpy.ma" in sys.modules and np.ma.is_masked(tensor):
            raise UnsupportedError("no format holds a mask, and the values under it would show; call filled()")
        return np.asarray(tensor)
    if _is_instance(tensor, "torch"):
        return _from_torch(sys.modules["torch"], tensor)
    if _is_instance(tensor, "paddle"):
        bits: Array = tensor.numpy()  # bfloat16 comes as uint16 and float8 as int8
        return bits.view(code.dtype) if (code := _narrow_float(tensor.dtype)) else bits
    if _is_static_paddle_tensor(tensor):
        if (code := _narrow_float(tensor._dtype())) not in (None, VarType.BF16):  # its array is other memory
            raise UnsupportedError("Paddle hands over float8 only from a paddle.Tensor; give one, or cast it first")
        return np.asarray(tensor).view(code.dtype) if code else np.asarray(tensor)
    if not hasattr(tensor, "__dlpack__"):
        return np.asarray(tensor)
    on_host = tensor.__dlpack_device__()[0] in _DLPACK_HOST_DEVICES
    if hasattr(tensor, "__array__") and _narrow_float(getattr(tensor, "dtype", None)):
        return np.asarray(tensor)  # JAX, whose arrays use ml_dtypes
    return np.from_dlpack(tensor if on_host else _HostCopy(tensor))


def _from_torch(torch: Any, tensor: Any) -> Array:
    tensor = tensor.detach().resolve_conj().resolve_neg().cpu()
    if tensor.layout is not torch.strided or tensor.is_quantized:
        raise UnsupportedError("a sparse or quantised tensor cannot be saved; call to_dense() or dequantize()")
    if code := _narrow_float(tensor.dtype):
        return np.asarray(tensor.view(getattr(torch, _CARRIERS[WIDTHS[code]])).numpy()).view(code.dtype)
    return np.asarray(tensor.numpy())


class _HostCopy:
    """Asks a tensor on a GPU for a copy on the CPU, as `numpy.from_dlpack` can only from NumPy 2.1 on."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __dlpack__(self, **options: Any) -> Any:
        try:
            return self._tensor.__dlpack__(**options | {"dl_device": _DLPACK_CPU, "copy": True})
        except (TypeError, BufferError) as error:
            raise UnsupportedError(f"this tensor cannot leave its GPU ({error}); copy it to the CPU first") from error


def _is_static_paddle_tensor(tensor: Any) -> bool:
    """What the scope and the state dict of a static program hold."""
    return isinstance(tensor, getattr(sys.modules.get("paddle.base.libpaddle"), "LoDTensor", ()))


def is_paddle_tensor(tensor: Any) -> bool:
    return "paddle" in sys.modules and (_is_instance(tensor, "paddle") or _is_static_paddle_tensor(tensor))


def paddle_lod(tensor: Any) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, tensor.lod())) if _is_static_paddle_tensor(tensor) else ()


def _is_instance(tensor: Any, framework: str) -> bool:
    """Without importing the framework: whoever has one of its tensors has done that."""
    return isinstance(tensor, getattr(sys.modules.get(framework), "Tensor", ()))


def _narrow_float(dtype: Any) -> VarType | None:
    return _NARROW_FLOATS.get(str(dtype).rpartition(".")[2])


def to_torch(torch: Any, array: Array) -> Any:
    """A tensor on the array's own memory."""
    code = code_of(array.dtype)
    if code not in FROM_ML_DTYPES:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(_CARRIERS[WIDTHS[code]])).view(getattr(torch, type_name(code)))
