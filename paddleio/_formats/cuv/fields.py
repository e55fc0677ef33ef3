"""The numbers of a Boost archive, one after another, in its binary and its text form."""

from __future__ import annotations

import re
import struct
from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np

from ..._bytes.cursor import Cursor
from ..._bytes.sniff import Kind, kind_of
from ..._bytes.storage import Storage
from ..._dtypes import Array, code_of
from ..._errors import FETCH_AGAIN, FormatError, TruncatedError
from ..._tensor.entry import StoredEntry

SIGNATURE = b"serialization::archive"
TEXT_START = b"22 " + SIGNATURE
CHECK_TYPES = "check dtype, order and kind, which the archive does not record"

Field = Literal["tracking flag", "class version", "class id", "object id", "count", "offset"]
LAYOUTS: dict[Field, str] = {
    "tracking flag": "B",
    "class version": "I",
    "class id": "h",
    "object id": "I",
    "count": "I",
    "offset": "q",
}
_OLD_CLASS_VERSIONS = {3: "B", 4: "B", 5: "B", 6: "H", 7: "B"}  # by library version

# The signature follows its length, a size_t of the writer's width and byte order.
_BINARY_STARTS = {struct.pack(order + size, len(SIGNATURE)) + SIGNATURE: order for order in "<>" for size in "QI"}
_TEXT_CHUNK = 256 << 10
_LONGEST_TOKEN = 1024
_SMALL_ARRAY = 16 << 10


class FieldReader(ABC):
    def __init__(self, storage: Storage) -> None:
        self.cursor = Cursor(storage)

    @abstractmethod
    def at_end(self) -> bool: ...

    @abstractmethod
    def number(self, field: Field) -> int: ...

    @abstractmethod
    def elements(self, dtype: np.dtype[Any], count: int) -> Array:
        """A new array in native byte order."""

    def fault(self, problem: str) -> FormatError:
        return FormatError(f"{problem}; {CHECK_TYPES}", self.cursor.storage.name, self.cursor.tensor)


class _BinaryReader(FieldReader):
    def __init__(self, storage: Storage, start: int, order: str) -> None:
        super().__init__(storage)
        cursor, self._order = self.cursor, order
        cursor.skip(start, "the signature")
        version, following = cursor.unpack("BB", "the library version")
        if version == 0 and order == ">":
            version = following
        elif version < 6 or (version == 7 and following):  # old libraries wrote one byte
            cursor.position -= 1
        *sizes, one = cursor.unpack(order + "4Bi", "the sizes of the number types")
        if sizes not in ([4, 8, 4, 8], [4, 4, 4, 8]) or one != 1:
            problem = f"the header gives int, long, float and double the sizes {sizes}, and 1 as {one}"
            raise FormatError(f"{problem}; the file is damaged, so {FETCH_AGAIN}", storage.name)
        self._layouts = LAYOUTS.copy()
        self._layouts["class version"] = _OLD_CLASS_VERSIONS.get(version, "I")
        self._layouts["offset"] = "q" if sizes[1] == 8 else "i"

    def at_end(self) -> bool:
        return not self.cursor.remaining

    def number(self, field: Field) -> int:
        return int(self.cursor.unpack(self._order + self._layouts[field], f"the {field}")[0])

    def elements(self, dtype: np.dtype[Any], count: int) -> Array:
        cursor, nbytes, what = self.cursor, count * dtype.itemsize, f"a memory of {count} elements"
        if nbytes <= _SMALL_ARRAY:
            array = np.frombuffer(cursor.take(nbytes, what), dtype).copy()
        else:
            entry = StoredEntry(code_of(dtype), (count,), cursor.storage, cursor.skip(nbytes, what))
            array = entry.read(cursor.tensor or "")
        return array if self._order == "<" else array.byteswap(inplace=True)


class _TextReader(FieldReader):
    def __init__(self, storage: Storage, start: int) -> None:
        super().__init__(storage)
        self.cursor.position = start
        self._tokens: list[bytes] = []
        self._next = 0
        self._unfinished = b""  # a token with no blank after it yet
        self.number("count")  # the library version, on which text does not depend

    def _buffered(self) -> int:
        """How many whole tokens are at hand; 0 only at the end."""
        while self._next == len(self._tokens) and self.cursor.remaining:
            text = self._unfinished + self.cursor.take(min(_TEXT_CHUNK, self.cursor.remaining), "text")
            self._tokens, self._next = text.split(), 0
            self._unfinished = b"" if text[-1:].isspace() else self._tokens.pop()
            if len(self._unfinished) > _LONGEST_TOKEN:
                raise self.fault(f"expected a number, found {self._unfinished[:40]!r}")
        return len(self._tokens) - self._next

    def _cut(self, what: str) -> TruncatedError:
        problem = f"the text ends before the end of {what}; the file is cut short: {FETCH_AGAIN}"
        return TruncatedError(problem, self.cursor.storage.name, self.cursor.tensor)

    def at_end(self) -> bool:
        return not (self._buffered() or self._unfinished)

    def number(self, field: Field) -> int:
        if self._buffered():
            token = self._tokens[self._next]
            self._next += 1
        elif (field, self._unfinished) in (("offset", b"0"), ("class id", b"-1")):
            # Boost writes the last newline only when the archive is destroyed. These cannot begin a longer number.
            token, self._unfinished = self._unfinished, b""
        else:
            raise self._cut(f"the {field}")
        if not re.fullmatch(rb"\d{1,19}" if LAYOUTS[field].isupper() else rb"-?\d{1,19}", token):
            raise self.fault(f"expected the {field}, found {token[:40]!r}")
        return int(token)

    def elements(self, dtype: np.dtype[Any], count: int) -> Array:
        what = f"a memory of {count} elements"
        if count > self._buffered() + (self.cursor.remaining + 1) // 2:
            raise self._cut(what)
        array, done = np.empty(count, dtype), 0
        while done < count:
            if not (step := min(self._buffered(), count - done)):
                raise self._cut(what)
            array[done : done + step] = self._parse(self._tokens[self._next : self._next + step], dtype)
            self._next += step
            done += step
        return array

    def _parse(self, tokens: list[bytes], dtype: np.dtype[Any]) -> Array:
        try:
            if dtype.kind == "f":
                with np.errstate(over="raise", under="ignore"):
                    return np.array(list(map(float, tokens))).astype(dtype)
            values, limits = list(map(int, tokens)), np.iinfo(dtype)
            if min(values) < limits.min or max(values) > limits.max:
                raise ValueError(f"they range from {min(values)} to {max(values)}")
            return np.array(values, dtype)
        except (ValueError, FloatingPointError) as error:
            raise self.fault(f"the elements are not all of type {dtype} ({error!s:.120})") from None


def field_reader(storage: Storage) -> FieldReader:
    """A reader that stands after the archive's header."""
    head = storage.head(256)
    if match := re.match(rb"(\xef\xbb\xbf)?\s*22\s+" + SIGNATURE, head):
        return _TextReader(storage, match.end())
    for start, order in _BINARY_STARTS.items():
        if head.startswith(start):
            return _BinaryReader(storage, len(start), order)
    if any(start.startswith(head) for start in (TEXT_START, *_BINARY_STARTS)):
        raise TruncatedError(f"the file ends after {len(head)} bytes, inside the header; {FETCH_AGAIN}", storage.name)
    kind = kind_of(storage)
    found = "in no known format" if kind is Kind.UNKNOWN else kind.value
    raise FormatError(f"expected a binary or text Boost archive, but this file is {found}", storage.name)
