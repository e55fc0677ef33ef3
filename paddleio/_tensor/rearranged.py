"""Tensors whose stored elements are of another type, in another order, or in several pieces."""

from __future__ import annotations

import bisect
import itertools
import math
import operator
from collections.abc import Callable

import numpy as np

from .. import _core
from .._dtypes import WIDTHS, Array, Shape, VarType
from .batch import Batch
from .entry import DecodedEntry, Entry
from .tiles import strides_of, tiles_of_run

_GATHER_BYTES = 4 << 20
_WORTH_SKIPPING = 16 << 10  # a smaller gap is read through sooner than a new read starts


class RecastEntry(DecodedEntry):
    """The bits of another entry as a type of the same width, after `change` has been made to them in place."""

    def __init__(self, source: Entry, code: VarType, change: Callable[[Array], object] = id) -> None:
        super().__init__(code, source.shape)
        self._source = source
        self._change = change

    def decode(self, target: Array, first: int) -> None:
        batch = Batch()
        self._source.queue(batch, target.view(self._source.code.dtype), first)
        batch.run()
        self._change(target)


def byte_swapped(entry: Entry) -> Entry:
    width = WIDTHS[entry.code] // (2 if entry.code.dtype.kind == "c" else 1)
    return RecastEntry(entry, entry.code, lambda part: part.view(f"u{width}").byteswap(True)) if width > 1 else entry


class StridedEntry(Entry):
    """The elements of another entry that lie `strides` apart along each axis. They may repeat."""

    def __init__(self, source: Entry, shape: Shape, strides: Shape) -> None:
        super().__init__(source.code, shape)
        self._source = source
        self._strides = strides

    def view(self) -> Array | None:
        if (stored := self._source.view()) is None:
            return None
        steps = [stride * stored.itemsize for stride in self._strides]
        return np.ndarray(self.shape, stored.dtype, stored.reshape(-1).view(np.uint8), 0, steps)

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        if (view := self.view()) is not None:
            batch.copy(view, first, target)
            return
        order = sorted(range(len(self.shape)), key=lambda axis: -self._strides[axis])
        strides = tuple(self._strides[axis] for axis in order)
        for start, extent, done in tiles_of_run(self.shape, first, target.size):
            part = target[done : done + math.prod(extent)].reshape(extent).transpose(order)
            self._gather(batch, part, sum(map(operator.mul, start, self._strides)), strides)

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


class PermutedEntry(StridedEntry):
    """Another entry with its axes in a new order. Fortran order is their reverse."""

    def __init__(self, source: Entry, axes: Shape) -> None:
        shape, strides = source.shape, strides_of(source.shape)
        super().__init__(source, tuple(shape[axis] for axis in axes), tuple(strides[axis] for axis in axes))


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
