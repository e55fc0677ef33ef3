"""Copies and conversions that are collected, and then run together on the core's threads."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._bytes.remote.fetching import REQUEST_BYTES, Range, fetch
from .._bytes.storage import PIECE_BYTES, CoreSource, Storage
from .._dtypes import WIDTHS, Array, VarType, code_of, converted
from .overflow import out_of_range
from .threads import threads_for

_MOST_SOURCES = 32  # each may hold a descriptor until the batch has run


class Batch:
    """Targets are contiguous arrays. They are filled by the time `run` returns, and maybe earlier.

    A value that its new type cannot hold is an error.
    """

    def __init__(self) -> None:
        self.tensor = ""  # the one being queued, for messages
        self._reset()

    def _reset(self) -> None:
        self._transfer = _core.Transfer()
        self._sources: dict[Storage, tuple[CoreSource, int] | None] = {}
        self._origins: list[tuple[int, Storage | None, Sequence[str]]] = []  # first job, its storage, tensors
        self._new_code: VarType | None = None
        self._distant: dict[Storage, list[Range]] = {}

    def _borrow(self, storage: Storage) -> tuple[CoreSource, int] | None:
        if storage not in self._sources:
            if len(self._sources) >= _MOST_SOURCES:
                self.run()
            self._sources[storage] = storage.lend()
        return self._sources[storage]

    def _note(self, storage: Storage | None, tensors: Sequence[str], new_code: VarType | None) -> None:
        self._origins.append((len(self._transfer), storage, tensors))
        self._new_code = self._new_code if new_code is None else new_code

    def read(self, storage: Storage, offset: int, code: VarType, target: Array) -> None:
        """Fill `target` from little-endian elements of type `code`."""
        lent, target_code = self._borrow(storage), code_of(target.dtype)
        if lent is not None:
            self._note(storage, (self.tensor,), None if code is target_code else target_code)
            self._transfer.add(lent[0], lent[1] + offset, code, target, target_code)
            return
        flat, width = target.reshape(-1), WIDTHS[code]
        if storage.parallel_reads > 1:
            for first in range(0, flat.size, REQUEST_BYTES // width):
                piece = flat[first : first + REQUEST_BYTES // width]
                deliver = functools.partial(_deliver, storage.name, self.tensor, code, piece)
                self._distant.setdefault(storage, []).append(Range(offset + first * width, piece.size * width, deliver))
            return
        for first in range(0, flat.size, PIECE_BYTES // width):
            piece = flat[first : first + PIECE_BYTES // width]
            self.copy(np.frombuffer(storage.read(offset + first * width, piece.size * width), code.dtype), 0, piece)
            self.run()

    def copy(self, source: Array, first: int, target: Array) -> None:
        """Fill `target` from an array of any layout, starting at element `first` in C order."""
        source_code, target_code = code_of(source.dtype), code_of(target.dtype)
        self._note(None, (self.tensor,), None if source_code is target_code else target_code)
        self._transfer.add_array(source, first, source_code, target, target_code)

    def read_records(
        self,
        storage: Storage,
        table: _core.RecordTable,
        rows: Array,
        names: list[str],
        floating: VarType | None,
    ) -> dict[str, Array] | None:
        """New arrays for many records in one call, or None if the core cannot reach the storage."""
        lent = self._borrow(storage)
        if lent is None:
            return None
        results = {stored: converted(VarType(stored), floating) for stored in table.codes()}
        self._note(storage, names, floating)
        types = {stored: (code, code.dtype) for stored, code in results.items()}
        return table.queue(self._transfer, *lent, rows, names, types)

    def run(self) -> None:
        transfer, origins, new_code, distant = self._transfer, self._origins, self._new_code, self._distant
        self._reset()
        if distant:
            fetch(distant)

        def origin(job: int) -> tuple[Storage | None, str]:
            first, storage, tensors = origins[bisect.bisect_right(origins, job, key=lambda item: item[0]) - 1]
            return storage, tensors[job - first]

        try:
            overflowed = transfer.run(threads_for(transfer.nbytes), new_code is not None)
        except _core.TransferFailure as failure:
            job, error = failure.args
            storage, tensor = origin(job)
            raise (error if storage is None else storage.failure(error, tensor)) from None
        if overflowed and new_code is not None:
            storage, tensors = origin(overflowed[0])[0], dict.fromkeys(origin(job)[1] for job in overflowed)
            raise out_of_range(list(tensors), new_code, storage.name if storage else None)


def _deliver(file: str, tensor: str, code: VarType, target: Array, data: memoryview) -> None:
    transfer = _core.Transfer()
    transfer.add(np.frombuffer(data, np.uint8), 0, code, target, code_of(target.dtype))
    if transfer.run(1, True):
        raise out_of_range([tensor], code_of(target.dtype), file)
