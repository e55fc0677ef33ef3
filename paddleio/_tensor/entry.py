"""One tensor of an index: its type and shape, and how to get at its elements."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from .. import _core
from .._bytes.storage import PIECE_BYTES, Storage
from .._dtypes import WIDTHS, Array, Shape, VarType, code_of, converted, describe
from .._errors import FormatError, UnsupportedError
from .batch import Batch
from .frameworks import paddle_lod, to_numpy
from .values import DenseTensor, Lod, SelectedRows, dense_as_stored


class Entry(ABC):
    """A subclass says how to fetch a run of elements. Viewing, loading, casting and writing are built on that."""

    lod: Lod = ()
    rows: Array | None = None
    height: int | None = None

    def __init__(self, code: VarType, shape: Shape) -> None:
        self.code = code
        self.shape = shape
        self.size = math.prod(shape)

    @property
    def nbytes(self) -> int:
        return self.size * WIDTHS[self.code]

    @abstractmethod
    def queue(self, batch: Batch, target: Array, first: int) -> None:
        """Have `batch` fill `target` with the elements from `first` on, in C order.

        `target` is flat and contiguous. Its dtype is the entry's, or both are floating.
        """

    def view(self) -> Array | None:
        """The tensor without a copy, in native byte order, if its bytes allow that."""
        return None

    def elements(self, name: str) -> Array:
        """Not to be written to: a view where there is one, and otherwise a copy."""
        return self.read(name) if (view := self.view()) is None else view

    def annotated_like(self, other: Entry) -> Self:
        self.lod, self.rows, self.height = other.lod, other.rows, other.height
        return self

    def read(self, name: str, code: VarType | None = None, first: int = 0, shape: Shape | None = None) -> Array:
        result = _core.empty(self.shape if shape is None else shape, (self.code if code is None else code).dtype)
        batch = Batch()
        batch.tensor = name
        self.queue(batch, result.reshape(-1), first)
        batch.run()
        return result

    def pieces(self, name: str, count: int | None = None) -> Iterator[Array]:
        """The elements in C order, `count` at a time. Each piece is overwritten by the next."""
        count = count or PIECE_BYTES // WIDTHS[self.code]
        buffer = _core.empty((min(count, self.size),), self.code.dtype)
        batch = Batch()
        batch.tensor = name
        for first in range(0, self.size, count):
            piece = buffer[: self.size - first]
            self.queue(batch, piece, first)
            batch.run()
            yield piece

    def record(self, data: Array) -> DenseTensor | SelectedRows:
        if self.rows is None or self.height is None:
            return dense_as_stored(data, self.lod)
        return SelectedRows(self.rows, self.height, data)

    def converted(self, floating: VarType | None) -> Entry:
        code = converted(self.code, floating)
        return self if code is self.code else _CastEntry(self, code)


class StoredEntry(Entry):
    """Little-endian elements in C order, at an offset that the reader has checked."""

    def __init__(self, code: VarType, shape: Shape, storage: Storage, offset: int) -> None:
        super().__init__(code, shape)
        self.storage = storage
        self.offset = offset

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        batch.read(self.storage, self.offset + first * WIDTHS[self.code], self.code, target)

    def view(self) -> Array | None:
        data = self.storage.mapped()
        return None if data is None else np.ndarray(self.shape, self.code.dtype, data, self.offset)


class ArrayEntry(Entry):
    """An array in memory, of any layout."""

    def __init__(self, array: Array) -> None:
        super().__init__(code_of(array.dtype), array.shape)
        self.array = array

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        batch.copy(self.array, first, target)

    def view(self) -> Array | None:
        return self.array.view() if self.array.dtype.isnative else None

    def pieces(self, name: str, count: int | None = None) -> Iterator[Array]:
        if not (self.array.flags.c_contiguous and self.array.dtype.isnative):
            return super().pieces(name, count)
        flat, count = self.array.reshape(-1), count or PIECE_BYTES // WIDTHS[self.code]
        return (flat[first : first + count] for first in range(0, self.size, count))


class SpareEntry(ArrayEntry):
    """A contiguous array that one graph alone holds, under one name. Optimising it in place may overwrite that."""


class DecodedEntry(Entry):
    """Elements that have to be computed from what is stored."""

    @abstractmethod
    def decode(self, target: Array, first: int) -> None:
        """Fill `target`, which is flat and of the entry's own dtype, with the elements from `first` on."""

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        if target.dtype == self.code.dtype:
            self.decode(target, first)
            return
        count = PIECE_BYTES // WIDTHS[self.code]
        buffer = _core.empty((min(count, target.size),), self.code.dtype)
        for done in range(0, target.size, count):
            piece = buffer[: target.size - done]
            self.decode(piece, first + done)
            batch.copy(piece, 0, target[done : done + count])
            batch.run()


class _CastEntry(Entry):
    def __init__(self, original: Entry, code: VarType) -> None:
        super().__init__(code, original.shape)
        self._original = original
        self.annotated_like(original)

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        self._original.queue(batch, target, first)


def entry_for(tensor: Any, name: str | None = None) -> Entry:
    """The entry of an array, a record or a DLPack tensor that a user gave."""
    try:
        entry = ArrayEntry(to_numpy(tensor.value if isinstance(tensor, SelectedRows) else tensor))
    except UnsupportedError as error:
        error.tensor = name
        raise
    if isinstance(tensor, SelectedRows):
        entry.rows, entry.height = tensor.rows, tensor.height
    elif isinstance(tensor, DenseTensor):
        entry.lod = tensor.lod
    elif not isinstance(tensor, np.ndarray):
        entry.lod = paddle_lod(tensor)
    return entry


def window(
    code: VarType, dims: Shape, seek: int | None, shape: Iterable[int] | int | None, file: str, tensor: str | None
) -> tuple[int, Shape] | None:
    """The first element and the shape of a partial read, or None for a whole one. As in Paddle, -1 means whole."""
    if seek == -1 or (seek is None and shape is None):
        return None
    first, size = operator.index(seek or 0), math.prod(dims)
    if shape is None:
        shape = max(size - first, 0)
    wanted = tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
    if first < 0 or any(dim < 0 for dim in wanted):
        raise ValueError(f"seek and shape must not be negative; got seek={seek}, shape={list(wanted)}")
    if first + math.prod(wanted) > size:
        raise FormatError(
            f"seek={first} and shape={list(wanted)} reach element {first + math.prod(wanted)}, "
            f"but {describe(code, dims)} has {size}; seek counts elements, not bytes",
            file,
            tensor,
        )
    return first, wanted


def filled(name: str, entry: Entry) -> Entry:
    """A SelectedRows with zeros in the rows that it lacks. Any other tensor as it is."""
    if entry.rows is None:
        return entry
    return ArrayEntry(SelectedRows(entry.rows, entry.height or 0, entry.read(name)).to_dense())
