"""An index that stays a table in the core until a tensor is asked for."""

from __future__ import annotations

import functools
import itertools
from collections.abc import ItemsView, Iterator

import numpy as np

from .. import _core
from .._bytes.storage import Storage
from .._dtypes import CODE_BY_NUMBER, Array, VarType
from .batch import Batch
from .entry import Entry, StoredEntry
from .index import Index


def entry_in(storage: Storage, table: _core.RecordTable, row: int) -> Entry:
    start, code, shape, header_size, _ = table.header(row)
    if text_size := table.text_size(row):
        from .text_entry import TextEntry

        return TextEntry(CODE_BY_NUMBER[code], shape, storage, start, text_size)
    return StoredEntry(CODE_BY_NUMBER[code], shape, storage, start + header_size)


class TableIndex(Index):
    def __init__(
        self,
        storage: Storage,
        table: _core.RecordTable,
        names: list[str],
        rows: Array | None = None,
        entries: dict[str, Entry] | None = None,
    ) -> None:
        """`rows` has the row of each name, unless they are in the table's order.

        `entries` has the tensors with LoD, and those that the table lacks, whose row is -1.
        """
        super().__init__(entries or {})
        self._storage = storage
        self._table = table
        self._names = names
        self._rows = np.arange(len(names), dtype=np.int64) if rows is None else rows

    @functools.cached_property
    def _row_of(self) -> dict[str, int]:
        return dict(zip(self._names, self._rows.tolist(), strict=True))

    def __getitem__(self, name: str) -> Entry:
        return self._entries.get(name) or entry_in(self._storage, self._table, self._row_of[name])

    def __contains__(self, name: object) -> bool:
        return name in self._row_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def items(self) -> ItemsView[str, Entry]:
        return ItemsView(self)

    def annotated(self) -> list[str]:
        return Index(self._entries).annotated()

    def at_least(self, nbytes: int) -> list[str]:
        sizes = np.append(self._table.extents()[1], np.uint64(0)).take(self._rows)  # the row -1 gets that 0
        large = list(itertools.compress(self._names, sizes >= nbytes))
        return large + [name for name in Index(self._entries).at_least(nbytes) if self._row_of[name] < 0]

    def queue(self, batch: Batch, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
        rows = self._rows if names is None else np.array([self._row_of[name] for name in names], np.int64)
        wanted, in_table = self._names if names is None else names, rows >= 0
        listed = wanted if in_table.all() else list(itertools.compress(wanted, in_table))
        arrays = batch.read_records(self._storage, self._table, rows[in_table], listed, floating) or {}
        if len(arrays) == len(wanted):
            return arrays
        arrays |= super().queue(batch, [name for name in wanted if name not in arrays], floating)
        return {name: arrays[name] for name in wanted}
