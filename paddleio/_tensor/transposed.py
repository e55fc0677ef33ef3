"""A matrix of any size, transposed through a fixed buffer."""

from __future__ import annotations

import math
import os
import tempfile

from .. import _core
from .._bytes.storage import PIECE_BYTES, FileStorage
from .._dtypes import WIDTHS, Array
from .cast import cast
from .entry import ArrayEntry, DecodedEntry, Entry, StoredEntry
from .stream import write_all
from .tiles import tiles_of_run


class TransposedEntry(DecodedEntry):
    """Reading by column would go over the source once for each piece, so it is read once, in bands of rows.

    Each band is transposed in memory and parked in a scratch file. A piece of the result is then one run of each band.
    """

    def __init__(self, original: Entry, name: str, target: str) -> None:
        super().__init__(original.code, original.shape[::-1])
        self._original = original
        self._name = name
        self._target = target
        self._band_height = max(PIECE_BYTES // max(original.shape[1] * WIDTHS[self.code], 1), 1)
        self._bands: Entry | None = None

    def _band(self, top: int) -> Array:
        height, width = self._original.shape
        rows = self._original.read(self._name, None, top * width, (min(self._band_height, height - top), width))
        return cast(rows.T, self.code)

    def _make_bands(self) -> Entry:
        tops = range(0, self._original.shape[0], self._band_height)
        if self._band_height == 1:
            return self._original
        if len(tops) == 1:
            return ArrayEntry(self._band(0))
        folder = os.path.abspath(self._target)  # the system's temporary folder may live in memory
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        with tempfile.TemporaryFile(dir=folder) as scratch:
            for top in tops:
                write_all(scratch, self._band(top).reshape(-1))
            scratch.flush()
            storage = FileStorage(_core.Descriptor(os.dup(scratch.fileno())), folder, mmap=False)
        return StoredEntry(self.code, (self.size,), storage, 0)

    def decode(self, target: Array, first: int) -> None:
        if not target.size:
            return
        bands = self._bands or self._make_bands()
        self._bands = bands if first + target.size < self.size else None  # a writer that has the end is done
        for start, extent, done in tiles_of_run(self.shape, first, target.size):
            self._fill(bands, target[done : done + math.prod(extent)].reshape(extent), *start)

    def _fill(self, bands: Entry, block: Array, row: int, column: int) -> None:
        step, end = self._band_height, column + block.shape[1]
        for top in range(column // step * step, end, step):
            height = min(step, self.shape[1] - top)
            run = bands.read(self._name, None, top * self.shape[0] + row * height, (len(block), height))
            left, right = max(top, column), min(top + height, end)
            block[:, left - column : right - column] = run[:, left - top : right - top]
