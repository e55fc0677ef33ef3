"""`load(copy=False)`: arrays on a mapping whose pages are copied when they are first written to."""

from __future__ import annotations

import contextlib
import operator
import os

import numpy as np

from .. import _core
from .._bytes.folders import MOST_MAPPINGS
from .._bytes.storage import Storage
from .._dtypes import WIDTHS, Array, VarType, converted
from .entry import StoredEntry
from .index import Index
from .threads import threads_for

LEAST_SHARED_BYTES = 64 << 10  # copying less is cheaper than its page faults


class _Mapping:
    """It is one load's own, so what is written to its arrays shows in no other."""

    def __init__(self, file: _core.Descriptor) -> None:
        self.map = _core.FileMap(file, os.fstat(file.number).st_size, True)
        self.data = np.frombuffer(memoryview(self.map), np.uint8)
        self.places: list[tuple[int, str, StoredEntry]] = []

    def arrays(self) -> dict[str, Array]:
        """Tied weights and views are stored once, and writing to one must not change another: those are left out."""
        arrays, taken = {}, 0
        for start, name, entry in sorted(self.places, key=operator.itemgetter(0)):
            if start >= taken and not start % WIDTHS[entry.code]:
                arrays[name] = array = np.ndarray(entry.shape, entry.code.dtype, self.data, start)
                taken = start + array.nbytes
        return arrays


def _mappings(tensors: dict[Storage, list[tuple[str, StoredEntry]]]) -> list[_Mapping]:
    mappings: list[_Mapping] = []
    last_file = None  # the members of an archive share one
    for storage, entries in tensors.items():
        file, start = storage.lend() or (None, 0)
        if isinstance(file, _core.Descriptor) and file is not last_file and len(mappings) < MOST_MAPPINGS:
            with contextlib.suppress(OSError):  # some network and FUSE file systems cannot map
                mappings.append(_Mapping(file))
                last_file = file
        if file is not None and file is last_file and start + storage.size <= mappings[-1].data.size:  # else it was cut
            mappings[-1].places += [(start + entry.offset, name, entry) for name, entry in entries]
    return mappings


def load_shared(index: Index, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
    """What is small, unaligned, converted or not plainly stored in a file is copied."""
    wanted = dict.fromkeys(index if names is None else names)
    plain: dict[Storage, list[tuple[str, StoredEntry]]] = {}
    for name in filter(wanted.__contains__, index.at_least(LEAST_SHARED_BYTES)):
        if type(entry := index[name]) is StoredEntry and converted(entry.code, floating) is entry.code:
            plain.setdefault(entry.storage, []).append((name, entry))
    mappings = {mapping.map: arrays for mapping in _mappings(plain) if (arrays := mapping.arrays())}
    shared = {name: array for arrays in mappings.values() for name, array in arrays.items()}
    if not shared:
        return index.load(names, floating)
    if threads_for(sum(array.nbytes for array in shared.values())) > 1:
        _core.map_ahead(list(mappings), list(shared.values()))
    arrays = shared | index.load([name for name in wanted if name not in shared], floating)
    return {name: arrays[name] for name in wanted}
