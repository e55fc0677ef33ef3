"""The members of tar and zip files, each as a storage over the archive's own bytes."""

from __future__ import annotations

import itertools
import posixpath
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ..._errors import FETCH_AGAIN, FormatError, PaddleIOError, TruncatedError, UnsupportedError, cut_short
from ..allowance import HEADER_BYTES_PER_PART, Allowance, charge, slice_of
from ..folders import MAX_FILES
from ..storage import Storage, StorageFile
from .decompression import ZIP_METHODS, Spool, UnpackedMember, wrong_checksum
from .names import decode_zip_names, encoding_of

MAX_TAR_HEADER_BYTES = 64 << 10
MAX_ZIP_DIRECTORY_BYTES = 128 << 20
_MOST_LINK_BYTES = 4096
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # signature, and the sizes of the name and the extra field
_ENCRYPTED = 1


class Member(NamedTuple):
    name: str  # as the archive spells it
    content: Storage | str | None  # a file's bytes, the member that a link leads to, or None for a folder or device


class _DirectoryFile(StorageFile):
    """For tarfile and zipfile to read their directories from."""

    def __init__(self, storage: Storage, most: int) -> None:
        super().__init__(storage)
        self._most = most

    def _take(self, offset: int, size: int) -> bytes:
        if size > self._most:
            raise FormatError(f"has a header of {size:,} bytes, and the limit is {self._most:,}", self._storage.name)
        charge(self._storage, size // HEADER_BYTES_PER_PART, offset)
        return super()._take(offset, size)


def _damaged(archive: Storage, cause: object) -> FormatError:
    return FormatError(f"the archive is damaged ({cause}); {FETCH_AGAIN}", archive.name)


def _no_end(archive: Storage, what: str) -> TruncatedError:
    return TruncatedError(f"the archive ends without its {what}; it is cut short: {FETCH_AGAIN}", archive.name)


def _check_count(count: int, archive: Storage) -> None:
    if count > MAX_FILES:
        raise FormatError(f"holds more than {MAX_FILES:,} members, which is the limit", archive.name)


def _slice(archive: Storage, name: str, start: int, size: int) -> Storage:
    if start + size > archive.size:
        raise cut_short(f"the member {name}", size, archive.size - start, archive.name, None, start)
    return slice_of(archive, start, size, f"{archive.name}/{name.removeprefix('./')}")


def _link_target(name: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), target))


def tar_members(archive: Storage) -> list[Member]:
    members = _tar_members(archive, "utf-8")
    if encoding_of([member.name.encode(errors="surrogateescape") for member in members]) == "gbk":
        return _tar_members(archive, "gbk")
    return members


def _tar_members(archive: Storage, encoding: str) -> list[Member]:
    file = _DirectoryFile(archive, MAX_TAR_HEADER_BYTES)
    members: list[Member] = []
    try:
        with tarfile.TarFile(fileobj=file, encoding=encoding) as tar:
            for info in tar:
                if info.size < 0 or tar.offset < info.offset_data:
                    raise _damaged(archive, f"{info.name} has a negative size")
                members.append(Member(info.name, _tar_content(archive, info)))
                _check_count(len(members), archive)
            end = tar.offset
    except PaddleIOError:
        raise
    except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
        raise _no_end(archive, "end mark") if file.tell() >= archive.size else _damaged(archive, error) from None
    # tarfile takes a cut or damaged header for the end.
    if archive.size - end < 2 * tarfile.BLOCKSIZE:
        raise _no_end(archive, "end mark")
    if any(archive.read(end, 2 * tarfile.BLOCKSIZE)):
        raise _damaged(archive, f"there is no valid header at byte {end}")
    return members


def _tar_content(archive: Storage, info: tarfile.TarInfo) -> Storage | str | None:
    if info.issparse():
        raise UnsupportedError(f"the member {info.name} is a sparse file; unpack the archive first", archive.name)
    if info.isreg():
        return _slice(archive, info.name, info.offset_data, info.size)
    if info.issym():
        return _link_target(info.name, info.linkname)
    return info.linkname if info.islnk() else None


