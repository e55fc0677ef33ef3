"""The parameters of a Lite file, in the layouts of meta versions 0, 1 and 2."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

from ..._bytes.allowance import charge
from ..._bytes.cursor import Cursor
from ..._bytes.storage import Storage
from ..._dtypes import CODE_BY_NUMBER, MAX_AXES, MAX_ELEMENTS, WIDTHS, VarType, describe
from ..._errors import FETCH_AGAIN, FormatError, UnsupportedError
from ..._program.lite.flat_buffer import FlatBuffer, Table
from ..._program.lite.naive import NaiveCursor
from ..._program.lite.tables import DENSE_PARAM
from ..._tensor.entry import Entry, StoredEntry

_WHAT = "the list of parameters"
Param = tuple[str, Entry]


def _entry(storage: Storage, name: str, tensor: Any, offset: int, size: int) -> Entry:
    def damaged(problem: str) -> FormatError:
        return FormatError(f"{problem}, so the file is damaged; {FETCH_AGAIN}", storage.name, name, offset)

    code, dims = CODE_BY_NUMBER.get(tensor["data_type"]), tuple(tensor["dims"])
    code = VarType.UINT64 if code is VarType.SIZE_T else code
    if code is None or code not in WIDTHS:
        raise damaged("its type code is not that of an element type")
    if not dims and not size:  # a tensor that was never filled
        dims = (0,)
    if len(dims) > MAX_AXES or min(dims, default=0) < 0 or math.prod(filter(None, dims)) > MAX_ELEMENTS:
        raise damaged(f"no tensor can have its {len(dims)} dims, which start {list(dims[:8])}")
    entry = StoredEntry(code, dims, storage, offset)
    if entry.nbytes != size:
        raise damaged(f"{describe(code, dims)} takes {entry.nbytes} bytes but {size} are stored")
    return entry


def naive_param(cursor: NaiveCursor) -> Param:
    cursor.tensor = None
    cursor.tensor = name = cursor.value("s")
    cursor.unpack("<IQ", "its header")  # a version, and the number of LoD levels, which their list repeats
    lod = tuple(tuple(cursor.values("Q")) for _ in range(cursor.count(8)))
    if version := cursor.value("I"):
        raise FormatError(f"expected tensor version 0, found {version}; {FETCH_AGAIN}", cursor.storage.name, name)
    tensor, size = cursor.value("Tensor"), cursor.integer(8, "its header")
    entry = _entry(cursor.storage, name, tensor, cursor.position, size)
    cursor.skip(size, describe(entry.code, entry.shape))
    entry.lod = lod
    return name, entry


def _meta0(storage: Storage, start: int) -> Iterator[Param]:
    cursor = NaiveCursor(storage, start, _WHAT)
    for _ in range(cursor.count()):
        yield naive_param(cursor)
    cursor.finish()


def _flat_param(param: Table, storage: Storage, start: int) -> Param:
    name, tensor = param["name"], param["tensor"]
    if param["tag"] != DENSE_PARAM or not tensor:
        raise FormatError(f"this parameter holds no tensor; {FETCH_AGAIN}", storage.name, name, start)
    position, size = tensor.span("data")
    return name, _entry(storage, name, tensor, start + position, size)


def _meta1(storage: Storage, start: int) -> Iterator[Param]:
    size = storage.size - start
    buffer = FlatBuffer(storage, start, size, _WHAT, open_ended=True)
    buffer.require(0, size + -size % 4)  # or a file that lost only its padding would pass
    for param in buffer.root("Params")["params"]:
        yield _flat_param(param, storage, start)


def _meta2(storage: Storage, start: int) -> Iterator[Param]:
    cursor = Cursor(storage, start)
    version, reserved = cursor.unpack("<HH", _WHAT)
    if version:
        problem = f"the parameters have version {version} and only 0 is known; the file is damaged or from a newer Lite"
        raise UnsupportedError(problem, storage.name, offset=start)
    cursor.skip(reserved, _WHAT)
    header = cursor.take(cursor.integer(2, _WHAT), _WHAT)
    count, position = int.from_bytes(header[:2], "little"), cursor.position
    for number in range(1, count + 1):
        what = f"parameter {number:,} of {count:,}"
        cursor.position = position
        cursor.require(8, what)
        lengths = storage.read(position, 8)  # the cursor would read ahead, into the values
        total, skip = int.from_bytes(lengths[:4], "little"), int.from_bytes(lengths[4:], "little")
        if not 4 <= skip <= total:
            problem = f"{what} is damaged: it starts at byte {skip} of its {total}; {FETCH_AGAIN}"
            raise FormatError(problem, storage.name, offset=position)
        cursor.require(4 + total, what)
        first, position = position + 4 + skip, position + 4 + total
        yield _flat_param(FlatBuffer(storage, first, total - skip, what).root("Param"), storage, first)
    if position < storage.size:
        problem = f"{storage.size - position} bytes follow the last of {count:,} parameters; {FETCH_AGAIN}"
        raise FormatError(problem, storage.name, offset=position)


def _by_name(params: Iterable[Param], storage: Storage) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for number, (name, entry) in enumerate(params, 1):
        charge(storage, 64 * number, storage.size)
        if not name.isprintable() and any("\udc80" <= char <= "\udcff" for char in name):
            raise FormatError(f"a parameter's name is not UTF-8, so the file is damaged; {FETCH_AGAIN}", storage.name)
        first = entries.setdefault(name, entry)
        # Optimisers that declare a weight twice may store it twice.
        if first is not entry and not _same(first, entry, name):
            raise FormatError(f"two different tensors have this name; {FETCH_AGAIN}", storage.name, name)
    return entries


def _same(one: Entry, other: Entry, name: str) -> bool:
    pairs = zip(one.pieces(name), other.pieces(name), strict=True)
    return (one.code, one.shape) == (other.code, other.shape) and all(a.tobytes() == b.tobytes() for a, b in pairs)


def read_params(storage: Storage, start: int, meta_version: int) -> dict[str, Entry]:
    """The parameters from `start` to the end of the file, as stored."""
    return _by_name((_meta0, _meta1, _meta2)[meta_version](storage, start), storage)
