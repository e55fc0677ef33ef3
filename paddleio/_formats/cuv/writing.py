"""From arrays to the bytes that CUV writes for new host tensors and memories."""

from __future__ import annotations

import struct
from collections.abc import Collection, Hashable
from typing import Any, BinaryIO

import numpy as np

from ..._dtypes import Array, Shape, TensorDesc
from ..._errors import UnsupportedError
from ..._tensor.entry import ArrayEntry
from ..._tensor.stream import write_payload
from .fields import LAYOUTS, SIGNATURE, TEXT_START, Field
from .reading import NULL_POINTER, SHAPE_TYPE, SHARED_PTR_VERSION, STRIDE_TYPE

_LIBRARY_VERSION = 18  # Boost 1.74
_BINARY_HEADER = struct.pack("<Q22sH4Bi", len(SIGNATURE), SIGNATURE, _LIBRARY_VERSION, 4, 8, 4, 8, 1)
_TEXT_FORMATS = {"float32": b" %.9e", "float64": b" %.17e"}
_TEXT_PIECE = 1 << 16
_AXES = {"memory": 1, "linear_memory": 1, "pitched_memory": 2}


def check_fits(value: Array | TensorDesc, kind: str, order: str, file: str, name: str, *, text: bool) -> None:
    shape = value.dims if isinstance(value, TensorDesc) else value.shape
    if isinstance(value, TensorDesc) and kind != "tensor":
        problem = f"a {kind} must have values; only a tensor can be saved from a TensorDesc"
    elif len(shape) != _AXES.get(kind, len(shape)):
        problem = f"a {kind} is {_AXES[kind]}-dimensional, but the shape is {list(shape)}; reshape it, or save a tensor"
    elif not shape and not isinstance(value, TensorDesc):
        problem = "a CUV tensor with no axes has no value; give it the shape [1]"
    elif not all(0 <= count < 1 << 32 for count in (*shape, getattr(value, "size", 0))) or (
        kind == "tensor" and max(_fresh_strides(shape, order), default=0) >= 1 << 31
    ):
        problem = f"CUV's 32-bit counts and strides cannot express the shape {list(shape)}"
    elif text and not isinstance(value, TensorDesc) and not np.isfinite(value).all():
        problem = "Boost cannot read NaN or infinity from text; save it with text=False"
    else:
        return
    raise UnsupportedError(problem, file, name)


def _fresh_strides(shape: Shape, order: str) -> list[int]:
    strides, step = [0] * len(shape), 1
    for axis in range(len(shape)) if order == "F" else reversed(range(len(shape))):
        strides[axis] = 0 if shape[axis] == 1 else step
        step *= shape[axis]
    return strides


class ObjectWriter:
    def __init__(self, file: BinaryIO, dtypes: Collection[np.dtype[Any]], *, text: bool) -> None:
        """Boost tracks the memories of all `dtypes` from the start, even as the shape or strides of another tensor."""
        self._file = file
        self._text = text
        self._tracked = {("memory", dtype) for dtype in dtypes}
        self._class_ids: dict[Hashable, int] = {}
        self._described: set[Hashable] = set()
        self._objects = 0
        self._name = ""
        file.write(b"%s %d" % (TEXT_START, _LIBRARY_VERSION) if text else _BINARY_HEADER)

    def write(self, name: str, value: Array | TensorDesc, kind: str, order: str) -> None:
        self._name, dtype = name, value.dtype.newbyteorder("=")
        if kind == "tensor" or isinstance(value, TensorDesc):
            self._tensor(value, dtype, order)
            return
        if kind != "memory":
            self._begin((kind, dtype))
        self._memory(value, dtype)
        if kind == "pitched_memory":
            rows, columns = value.shape
            for count in (rows, columns, columns):
                self._number("count", count)

    def finish(self) -> None:
        if self._text:
            self._file.write(b"\n")

    def _number(self, field: Field, value: int) -> None:
        if self._text:
            self._file.write(b"\n%d" % value if field == "object id" else b" %d" % value)
        else:
            self._file.write(struct.pack("<" + LAYOUTS[field], value))

    def _class_id(self, cls: Hashable) -> int:
        return self._class_ids.setdefault(cls, len(self._class_ids))

    def _begin(self, cls: Hashable, version: int = 0) -> None:
        self._class_id(cls)
        if cls not in self._described:
            self._described.add(cls)
            self._number("tracking flag", cls in self._tracked)
            self._number("class version", version)
        if cls in self._tracked:
            self._number("object id", self._objects)
            self._objects += 1

    def _memory(self, values: Array, dtype: np.dtype[Any]) -> None:
        self._begin(("memory", dtype))
        self._number("count", values.size)
        if not self._text:
            write_payload(self._file, ArrayEntry(values), self._name)
            return
        for piece in ArrayEntry(values).pieces(self._name, _TEXT_PIECE):
            self._file.write(_TEXT_FORMATS.get(dtype.name, b" %d") * piece.size % tuple(piece.tolist()))

    def _tensor(self, value: Array | TensorDesc, dtype: np.dtype[Any], order: str) -> None:
        shape = value.dims if isinstance(value, TensorDesc) else value.shape
        self._begin(("tensor", dtype, order))
        for numbers, number_type in ((shape, SHAPE_TYPE), (_fresh_strides(shape, order), STRIDE_TYPE)):
            self._begin(("linear_memory", number_type))
            self._memory(np.array(numbers, number_type), number_type)
        self._begin(("shared_ptr", dtype), SHARED_PTR_VERSION)
        class_id = self._class_id(("memory", dtype))  # Boost numbers the class even if the pointer is null
        if isinstance(value, TensorDesc):
            self._number("class id", NULL_POINTER)
            return
        self._number("class id", class_id)
        self._memory(value.T if order == "F" else value, dtype)
        self._number("offset", 0)  # CUV reloads any other offset wrongly
