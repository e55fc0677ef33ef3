"""Bytes with a name and a size, wherever they lie: in a file, in memory, or inside other bytes."""

from __future__ import annotations

import contextlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._dtypes import Array
from .._errors import FormatError, TruncatedError

Bytes: TypeAlias = bytes | memoryview
CoreSource: TypeAlias = _core.Descriptor | Array

PIECE_BYTES = 16 << 20  # that a job on data of any size holds at a time
READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def local_identities(path: str) -> list[Hashable]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [(status.st_dev, status.st_ino)]


class Storage(ABC):
    """Callers check offsets and sizes against `size`; a short read here means that the file has shrunk."""

    name: str  # for messages
    size: int
    version = ""  # changes when the file does, if its file system tells
    parallel_reads = 1  # more, if each read mostly waits and they may come in any order
    dependents: list[Any] | None = None  # what is closed with it and the other files of its model

    @abstractmethod
    def read(self, offset: int, size: int) -> Bytes: ...

    def mapped(self) -> Array | None:
        """All the bytes as a read-only uint8 array, if that takes no copy."""
        return None

    def lend(self) -> tuple[CoreSource, int] | None:
        """Something that the core can read by itself, and where these bytes start in it."""
        return None

    def confirm(self) -> None:  # noqa: B027
        """After many reads, raise if they may have been of two versions."""

    def identities(self) -> list[Hashable]:
        """Those of the file that holds the bytes. They are the same however its address is spelt."""
        return []

    def close(self) -> None:  # noqa: B027
        """Let go of the source. Views and reads under way keep what they need."""

    def head(self, size: int) -> bytes:
        return bytes(self.read(0, min(size, self.size)))

    def read_all(self) -> Bytes:
        return self.read(0, self.size)

    def pieces(self) -> Iterator[Bytes]:
        return (self.read(at, min(PIECE_BYTES, self.size - at)) for at in range(0, self.size, PIECE_BYTES))

    def failure(self, error: EOFError | OSError, tensor: str | None = None) -> Exception:
        """What to raise for a failed read."""
        if isinstance(error, OSError):
            return OSError(error.errno, error.strerror, self.name)
        problem = f"the file had {self.size} bytes when it was opened and has since been cut short; open it again"
        return TruncatedError(problem, self.name, tensor)

    def _changed(self) -> FormatError:
        return FormatError("the file has changed since it was opened; open it again", self.name)

    def _closed(self) -> ValueError:
        return ValueError(f"{self.name} has been closed")


class MemoryStorage(Storage):
    def __init__(self, buffer: Any, name: str) -> None:
        view = memoryview(buffer)
        self._bytes: Array | None = np.frombuffer(view.toreadonly() if view.c_contiguous else bytes(view), np.uint8)
        self.name = name
        self.size = view.nbytes

    def read(self, offset: int, size: int) -> Bytes:
        return self.mapped().data[offset : offset + size]

    def mapped(self) -> Array:
        if (data := self._bytes) is None:
            raise self._closed()
        return data

    def lend(self) -> tuple[CoreSource, int]:
        return self.mapped(), 0

    def close(self) -> None:
        self._bytes = None


class SlicedStorage(Storage):
    """A stretch of another storage, such as a member of a tar file."""

    def __init__(self, whole: Storage, start: int, size: int, name: str) -> None:
        self._whole = whole
        self._start = start
        self.size = size
        self.name = name
        self.parallel_reads = whole.parallel_reads
        self.dependents = whole.dependents

    def read(self, offset: int, size: int) -> Bytes:
        return self._whole.read(self._start + offset, size)

    def mapped(self) -> Array | None:
        data = self._whole.mapped()
        return None if data is None else data[self._start : self._start + self.size]

    def lend(self) -> tuple[CoreSource, int] | None:
        lent = self._whole.lend()
        return lent and (lent[0], lent[1] + self._start)

    def confirm(self) -> None:
        self._whole.confirm()


class FileStorage(Storage):
    """A regular file. Copies are read with pread, which survives a shrinking file; only views use the mapping."""

    before_read: Callable[[int, int, int], None] | None = None  # is given the descriptor, the offset and the size

    def __init__(self, file: _core.Descriptor, name: str, *, mmap: bool) -> None:
        self._file: _core.Descriptor | None = file
        self._status = os.fstat(file.number)
        self._may_map = mmap
        self._map: Array | None = None
        self._reopen_path: str | None = None
        self.name = name
        self.size = self._status.st_size
        self.version = str(self._status.st_mtime_ns)

    @classmethod
    def open(cls, path: str, *, mmap: bool) -> FileStorage:
        return cls(_core.Descriptor(os.open(path, READ_FLAGS)), path, mmap=mmap)

    def identities(self) -> list[Hashable]:
        return [(self._status.st_dev, self._status.st_ino)]

    def release_descriptor(self) -> None:
        """From now on open the file for each read: descriptors are scarce. Only a mapping outlives a replaced file."""
        self.mapped()
        self._reopen_path = os.path.abspath(self.name)
        self._file = None

    def _source(self) -> CoreSource:
        file, data, path = self._file, self._map, self._reopen_path
        if file is not None:
            return file
        if path is None:
            raise self._closed()
        with contextlib.suppress(FileNotFoundError):
            file = _core.Descriptor(os.open(path, READ_FLAGS))
            if os.path.samestat(os.fstat(file.number), self._status):
                return file
        if data is None:
            raise FormatError("the file has been replaced or removed since it was opened; open it again", self.name)
        return data

    def read(self, offset: int, size: int) -> Bytes:
        source = self._source()
        if isinstance(source, np.ndarray):
            return source.data[offset : offset + size]
        if self.before_read:
            self.before_read(source.number, offset, size)
        try:
            return source.read(offset, size)
        except (EOFError, OSError) as error:
            raise self.failure(error) from None

    def mapped(self) -> Array | None:
        file, data = self._source() if self._may_map else None, self._map
        if not isinstance(file, _core.Descriptor):
            return data
        if os.fstat(file.number).st_size < self.size:  # touching the lost pages would kill the process
            return None
        if data is None:
            try:
                self._map = data = np.frombuffer(memoryview(_core.FileMap(file, self.size)), np.uint8)
            except OSError:  # some network and FUSE file systems cannot map
                self._may_map = False
        return data

    def lend(self) -> tuple[CoreSource, int]:
        source = self._source()
        if isinstance(source, _core.Descriptor):
            now = os.fstat(source.number)
            if now.st_mtime_ns != self._status.st_mtime_ns and now.st_size >= self.size:  # else the read will tell
                raise self._changed()  # rewritten in place, so the index may be another file's
        return source, 0

    def close(self) -> None:
        self._reopen_path = self._file = self._map = None


class StorageFile(io.RawIOBase):
    """A storage for the libraries that want a file."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._position = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._storage.size)[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        self._position = position
        return position

    def read(self, size: int = -1, /) -> bytes:
        remaining = self._storage.size - self._position
        size = remaining if size < 0 else min(size, remaining)
        data = self._take(self._position, size) if size > 0 else b""
        self._position += len(data)
        return data

    def _take(self, offset: int, size: int) -> bytes:
        return bytes(self._storage.read(offset, size))
