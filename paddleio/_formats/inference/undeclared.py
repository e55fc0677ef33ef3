"""Records that come without a program: a lone record, a lone combined file, a folder of weight files."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ... import _core
from ..._bytes.folders import Folder
from ..._bytes.sniff import HEAD_SIZE, starts_as_record
from ..._bytes.storage import Storage
from ..._errors import FormatError
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.records import entry_at, only_entry
from ..contents import Contents, ReadOptions
from .quant8 import read_weights
from .record_index import MAX_TENSORS, record_index, scan, too_many_tensors


def read_records(storage: Storage, options: ReadOptions) -> Contents:
    def quantized(entries: Sequence[Entry], form: str) -> Contents:
        index = Index({str(row): entry for row, entry in enumerate(entries)})
        return Contents(f"{form} tensor records", index, is_8_bit=True)

    return read_weights([storage], (), options, lambda: _read_records(storage), quantized)


def _read_records(storage: Storage) -> Contents:
    table = _core.RecordTable()
    end = scan(table, storage)
    if end == storage.size and len(table) > 1:
        index = record_index(storage, table, list(map(str, range(len(table)))))
        return Contents("combined tensor records", index, stored_as="combined")
    if len(table) == MAX_TENSORS:
        raise too_many_tensors(storage.name)
    try:
        entry = only_entry(storage, "0")
    except FormatError:
        if len(table):
            entry_at(storage, end, str(len(table)))  # explains why the scan stopped
        raise
    return Contents("dense tensor record" if entry.rows is None else "SelectedRows record", Index({"0": entry}))


def read_weight_files(folder: Folder, options: ReadOptions) -> Contents | None:
    """Each file that starts as a record, named by its path. None if there is no such file."""
    names = [name for name in folder.walk() if starts_as_record(folder.head(name, HEAD_SIZE))]
    if len(names) == 1:
        contents = read_records(folder.open(names[0]), options)
        if len(contents.index) > 1:
            return contents
    if not names:
        return None
    files = list(map(folder.open, names))

    def named(entries: Sequence[Entry], form: str = "") -> Contents:
        index = Index(dict(zip(names, entries, strict=True)))
        description = f"folder of {form} weight files" if form else "folder of weight files"
        return Contents(description, index, stored_as="separate", is_8_bit=bool(form))

    return read_weights(files, names, options, lambda: named(list(map(only_entry, files, names))), named, separate=True)


def holds_several_records(folder: Folder, name: str) -> bool:
    """Whether the file is a model's combined weights, not one weight."""
    storage, table = folder.open(name), _core.RecordTable()
    with contextlib.closing(storage):
        scan(table, storage, most=2)
    return len(table) > 1
