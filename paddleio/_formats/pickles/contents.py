"""From an unpickled checkpoint to its tensors, extras and names."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from ..._bytes.allowance import TEXT_BYTES_PER_PART, charge
from ..._bytes.storage import Storage
from ..._core import Dtype, NdArray, Span, length_of_names
from ..._errors import FormatError, PaddleIOError, listing, plural, warn
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.nesting import MAX_DEPTH, MAX_VALUES, Leaf, flatten, too_large
from ..._tensor.rearranged import JoinedEntry
from ..._tensor.table_index import TableIndex
from ..contents import Contents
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


class _Settler:
    """Replaces stand-ins by values. A shared container is settled once, so a bomb is measured and never unfolded."""

    def __init__(self, storage: Storage, unknown: list[str], is_paddles: bool) -> None:
        self._is_paddles = is_paddles  # to Paddle, a name and an array in a tuple are one tensor
        self.unknown = dict.fromkeys(unknown)
        self.internal_names: dict[Entry, str] = {}
        self.reached: set[Entry] = set()
        self._file = storage.name
        self._most_values = FREE_VALUES + VALUES_PER_BYTE * storage.size
        self._settled: dict[int, tuple[Any, int, int]] = {}
        self._key_numbers = itertools.count()

    def settle(self, value: Any, depth: int = 0) -> tuple[Any, int, int]:
        """The value, how many values it unfolds to, and the total length of their flat names."""
        if type(value) is tuple and len(value) == 2 and type(value[1]) is NdArray and self._is_paddles:
            name, entry = self._leaf(value[0]), value[1].value
            if isinstance(name, str) and isinstance(entry, Entry):
                self.internal_names[entry], value = name, value[1]
        if type(value) is NdArray:
            value = value.value
            if value is None:
                raise ValueError("an array has no values")
        elif type(value) is Instance and value.items is not None:
            value = value.items
        if type(value) not in (dict, list, tuple, set, frozenset):
            return self._leaf(value), 1, 0
        if id(value) not in self._settled:
            if depth > MAX_DEPTH:
                raise too_large(self._file)
            self._settled[id(value)] = self._container(value, depth)
        return self._settled[id(value)]

    def _container(self, source: Any, depth: int) -> tuple[Any, int, int]:
        if isinstance(source, set | frozenset):
            return type(source)(map(self._key, source)), 1 + len(source), 0
        if type(source) is dict and (length := length_of_names(source, MAX_KEY_CHARACTERS)):  # a name table
            return (source, *self.check(1 + len(source), length + len(source)))
        items, count, characters = {}, 1, 0
        is_dict = type(source) is dict
        for key, item in source.items() if is_dict else enumerate(source):
            key = self._key(key) if is_dict else key
            if key in items:
                raise FormatError("two different keys read as this one name; rename one of them", self._file, str(key))
            items[key], values, length = self.settle(item, depth + 1)
            count += values
            characters += length + values * (len(str(key)) + 1)
            self.check(count, characters)
        return items if is_dict else type(source)(items.values()), count, characters

    def check(self, count: int, characters: int) -> tuple[int, int]:
        if count > MAX_VALUES or characters > MAX_NAME_CHARACTERS:
            raise too_large(self._file)
        if max(count, characters // CHARACTERS_PER_VALUE) > self._most_values:
            error = too_large(self._file)
            error.problem += f", and for a pickle of this size {self._most_values:,} values with short names"
            raise error
        return count, characters

    def _key(self, key: Any, room: int = MAX_KEY_CHARACTERS) -> Any:
        if isinstance(key, tuple | frozenset):
            return type(key)(self._key(part, room // len(key)) for part in key)
        if isinstance(key, str | bytes) and len(key) > room:
            raise FormatError(f"a key is longer than the limit of {MAX_KEY_CHARACTERS:,} characters", self._file)
        key = self._leaf(Global("numpy.ndarray") if type(key) is NdArray else key)
        return f"<{key.name} {next(self._key_numbers)}>" if type(key) is Placeholder else key

    def _leaf(self, value: Any) -> Any:
        if type(value) is Span:
            if id(value) not in self._settled:
                self._settled[id(value)] = self._leaf(fetched(value)), 1, 0
            return self._settled[id(value)][0]
        if type(value) is str:
            return value if value.isascii() else _valid_text(value)
        if isinstance(value, Entry):
            self.reached.add(value)
        elif isinstance(value, Global | Instance | Dtype | Placeholder):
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
        if not parts or not all(isinstance(part, Entry) for part in parts):
            raise FormatError("one of the slices that this tensor was cut into is missing", file, str(name))
        if name in root:
            raise FormatError("this tensor is stored both whole and in slices", file, str(name))
        if len({part.code for part in parts}) > 1 or sum(part.size for part in parts) != math.prod(shape):
            raise FormatError(f"the slices do not make up one tensor of the shape {list(shape)}", file, str(name))
        root[name] = JoinedEntry(parts, shape)


class _Reading:
    """The values of a pickle, or those `beside` so many plain tensors, whose names have this `length` in all."""

    def __init__(
        self, pickle: Pickle, storage: Storage, root: Any, beside: int = 0, length: int = 0, *, is_paddles: bool = True
    ) -> None:
        self.settler = settler = _Settler(storage, pickle.unknown, is_paddles)
        self.recorded: dict[Any, Any] = {}  # the name table
        try:
            root, values, characters = settler.settle(root)
            values, characters = settler.check(values + beside, characters + length + beside)
            charge(storage, values * PARTS_PER_BYTE + characters // TEXT_BYTES_PER_PART, pickle.end)
            if type(root) is dict and type(root.get(SLICE_TABLE)) is dict:
                _join_slices(root, storage.name)
            if type(root) is dict and type(root.get(NAME_TABLE)) is dict:
                self.recorded = root.pop(NAME_TABLE)
        except PaddleIOError:
            raise
        except DAMAGE as error:
            raise damaged(error, storage.name) from None
        self.tensors, self.extras, self.tree = flatten(root, lambda value: isinstance(value, Entry), storage.name)
        self.index = Index(self.tensors)
        self.nbytes, self.reached = sum(entry.nbytes for entry in self.tensors.values()), len(settler.reached)

    def name_table(self) -> dict[str, str]:
        recorded = self.recorded
        if list(recorded) == list(self.index) and length_of_names(recorded, MAX_KEY_CHARACTERS):
            return recorded  # as in every state dict
        if set(map(type, recorded)) - {str}:
            recorded = {str(key): internal for key, internal in recorded.items()}
        if paired := self.settler.internal_names:
            recorded = {name: recorded.get(name) or paired.get(entry) for name, entry in self.tensors.items()}
        found = zip(self.index, map(recorded.get, self.index), strict=True) if recorded else ()
        return {name: internal for name, internal in found if internal and isinstance(internal, str)}


def _read_state_dict(pickle: Pickle, storage: Storage) -> _Reading | None:
    """If all tensors are plain and at the top level, they stay rows of the core's table."""
    if pickle.state_dict is None or SLICE_TABLE in pickle.state_dict.others:
        return None
    (keys, names, length, rows, others), table = pickle.state_dict, pickle.stack.table
    reading = _Reading(pickle, storage, others, len(names), length)
    if reading.reached or (reading.extras and not reading.extras.keys().isdisjoint(names)):
        return None
    reading.index = TableIndex(storage, table, names, rows)
    uses = np.bincount(rows, minlength=len(table)).astype(np.uint64)
    reading.nbytes, reading.reached = int(table.extents()[1] @ uses), int(np.count_nonzero(uses))
    if tree := reading.tree:
        reading.tree = {key: tree.get(key, Leaf(key)) for key in keys if key in tree or key not in others}
    else:
        reading.tree = None
    return reading


