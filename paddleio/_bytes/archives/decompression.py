"""Compressed bytes as a storage. They are unpacked into memory, or past a size into a nameless temporary file."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import io
import itertools
import lzma
import os
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ... import _core
from ..._errors import FETCH_AGAIN, FormatError, TruncatedError
from ..allowance import TEXT_BYTES_PER_PART, Allowance, Expanded, charge
from ..sniff import HEAD_SIZE, PROGRAMS, Kind, identify
from ..storage import Bytes, CoreSource, FileStorage, MemoryStorage, SlicedStorage, Storage, StorageFile

MAX_BYTES_IN_MEMORY = 32 << 20  # of one archive
MAX_LZMA_MEMORY = 1 << 30

_PIECE_BYTES = 256 << 10
_LEAST_START = 4 << 10
_PARSED_WHOLE = PROGRAMS | {Kind.SHARD_INDEX, Kind.JSON}

_Opener = Callable[[Any], io.BufferedIOBase]


class Spool:
    """Keeps what one archive unpacks to, until its model is closed."""

    def __init__(self, archive: Storage) -> None:
        self.lock = threading.Lock()  # on Windows even a read at an offset moves the position that `keep` writes at
        self._room = MAX_BYTES_IN_MEMORY
        self._files: dict[int, _core.Descriptor] = {}  # by process, since a fork must not write to its parent's
        self._kept: list[Storage] = []
        if archive.dependents is not None:
            archive.dependents.append(self)

    def keep(self, pieces: Iterator[bytes], name: str) -> Storage:
        held: list[bytes] = []
        for piece in pieces:
            held.append(piece)
            self._room -= len(piece)
            if self._room < 0:
                self._room += sum(map(len, held))
                return self._on_disk(itertools.chain(held, pieces), name)
        self._kept.append(MemoryStorage(b"".join(held), name))
        return self._kept[-1]

    def _on_disk(self, pieces: Iterator[bytes], name: str) -> Storage:
        if os.getpid() not in self._files:
            with tempfile.TemporaryFile() as nameless:
                self._files[os.getpid()] = _core.Descriptor(os.dup(nameless.fileno()))
        descriptor = self._files[os.getpid()]
        try:
            with open(descriptor.number, "ab", closefd=False) as file:
                start = file.tell()
                file.writelines(pieces)
        except OSError as error:
            error.filename = error.filename or tempfile.gettempdir()  # a full disk names nothing
            raise
        self._kept.append(whole := FileStorage(descriptor, name, mmap=False))
        return SlicedStorage(whole, start, whole.size - start, name)

    def close(self) -> None:
        self._files.clear()
        while self._kept:
            self._kept.pop().close()


def wrong_checksum(file: str) -> FormatError:
    return FormatError(f"the checksum is wrong, so the file is damaged; {FETCH_AGAIN}", file)


@contextlib.contextmanager
def _our_errors(packed: Storage) -> Iterator[None]:
    try:
        yield
    except EOFError:
        problem = f"the compressed data ends early; the file is cut short: {FETCH_AGAIN}"
        raise TruncatedError(problem, packed.name, offset=packed.size) from None
    except zipfile.BadZipFile:
        raise wrong_checksum(packed.name) from None
    except (zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):  # gzip and bz2 report bad data as an OSError without a number
            raise
        if not str(error).startswith("Not a gzipped file"):  # bytes after the end, which the gzip program ignores too
            raise FormatError(f"the compressed data is damaged ({error}); {FETCH_AGAIN}", packed.name) from None


def _open_xz(file: Any) -> io.BufferedIOBase:
    lzma.LZMADecompressor(memlimit=MAX_LZMA_MEMORY).decompress(file.read(2048), 1)  # lzma.open takes no limit
    file.seek(0)
    return lzma.open(file)


def _open_zip_lzma(file: Any) -> io.BufferedIOBase:
    properties = file.read(9)[4:]
    if len(properties) < 5:
        raise EOFError
    lzma.LZMADecompressor(lzma.FORMAT_ALONE, MAX_LZMA_MEMORY).decompress(properties + b"\xff" * 8)  # checks them
    bits, dictionary = properties[0], int.from_bytes(properties[1:], "little")
    settings = {"id": lzma.FILTER_LZMA1, "lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45, "dict_size": dictionary}
    return lzma.open(file, format=lzma.FORMAT_RAW, filters=[settings])


_STREAM_OPENERS: dict[bytes, _Opener] = {b"\x1f": gzip.open, b"B": bz2.open, b"\xfd": _open_xz}
# zipfile puts no bound on what a step of these two expands to.
_MEMBER_OPENERS: dict[int, _Opener] = {zipfile.ZIP_BZIP2: bz2.open, zipfile.ZIP_LZMA: _open_zip_lzma}
ZIP_METHODS = (zipfile.ZIP_DEFLATED, *_MEMBER_OPENERS)


class UnpackedStream(Expanded):
    """A gzip, bzip2 or xz file. Only decompressing it tells its size, and whether it is whole."""

    def __init__(self, packed: Storage, allowance: Allowance) -> None:
        self.allowance, self.charged, self.dependents = allowance, {}, packed.dependents
        self.name, self.size = packed.name, 0
        self._kept = Spool(packed).keep(self._pieces(packed), self.name)

    def _pieces(self, packed: Storage) -> Iterator[bytes]:
        head, is_parsed_whole = b"", False
        with _our_errors(packed), _STREAM_OPENERS[packed.head(1)](StorageFile(packed)) as stream:
            while piece := stream.read1(_PIECE_BYTES):
                if len(head) < HEAD_SIZE:
                    head += piece[: HEAD_SIZE - len(head)]
                    is_parsed_whole = identify(head) in _PARSED_WHOLE
                self.allowance.expand(len(piece))
                self.size += len(piece)
                if is_parsed_whole:
                    charge(self, self.size // TEXT_BYTES_PER_PART)
                yield piece

    def read(self, offset: int, size: int) -> Bytes:
        return self._kept.read(offset, size)

    def lend(self) -> tuple[CoreSource, int] | None:
        return self._kept.lend()


class UnpackedMember(Expanded):
    """A member of a zip file. While only its start is asked for, the rest stays packed."""

    def __init__(self, packed: Storage, info: zipfile.ZipInfo, spool: Spool, allowance: Allowance) -> None:
        self.allowance, self.charged, self.dependents = allowance, {}, packed.dependents
        self.name, self.size = packed.name, info.file_size
        self._packed, self._info, self._spool = packed, info, spool
        self._kept: Storage | None = None

    def _pieces(self, size: int) -> Iterator[bytes]:
        file: Any = StorageFile(self._packed)
        opener, crc, left = _MEMBER_OPENERS.get(self._info.compress_type), 0, size
        with _our_errors(self._packed), opener(file) if opener else zipfile.ZipExtFile(file, "r", self._info) as stream:
            while left and (piece := stream.read(min(left, _PIECE_BYTES))):
                left -= len(piece)
                crc = zlib.crc32(piece, crc) if opener else crc
                yield piece
        if left:
            raise FormatError(f"holds fewer than the {self.size} bytes that it should; {FETCH_AGAIN}", self.name)
        if opener and size == self.size and crc != self._info.CRC:
            raise wrong_checksum(self.name)

    def read(self, offset: int, size: int) -> Bytes:
        with self._spool.lock:
            if self._kept is None or offset + size > self._kept.size:
                start = max(4 * (offset + size), _LEAST_START)  # so that all starts together stay below a sixth
                self._kept = self._spool.keep(self._pieces(start if start < self.size // 8 else self.size), self.name)
            return self._kept.read(offset, size)
