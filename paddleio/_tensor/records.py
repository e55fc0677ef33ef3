"""The header of a tensor record: parsing it, explaining a bad one, and writing it."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._bytes.allowance import charge
from .._bytes.storage import Bytes, Storage
from .._dtypes import CODE_BY_NUMBER, WIDTHS, Array, Shape, VarType, describe
from .._errors import FormatError, TruncatedError, UnsupportedError, advised, cut_short
from .entry import Entry, StoredEntry
from .values import Lod

_LISTS_START = 12  # after the version and the count
_PADDING_TAG = b"\x7a"  # field 15, length-delimited: unknown to every Paddle, which skips it
_MOST_ALIGNMENT = 4096
_HEADER_PARTS = 16
_FAULTS = {
    "version": "expected a tensor record with version 0, found {value}",
    "lod_levels": f"the record claims {{value}} LoD levels, and the limit is {_core.MAX_LOD_LEVELS}",
    "lod_size": "a LoD level claims {value} bytes, which is no possible list of 8-byte offsets",
    "row_count": "the record claims {value} rows",
    "desc_size": "the tensor's descriptor claims {value} bytes",
    "desc": "the tensor's descriptor is not valid protobuf",
    "no_type": "the tensor's descriptor has no element type",
    "type": "type code {value} is not an element type that Paddle writes",
    "rank": f"the tensor has more than {_core.MAX_RANK} dims, which Paddle does not allow",
    "dim": "the tensor has the negative dim {signed}",
    "too_large": "the tensor's dims, among them {value}, multiply to more than 2^58 elements",
}


class Header(NamedTuple):
    code: VarType
    shape: Shape
    size: int  # of the header, in bytes
    lod: Lod = ()
    rows: Array | None = None
    height: int | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * WIDTHS[self.code]

    def annotate(self, entry: Entry) -> Entry:
        entry.lod, entry.rows, entry.height = self.lod, self.rows, self.height
        return entry


class Place(NamedTuple):
    """Where a record starts, for messages."""

    file: str
    tensor: str | None
    offset: int

    def cut_payload(self, header: Header, remaining: int) -> TruncatedError:
        what = describe(header.code, header.shape)
        return cut_short(what, header.nbytes, remaining, self.file, self.tensor, self.offset + header.size)


def parse_header(first_bytes: Callable[[int], Bytes], place: Place, *, selected_rows: bool = False) -> Header:
    """`first_bytes(n)` gives at least the first n bytes of the record, or all there are. No more are asked for."""
    needed = 4
    while True:
        data = first_bytes(needed)
        try:
            number, shape, size, lists = _core.parse_header(data, selected_rows)
            break
        except _core.HeaderFault as fault:
            status, offset, value = fault.args
        if status != "short":
            problem = _FAULTS[status].format(value=value, signed=value - 2**64)
            advice = "the file is damaged or holds something else, so download or export it again"
            raise advised(FormatError(problem, place.file, place.tensor, place.offset + offset), advice)
        if len(data) < needed:
            raise cut_short("the next part of the header", value, len(data), *place)
        needed = value

    code = CODE_BY_NUMBER[number]
    if not selected_rows:
        return Header(code, shape, size, _parse_lod(data, lists))
    if shape[:1] != (lists,):
        raise FormatError(f"{lists} row indices do not fit a value of {describe(code, shape)}", *place)
    numbers = np.frombuffer(bytes(data[_LISTS_START : _LISTS_START + 8 * lists + 8]), "<i8")
    return Header(code, shape, size, (), numbers[:-1], int(numbers[-1]))


def _parse_lod(data: Bytes, levels: int) -> Lod:
    lod, position = [], _LISTS_START
    for _ in range(levels):
        (size,) = struct.unpack_from("<Q", data, position)
        lod.append(struct.unpack_from(f"<{size // 8}Q", data, position + 8))
        position += 8 + size
    return tuple(lod)


def header_at(storage: Storage, offset: int, tensor: str | None, *, selected_rows: bool = False) -> Header:
    remaining = storage.size - offset
    place = Place(storage.name, tensor, offset)

    def first_bytes(needed: int) -> Bytes:
        if needed > remaining > 256:  # do not read a whole file to learn that it is too short
            raise cut_short("the next part of the header", needed, remaining, *place)
        charge(storage, _HEADER_PARTS + needed // 8, offset)
        return storage.read(offset, min(needed + 256, remaining))

    return parse_header(first_bytes, place, selected_rows=selected_rows)


def entry_at(storage: Storage, offset: int, tensor: str | None, *, selected_rows: bool = False) -> tuple[Entry, int]:
    """The whole record at an offset, and where it ends."""
    header = header_at(storage, offset, tensor, selected_rows=selected_rows)
    payload = offset + header.size
    if header.nbytes > storage.size - payload:
        raise Place(storage.name, tensor, offset).cut_payload(header, storage.size - payload)
    return header.annotate(StoredEntry(header.code, header.shape, storage, payload)), payload + header.nbytes


def first_entry(storage: Storage, tensor: str | None) -> tuple[Entry, int]:
    """The record that a file starts with. Nothing marks its kind, so the reading that fits the file wins.

    If both fit, as they do for the one row 8, the dense reading has an impossible LoD.
    """
    readings: list[tuple[Entry, int]] = []
    errors: list[FormatError] = []
    for selected_rows in (False, True):
        try:
            readings.append(entry_at(storage, 0, tensor, selected_rows=selected_rows))
        except FormatError as error:
            errors.append(error)
    if readings:
        return readings[-1] if readings[-1][1] == storage.size else readings[0]
    raise next((error for error in errors if isinstance(error, TruncatedError)), errors[0])


def only_entry(storage: Storage, tensor: str | None) -> Entry:
    """The record that fills a file."""
    entry, end = first_entry(storage, tensor)
    if end != storage.size:
        finding = f"expected one record, but {storage.size - end} more bytes follow it"
        advice = "if this is a combined file, pass it to paddleio.open by itself"
        raise advised(FormatError(finding, storage.name, tensor, end), advice)
    return entry


def check_alignment(align: int | None) -> int:
    if align is not None and not (1 <= align <= _MOST_ALIGNMENT and align & (align - 1) == 0):
        raise ValueError(f"align must be a power of two up to {_MOST_ALIGNMENT}, such as 64; got {align!r}")
    return align or 1


def encode_header(entry: Entry, name: str | None, offset: int = 0, align: int = 1) -> bytes:
    """The header of a record that starts at `offset`, padded so that its payload is aligned."""
    if len(entry.shape) > _core.MAX_RANK or len(entry.lod) > _core.MAX_LOD_LEVELS:
        raise UnsupportedError(
            f"a record holds at most {_core.MAX_RANK} dims and {_core.MAX_LOD_LEVELS} LoD levels, "
            f"not {len(entry.shape)} and {len(entry.lod)}; reshape it",
            tensor=name,
        )
    if entry.rows is None:
        levels = (struct.pack(f"<{len(level) + 1}Q", 8 * len(level), *level) for level in entry.lod)
        lead = struct.pack("<IQ", 0, len(entry.lod)) + b"".join(levels)
    else:
        lead = struct.pack("<IQ", 0, len(entry.rows)) + entry.rows.tobytes() + struct.pack("<q", entry.height)
    desc = _descriptor(entry.code, entry.shape)
    desc += _padding(-(offset + len(lead) + 8 + len(desc)) % align, align)
    return lead + struct.pack("<Ii", 0, len(desc)) + desc


@functools.lru_cache(maxsize=256)  # most tensors share their type and shape
def _descriptor(code: VarType, shape: Shape) -> bytes:
    return bytes((8, code)) + b"".join(b"\x10" + varint(dim) for dim in shape)


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _padding(size: int, align: int) -> bytes:
    if size == 1:  # a field takes at least two bytes
        size += align
    fields = b""
    while size:
        step = size if size <= 129 else 128  # keeps each length to one byte
        fields += _PADDING_TAG + bytes((step - 2,)) + bytes(step - 2)
        size -= step
    return fields
