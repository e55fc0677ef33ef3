"""Single records in and out of streams, which may be pipes and may read or write in short pieces."""

from __future__ import annotations

import contextlib
import errno
import io
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeAlias

import numpy as np

from .. import _core
from .._addresses import address_of
from .._bytes.folders import is_url
from .._bytes.sniff import Kind, identify, kind_of
from .._bytes.sources import PathLike, regular_descriptor, require_binary, stream_name
from .._bytes.storage import PIECE_BYTES, MemoryStorage
from .._dtypes import WIDTHS, Array, Shape
from .._errors import FormatError, UnsupportedError
from .entry import Entry, entry_for, window
from .records import Header, Place, encode_header, only_entry, parse_header
from .values import DenseTensor, SelectedRows, dense_as_stored

Stream: TypeAlias = PathLike | IO[bytes] | io.IOBase

_FIRST_GUESS = 1 << 20  # the most that is allocated on a pipe's word alone


class _Reader:
    """Takes exactly the bytes of each record, so that the stream is left at its end."""

    def __init__(self, file: Any) -> None:
        require_binary(file)
        if not hasattr(file, "read") and not hasattr(file, "readinto"):
            raise TypeError(f"expected a path or a binary file, not {type(file).__name__}; for bytes, use loads")
        self._file = file
        self._name = stream_name(file)
        self._sized = isinstance(file, io.BytesIO) or regular_descriptor(file) is not None
        self._position: int = file.tell() if self._sized else 0
        self._head = b""

    def _fill(self, target: Array) -> int:
        view, done = target.data, 0
        while done < len(view):
            count = self._read_some(view[done:])
            if count is None:
                raise BlockingIOError(errno.EAGAIN, "a record cannot be read from a non-blocking stream", self._name)
            if not count:
                break
            done += count
        self._position += done
        return done

    def _read_some(self, view: memoryview) -> int | None:
        with contextlib.suppress(AttributeError, NotImplementedError):
            return self._file.readinto(view)  # type: ignore[no-any-return]
        data = self._file.read(min(len(view), PIECE_BYTES))
        if data is None:
            return None
        view[: len(data)] = data
        return len(data)

    def _remaining(self) -> int:
        end: int = self._file.seek(0, os.SEEK_END)
        self._file.seek(self._position)
        return max(end - self._position, 0)

    def _take(self, size: int) -> Array:
        """Up to `size` bytes. Memory grows with the bytes that arrive, not with what a header claims."""
        if size > _FIRST_GUESS and self._sized:
            size = capacity = min(size, self._remaining())
        else:
            capacity = min(size, _FIRST_GUESS)
        data = _core.empty((capacity,), np.dtype(np.uint8))
        done = self._fill(data)
        while done == len(data) < size:
            data.resize(min(size, 2 * done), refcheck=False)
            done += self._fill(data[done:])
        return data[:done]

    def _skip(self, size: int) -> None:
        if self._sized:
            self._position = self._file.seek(size, os.SEEK_CUR)
            return
        while size and (count := len(self._take(min(size, _FIRST_GUESS)))):
            size -= count

    def _first_bytes(self, size: int) -> bytes:
        if size > len(self._head):
            self._head += self._take(size - len(self._head)).tobytes()
        return self._head

    def at_end(self) -> bool:
        return not self._first_bytes(1)

    def header(self, tensor: str | None, *, selected_rows: bool = False) -> tuple[Header, Place]:
        place = Place(self._name, tensor, self._position - len(self._head))
        if place.offset == 0 and any(self._first_bytes(4)[:4]):
            raise _not_a_record(identify(self._first_bytes(1024)), self._name)
        try:
            header = parse_header(self._first_bytes, place, selected_rows=selected_rows)
        except FormatError as error:
            if place.offset == 0:  # nothing marks a record's kind, so the caller may have guessed wrong
                other = "a dense record, use read_tensor" if selected_rows else "a SelectedRows, use read_selected_rows"
                error.problem += f"; or, if it is {other}"
            raise
        self._head = b""
        return header, place

    def payload(self, header: Header, place: Place, part: tuple[int, Shape] | None = None) -> Array:
        first, shape = part or (0, header.shape)
        start, width = self._position, WIDTHS[header.code]
        if self._sized and (part or header.nbytes > _FIRST_GUESS) and self._remaining() < header.nbytes:
            raise place.cut_payload(header, self._remaining())
        if first:
            self._skip(first * width)
        data = self._take(header._replace(shape=shape).nbytes)
        if part:
            self._skip(start + header.nbytes - self._position)
        if self._position - start < header.nbytes:
            raise place.cut_payload(header, self._position - start)
        return data.view(header.code.dtype).reshape(shape)


