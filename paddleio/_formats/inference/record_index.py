"""The index of a combined file."""

from __future__ import annotations

from ... import _core
from ..._bytes.allowance import Expanded, charge
from ..._bytes.storage import Bytes, Storage
from ..._errors import FormatError
from ..._tensor.records import entry_at
from ..._tensor.table_index import TableIndex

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


def record_index(storage: Storage, table: _core.RecordTable, names: list[str]) -> TableIndex:
    """LoD is read now, so that the index does not need the file any more."""
    with_lod = {names[row]: entry_at(storage, table.header(row)[0], names[row])[0] for row in table.rows_with_lod()}
    return TableIndex(storage, table, names, entries=with_lod)
