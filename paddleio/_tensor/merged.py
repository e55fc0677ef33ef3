"""A tensor that is stored as rectangular pieces."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .. import _core
from .._bytes.storage import PIECE_BYTES
from .._dtypes import Array, Shape, VarType
from .batch import Batch
from .entry import Entry
from .tiles import strides_of, tiles_of_run

_MAX_CUT_AXES = 8


class Region(NamedTuple):
    """A box of the whole tensor, whose elements are those of `entry` from `first` on."""

    start: Shape
    extent: Shape
    entry: Entry
    first: int


def tiling_fault(shape: Shape, regions: list[Region]) -> str | None:
    """Why the regions do not cover each element exactly once, if they do not."""
    for start, extent, _, _ in regions:
        if any(low + size > dim for low, size, dim in zip(start, extent, shape, strict=True)):
            return f"a piece of {list(extent)} at {list(start)} reaches outside the shape {list(shape)}"
    covered, size = sum(math.prod(region.extent) for region in regions), math.prod(shape)
    if covered != size:
        fault = "leave a gap" if covered < size else "overlap"
        return f"its pieces {fault}: they hold {covered:,} elements, and the shape {list(shape)} has {size:,}"
    cut = [axis for axis, dim in enumerate(shape) if any(region.extent[axis] != dim for region in regions)]
    if len(cut) > _MAX_CUT_AXES:
        return f"it is cut along more than {_MAX_CUT_AXES} axes"
    # With alternating signs, the corners of boxes cancel where they meet. Only a tiling leaves those of the whole.
    corners: Counter[Shape] = Counter()
    for start, extent, sign in [((0,) * len(shape), shape, -1), *((each.start, each.extent, 1) for each in regions)]:
        for far in itertools.product((0, 1), repeat=len(cut)):
            corner = tuple(start[axis] + side * extent[axis] for axis, side in zip(cut, far, strict=True))
            corners[corner] += -sign if sum(far) % 2 else sign
    return "its pieces overlap, and leave a gap elsewhere" if size and any(corners.values()) else None


class MergedEntry(Entry):
    """The regions have been checked to tile the shape."""

    def __init__(self, code: VarType, shape: Shape, regions: list[Region]) -> None:
        super().__init__(code, shape)
        self._regions = regions

    def view(self) -> Array | None:
        if len(self._regions) != 1 or self._regions[0].entry.shape != self.shape:
            return None
        return self._regions[0].entry.view()

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        for start, extent, done in tiles_of_run(self.shape, first, target.size):
            box = target[done : done + math.prod(extent)].reshape(extent)
            for region in self._regions:
                low = tuple(map(max, start, region.start))
                high = [min(a + b, c + d) for a, b, c, d in zip(start, extent, *region[:2], strict=True)]
                if all(a < b for a, b in zip(low, high, strict=True)):
                    slices = tuple(slice(a - at, b - at) for a, b, at in zip(low, high, start, strict=True))
                    part = box[slices] if slices else box
                    steps = zip(low, region.start, strides_of(region.extent), strict=True)
                    _fill(batch, part, region.entry, region.first + sum((a - at) * step for a, at, step in steps))


def concatenated(entries: Sequence[Entry], axis: int) -> MergedEntry:
    """Of one type, and alike in their other sizes. Nothing is read yet."""
    first, regions, end = entries[0], [], 0
    for entry in entries:
        regions.append(Region(tuple(end * (at == axis) for at in range(len(first.shape))), entry.shape, entry, 0))
        end += entry.shape[axis]
    return MergedEntry(first.code, (*first.shape[:axis], end, *first.shape[axis + 1 :]), regions)


def _fill(batch: Batch, part: Array, entry: Entry, first: int) -> None:
    """What a box of a run shares with a region is a run of that region, though not always of the target."""
    if part.flags.c_contiguous:
        entry.queue(batch, part.reshape(-1), first)
    elif part.nbytes > PIECE_BYTES:
        if len(part) == 1:
            _fill(batch, part[0], entry, first)
            return
        low, high = part[: len(part) // 2], part[len(part) // 2 :]
        _fill(batch, low, entry, first)
        _fill(batch, high, entry, first + low.size)
    else:
        buffer = _core.empty(part.shape, part.dtype)
        entry.queue(batch, buffer.reshape(-1), first)
        batch.run()
        part[...] = buffer
