"""From the fields of an archive to arrays: Boost's bookkeeping of classes and objects, and CUV's classes."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from ..._dtypes import Array, Shape, TensorDesc, check_shape
from .fields import FieldReader

SHAPE_TYPE = np.dtype(np.uint32)
STRIDE_TYPE = np.dtype(np.int32)
NULL_POINTER = -1
SHARED_PTR_VERSION = 1

# Tensors with more elements than their memory are copied out, up to this many elements in an archive.
MAX_REPEATED_ELEMENTS = 1 << 24

_FIRST_POINTED_CLASS = 6  # after the tensor, two classes each for its shape and strides, and shared_ptr

T = TypeVar("T")


class ObjectReader:
    def __init__(self, fields: FieldReader) -> None:
        self._fields = fields
        self._tracked: dict[Hashable, bool] = {}  # of the classes seen so far
        self._objects: list[tuple[Hashable, Any]] = []  # by object id: class and value
        # By class id. Host tensors of these two types share the class of the shape's or the strides' memory.
        self._pointed: dict[int, tuple[Hashable, np.dtype[Any]]] = {
            2: (("memory", SHAPE_TYPE), SHAPE_TYPE),
            4: (("memory", STRIDE_TYPE), STRIDE_TYPE),
        }
        self._repeated = 0

    def read(self, kind: str, dtype: np.dtype[Any], order: str) -> Array | TensorDesc:
        if kind == "tensor":
            return self._object(("tensor", dtype, order), lambda: self._tensor(dtype))
        if kind == "pitched_memory":
            return self._object(("pitched_memory", dtype), lambda: self._pitched_memory(dtype))
        return self._memory(dtype) if kind == "memory" else self._linear_memory(dtype)

    def _object(self, cls: Hashable, body: Callable[[], T], version: int = 0) -> T:
        fields = self._fields
        if cls not in self._tracked:
            flag, found = fields.number("tracking flag"), fields.number("class version")
            if flag > 1 or found != version:
                raise fields.fault(f"expected a new class of version {version}, found flag {flag} and version {found}")
            self._tracked[cls] = bool(flag)
        if not self._tracked[cls]:
            return body()
        number = fields.number("object id")
        if number == len(self._objects):
            self._objects.append((None, None))  # its parts take the next ids
            self._objects[number] = cls, body()
        if number >= len(self._objects) or self._objects[number][0] != cls:
            raise fields.fault(
                f"the object id {number} is neither the next nor that of an earlier object of this class"
            )
        value: T = self._objects[number][1]
        return value

    def _memory(self, dtype: np.dtype[Any], cls: Hashable = None) -> Array:
        fields = self._fields
        return self._object(cls or ("memory", dtype), lambda: fields.elements(dtype, fields.number("count")))

    def _linear_memory(self, dtype: np.dtype[Any]) -> Array:
        return self._object(("linear_memory", dtype), lambda: self._memory(dtype))

    def _pitched_memory(self, dtype: np.dtype[Any]) -> Array:
        memory = self._memory(dtype)
        rows, columns, pitch = (self._fields.number("count") for _ in range(3))
        if rows > 1 and pitch < columns:
            raise self._fields.fault(f"rows of {columns} elements cannot have a pitch of {pitch}")
        return self._view(memory, self._checked([rows, columns]), [pitch, 1], 0)

    def _pointer(self, dtype: np.dtype[Any]) -> Array | None:
        number = self._fields.number("class id")
        if number == NULL_POINTER:
            return None
        # Null pointers use up class ids unseen, so the next one is known only roughly.
        if number not in self._pointed and not _FIRST_POINTED_CLASS <= number <= 2 * len(self._tracked):
            raise self._fields.fault(f"the class id {number} is not that of a memory")
        cls, element_type = self._pointed.setdefault(number, (number, dtype))
        if element_type != dtype:
            raise self._fields.fault(f"the elements are of type {element_type}, not {dtype}")
        return self._memory(dtype, cls)

    def _tensor(self, dtype: np.dtype[Any]) -> Array | TensorDesc:
        shape = self._checked(self._linear_memory(SHAPE_TYPE).tolist())
        strides = self._linear_memory(STRIDE_TYPE)
        if len(strides) != len(shape):
            raise self._fields.fault(f"the shape {list(shape)} comes with {len(strides)} strides")
        memory = self._object(("shared_ptr", dtype), lambda: self._pointer(dtype), SHARED_PTR_VERSION)
        if memory is None or not (shape or memory.size):
            return TensorDesc(dtype, shape)
        return self._view(memory, shape, strides.tolist(), self._fields.number("offset") if shape else 0)

    def _checked(self, dims: list[int]) -> Shape:
        cursor = self._fields.cursor
        return check_shape(dims, cursor.storage.name, cursor.tensor or "")

    def _view(self, memory: Array, shape: Shape, strides: list[int], offset: int) -> Array:
        """Strides count elements, but the offset counts bytes."""
        size, width = math.prod(shape), memory.itemsize
        if size == 0:
            return np.empty(shape, memory.dtype)
        first, misaligned = divmod(offset, width)
        reaches = [(dim - 1) * stride for dim, stride in zip(shape, strides, strict=True)]
        lowest, highest = (first + sum(bound(reach, 0) for reach in reaches) for bound in (min, max))
        if misaligned or lowest < 0 or highest >= memory.size:
            raise self._fields.fault(
                f"shape {list(shape)}, strides {strides} and byte offset {offset} "
                f"do not fit a memory of {memory.size} {memory.dtype} elements"
            )
        steps = [stride * width if dim > 1 else 0 for dim, stride in zip(shape, strides, strict=True)]
        view: Array = np.ndarray(shape, memory.dtype, memory, offset, steps)
        if size <= highest - lowest + 1:
            return view
        self._repeated += size
        if self._repeated > MAX_REPEATED_ELEMENTS:
            raise self._fields.fault(
                f"shape {list(shape)} and strides {strides} repeat a memory of {memory.size} elements "
                f"past the limit of {MAX_REPEATED_ELEMENTS:,}"
            )
        return view.copy()
