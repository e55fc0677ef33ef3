"""From what a user passes as a source to a file or a folder."""

from __future__ import annotations

import contextlib
import io
import os
import re
import stat
from collections.abc import Hashable, Mapping
from typing import IO, Any, NamedTuple, TypeAlias

from .. import _core
from .._addresses import address_of, shown
from .._errors import FormatError, listing
from .folders import ON_WINDOWS, Folder, LocalFolder, OpenFiles, is_url
from .sniff import PROGRAMS, kind_in
from .storage import READ_FLAGS, FileStorage, MemoryStorage, SlicedStorage, Storage, local_identities
from .writing.switching import undo_interrupted_saves

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | bytes | bytearray | memoryview | IO[bytes] | io.IOBase

# What a prefix such as out/model stands for, most telling first.
_PREFIX_SUFFIXES = (
    (".pdmodel", ".json"),
    (".pdiparams",),
    (".pdparams",),
    (".nb",),
    (".safetensors",),
    (".index.json",),
)


class File(NamedTuple):
    """One file, and where its neighbours are if it has any."""

    storage: Storage
    folder: Folder | None = None
    name: str = ""

    @classmethod
    def inside(cls, folder: Folder, name: str) -> File:
        parent, _, base = name.rpartition("/")
        return cls(folder.open(name), folder.subfolder(parent) if parent else folder, base)


def resolve(source: Source, opened: OpenFiles, role: str = "source") -> File | Folder:
    if isinstance(source, str | os.PathLike):
        address = address_of(source)
        return _resolve_url(address, opened) if is_url(address) else _resolve_path(address, opened)
    try:
        buffer = memoryview(source)  # type: ignore[arg-type]
    except TypeError:
        if not hasattr(source, "read") or isinstance(source, Mapping):  # an open Model has a read of its own
            raise TypeError(f"{role} must be a path, bytes or a binary file, not {type(source).__name__}") from None
        return File(_file_object_storage(source, opened))
    return File(opened.keep(MemoryStorage(buffer, f"<{role} in memory>")))


def _resolve_url(url: str, opened: OpenFiles) -> File | Folder:
    from urllib.parse import unquote

    from .remote.files import folder_at_url, resolve_url
    from .remote.web import is_web

    try:
        found = resolve_url(url, opened)
    except (FileNotFoundError, PermissionError):  # some buckets answer the second for a name that they lack
        parent, _, prefix = url.rpartition("/")
        if "?" not in url and not parent.endswith("/") and not re.search("://.*::[^]]*$", url):
            folder = folder_at_url(parent + "/", opened)
            if name := _complete_prefix(folder, unquote(prefix) if is_web(url) else prefix):
                return File.inside(folder, name)
        raise
    return found if isinstance(found, Folder) else File(*found)


def _resolve_path(path: str, opened: OpenFiles) -> File | Folder:
    undo_interrupted_saves(path)
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        parent, prefix = os.path.split(path)
        if name := _complete_prefix(folder := LocalFolder(parent, opened), prefix):
            return File.inside(folder, name)
        raise
    if stat.S_ISDIR(mode):
        return LocalFolder(path, opened)
    if stat.S_ISREG(mode):
        parent, name = os.path.split(path)
        return File(opened.open(path), LocalFolder(parent, opened), name)
    if not stat.S_ISFIFO(mode):
        raise FormatError("is a device or a socket; give a file, a folder or a pipe", path)
    with open(path, "rb") as pipe:
        return File(opened.keep(MemoryStorage(pipe.read(), path)))


def identities_of(address: str) -> list[Hashable]:
    """Those that a storage of this file would have."""
    if not is_url(address):
        return local_identities(address)
    from .remote.files import identities_at

    return [shown(address), *identities_at(address)]


def _complete_prefix(folder: Folder, prefix: str) -> str | None:
    for suffixes in _PREFIX_SUFFIXES:
        found = [prefix + suffix for suffix in suffixes if folder.has(prefix + suffix)]
        if found and suffixes is _PREFIX_SUFFIXES[0]:  # model.json may as well be a config
            found = [name for name in found if name.endswith(".pdmodel") or kind_in(folder, name) in PROGRAMS]
        if len(found) > 1:
            problem = f"is the prefix of several programs: {listing(found)}; give one of them"
            raise FormatError(problem, folder.path(prefix))
        if found:
            return found[0]
    return None


def stream_name(file: Any) -> str:
    name = getattr(file, "name", None)
    return name if isinstance(name, str) and name else "<stream>"


def require_binary(file: Any) -> None:
    if isinstance(file, io.TextIOBase):
        raise TypeError(f"{stream_name(file)} is open in text mode; open it in binary mode ('rb' or 'wb')")


def regular_descriptor(file: Any) -> int | None:
    """The descriptor, if the stream's bytes are those of a regular file. A gzip stream, say, has other bytes."""
    raw = getattr(file, "raw", file)
    return raw.fileno() if isinstance(raw, io.FileIO) and stat.S_ISREG(os.fstat(raw.fileno()).st_mode) else None


def _file_object_storage(file: Any, opened: OpenFiles) -> Storage:
    """The bytes from the current position on. The position stays where it is."""
    require_binary(file)
    name, descriptor = stream_name(file), regular_descriptor(file)
    if isinstance(file, io.BytesIO) and file.tell() >= file.getbuffer().nbytes > 0:
        raise FormatError("the stream is at its end; call seek(0) first", name)
    own = None if descriptor is None or not file.readable() else _own_descriptor(file, descriptor)
    if own is None:
        return opened.keep(MemoryStorage(_rest_of(file), name))
    whole = opened.keep(FileStorage(own, name, mmap=opened.mmap))
    start = min(file.tell(), whole.size)
    return SlicedStorage(whole, start, whole.size - start, name)


def _own_descriptor(file: Any, descriptor: int) -> _core.Descriptor | None:
    """A duplicate shares its position with the original, and on Windows even a read at an offset moves that."""
    file.flush()
    if not ON_WINDOWS:
        return _core.Descriptor(os.dup(descriptor))
    with contextlib.suppress(OSError):
        again = _core.Descriptor(os.open(stream_name(file), READ_FLAGS))
        if os.path.sameopenfile(again.number, descriptor):
            return again
    return None


def _rest_of(file: Any) -> Any:
    start = file.tell() if hasattr(file, "seekable") and file.seekable() else None
    data = file.read()
    if start is not None:
        with contextlib.suppress(OSError):  # gzip over a pipe claims to be seekable
            file.seek(start)
    return data
