"""Values that a new dtype cannot hold. NumPy would wrap them around, or make them infinite."""

from __future__ import annotations

import math

import numpy as np

from .._dtypes import FLOATS, WIDTHS, Array, VarType, code_of, type_name
from .._errors import UnsupportedError, listing


def out_of_range(tensors: list[str], code: VarType, file: str | None) -> UnsupportedError:
    """The error is about the first of the tensors."""
    others = f", nor can it hold those of {listing(tensors[1:])}" if tensors[1:] else ""
    wider = "bfloat16 or a wider dtype" if code in FLOATS - {VarType.BF16} and WIDTHS[code] <= 2 else "a wider dtype"
    problem = f"some values lie outside the range of {type_name(code)}{others}; choose {wider}, or leave them out"
    return UnsupportedError(problem, file, tensors[0])


def checked_cast(array: Array, code: VarType, tensor: str, file: str) -> Array:
    """As `astype`, for the pairs that the core does not convert. Fractions are cut off, as there."""
    if array.dtype.kind == "c" and code.dtype.kind not in "cb":
        if array.imag.any():
            raise UnsupportedError(f"{type_name(code)} cannot hold imaginary parts; read it as stored", file, tensor)
        array = array.real.copy()
    if code.dtype.kind in "iu" and array.size:
        numbers = array.astype(np.float32) if code_of(array.dtype) in FLOATS and array.itemsize < 4 else array
        low, high, limits = numbers.min().item(), numbers.max().item(), np.iinfo(code.dtype)
        if not (math.isfinite(low) and math.isfinite(high) and limits.min <= int(low) and int(high) <= limits.max):
            raise out_of_range([tensor], code, file)
        return numbers.astype(code.dtype, copy=False)
    with np.errstate(all="ignore"):
        result = array.astype(code.dtype, copy=False)
        if not (finite := np.isfinite(result)).all() and code is not VarType.BOOL:
            spoilt = ~finite & np.isfinite(array) | np.isnan(result) & ~np.isnan(array)
            if spoilt.any():
                raise out_of_range([tensor], code, file)
    return result
