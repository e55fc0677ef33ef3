"""A PyTorch tensor as an entry: an offset and strides into a storage."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ..._bytes.storage import Storage
from ..._dtypes import WIDTHS, Array, Shape, VarType, describe
from ..._tensor.batch import Batch
from ..._tensor.entry import ArrayEntry, Entry, StoredEntry
from ..._tensor.rearranged import RecastEntry, StridedEntry, byte_swapped


class Place(NamedTuple):
    """Where the bytes of a storage lie."""

    file: Storage
    offset: int
    nbytes: int


class View(NamedTuple):
    key: str  # of its storage
    code: VarType
    first: int
    shape: Shape
    strides: Shape
    conjugate: bool
    negative: bool

    def entry(self, place: Place, big_endian: bool) -> Entry:
        code, width = self.code, WIDTHS[self.code]
        if 0 in self.shape:
            return StoredEntry(code, self.shape, place.file, place.offset)
        reach, is_dense = _reach(self.shape, self.strides)
        if self.first < 0 or min(self.strides, default=0) < 0 or (self.first + reach) * width > place.nbytes:
            raise ValueError(f"{describe(code, self.shape)} reaches outside its storage of {place.nbytes} bytes")
        kind = StoredEntry if reach * width == place.nbytes else _PartOfStorage
        entry: Entry = kind(code, self.shape if is_dense else (reach,), place.file, place.offset + self.first * width)
        entry = byte_swapped(entry) if big_endian else entry
        if not is_dense:
            strides = tuple(stride if dim > 1 else 0 for dim, stride in zip(self.shape, self.strides, strict=True))
            entry = (_OverlappingEntry if _overlaps(self.shape, strides) else StridedEntry)(entry, self.shape, strides)
        # PyTorch only marks a tensor as conjugated or negated, and saves the mark.
        if self.conjugate and code.dtype.kind == "c":
            entry = RecastEntry(entry, code, lambda part: np.conjugate(part, out=part))
        if self.negative and code is not VarType.BOOL:
            entry = RecastEntry(entry, code, lambda part: np.negative(part, out=part))
        return entry

    def is_all_of(self, place: Place) -> bool:
        reach, is_dense = _reach(self.shape, self.strides)
        return (
            is_dense
            and not (self.first or self.conjugate or self.negative)
            and reach * WIDTHS[self.code] == place.nbytes
        )


@functools.lru_cache(maxsize=1024)
def _reach(shape: Shape, strides: Shape) -> tuple[int, bool]:
    """The count of elements from a view's first to its last, and whether it is those in C order."""
    reach, is_dense = 1, True
    for dim, stride in zip(shape[::-1], strides[::-1], strict=True):
        is_dense &= dim == 1 or stride == reach
        reach += (dim - 1) * stride
    return reach, is_dense


def _overlaps(shape: Shape, strides: Shape) -> bool:
    """Whether a step along some axis ends among the elements of the axes with shorter steps."""
    reach = 1
    for stride, dim in sorted(zip(strides, shape, strict=True)):
        if 0 < stride < reach:
            return True
        reach += (dim - 1) * stride
    return False


class _OverlappingEntry(StridedEntry):
    """As `unfold` makes. Through a small buffer, the same bytes would be read again without bound."""

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        stored = ArrayEntry(self._source.read(batch.tensor))
        StridedEntry(stored, self.shape, self._strides).queue(batch, target, first)
        batch.run()


class _PartOfStorage(StoredEntry):
    """Other tensors may overlap it, so `load(copy=False)`, which maps the base class alone, copies it."""
