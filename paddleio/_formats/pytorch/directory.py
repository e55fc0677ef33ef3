"""The directory of a zip file just as PyTorch writes it. It tells where each member lies, with no read for any."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator

from ..._bytes.allowance import HEADER_BYTES_PER_PART, charge
from ..._bytes.archives.members import MAX_ZIP_DIRECTORY_BYTES
from ..._bytes.folders import MAX_FILES
from ..._bytes.storage import Storage
from .views import Place

_END = struct.Struct(
    "<4s28xQQQ42x"
)  # of zip64: signature, members, the directory's size and start; then two more records
_ENTRY = struct.Struct("<4s4xHH12xIHHH8xI")  # signature, flags, method, size, three lengths, start
_LOCAL_HEADER_BYTES = 34  # less the name, and with the start of the field that pads it
_IN_ZIP64_FIELD = 0xFFFFFFFF
_ENCRYPTED, _HAS_DESCRIPTOR = 1, 8
_ALIGNMENT = 64


def aligned_members(file: Storage) -> dict[str, Place] | None:
    """None for any other zip file, and for a damaged one, which the usual reader then explains."""
    if file.size < _END.size:
        return None
    signature, count, size, start = _END.unpack(file.read(file.size - _END.size, _END.size))
    is_whole = signature == b"PK\x06\x06" and start + size + _END.size == file.size
    if not is_whole or count > MAX_FILES or size > MAX_ZIP_DIRECTORY_BYTES:
        return None
    charge(file, size // HEADER_BYTES_PER_PART, start)
    try:
        entries = [*itertools.islice(_entries(bytes(file.read(start, size))), count), ("", start, 0, 0)]
    except (struct.error, ValueError):
        return None
    members = {}
    for (name, header, nbytes, descriptor), (_, end, _, _) in itertools.pairwise(entries):
        offset = end - descriptor - nbytes  # the header's padding ends where the values start
        if offset % _ALIGNMENT or offset < header + _LOCAL_HEADER_BYTES + len(name):
            return None
        members[name] = Place(file, offset, nbytes)
    return members if len(members) == count and entries[0][1] == 0 else None


def _entries(directory: bytes) -> Iterator[tuple[str, int, int, int]]:
    """The name, where its header starts, its size, and that of the descriptor after it."""
    at = 0
    while True:
        signature, flags, method, size, name_size, extra_size, comment_size, start = _ENTRY.unpack_from(directory, at)
        if signature != b"PK\x01\x02" or method or flags & _ENCRYPTED:
            raise ValueError
        extra = at + _ENTRY.size + name_size
        if size == _IN_ZIP64_FIELD:
            (size,) = struct.unpack_from("<Q", directory, extra + 4)
        if start == _IN_ZIP64_FIELD:
            (start,) = struct.unpack_from("<Q", directory, extra + extra_size - 8)
        descriptor = (24 if extra_size else 16) if flags & _HAS_DESCRIPTOR else 0
        yield directory[at + _ENTRY.size : extra].decode(), start, size, descriptor
        at = extra + extra_size + comment_size
