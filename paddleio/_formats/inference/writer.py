"""Writing weights as Paddle does: one combined file, or one file each."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import BinaryIO

from ..._bytes.writing.staging import Stage
from ..._errors import UnsupportedError
from ..._tensor.entry import Entry, StoredEntry
from ..._tensor.records import check_alignment
from ..._tensor.stream import write_record
from ..._tensor.values import Vocab
from ..contents import Contents, WriteOptions
from .existing_files import WeightFolder
from .quant8.payload import Quant8Entry, fold_to_write, write_quantized
from .vocab import encode_vocab

Item = tuple[str, Entry | Vocab]


def _file_order(names: Collection[str], contents: Contents) -> list[str]:
    numbers = list(map(str, range(len(names))))
    return numbers if contents.program is None and all(number in names for number in numbers) else sorted(names)


def _write(file: BinaryIO, target: str, name: str, value: Entry | Vocab, options: WriteOptions) -> None:
    if fold := fold_to_write(options):
        write_quantized(file, target, name, value, fold)
    elif isinstance(value, Vocab):
        file.write(encode_vocab(value))
    else:
        align = check_alignment(options.align)
        write_record(file, value, name, file.tell() if align > 1 else 0, align)


def _rows_only_alone(items: Iterable[Item], target: str) -> Iterator[Item]:
    with_rows = None
    for position, (name, value) in enumerate(items):
        if isinstance(value, Entry) and value.rows is not None:
            with_rows = name
        if position and with_rows is not None:
            problem = "a SelectedRows needs a file of its own; save with format='separate', or save its to_dense()"
            raise UnsupportedError(problem, target, with_rows)
        yield name, value


def write_combined(stage: Stage, target: str, contents: Contents, options: WriteOptions) -> None:
    tensors = dict(contents.index.items())
    if contents.stream is not None:
        tensors = _write_as_they_come(stage, target, contents, options)
        if tensors and list(tensors) == _file_order(tensors, contents):
            return
    values = {**tensors, **contents.extras}
    if not values:
        raise UnsupportedError("there are no tensors to save, and an empty file cannot be told from a cut one", target)
    with stage.create(target) as file:
        for name, value in _rows_only_alone(((name, values[name]) for name in _file_order(values, contents)), target):
            _write(file, target, name, value, options)


def _write_as_they_come(stage: Stage, target: str, contents: Contents, options: WriteOptions) -> dict[str, Entry]:
    """Only one tensor of an iterator is in memory at a time. If they were not sorted, this file is the source."""
    written: dict[str, Entry] = {}
    with stage.create(target) as file:
        storage = stage.read_back(file)
        for name, entry in _rows_only_alone(contents.tensors(), target):
            assert isinstance(entry, Entry)
            _write(file, target, name, entry, options)
            stored: Entry = StoredEntry(entry.code, entry.shape, storage, file.tell() - entry.nbytes)
            if fold := fold_to_write(options):
                stored = Quant8Entry.ending_at(entry.shape, storage, file.tell(), fold)
            written[name] = stored.annotated_like(entry)
    return written


def write_separate(stage: Stage, target: str, contents: Contents, options: WriteOptions) -> None:
    stage.make_folder(target)
    folder = WeightFolder(target)
    for name, value in itertools.chain(contents.tensors(), contents.extras.items()):
        with stage.create(folder.path_for(name)) as file:
            _write(file, target, name, value, options)
