"""From an unpickled checkpoint to its tensors, extras and names."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._bytes.allowance import TEXT_BYTES_PER_PART, charge
from ..._bytes.storage import Storage
from ..._core import Dtype, NdArray, NestingFault, Settler, Span, rows_of
from ..._errors import FormatError, PaddleIOError, listing, plural, warn
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.nesting import MAX_DEPTH, MAX_VALUES, flatten, too_large
from ..._tensor.rearranged import JoinedEntry
from ..._tensor.table_index import TableIndex
from ..contents import Contents, Later
from ..convention import PADDLES_OWN, Convention
from . import NAME_TABLE, PARTS_PER_BYTE, SLICE_TABLE
from .machine import DAMAGE, Pickle, damaged
from .objects import Global, Instance, Placeholder, checked_shape, fetched

MAX_NAME_CHARACTERS = 256 << 20
MAX_REPETITION = 256  # tensor bytes for each byte of the file: tied weights are stored once
FREE_VALUES = 250_000  # a value that is not a repeat takes a byte of the file at least
VALUES_PER_BYTE = 4
CHARACTERS_PER_VALUE = 64
_ALWAYS_ALLOWED = 256 << 20
MAX_KEY_CHARACTERS = 1 << 16
_REMARK_END = 32  # it is the first value, and is popped at once


class _Settler(Settler):
    """What the core's walk does with keys and values that are not plain."""

    def __init__(self, storage: Storage, unknown: list[str], is_paddles: bool) -> None:
        self.unknown = dict.fromkeys(unknown)
        self._file = storage.name
        self._most_values = most = FREE_VALUES + VALUES_PER_BYTE * storage.size
        self._strings: dict[Span, Any] = {}
        self._key_numbers = itertools.count()
        most_characters = min(MAX_NAME_CHARACTERS, most * CHARACTERS_PER_VALUE)
        super().__init__(Entry, Instance, min(MAX_VALUES, most), most_characters, is_paddles)

    def too_large(self, values: int = 0, characters: int = 0) -> FormatError:
        error = too_large(self._file)
        if 0 < values <= MAX_VALUES and characters <= MAX_NAME_CHARACTERS:
            error.problem += f", and for a pickle of this size {self._most_values:,} values with short names"
        return error

    def key(self, key: Any, room: int = MAX_KEY_CHARACTERS) -> Any:
        if isinstance(key, tuple | frozenset):
            return type(key)(self.key(part, room // len(key)) for part in key)
        if isinstance(key, str | bytes) and len(key) > room:
            raise FormatError(f"a key is longer than the limit of {MAX_KEY_CHARACTERS:,} characters", self._file)
        key = self.leaf(Global("numpy.ndarray") if type(key) is NdArray else key)
        return f"<{key.name} {next(self._key_numbers)}>" if type(key) is Placeholder else key

    def leaf(self, value: Any) -> Any:
        if type(value) is Span:
            if value not in self._strings:
                self._strings[value] = self.leaf(fetched(value))
            return self._strings[value]
        if type(value) is str:
            return value if value.isascii() else _valid_text(value)
        if isinstance(value, Global | Instance | Dtype | Placeholder):
            value = Placeholder("numpy.dtype" if type(value) is Dtype else value.name)
            self.unknown[value.name] = None
        return value


def _valid_text(text: str) -> str:
    """A Python 2 string that is not UTF-8 is read as Latin-1, as Paddle reads it."""
    try:
        text.encode()
    except UnicodeEncodeError:
        escaped = all("\udc80" <= char <= "\udcff" for char in text if "\ud800" <= char <= "\udfff")
        return text.encode("utf-8", "surrogateescape" if escaped else "surrogatepass").decode("latin1")
    return text


def _join_slices(root: dict[Any, Any], file: str) -> None:
    """Protocols 2 and 3 cannot hold 4 GiB in one string, so Paddle cuts large arrays up."""
    for name, details in root.pop(SLICE_TABLE).items():
        shape, parts = checked_shape(details["OriginShape"]), [root.pop(key, None) for key in details["slices"]]
        if not parts or not all(type(part) is NdArray for part in parts):
            raise FormatError("one of the slices that this tensor was cut into is missing", file, str(name))
        parts = [part.value for part in parts]
        if name in root:
            raise FormatError("this tensor is stored both whole and in slices", file, str(name))
        if len({part.code for part in parts}) > 1 or sum(part.size for part in parts) != math.prod(shape):
            raise FormatError(f"the slices do not make up one tensor of the shape {list(shape)}", file, str(name))
        root[name] = NdArray(JoinedEntry(parts, shape))


class _Reading:
    """The values of a pickle. Its plain tensors stay rows of the core's table, wherever they are nested."""

    def __init__(self, pickle: Pickle, storage: Storage, *, is_paddles: bool) -> None:
        self.settler = _Settler(storage, pickle.unknown, is_paddles)
        self.recorded: dict[Any, Any] = {}  # the name table
        try:
            root, values, characters = self.settler.settle(pickle.root, MAX_DEPTH)
            charge(storage, values * PARTS_PER_BYTE + characters // TEXT_BYTES_PER_PART, pickle.end)
            if type(root) is dict and type(root.get(SLICE_TABLE)) is dict:
                _join_slices(root, storage.name)
            if type(root) is dict and type(root.get(NAME_TABLE)) is dict:
                self.recorded = root.pop(NAME_TABLE)
        except PaddleIOError:
            raise
        except NestingFault as fault:
            problem = "two different keys read as this one name; rename one of them"
            raise FormatError(problem, storage.name, *fault.args) from None
        except DAMAGE as error:
            raise damaged(error, storage.name) from None
        self._flatten = functools.partial(flatten, root, NdArray.__instancecheck__, storage.name)
        self.names, self.tensors, self.extras, _ = self._flatten(with_tree=False)
        rows = rows_of(self.tensors)
        others = {self.names[at]: self.tensors[at].value for at in np.flatnonzero(rows < 0)}
        is_table = len(others) < len(rows)
        self.index = TableIndex(storage, pickle.table, self.names, rows, others) if is_table else Index(others)
        row_bytes = pickle.table.extents()[1][rows[rows >= 0]].sum(dtype=np.float64)
        self.nbytes = row_bytes + sum(entry.nbytes for entry in others.values())

    def tree(self) -> Any:
        return self._flatten().tree

    def internal_names(self) -> Iterator[tuple[str, str]]:
        """From the name table, or else from the pair in which Paddle pickled the tensor."""
        recorded = self.recorded
        if set(map(type, recorded)) - {str}:
            recorded = {str(key): internal for key, internal in recorded.items()}
        for name, array in zip(self.names, self.tensors, strict=True):
            if (internal := recorded.get(name) or array.name) and isinstance(internal, str):
                yield name, internal


def checkpoint_contents(pickle: Pickle, storage: Storage) -> Contents:
    reading = _Reading(pickle, storage, is_paddles=True)
    contents = _contents(f"checkpoint (pickle protocol {pickle.protocol})", reading, pickle, storage)
    contents.name_table = Later(lambda: dict(reading.internal_names()))
    contents.structured_names = functools.partial(_structured_names, reading)
    implied = Convention.of_layout("paddle") if any(reading.internal_names()) else PADDLES_OWN
    contents.convention = Convention.of_remark(storage.head(_REMARK_END)) or implied
    if spare_bytes := storage.size - pickle.end:
        contents.notes.append(f"after the end of the pickle, not read: {plural(spare_bytes, 'byte')}")
        contents.unread.append(f"{plural(spare_bytes, 'byte')} after the end of the pickle")
        warn(f"{storage.name}: {contents.notes[-1]}")
    return contents


def foreign_contents(format: str, pickle: Pickle, storage: Storage, file: Storage) -> Contents:
    """Of a pickle that is one part of another framework's `file`."""
    return _contents(format, _Reading(pickle, storage, is_paddles=False), pickle, file)


def _contents(format: str, reading: _Reading, pickle: Pickle, file: Storage) -> Contents:
    if reading.nbytes > _ALWAYS_ALLOWED + MAX_REPETITION * file.size:
        raise FormatError(f"its arrays repeat to more than {MAX_REPETITION} times the size of the file", file.name)
    contents = Contents(format, reading.index, extras=reading.extras, tree=Later(reading.tree))
    unknown = list(reading.settler.unknown)
    contents.notes = [f"{name} is not imported or called; it is read as inert data" for name in unknown]
    contents.unread = [f"objects of {name}" for name in unknown]
    if unknown and (hidden := pickle.tensor_count - reading.settler.reached):
        contents.notes.append(f"inside objects of {listing(unknown)}, not listed: {plural(hidden, 'array')}")
        if not contents.index:
            warn(f"{file.name}: {contents.notes[-1]}")
    return contents


def _structured_names(reading: _Reading) -> dict[str, str]:
    names: dict[str, str] = {}
    for name, internal in reading.internal_names():
        names.setdefault(internal, name)  # a tied weight goes by its first key
    return names
