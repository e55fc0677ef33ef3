"""`load(copy=False)`: arrays on a mapping whose pages are copied when they are first written to."""

from __future__ import annotations

import contextlib
import os

import numpy as np

from .. import _core
from .._bytes.folders import MOST_MAPPINGS
from .._bytes.storage import Storage
from .._dtypes import WIDTHS, Array, VarType, converted
from .entry import Entry, StoredEntry
from .index import Index

LEAST_SHARED_BYTES = 64 << 10  # copying less is cheaper than its page faults


class _Mappings:
    """They are one load's own, so what is written to its arrays shows in no other."""

    def __init__(self) -> None:
        self._of_storage: dict[Storage, Array | None] = {}
        self._last: tuple[_core.Descriptor, Array] | None = None  # the members of an archive share a file

    def array_for(self, entry: Entry) -> Array | None:
        if type(entry) is not StoredEntry:
            return None
        if entry.storage not in self._of_storage and len(self._of_storage) < MOST_MAPPINGS:
            self._of_storage[entry.storage] = self._map(entry.storage)
        data = self._of_storage.get(entry.storage)
        if data is None or (data.ctypes.data + entry.offset) % WIDTHS[entry.code]:
            return None
        return np.ndarray(entry.shape, entry.code.dtype, data, entry.offset)

    def _map(self, storage: Storage) -> Array | None:
        file, start = storage.lend() or (None, 0)
        if not isinstance(file, _core.Descriptor):
            return None
        if self._last is None or self._last[0] is not file:
            self._last = None
            with contextlib.suppress(OSError):  # some network and FUSE file systems cannot map
                mapping = _core.FileMap(file, os.fstat(file.number).st_size, True)
                self._last = file, np.frombuffer(memoryview(mapping), np.uint8)
        if self._last is None or self._last[1].size < start + storage.size:  # reading tells that it was cut
            return None
        return self._last[1][start:]


def load_shared(index: Index, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
    """What is small, unaligned, converted or not plainly stored in a file is copied."""
    wanted, mappings, shared = dict.fromkeys(index if names is None else names), _Mappings(), {}
    places = set()  # tied weights are stored once, and writing to one must not change the other
    for name in filter(wanted.__contains__, index.at_least(LEAST_SHARED_BYTES)):
        entry = index[name]
        array = mappings.array_for(entry) if converted(entry.code, floating) is entry.code else None
        if array is not None and array.ctypes.data not in places:
            shared[name] = array
            places.add(array.ctypes.data)
    if not shared:
        return index.load(names, floating)
    arrays = shared | index.load([name for name in wanted if name not in shared], floating)
    return {name: arrays[name] for name in wanted}
