"""NumPy's .npz: a zip file of .npy arrays."""

from __future__ import annotations

import functools
import io
import itertools
import math
import operator
import re
import struct
import tokenize
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .._bytes.allowance import TEXT_BYTES_PER_PART, charge
from .._bytes.archives.members import Member
from .._bytes.storage import Storage
from .._bytes.writing.staging import Stage
from .._dtypes import CODE_BY_NAME, FROM_ML_DTYPES, Shape, check_shape, code_of, type_name
from .._errors import FETCH_AGAIN, FormatError, UnsupportedError, cut_short
from .._tensor.entry import Entry, StoredEntry
from .._tensor.index import Index
from .._tensor.nesting import MAX_VALUES
from .._tensor.rearranged import PermutedEntry, byte_swapped
from .._tensor.stream import write_payload
from .contents import Contents, WriteOptions
from .convention import UNKNOWN, Convention

MAX_TEXT_BYTES = 64 << 20  # of all string arrays together, which are read on opening
_SUFFIX = ".npy"
_MOST_HEADER_BYTES = 10_000  # as in NumPy
_ZIP64_LOCAL_HEADER_BYTES = 50
_COMMENT_BYTES = 32  # a zip file ends in its comment, and ours are no longer
_PADDING_FIELD = 0xD935  # the extra field that Android's zipalign uses; readers skip it
# NumPy evaluates a header as Python. Its warnings count, where the caller has made them errors.
_BAD_HEADER = (
    ValueError,
    TypeError,
    IndexError,
    SyntaxError,
    RecursionError,
    MemoryError,
    tokenize.TokenError,
    Warning,
)

Header = tuple[tuple[int, ...], bool, np.dtype[Any]]  # shape, Fortran order, dtype


def is_npz(files: list[Member]) -> bool:
    return all(name.endswith(_SUFFIX) and isinstance(content, Storage) for name, content in files)


