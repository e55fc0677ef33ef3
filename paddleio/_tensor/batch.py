"""Copies and conversions that are collected, and then run together on the core's threads."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._bytes.storage import PIECE_BYTES, CoreSource, Storage
from .._dtypes import WIDTHS, Array, Shape, VarType, code_of, converted, describe
from .._errors import FETCH_AGAIN, FormatError
from .overflow import out_of_range
from .threads import threads_for

if TYPE_CHECKING:
    from .._bytes.remote.fetching import Range

_MOST_SOURCES = 32  # each may hold a descriptor until the batch has run


class _Origin(NamedTuple):
    """Of the jobs from `first` on, one for each tensor."""

    first: int
    storage: Storage | None
    tensors: Sequence[str]
    records: tuple[_core.RecordTable, Array] | None = None  # with the row of each

    def tensor(self, job: int) -> str:
        return self.tensors[job - self.first]

    def failure(self, job: int, error: EOFError | OSError | None) -> Exception:
        assert self.storage is not None  # copying an array cannot fail
        if error is not None:
            return self.storage.failure(error, self.tensor(job))
        assert self.records is not None  # only these can be text
        table, rows = self.records
        start, code, shape, _, _ = table.header(rows[job - self.first])
        return damaged_text(VarType(code), shape, self.storage.name, self.tensor(job), start)


def damaged_text(code: VarType, shape: Shape, file: str, tensor: str | None, offset: int) -> FormatError:
    problem = f"the stored text is not the {math.prod(shape) * WIDTHS[code]} bytes of {describe(code, shape)}"
    return FormatError(f"{problem}; the file is damaged: {FETCH_AGAIN}", file, tensor, offset)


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
        self._origins: list[_Origin] = []
        self._new_code: VarType | None = None
        self._distant: dict[Storage, list[Range]] = {}

    def _borrow(self, storage: Storage) -> tuple[CoreSource, int] | None:
        if storage not in self._sources:
            if len(self._sources) >= _MOST_SOURCES:
                self.run()
            self._sources[storage] = storage.lend()
        return self._sources[storage]

    def _note(
        self, storage: Storage | None, tensors: Sequence[str], new_code: VarType | None, records: Any = None
    ) -> None:
        self._origins.append(_Origin(len(self._transfer), storage, tensors, records))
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
            from .._bytes.remote.fetching import REQUEST_BYTES, Range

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
        self._note(storage, names, floating, (table, rows))
        types = {stored: (code, code.dtype) for stored, code in results.items()}
        return table.queue(self._transfer, *lent, rows, names, types)

    def run(self) -> None:
        transfer, origins, new_code, distant = self._transfer, self._origins, self._new_code, self._distant
        self._reset()
        if distant:
            from .._bytes.remote.fetching import fetch

            fetch(distant)

        def origin(job: int) -> _Origin:
            return origins[bisect.bisect_right(origins, job, key=lambda each: each.first) - 1]

        try:
            overflowed = transfer.run(threads_for(transfer.nbytes), new_code is not None)
        except _core.TransferFailure as failure:
            raise origin(failure.args[0]).failure(*failure.args) from None
        if overflowed and new_code is not None:
            storage, tensors = (
                origin(overflowed[0]).storage,
                dict.fromkeys(origin(job).tensor(job) for job in overflowed),
            )
            raise out_of_range(list(tensors), new_code, storage.name if storage else None)


def _deliver(file: str, tensor: str, code: VarType, target: Array, data: memoryview) -> None:
    transfer = _core.Transfer()
    transfer.add(np.frombuffer(data, np.uint8), 0, code, target, code_of(target.dtype))
    if transfer.run(1, True):
        raise out_of_range([tensor], code_of(target.dtype), file)
