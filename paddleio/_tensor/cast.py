"""Conversion between dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._dtypes import CODE_BY_NAME, FLOATS, Array, TypeLike, VarType, code_of
from .._errors import UnsupportedError
from .frameworks import is_paddle_tensor, to_numpy
from .threads import threads_for


def cast(array: Any, dtype: TypeLike, *, out: Array | None = None) -> Array:
    """A C-order copy of an array or buffer in another dtype, written to `out` if that is given.

    Between floating types the result is NumPy's and ml_dtypes', bit for bit, except that the payload of a NaN may
    differ. Other pairs go through NumPy.
    """
    if is_paddle_tensor(array):  # NumPy would take its bfloat16 for uint16
        array = to_numpy(array)
    source = np.asarray(memoryview(array) if isinstance(array, bytes) else array)
    wanted = _as_dtype(dtype)
    if out is None:
        out = _core.empty(source.shape, wanted)
    elif not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    elif (out.shape, out.dtype) != (source.shape, wanted):
        raise ValueError(f"out must be {wanted}{list(source.shape)}, not {out.dtype}{list(out.shape)}")

    codes = _core_codes(source.dtype, wanted)
    if codes is None:
        np.copyto(out, source, casting="unsafe")
    elif not out.flags.c_contiguous or np.may_share_memory(source, out):
        out[...] = cast(source, wanted)
    else:
        transfer = _core.Transfer()
        transfer.add_array(source, 0, codes[0], out, codes[1])
        transfer.run(threads_for(transfer.nbytes), False)
    return out


def _as_dtype(dtype: TypeLike) -> np.dtype[Any]:
    if isinstance(dtype, VarType) or (isinstance(dtype, str) and dtype in CODE_BY_NAME):
        return VarType.from_dtype(dtype).dtype
    return np.dtype(dtype)


def _core_codes(source: np.dtype[Any], target: np.dtype[Any]) -> tuple[VarType, VarType] | None:
    try:
        codes = code_of(source), code_of(target)
    except UnsupportedError:
        return None
    return codes if target.isnative and (codes[0] is codes[1] or FLOATS.issuperset(codes)) else None