def read_npz(files: list[Member], zipped: Storage) -> Contents:
    archive = zipped.name
    entries: dict[str, Entry] = {}
    extras: dict[str, Any] = {}
    text_bytes = text_values = 0
    for member, storage in files:
        assert isinstance(storage, Storage)
        name = _check_name(member.removesuffix(_SUFFIX), archive)
        if name in entries or name in extras:
            raise FormatError("two arrays have this one name; save the file again with one of them", archive, name)
        shape, fortran, dtype, start = _read_header(storage, name)
        if dtype.kind in "SU":
            text_bytes += math.prod(filter(None, shape)) * dtype.itemsize
            values = sum(itertools.accumulate(shape, operator.mul))  # the lists count, even with nothing in them
            text_values += values
            if text_bytes > MAX_TEXT_BYTES or text_values > MAX_VALUES:
                limits = f"{MAX_TEXT_BYTES:,} bytes and {MAX_VALUES:,} values"
                raise FormatError(f"the limit for arrays of strings is {limits}", archive, name)
            charge(storage, values + storage.size // TEXT_BYTES_PER_PART, start)
            extras[name] = _strings(storage, start, shape, fortran, dtype, name)
            continue
        stored = StoredEntry(code_of(dtype), shape[::-1] if fortran else shape, storage, start)
        entry = stored if dtype.isnative else byte_swapped(stored)
        entries[name] = PermutedEntry(entry, tuple(reversed(range(len(shape))))) if fortran and shape else entry
    tail = min(zipped.size, _COMMENT_BYTES)
    convention = Convention.of_remark(bytes(zipped.read(zipped.size - tail, tail))) or UNKNOWN
    return Contents("NumPy .npz", Index(entries), extras=extras, convention=convention, stored_as="npz")


def _check_name(name: str, archive: str) -> str:
    """An array's name is no path here, but it is one to whoever unzips the file."""
    if ".." in name.replace("\\", "/").split("/")[:-1]:
        raise FormatError("this name leads outside the archive's folder, so it is refused", archive, name)
    return name


@functools.lru_cache(maxsize=1024)
def _parse_header(header: bytes) -> Header:
    for code in FROM_ML_DTYPES:
        if type_name(code).encode() in header:
            _ = code.dtype  # NumPy knows the name once ml_dtypes is imported
    file = io.BytesIO(re.sub(rb"(?<=\d)L", b" ", header))  # NumPy warns of the long integers of Python 2
    major, _ = npy.read_magic(file)
    # Version 3 differs from 2 only in the encoding of field names, which tensors lack.
    return (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(file)


def _read_header(storage: Storage, name: str) -> tuple[Shape, bool, np.dtype[Any], int]:
    head = storage.head(12)
    if head[:7] not in [npy.MAGIC_PREFIX + bytes([major]) for major in (1, 2, 3)]:
        raise FormatError(f"does not begin as a .npy array of version 1 to 3; {FETCH_AGAIN}", storage.name, name)
    prefix = 10 if head[6] == 1 else 12
    start = prefix + min(int.from_bytes(head[8:prefix], "little"), _MOST_HEADER_BYTES)
    if start > storage.size:
        raise cut_short("the header", start, storage.size, storage.name, name, 0)
    header = storage.head(start)
    try:
        dims, fortran, dtype = _parse_header(header)
    except _BAD_HEADER as error:
        problem = f"NumPy cannot read the array's header ({error!s:.200}); save the file again"
        raise FormatError(problem, storage.name, name) from None
    if dtype.kind not in "SU" and dtype.name not in CODE_BY_NAME:
        raise UnsupportedError(_no_such_type(dtype), storage.name, name)
    shape = check_shape(dims, storage.name, name)
    nbytes, remaining = math.prod(shape) * dtype.itemsize, storage.size - start
    if nbytes > remaining:
        raise cut_short(f"{dtype.name}{list(shape)}", nbytes, remaining, storage.name, name, start)
    if nbytes < remaining:
        raise FormatError(f"{remaining - nbytes} bytes follow the array; {FETCH_AGAIN}", storage.name, name)
    return shape, fortran, dtype, start


def _no_such_type(dtype: np.dtype[Any]) -> str:
    if dtype.hasobject:
        return "holds pickled Python objects, which are never loaded; save the file again with plain arrays only"
    if dtype.kind == "V" and dtype.names is None:
        return f"has the untyped {dtype.name}, as numpy.savez leaves of bfloat16 and float8; save it with paddleio.save"
    return f"Paddle has no type for {dtype!s:.200}; save the file again without this array"


def _strings(storage: Storage, start: int, shape: Shape, fortran: bool, dtype: np.dtype[Any], name: str) -> Any:
    data = storage.read(start, storage.size - start)
    if dtype.kind == "U" and (np.frombuffer(data, dtype.byteorder + "u4") > 0x10FFFF).any():
        raise FormatError(f"the strings are not Unicode; {FETCH_AGAIN}", storage.name, name)
    return np.ndarray(shape, dtype, data, order="F" if fortran else "C").tolist()


def write_npz(stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    """Members are stored, and padded so that their elements are aligned in the file."""
    with stage.create(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = contents.convention.remark
        for name, entry in contents.tensors():
            # Under its own name a type of ml_dtypes loads as itself or not at all; NumPy would write it as void.
            descr = type_name(entry.code) if entry.code in FROM_ML_DTYPES else entry.code.dtype.str
            with archive.open(_member_info(name, file.tell(), path), "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, {"descr": descr, "fortran_order": False, "shape": entry.shape})
                write_payload(member, entry, name)
        members = set(archive.namelist())
        if hidden := next((name for name in members if name + _SUFFIX in members), None):
            problem = f"numpy.load would give {hidden.removesuffix(_SUFFIX)} for this name; rename the tensor"
            raise UnsupportedError(problem, path, hidden)


def _member_info(name: str, offset: int, path: str) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(_check_name(name, path) + _SUFFIX)
    spelt = info.filename.encode(errors="replace")
    if spelt.decode() != name + _SUFFIX or len(spelt) > 0xFFFF or name.startswith("__MACOSX/"):
        raise UnsupportedError("a zip file cannot hold this name; rename the tensor", path, name[:200])
    padding = -(offset + _ZIP64_LOCAL_HEADER_BYTES + len(spelt) + 6) % npy.ARRAY_ALIGN
    info.extra = struct.pack("<3H", _PADDING_FIELD, 2 + padding, npy.ARRAY_ALIGN) + bytes(padding)
    return info
