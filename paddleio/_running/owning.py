"""Weights for objects that live long, while their file may be overwritten."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping

import numpy as np

from .. import _core
from .._bytes.storage import FileStorage
from .._dtypes import WIDTHS, Array
from .._errors import FormatError
from .._tensor.batch import Batch
from .._tensor.entry import ArrayEntry, Entry, SpareEntry, StoredEntry
from .._tensor.index import Index
from .._tensor.threads import get_num_threads
from .background import shared_out

OVERWRITTEN = "the file has been overwritten, and this needs its weights once more; make a new Predictor"
_SMALL_TENSOR = 64 << 10
_SMALL_MODEL = 4 << 20
_MOST_FILES = 4
PIECE_BYTES = 1 << 20  # is hashed while it is still in the CPU's cache


class WeightsLostError(FormatError):
    pass


class _OwnedEntry(ArrayEntry):
    """A read-only array that nothing else can change."""


def _owned(array: Array, like: Entry) -> Entry:
    array.flags.writeable = False
    return _OwnedEntry(array).annotated_like(like)


def owned_copies(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """What has been copied before is shared."""
    borrowed = {name: entry for name, entry in entries.items() if not isinstance(entry, _OwnedEntry)}
    arrays = Index(borrowed).load(None, None)
    return {**entries, **{name: _owned(array, entries[name]) for name, array in arrays.items()}}


def digest_of(entry: Entry) -> bytes:
    import xxhash

    digest, whole = xxhash.xxh3_128(), entry.view()
    for piece in entry.pieces("", PIECE_BYTES // WIDTHS[entry.code]) if whole is None else [whole]:
        digest.update(np.ravel(piece).view(np.uint8).data)
    return digest.digest()


class _EntryInFile(Entry):
    """It is read again whenever it is needed, from a file that stays open, and has to be what it was."""

    digest = b""
    kept: Array | None = None

    def __init__(self, stored: StoredEntry, file: _core.Descriptor, offset: int) -> None:
        super().__init__(stored.code, stored.shape)
        self.file, self._offset, self._file_name = file, offset, stored.storage.name
        self.annotated_like(stored)

    def view(self) -> Array:
        if self.kept is not None:
            return self.kept
        with contextlib.suppress(OSError, FormatError):  # cut short, or gone from its server
            storage = FileStorage(self.file, self._file_name, mmap=False)
            array = StoredEntry(self.code, self.shape, storage, self._offset).read("")
            if digest_of(ArrayEntry(array)) == self.digest:
                return array
        raise WeightsLostError(OVERWRITTEN, self._file_name)

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        batch.copy(self.view(), first, target)


def is_worth_holding(nbytes: int) -> bool:
    """Whether to keep a file open in place of its bytes. Windows could not replace or remove it."""
    return nbytes > _SMALL_MODEL and os.name != "nt"


def _left_in_files(entries: Mapping[str, Entry]) -> dict[str, _EntryInFile]:
    found: dict[str, _EntryInFile] = {}
    files = set()
    for name, entry in entries.items():
        if isinstance(entry, StoredEntry) and entry.nbytes > _SMALL_TENSOR and (lent := entry.storage.lend()):
            if isinstance(lent[0], _core.Descriptor):
                found[name] = _EntryInFile(entry, lent[0], lent[1] + entry.offset)
                files.add(lent[0])
            if len(files) > _MOST_FILES:
                return {}
    return found if is_worth_holding(sum(entry.nbytes for entry in found.values())) else {}


def _described(entry: Entry) -> tuple[object, ...]:
    digest = entry.digest if isinstance(entry, _EntryInFile) else digest_of(entry)
    rows = None if entry.rows is None else entry.rows.tolist()
    return int(entry.code), entry.shape, entry.lod, rows, entry.height, digest


class Weights:
    """ONNX Runtime keeps the weights in its own layouts, so a copy for later sessions would double a model's memory.

    `entries` therefore hold only the small ones. `copies` or `description` is to be called while the model is open.
    """

    def __init__(self, stored: Mapping[str, Entry]) -> None:
        stored = dict(stored.items())
        self.in_files = _left_in_files(stored)
        self._unseen = {name: stored[name] for name in self.in_files}
        small = owned_copies({name: entry for name, entry in stored.items() if name not in self.in_files})
        self.entries = stored | small | self.in_files

    def _note_digests(self, entries: Mapping[str, Entry]) -> None:
        names = sorted(entries, key=lambda name: -entries[name].nbytes)
        digests = shared_out(digest_of, [entries[name] for name in names], get_num_threads())
        for name, digest in zip(names, digests, strict=True):
            self.in_files[name].digest = digest
        self._unseen = {}

    def description(self) -> list[object]:
        """It differs for any other weights."""
        self._note_digests(self._unseen)
        return [(name, *_described(entry)) for name, entry in self.entries.items()]

    def copies(self) -> dict[Entry, Entry]:
        """One in memory for each of the `entries` that is not."""
        entries = list(self.in_files.values())
        if self._unseen:
            loaded = Index(self._unseen).load(None, None)
            self._note_digests({name: ArrayEntry(array) for name, array in loaded.items()})
            arrays = list(loaded.values())
        else:
            arrays = shared_out(_EntryInFile.view, entries, get_num_threads())
        return {
            entry: _owned(array, entry) if array is entry.kept else SpareEntry(array).annotated_like(entry)
            for entry, array in zip(entries, arrays, strict=True)
        }

    def keep(self) -> None:
        """From now on they depend on no file."""
        for entry in self.in_files.values():
            entry.kept = entry.view()
