"""Reading a storage from front to back, for the formats that are parsed in Python."""

from __future__ import annotations

import struct
from typing import Any

from .._errors import cut_short
from .storage import Storage

_READ_AHEAD = 16 << 10


class Cursor:
    """Every step is checked against the bytes that remain. `tensor` is named in errors."""

    def __init__(self, storage: Storage, position: int = 0, tensor: str | None = None) -> None:
        self.storage = storage
        self.position = position
        self.tensor = tensor
        self._window = b""
        self._window_start = 0

    @property
    def remaining(self) -> int:
        return self.storage.size - self.position

    def require(self, size: int, what: str) -> None:
        if not 0 <= size <= self.remaining:
            raise cut_short(what, size % 2**64, self.remaining, self.storage.name, self.tensor, self.position)

    def skip(self, size: int, what: str) -> int:
        """Step over bytes without reading them, and return where they start."""
        self.require(size, what)
        self.position += size
        return self.position - size

    def take(self, size: int, what: str) -> bytes:
        at = self.position - self._window_start
        if not 0 <= at <= at + size <= len(self._window):
            self.require(size, what)
            self._window = bytes(self.storage.read(self.position, min(max(size, _READ_AHEAD), self.remaining)))
            self._window_start, at = self.position, 0
        self.position += size
        return self._window[at : at + size]

    def unpack(self, layout: str, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout), what))

    def integer(self, size: int, what: str, *, signed: bool = False) -> int:
        return int.from_bytes(self.take(size, what), "little", signed=signed)