def checkpoint_contents(pickle: Pickle, storage: Storage) -> Contents:
    reading = _read_state_dict(pickle, storage) or _Reading(pickle, storage, pickle.root)
    contents = _contents(f"checkpoint (pickle protocol {pickle.protocol})", reading, pickle, storage)
    contents.name_table = reading.name_table()
    contents.structured_names = functools.partial(_structured_names, contents.name_table)
    implied = Convention.of_layout("paddle") if contents.name_table else PADDLES_OWN
    contents.convention = Convention.of_remark(storage.head(_REMARK_END)) or implied
    if spare_bytes := storage.size - pickle.end:
        contents.notes.append(f"after the end of the pickle, not read: {plural(spare_bytes, 'byte')}")
        contents.unread.append(f"{plural(spare_bytes, 'byte')} after the end of the pickle")
        warn(f"{storage.name}: {contents.notes[-1]}")
    return contents


def foreign_contents(format: str, pickle: Pickle, storage: Storage, file: Storage) -> Contents:
    """Of a pickle that is one part of another framework's `file`."""
    return _contents(format, _Reading(pickle, storage, pickle.root, is_paddles=False), pickle, file)


def _contents(format: str, reading: _Reading, pickle: Pickle, file: Storage) -> Contents:
    if reading.nbytes > _ALWAYS_ALLOWED + MAX_REPETITION * file.size:
        raise FormatError(f"its arrays repeat to more than {MAX_REPETITION} times the size of the file", file.name)
    contents = Contents(format, reading.index, extras=reading.extras, tree=reading.tree)
    unknown = list(reading.settler.unknown)
    contents.notes = [f"{name} is not imported or called; it is read as inert data" for name in unknown]
    contents.unread = [f"objects of {name}" for name in unknown]
    if unknown and (hidden := pickle.tensor_count - reading.reached):
        contents.notes.append(f"inside objects of {listing(unknown)}, not listed: {plural(hidden, 'array')}")
        if not contents.index:
            warn(f"{file.name}: {contents.notes[-1]}")
    return contents


def _structured_names(name_table: dict[str, str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name, internal in name_table.items():
        names.setdefault(internal, name)  # a tied weight goes by its first key
    return names
