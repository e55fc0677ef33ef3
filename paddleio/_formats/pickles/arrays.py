"""NumPy's arrays and scalars, from the parts that it pickles."""

from __future__ import annotations

import math
import re
import sys
from typing import Any

import numpy as np

from ..._bytes.storage import MemoryStorage
from ..._core import Dtype, Span
from ..._dtypes import CODE_BY_NAME, FROM_ML_DTYPES, Array, Shape, VarType, describe
from ..._tensor.entry import Entry, StoredEntry
from ..._tensor.rearranged import PermutedEntry, byte_swapped
from ..._tensor.text_entry import TextEntry
from .objects import Placeholder, fetched

CODES = {
    f"ml_dtypes.{name}" if code in FROM_ML_DTYPES else np.dtype(name).str[1:]: code
    for name, code in CODE_BY_NAME.items()
}
_PLAIN = (str, bytes, int, float, complex, np.generic, type(None))


def _bytes_of(data: Any) -> bytes:
    data = fetched(data)
    if isinstance(data, str):  # only Python 2 gives bytes as a string
        return data.encode("utf-8", "surrogateescape")
    if not isinstance(data, bytes):
        raise ValueError("the values of an array are not bytes")
    return data


def tensor_entry(code: VarType, big_endian: bool, shape: Shape, axes: Shape | None, data: Any) -> Entry:
    """`shape` is that of the stored elements, which `axes` puts in the array's order."""
    if type(data) is not Span:
        data = _bytes_of(data)
        data = Span(MemoryStorage(data, "<pickle>"), 0, len(data), "bytes")
    entry: Entry = StoredEntry(code, shape, data.storage, data.offset)
    nbytes = entry.nbytes
    if data.kind == "latin1" and 0 < nbytes <= data.size <= 2 * nbytes:
        entry = TextEntry(code, shape, data.storage, data.offset, data.size)
    elif data.size != nbytes or data.kind == "text":
        raise ValueError(f"{describe(code, shape)} needs {nbytes} bytes but has {data.size}")
    entry = byte_swapped(entry) if big_endian else entry
    return entry if axes is None or len(shape) < 2 else PermutedEntry(entry, axes)


def _from_bytes(dtype: Dtype, data: Any) -> Array | None:
    if dtype.name in CODES:
        native = CODES[dtype.name].dtype
    elif re.fullmatch(r"[SU][1-9]\d{0,6}", dtype.name):
        native = np.dtype(dtype.name)
    else:
        return None
    values = np.frombuffer(_bytes_of(data), native)
    values = values.byteswap() if dtype.big_endian else values.copy()
    if native.kind == "U" and values.view(np.uint32).max(initial=0) > sys.maxunicode:
        raise ValueError("an array of strings is not Unicode")
    return values


def other_array(dtype: Dtype, shape: Shape, axes: Shape | None, data: Any) -> Any:
    """What an array of no tensor type becomes. One that holds containers or arrays becomes the list of them."""
    if not dtype.name.startswith("O"):
        values = _from_bytes(dtype, data)
        if values is None:
            return Placeholder(f"numpy.ndarray of {dtype.name}")
        return values.reshape(shape) if axes is None else values.reshape(shape).transpose(axes)
    if not isinstance(data, list) or len(data) != math.prod(shape):
        raise ValueError("an array of objects does not have as many as its shape says")
    items = [fetched(item) for item in data]
    if not all(isinstance(item, _PLAIN) for item in items):
        return items
    # Objects are listed in C order, whatever the array's own.
    return np.array(items, object).reshape(shape if axes is None else [shape[axis] for axis in axes])


def scalar(dtype: Dtype, data: Any) -> Any:
    if dtype.name in ("U0", "S0"):
        return "" if dtype.name == "U0" else b""
    values = _from_bytes(dtype, data)
    return Placeholder(f"numpy scalar of {dtype.name}") if values is None else values.reshape(())[()]