def _zip_directory(archive: Storage) -> list[tuple[zipfile.ZipInfo, int]]:
    """Each member, and where the next one starts."""
    try:
        with zipfile.ZipFile(_DirectoryFile(archive, MAX_ZIP_DIRECTORY_BYTES)) as directory:
            infos, directory_start = directory.infolist(), directory.start_dir
    except PaddleIOError:
        raise
    except (zipfile.BadZipFile, ValueError, NotImplementedError, struct.error) as error:
        has_end = "multiple disks" in str(error) or zipfile.is_zipfile(_DirectoryFile(archive, archive.size))
        raise _damaged(archive, error) if has_end else _no_end(archive, "directory") from None
    _check_count(len(infos), archive)
    starts = [*sorted(info.header_offset for info in infos), directory_start]
    if starts[0] > 0:  # what was found is the directory of a zip file inside this one
        raise _no_end(archive, "directory")
    ends = dict(itertools.pairwise(starts))
    if starts[0] < 0 or len(ends) < len(infos) or max(starts) > directory_start:
        raise _damaged(archive, "its members overlap or lie outside it")
    decode_zip_names(infos)
    return [(info, ends[info.header_offset]) for info in infos]


def zip_members(archive: Storage, allowance: Allowance) -> Iterator[Member]:
    directory, spool = _zip_directory(archive), Spool(archive)
    allowance.expand(sum(info.file_size for info, _ in directory if info.compress_type != zipfile.ZIP_STORED))
    for info, end in directory:
        if info.filename.endswith(("/", "\\")):
            yield Member(info.filename, None)
            continue
        content = _unpacked(_zip_payload(archive, info, end), info, spool, allowance)
        if stat.S_ISLNK(info.external_attr >> 16):
            target = content.head(_MOST_LINK_BYTES).decode(errors="replace")
            yield Member(info.filename, _link_target(info.filename, target))
        else:
            yield Member(info.filename, content)


def verify_stored_members(archive: Storage) -> None:
    """Those of a zip file are mapped or read in any order, so reading them never comes to their checksums."""
    directory = _zip_directory(archive)
    has_checksums = any(info.CRC for info, _ in directory)  # torch.save can be told to write none
    for info, end in directory:
        if has_checksums and info.compress_type == zipfile.ZIP_STORED:
            payload, crc = _zip_payload(archive, info, end), 0
            for piece in payload.pieces():
                crc = zlib.crc32(piece, crc)
            if crc != info.CRC:
                raise wrong_checksum(payload.name)


def _zip_payload(archive: Storage, info: zipfile.ZipInfo, end: int) -> Storage:
    start = info.header_offset + _LOCAL_HEADER.size
    if start <= end:
        signature, name_size, extra_size = _LOCAL_HEADER.unpack(archive.read(info.header_offset, _LOCAL_HEADER.size))
        start += name_size + extra_size
        if signature == b"PK\x03\x04" and start + info.compress_size <= end:
            return _slice(archive, info.filename, start, info.compress_size)
    raise _damaged(archive, f"{info.filename} is not where the directory says, or overlaps the next member")


def _unpacked(packed: Storage, info: zipfile.ZipInfo, spool: Spool, allowance: Allowance) -> Storage:
    if info.flag_bits & _ENCRYPTED:
        raise UnsupportedError("is encrypted; unpack the archive with its password first", packed.name)
    if info.compress_type == zipfile.ZIP_STORED:
        if info.file_size != packed.size:
            raise _damaged(packed, f"{packed.size} stored bytes are listed as {info.file_size}")
        return packed
    if info.compress_type not in ZIP_METHODS:
        problem = f"is compressed by zip method {info.compress_type}, which is not read; unpack the archive first"
        raise UnsupportedError(problem, packed.name)
    return UnpackedMember(packed, info, spool, allowance)
