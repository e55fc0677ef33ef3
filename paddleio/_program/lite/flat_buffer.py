"""Reading FlatBuffers that nobody vouches for. The flatbuffers library follows any offset and believes any length."""

from __future__ import annotations

import struct
from typing import Any

from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError, cut_short
from .tables import SCALARS, TABLES

# Tables may share their parts, so a small buffer can describe an endless tree. Without sharing, no byte is read twice.
MAX_EXPANSION = 4
_WINDOW = 4096


class FlatBuffer:
    """`size` bytes of a storage. With `open_ended`, nothing recorded that size, so to pass it means a cut file."""

    def __init__(self, storage: Storage, start: int, size: int, what: str, *, open_ended: bool = False) -> None:
        self._storage = storage
        self._start = start
        self._size = size
        self._what = what
        self._open_ended = open_ended
        self._allowance = MAX_EXPANSION * size
        self._window, self._window_start = b"", 0
        self._vtables: dict[int, tuple[int, ...]] = {}

    def preload(self) -> FlatBuffer:
        self._window = bytes(self._storage.read(self._start, self._size))
        return self

    def damaged(self, problem: str, position: int) -> FormatError:
        problem = f"{self._what} is damaged: {problem}; {FETCH_AGAIN}"
        return FormatError(problem, self._storage.name, offset=self._start + position)

    def require(self, position: int, size: int) -> None:
        if position < 0 or position + size > self._size:
            if self._open_ended and position >= 0:
                raise cut_short(self._what, position + size, self._size, self._storage.name, None, self._start)
            raise self.damaged(f"it points to byte {position + size} of its {self._size}", 0)

    def spend(self, size: int, position: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise self.damaged(f"its shared parts add up to more than {MAX_EXPANSION} times its size", position)

    def _reach(self, position: int, size: int) -> int:
        """Where these bytes are in the window."""
        at = position - self._window_start
        if at < 0 or at + size > len(self._window):
            self.require(position, size)
            first = max(position - _WINDOW // 8, 0)  # a vtable usually lies just before its table
            end = min(position + max(size, _WINDOW), self._size)
            self._window, self._window_start = bytes(self._storage.read(self._start + first, end - first)), first
            return position - first
        return at

    def scalar(self, position: int, code: str) -> Any:
        layout = SCALARS[code]
        at = self._reach(position, layout.size)
        return layout.unpack_from(self._window, at)[0]

    def scalars(self, position: int, count: int, code: str) -> tuple[Any, ...]:
        size = count * SCALARS[code].size
        at = self._reach(position, size)
        self.spend(size, position)
        return struct.unpack_from(f"<{count}{code}", self._window, at)

    def string(self, position: int) -> str:
        size = self.scalar(position, "I")
        at = self._reach(position + 4, size + 1)
        self.spend(size, position)
        if self._window[at + size]:
            raise self.damaged("a string has no end", position)
        return self._window[at : at + size].decode(errors="surrogateescape")

    def table(self, position: int, name: str) -> Table:
        self.spend(4, position)
        vtable = position - self.scalar(position, "i")
        fields = self._vtables.get(vtable)
        if fields is None:
            size = self.scalar(vtable, "H")
            if size < 4 or size % 2:
                raise self.damaged(f"a table's list of fields claims {size} bytes", vtable)
            fields = self._vtables[vtable] = self.scalars(vtable + 4, size // 2 - 2, "H")
        return Table(self, position, fields, name)

    def root(self, name: str) -> Table:
        return self.table(self.scalar(0, "I"), name)


class Table:
    """Gives a field by its name. One that is absent reads as zero or empty."""

    __slots__ = ("_buffer", "_fields", "_offsets", "_position")

    def __init__(self, buffer: FlatBuffer, position: int, offsets: tuple[int, ...], name: str) -> None:
        self._buffer, self._position, self._offsets, self._fields = buffer, position, offsets, TABLES[name]

    def __bool__(self) -> bool:
        return bool(self._position)

    def _place(self, slot: int) -> int:
        return self._position + self._offsets[slot] if slot < len(self._offsets) and self._offsets[slot] else 0

    def _vector(self, place: int) -> tuple[int, int]:
        start = place and place + self._buffer.scalar(place, "I")
        return (start + 4, self._buffer.scalar(start, "I")) if place else (0, 0)

    def _object(self, position: int, kind: str) -> str | Table:
        return self._buffer.string(position) if kind == "s" else self._buffer.table(position, kind)

    def __getitem__(self, name: str) -> Any:
        slot, kind, is_list = self._fields[name]
        place, buffer = self._place(slot), self._buffer
        if is_list:
            start, count = self._vector(place)
            numbers = buffer.scalars(start, count, kind if kind in SCALARS else "I") if count else ()
            if kind in SCALARS:
                return list(numbers)
            return [self._object(start + 4 * at + offset, kind) for at, offset in enumerate(numbers)]
        if kind in SCALARS:
            return buffer.scalar(place, kind) if place else SCALARS[kind].unpack_from(bytes(8))[0]
        if place:
            return self._object(place + buffer.scalar(place, "I"), kind)
        return "" if kind == "s" else Table(buffer, 0, (), kind)

    def span(self, name: str) -> tuple[int, int]:
        """Where a vector of bytes lies in the buffer, and its length. It is not read."""
        position, size = self._vector(self._place(self._fields[name].slot))
        self._buffer.require(position, size)
        self._buffer.spend(size, position)
        return position, size
