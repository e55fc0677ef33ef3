"""The index of plain tensors that lie side by side. It stays a table until a tensor is asked for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from .._bytes.storage import Bytes, Storage
from .._dtypes import Array, Shape, VarType, converted
from .batch import Batch
from .entry import Entry, StoredEntry
from .index import Index

Row: TypeAlias = tuple[int, int, str, VarType, Shape]  # offset, bytes, name, type, shape

_SMALL_BYTES = 16 << 10
_WINDOW_BYTES = 256 << 10


class PackedIndex(Index):
    def __init__(self, storage: Storage, rows: dict[str, Row]) -> None:
        super().__init__({})
        self._storage = storage
        self._rows = rows

    def __getitem__(self, name: str) -> Entry:
        offset, _, _, code, shape = self._rows[name]
        return StoredEntry(code, shape, self._storage, offset)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def annotated(self) -> list[str]:
        return []

    def queue(self, batch: Batch, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
        """Small tensors are copied out of one read, which costs less than a job for each."""
        storage, wanted = self._storage, list(self) if names is None else names
        codes = {row[3] for row in map(self._rows.__getitem__, wanted)}
        unconverted = {code: code.dtype for code in codes if converted(code, floating) is code}
        arrays: dict[str, Array] = {}
        window: Bytes = b""
        start = end = 0
        for offset, nbytes, name, code, shape in sorted(map(self._rows.__getitem__, wanted)):
            if nbytes > _SMALL_BYTES or code not in unconverted:
                arrays |= super().queue(batch, [name], floating)
                continue
            if offset + nbytes > end:
                # A lone small tensor, such as a bias between two matrices, is not worth a window.
                size = _WINDOW_BYTES if offset - end < _SMALL_BYTES else nbytes
                start, end = offset, min(offset + size, storage.size)
                window = storage.read(start, end - start)
            arrays[name] = np.ndarray(shape, unconverted[code], window, offset - start).copy()
        return {name: arrays[name] for name in wanted}