def _not_a_record(kind: Kind, name: str) -> FormatError:
    return FormatError(f"expected a tensor record, but this is {kind.value}", name)


@contextlib.contextmanager
def _reading(file: Stream) -> Iterator[_Reader]:
    if not isinstance(file, str | os.PathLike):
        yield _Reader(file)
    elif is_url(path := address_of(file)):
        raise UnsupportedError("a stream of records must be local; paddleio.open takes a URL", path)
    else:
        with open(path, "rb") as stream:
            yield _Reader(stream)


def read_tensor(file: Stream, *, seek: int | None = None, shape: Iterable[int] | None = None) -> DenseTensor:
    """Read one dense record, and leave the stream at its end.

    With `seek` and `shape`, read only the window that starts `seek` elements into the values. It has no LoD.
    """
    with _reading(file) as reader:
        header, place = reader.header(None)
        part = window(header.code, header.shape, seek, shape, place.file, None)
        return dense_as_stored(reader.payload(header, place, part), () if part else header.lod)


def read_selected_rows(file: Stream) -> SelectedRows:
    """Read one SelectedRows record, and leave the stream at its end."""
    with _reading(file) as reader:
        header, place = reader.header(None, selected_rows=True)
        assert header.rows is not None and header.height is not None
        return SelectedRows(header.rows, header.height, reader.payload(header, place))


def iter_tensors(file: Stream) -> Iterator[DenseTensor]:
    """Every dense record of a stream, one at a time."""
    with _reading(file) as reader:
        number = 0
        while not reader.at_end():
            header, place = reader.header(str(number))
            yield dense_as_stored(reader.payload(header, place), header.lod)
            number += 1


def loads(buffer: Any) -> DenseTensor | SelectedRows:
    """The record that fills a bytes-like object, as a copy."""
    storage = MemoryStorage(buffer, "<bytes>")
    if any(storage.head(4)):
        raise _not_a_record(kind_of(storage), storage.name)
    entry = only_entry(storage, None)
    return entry.record(entry.read("0"))


def write_all(file: Any, data: bytes | Array) -> None:
    """A raw stream may take only part of what it is given."""
    view = memoryview(data) if isinstance(data, bytes) else data.view(np.uint8).data
    while view:
        written = file.write(view)
        if written is None and isinstance(file, io.RawIOBase):
            raise BlockingIOError(errno.EAGAIN, "a record cannot be written to a non-blocking stream")
        view = view[len(view) if written is None else written :]


def write_payload(file: Any, entry: Entry, name: str) -> None:
    """The elements in C order, through a buffer of fixed size."""
    for piece in entry.pieces(name):
        write_all(file, piece)


def write_record(file: Any, entry: Entry, name: str | None, offset: int = 0, align: int = 1) -> int:
    """Write a record that starts at `offset` in its file. Returns the size of its header."""
    header = encode_header(entry, name, offset, align)
    write_all(file, header)
    write_payload(file, entry, name or "the tensor")
    return len(header)


def write_tensor(file: Stream, tensor: Any) -> None:
    """Write an array, either record class or a DLPack tensor as one record. A path is replaced atomically."""
    entry = entry_for(tensor)
    if isinstance(file, str | os.PathLike) and os.path.exists(file) and not os.path.isfile(file):  # a pipe
        with open(file, "wb") as output:
            write_record(output, entry, None)
    elif isinstance(file, str | os.PathLike):
        from .._bytes.writing.staging import Stage  # which a program that only reads need not import

        with Stage() as stage, stage.create(os.fspath(file)) as staged:
            write_record(staged, entry, None)
    else:
        require_binary(file)
        write_record(file, entry, None)


def dumps(tensor: Any) -> bytes:
    """The bytes that `write_tensor` would write."""
    buffer = io.BytesIO()
    write_tensor(buffer, tensor)
    return buffer.getvalue()
