"""The ways in which a pickle holds an array, other than as plain little-endian bytes in C order."""

from __future__ import annotations

import bisect
import itertools
import math

import numpy as np

from ... import _core
from ..._batch import Batch
from ..._dtypes import WIDTHS, Array, Shape, VarType, describe
from ..._entry import DecodedEntry, Entry
from ..._errors import FETCH_AGAIN, FormatError
from ..._storage import Storage
from ..boxes import boxes, strides_of

_TEXT_BLOCK = 128 << 10
_GATHER_BYTES = 4 << 20
_WORTH_SKIPPING = 16 << 10  # a smaller gap is read through sooner than a new read starts


class TextEntry(DecodedEntry):
    """Protocol 2 stores each byte as a character, in UTF-8, so an element can only be found by counting."""

    def __init__(self, code: VarType, shape: Shape, storage: Storage, offset: int, stored_size: int) -> None:
        super().__init__(code, shape)
        self._storage = storage
        self._end = offset + stored_size
        # Block number to the bytes decoded before it and its offset. Threads that race add the same values.
        self._blocks = {0: (0, offset)}

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        try:
            super().queue(batch, target, first)
        except FormatError as error:
            error.tensor = error.tensor or batch.tensor
            raise

    def decode(self, target: Array, first: int) -> None:
        output, begin, blocks = target.view(np.uint8), first * WIDTHS[self.code], self._blocks
        number = bisect.bisect_right(range(len(blocks)), begin, key=lambda block: blocks[block][0]) - 1
        while output.size:
            position, offset = blocks[number]
            data, used = self._block(position, offset)
            number += 1
            blocks[number] = (position + len(data), offset + used)
            part = data[max(begin - position, 0) :][: len(output)]
            output[: len(part)] = part
            output = output[len(part) :]

    def _block(self, position: int, offset: int) -> tuple[Array, int]:
        """A byte from 0x80 on is stored as 0xC2 or 0xC3, which gives its top bits, and then 0x80 to 0xBF.

        Python's codec would mispredict a branch at every other byte of weights, and take twice as long.
        """
        stored = np.frombuffer(self._storage.read(offset, min(_TEXT_BLOCK, self._end - offset)), np.uint8)
        last = offset + stored.size == self._end
        if not last and stored[-1] >= 0xC2:
            stored = stored[:-1]
        leads, follows = stored >= 0xC2, stored.view(np.int8) < -0x40
        out_of_range = stored.max() > 0xC3 or ((stored & 0xFE) == 0xC0).any()
        if out_of_range or follows[0] or leads[-1] or (leads[:-1] != follows[1:]).any():
            raise self._damaged(offset)
        values = stored.copy()
        values[1:] += (stored[:-1] == 0xC3).view(np.uint8) * np.uint8(0x40)
        data = values.take(np.flatnonzero(~leads), mode="wrap")
        decoded = position + len(data)
        if decoded != self.nbytes if last else decoded >= self.nbytes:
            raise self._damaged(offset)
        return data, stored.size

    def _damaged(self, offset: int) -> FormatError:
        problem = f"the stored text is not the {self.nbytes} bytes of {describe(self.code, self.shape)}"
        return FormatError(f"{problem}; the file is damaged: {FETCH_AGAIN}", self._storage.name, None, offset)


class RecastEntry(DecodedEntry):
    """The bits of another entry as another type of the same width, or in the other byte order."""

    def __init__(self, source: Entry, code: VarType, *, swap: bool = False) -> None:
        super().__init__(code, source.shape)
        self._source = source
        self._swap = swap

    def decode(self, target: Array, first: int) -> None:
        batch = Batch()
        self._source.queue(batch, target.view(self._source.code.dtype), first)
        batch.run()
        if self._swap:
            target.view(f"u{target.itemsize // (2 if target.dtype.kind == 'c' else 1)}").byteswap(inplace=True)


class PermutedEntry(Entry):
    """Another entry with its axes in a new order. Fortran order is their reverse."""

    def __init__(self, source: Entry, axes: Shape) -> None:
        super().__init__(source.code, tuple(source.shape[axis] for axis in axes))
        self._source = source
        self._axes = axes

    def view(self) -> Array | None:
        stored = self._source.view()
        return None if stored is None else stored.transpose(self._axes)

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        if (view := self.view()) is not None:
            batch.copy(view, first, target)
            return
        strides = strides_of(self._source.shape)
        back = np.argsort(self._axes).tolist()
        for start, extent, done in boxes(self.shape, first, target.size):
            part = target[done : done + math.prod(extent)].reshape(extent).transpose(back)
            self._gather(batch, part, sum(start[back[axis]] * stride for axis, stride in enumerate(strides)), strides)

    def _gather(self, batch: Batch, part: Array, begin: int, strides: Shape) -> None:
        """Fill a box of the stored array, whose first element is `begin`, through a small buffer."""
        axis = next((axis for axis, dim in enumerate(part.shape) if dim > 1), 0)
        rows, stride, width = part.shape[axis], strides[axis], part.itemsize
        span = 1 + sum((dim - 1) * step for dim, step in zip(part.shape, strides, strict=True))
        row = span - (rows - 1) * stride
        sparse = (stride - row) * width > _WORTH_SKIPPING
        if (rows * row if sparse else span) * width > _GATHER_BYTES:
            low, high = np.split(part, [rows // 2], axis)
            self._gather(batch, low, begin, strides)
            self._gather(batch, high, begin + rows // 2 * stride, strides)
            return
        buffer = _core.empty((rows, row) if sparse else (1, span), part.dtype)
        for number, run in enumerate(buffer):
            self._source.queue(batch, run, begin + number * stride)
        batch.run()
        steps = [(row if sparse and each == axis else step) * width for each, step in enumerate(strides)]
        part[...] = np.ndarray(part.shape, part.dtype, buffer.view(np.uint8), 0, steps)


class JoinedEntry(Entry):
    """The elements of several entries of one type, end to end."""

    def __init__(self, parts: list[Entry], shape: Shape) -> None:
        super().__init__(parts[0].code, shape)
        self._parts = parts
        self._starts = [0, *itertools.accumulate(part.size for part in parts)]

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        while target.size:
            number = bisect.bisect_right(self._starts, first) - 1
            count = min(target.size, self._starts[number + 1] - first)
            self._parts[number].queue(batch, target[:count], first - self._starts[number])
            target, first = target[count:], first + count
