"""Files and folders behind an fsspec URL, read by ranges."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import time
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ._errors import FormatError
from ._extras import require_extra
from ._folders import MAX_FILES, Folder, OpenFiles
from ._storage import Bytes, Storage

T = TypeVar("T")

_ATTEMPTS = 4
_BLOCK_BYTES = 16 << 10  # the least that a request asks for
_SMALL_FILE_BYTES = 32 << 20  # arrives whole sooner than its hundreds of headers would one by one
_MOST_NEIGHBOURS = 50  # each costs a request
_VERSION_KEYS = ("ETag", "etag", "generation", "LastModified", "Last-Modified", "last_modified", "mtime", "created")


def shown(url: str) -> str:
    """For messages, without the password or the signature that a URL may carry."""
    return re.sub(r"(?<=://)[^/@]*:[^/@]*@", "", url).partition("?")[0]


@contextlib.contextmanager
def _as_os_error(url: str) -> Iterator[None]:
    """Each backend has exceptions of its own."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) and error.__cause__ is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), shown(url)) from None
        cause = error.__cause__ if isinstance(error, FileNotFoundError) else error  # HTTP calls every failure that
        code = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT}.get(getattr(cause, "status", 0), errno.EIO)
        reason = getattr(cause, "message", None) or f"{type(cause).__name__}: {cause}".replace(url, shown(url))
        raise OSError(errno.EACCES if isinstance(cause, PermissionError) else code, reason, shown(url)) from error


def request(url: str, call: Callable[[], T]) -> T:
    """Connections drop, so a failure that may pass is tried again."""
    attempt = 0
    while True:
        try:
            with _as_os_error(url):
                return call()
        except OSError as error:
            attempt += 1
            if error.errno != errno.EIO or attempt == _ATTEMPTS:
                raise
        time.sleep(0.05 * 2**attempt)


def file_system(url: str) -> tuple[Any, str]:
    fsspec = require_extra("fsspec", "remote", "a URL")
    system, path = fsspec.core.url_to_fs(url)
    system.invalidate_cache()  # a remembered listing would hide a changed file
    return system, path


class RemoteStorage(Storage):
    parallel_reads = 8

    def __init__(self, system: Any, path: str, url: str, details: dict[str, Any]) -> None:
        self._system, self._path, self._url = system, path, url
        self._block = (0, b"")  # the last small read, and where it starts
        self.name = shown(url)
        self.version = next((str(details[key]) for key in _VERSION_KEYS if details.get(key)), "")
        self.size = details.get("size") or 0
        if not self.size:  # a server need not say
            self._block = (0, request(url, lambda: system.cat_file(path)))
            self.size = len(self._block[1])

    def read(self, offset: int, size: int) -> Bytes:
        start, data = self._block
        if size and not start <= offset <= offset + size <= start + len(data):
            if self.size <= _SMALL_FILE_BYTES and (offset or size > _BLOCK_BYTES):
                start, data = self._fetch(0, self.size)
            else:
                start, data = self._fetch(offset, min(max(size, _BLOCK_BYTES), self.size - offset))
            if len(data) in (self.size, _BLOCK_BYTES):
                self._block = start, data
        return memoryview(data)[offset - start : offset - start + size]

    def _fetch(self, offset: int, size: int) -> tuple[int, bytes]:
        data = request(self._url, lambda: self._system.cat_file(self._path, start=offset, end=offset + size))
        if len(data) == self.size:  # also the answer of a server that ignores ranges
            return 0, data
        if len(data) < size:
            raise self.failure(EOFError())
        if len(data) > size:
            raise FormatError("the file has changed since it was opened; open it again", self.name)
        return offset, data

    def close(self) -> None:
        self._block = (0, b"")


class RemoteFolder(Folder):
    def __init__(self, system: Any, path: str, url: str, opened: OpenFiles) -> None:
        self._system, self._path, self._url, self._opened = system, path.rstrip("/"), url, opened
        self._is_http = path.startswith(("http://", "https://"))
        self._listing: dict[str, bool] | None = None
        self._storages: dict[str, Storage | None] = {}
        self.name = shown(url).rstrip("/")

    def path(self, name: str) -> str:
        return f"{self.name}/{name}"

    def _inside(self, name: str) -> str:
        return f"{self._path}/{urllib.parse.quote(name) if self._is_http else name}"

    def _entries(self) -> dict[str, bool]:
        """Whether each is a folder. Over HTTP they are the links of an index page, if there is one."""
        if self._listing is None:
            try:
                found = request(self._url, lambda: self._system.ls(self._path + "/" * self._is_http, detail=True))
            except (FileNotFoundError, PermissionError):
                found = []
            names = {item["name"].rstrip("/")[len(self._path) + 1 :]: item["type"] == "directory" for item in found}
            if self._is_http:
                names = {urllib.parse.unquote(name): kind for name, kind in names.items() if "?" not in name}
            self._listing = {name: kind for name, kind in names.items() if name.strip(".") and "/" not in name}
        return self._listing

    def files(self, most: int = MAX_FILES) -> list[str]:
        names = sorted(name for name, is_folder in self._entries().items() if not is_folder)
        return [] if most < MAX_FILES and len(names) > _MOST_NEIGHBOURS else names[: most + 1]

    def subfolders(self) -> list[str]:
        return sorted(name for name, is_folder in self._entries().items() if is_folder)

    def subfolder(self, name: str) -> Folder:
        return RemoteFolder(self._system, self._inside(name), self.path(name), self._opened)

    def _storage(self, name: str) -> Storage | None:
        if name not in self._storages:
            self._storages[name] = None
            # A bucket that may not be listed answers "forbidden" for a file that it does not have.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                if ".." not in name.split("/"):
                    self._storages[name] = _open_file(self._system, self._inside(name), self.path(name), self._opened)
        return self._storages[name]

    def has(self, name: str) -> bool:
        return self._storage(name) is not None

    def open(self, name: str) -> Storage:
        if (storage := self._storage(name)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path(name))
        return storage


def _open_file(system: Any, path: str, url: str, opened: OpenFiles) -> Storage | None:
    """None for a folder."""
    details = request(url, lambda: system.info(path))
    if details["type"] == "directory" or str(details.get("url", "")).endswith("/"):
        return None
    return opened.keep(RemoteStorage(system, path, url, details))


def resolve_url(url: str, opened: OpenFiles) -> Folder | tuple[Storage, Folder | None, str]:
    """A folder, or a file with its folder and its name there."""
    system, path = file_system(url)
    storage = None if url.endswith("/") else _open_file(system, path, url, opened)
    if storage is None:
        return RemoteFolder(system, path, url, opened)
    if "?" in url:  # a signature is good for one file only
        return storage, None, ""
    parent, _, name = path.rpartition("/")
    folder = RemoteFolder(system, parent, url.rpartition("/")[0], opened)
    return storage, folder, urllib.parse.unquote(name) if folder._is_http else name
