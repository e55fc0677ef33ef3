"""What a compressed file may cost: the bytes that it expands to, and the parts that parsers make objects of.

A plain file pays for each part with bytes of its own. A compressed one can hold a thousand parts in each byte.
"""

from __future__ import annotations

from .._errors import FormatError
from .sniff import HEAD_SIZE
from .storage import Bytes, SlicedStorage, Storage

FREE_BYTES = 1 << 30
MAX_RATIO = 100
FREE_PARTS = 2_000_000
PARTS_PER_BYTE = 16
TEXT_BYTES_PER_PART = 32
HEADER_BYTES_PER_PART = 4

# In JSON and YAML these begin a value. The tags, lengths and offsets of binary formats are mostly control codes.
_MARKS = bytes(range(32)) + b"{[,"


class Allowance:
    """Shared by an archive and the archives inside it."""

    def __init__(self, archive: Storage) -> None:
        self._name = archive.name
        self._most_bytes = FREE_BYTES + MAX_RATIO * archive.size
        self._most_parts = FREE_PARTS + PARTS_PER_BYTE * archive.size
        self._bytes = self._parts = 0

    def expand(self, nbytes: int) -> None:
        self._bytes += nbytes
        if self._bytes > self._most_bytes:
            raise self._refusal(f"expands to more than {self._most_bytes:,} bytes")

    def parse(self, parts: int) -> None:
        self._parts += parts
        if self._parts > self._most_parts:
            raise self._refusal(f"expands to programs, headers and names of more than {self._most_parts:,} parts")

    def _refusal(self, excess: str) -> FormatError:
        problem = f"{excess}, which is the limit for an archive of its size; if you trust it, unpack it first"
        return FormatError(problem, self._name)


class Expanded(Storage):
    """Bytes that were compressed. What is read from their start in one piece is read to be parsed, and is charged."""

    allowance: Allowance
    charged: dict[int, int]  # by offset

    def head(self, size: int) -> bytes:
        if size <= HEAD_SIZE:
            return super().head(size)
        text = min(size, self.size) // TEXT_BYTES_PER_PART
        charge(self, text)
        data = super().head(size)
        charge(self, text + len(data) - len(data.translate(None, _MARKS)))
        return data

    def read_all(self) -> Bytes:
        return self.head(self.size)


class _ExpandedSlice(SlicedStorage, Expanded):
    def __init__(self, whole: Expanded, start: int, size: int, name: str) -> None:
        super().__init__(whole, start, size, name)
        self.allowance, self.charged = whole.allowance, {}


def slice_of(whole: Storage, start: int, size: int, name: str) -> Storage:
    if isinstance(whole, Expanded):
        return _ExpandedSlice(whole, start, size, name)
    return SlicedStorage(whole, start, size, name)


def charge(storage: Storage, parts: int, offset: int = 0) -> None:
    """Count the parts that start at an offset: once, however often they are parsed."""
    if isinstance(storage, Expanded) and parts > (before := storage.charged.get(offset, 0)):
        storage.allowance.parse(parts - before)
        storage.charged[offset] = parts
