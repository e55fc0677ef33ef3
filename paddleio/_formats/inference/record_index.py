"""The index of a combined file. It stays a table in the core until a tensor is asked for."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from ... import _core
from ..._bytes.allowance import Expanded, charge
from ..._bytes.storage import Bytes, Storage
from ..._dtypes import CODE_BY_NUMBER, Array, VarType
from ..._errors import FormatError
from ..._tensor.batch import Batch
from ..._tensor.entry import Entry, StoredEntry
from ..._tensor.index import Index
from ..._tensor.records import entry_at

MAX_TENSORS = 10_000_000
PARTS_PER_RECORD = 16
_MOST_READ_AHEAD = 256 << 10  # the core asks for more only if one header needs it


def too_many_tensors(file: str) -> FormatError:
    return FormatError(f"holds more than {MAX_TENSORS:,} tensors, which is the limit", file)


def scan(table: _core.RecordTable, storage: Storage, position: int = 0, most: int | None = None) -> int:
    """Add up to `most` whole records to the table, and return where they end."""

    def charged_read(offset: int, size: int) -> Bytes:
        charge(storage, len(table) * PARTS_PER_RECORD)
        if size > _MOST_READ_AHEAD:
            charge(storage, size // 16, offset)
        return storage.read(offset, size)

    read = charged_read if isinstance(storage, Expanded) else storage.read
    return table.scan(read, position, storage.size, MAX_TENSORS if most is None else most)


class RecordIndex(Index):
    def __init__(self, storage: Storage, table: _core.RecordTable, names: list[str]) -> None:
        # LoD is read now, so that the index does not need the file any more.
        with_lod = {names[row]: entry_at(storage, table.header(row)[0], names[row])[0] for row in table.rows_with_lod()}
        super().__init__(with_lod)
        self._storage = storage
        self._table = table
        self._names = names

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self._names)}

    def __getitem__(self, name: str) -> Entry:
        if name in self._entries:
            return self._entries[name]
        start, code, shape, header_size, _ = self._table.header(self._rows[name])
        return StoredEntry(CODE_BY_NUMBER[code], shape, self._storage, start + header_size)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def annotated(self) -> list[str]:
        return list(self._entries)

    def queue(self, batch: Batch, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
        rows = range(len(self)) if names is None else [self._rows[name] for name in names]
        wanted = self._names if names is None else names
        arrays = batch.read_records(self._storage, self._table, rows, wanted, floating)
        return super().queue(batch, names, floating) if arrays is None else dict(zip(wanted, arrays, strict=True))
