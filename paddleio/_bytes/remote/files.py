"""Files and folders behind an fsspec URL, read by ranges."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
import urllib.parse
from collections.abc import Callable, Hashable
from typing import Any

from ..._addresses import shown
from ..folders import MAX_FILES, Folder, OpenFiles
from ..storage import Bytes, Storage, local_identities
from ..writing.scratch import is_scratch
from . import web
from .journal import Journal, read_journal
from .ranges import TAG_KEYS, Ranges, ranges_of, version_in
from .requests import file_system, protocols_of, request

_BLOCK_BYTES = 16 << 10  # the least that a request asks for
_SMALL_FILE_BYTES = 32 << 20  # arrives whole sooner than its hundreds of headers would one by one
_MOST_NEIGHBOURS = 50  # each costs a request


class RemoteStorage(Storage):
    parallel_reads = 8

    def __init__(self, system: Any, path: str, name: str, details: dict[str, Any], url: str) -> None:
        """`url` leads to the same file system, for a forked process, which needs connections of its own."""
        self._ranges = {os.getpid(): ranges_of(system, path, details)}
        self._reconnect: Callable[[], Ranges] = lambda: ranges_of(file_system(url)[0], path, details)
        self._url, self._path = url, path
        self._block = (0, b"")  # the last small read, and where it starts
        self._start: bytes | None = None  # the first block, where no tag tells versions apart; a date is in seconds
        self._has_tag = any(map(details.get, TAG_KEYS))
        self.name = name
        self.version = version_in(details)
        self.size = details.get("size") or 0
        if not self.size:  # a server need not say
            self._block = (0, request(name, lambda: system.cat_file(path)))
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

    def identities(self) -> list[Hashable]:
        return [self.name, *identities_at(self._url, self._path)]

    def confirm(self) -> None:
        if self._start is not None and len(self._block[1]) < self.size:
            self._fetch(0, len(self._start))

    def _fetch(self, offset: int, size: int) -> tuple[int, bytes]:
        ranges = self._ranges.get(os.getpid()) or self._ranges.setdefault(os.getpid(), self._reconnect())
        try:
            data = request(self.name, lambda: ranges.fetch(offset, offset + size))
        except OSError as error:
            if error.errno in (errno.ESTALE, errno.ENOENT):  # never to be taken for a file that was not there
                raise self._changed() from None
            raise
        if len(data) == self.size:  # also the answer of a server that ignores ranges
            offset = 0
        elif len(data) < size:
            raise self.failure(EOFError())
        elif len(data) > size:
            raise self._changed()
        if not offset and not self._has_tag:
            self._start = self._start or data[:_BLOCK_BYTES]
            if not data.startswith(self._start):
                raise self._changed()
        return offset, data

    def close(self) -> None:
        self._block, self._start = (0, b""), None


class RemoteFolder(Folder):
    """A file is absent only if the server says so. Any other failure is an error, since it would change the result."""

    def __init__(self, system: Any, path: str, name: str, url: str, opened: OpenFiles, *, must_list: bool) -> None:
        """Without `must_list`, a folder that may not be listed shows no files, and they are asked for by name."""
        self._system, self._url, self._opened, self._must_list = system, url, opened, must_list
        self._path = path.rstrip("/")
        self._prefix = self._path + "/" if path else ""  # the root of an archive has no name
        self._is_http = web.is_web(path)
        self._listing: dict[str, bool] | None = None
        self._refusal: PermissionError | None = None
        self._storages: dict[str, Storage | None] = {}
        self.name = name if name.endswith("://") else name.rstrip("/")

    def path(self, name: str) -> str:
        outer, archive = _split_chain(self.name)
        return f"{outer.removesuffix('/')}/{name}{archive}"

    def _inside(self, name: str) -> str:
        return self._prefix + (urllib.parse.quote(name) if self._is_http else name)

    @functools.cached_property
    def _journal(self) -> Journal:
        """The unfinished changes of a save. Its scratch files keep their whole paths, for the sake of sub-folders."""
        journal = {} if self._is_http else read_journal(self._system, self._prefix, self.name)
        return {name: scratch and self._prefix + scratch for name, scratch in journal.items()}

    def _entries(self) -> dict[str, bool]:
        """Whether each is a folder. Over HTTP they are the links of an index page, if there is one."""
        if self._listing is None:
            found, path = [], self._prefix if self._is_http else self._path or self._prefix
            try:
                found = request(self.name, lambda: self._system.ls(path, detail=True))
            except PermissionError as refusal:
                self._refusal = refusal
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.EINVAL):  # the second: a server that has no such pages
                    raise
            prefix = self._prefix.lstrip("/")
            paths = {item["name"].strip("/"): item["type"] == "directory" for item in found}
            names = {each[len(prefix) :]: kind for each, kind in paths.items() if each.startswith(prefix)}
            if self._is_http:
                names = {web.linked_name(link): kind for link, kind in names.items()}
            for name, scratch in self._journal.items():
                if scratch:
                    names[name.partition("/")[0]] = "/" in name
                else:
                    names.pop(name, None)
            self._listing = {
                name: kind
                for name, kind in names.items()
                if name.strip(".") and "/" not in name and not is_scratch(name)
            }
        return self._listing

    def files(self, most: int = MAX_FILES) -> list[str]:
        names = sorted(name for name, is_folder in self._entries().items() if not is_folder)
        if self._refusal and self._must_list:
            raise self._refusal
        return [] if most < MAX_FILES and len(names) > _MOST_NEIGHBOURS else names[: most + 1]

    def subfolders(self) -> list[str]:
        return sorted(name for name, is_folder in self._entries().items() if is_folder)

    def subfolder(self, name: str) -> Folder:
        must_list = self._must_list and not self._refusal
        folder = RemoteFolder(
            self._system, self._inside(name), self.path(name), self._url, self._opened, must_list=must_list
        )
        if inside := {key[len(name) + 1 :]: path for key, path in self._journal.items() if key.startswith(name + "/")}:
            folder._journal = inside
        return folder

    @functools.cached_property
    def _hides_absence(self) -> bool:
        """A bucket that may not be listed answers "forbidden" for a file that it does not have."""
        with contextlib.suppress(FileNotFoundError):
            try:
                request(self.name, lambda: self._system.info(self._inside(f"absent-{os.urandom(8).hex()}")))
            except PermissionError:
                return True
        return False

    def open_at(self, path: str, name: str) -> Storage | None:
        """The file that has this path and is called `name` here, or None for a folder."""
        if name in self._journal:
            if (scratch := self._journal[name]) is None:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path(name))
            with contextlib.suppress(FileNotFoundError):  # then it has been moved into place
                return _open_file(self._system, scratch, self.path(name), self._url, self._opened)
        return _open_file(self._system, path, self.path(name), self._url, self._opened)

    def _storage(self, name: str) -> Storage | None:
        if name not in self._storages and ".." not in name.split("/"):
            try:
                found = self.open_at(self._inside(name), name)
            except FileNotFoundError:
                if name in (self._listing or ()):
                    raise
                found = None
            except PermissionError:
                if name in self._entries() or not self._hides_absence:
                    raise
                found = None
            self._storages[name] = found
        return self._storages.get(name)

    def has(self, name: str) -> bool:
        return self._storage(name) is not None

    def open(self, name: str) -> Storage:
        if (storage := self._storage(name)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path(name))
        return storage


def _open_file(system: Any, path: str, name: str, url: str, opened: OpenFiles) -> Storage | None:
    """None for a folder."""
    details = request(name, lambda: system.info(path))
    redirected_to_folder = re.fullmatch("[^?]*/", str(details.get("url", "")))
    if details["type"] == "directory" or redirected_to_folder:
        return None
    return opened.keep(RemoteStorage(system, path, name, details, url))


def identities_at(url: str, path: str | None = None) -> list[Hashable]:
    """Of the file at `url`, or of that at `path` in its file system. A member of an archive goes by the archive."""
    if web.is_web(innermost := url if web.is_web(url) else url.rpartition("::")[2]):
        return []  # nothing is written there
    system, own_path = file_system(innermost)
    if path is None or _split_chain(url)[1]:
        path = own_path
    if "file" in protocols_of(system):
        return local_identities(path)
    return [(type(system), repr(system.storage_options), path.strip("/"))]


def folder_at_url(url: str, opened: OpenFiles) -> Folder:
    """It need not exist, nor allow listing."""
    return RemoteFolder(*file_system(url), shown(url), url, opened, must_list=False)


def resolve_url(url: str, opened: OpenFiles) -> Folder | tuple[Storage, Folder | None, str]:
    """A folder, or a file with its folder and its name there."""
    system, path = file_system(url)
    name, as_folder = shown(url), functools.partial(RemoteFolder, system, url=url, opened=opened)
    parent, slash, base = path.rpartition("/")
    if "?" in path:  # a signature is good for one file only
        if storage := _open_file(system, path, name, url, opened):
            return storage, None, ""
    elif base and not url.endswith("/") and (slash or "::" in url) and not parent.endswith(":/"):
        outer, archive = _split_chain(name)
        folder = as_folder(parent or slash, outer[: outer.rindex("/") + 1] + archive, must_list=False)
        base = urllib.parse.unquote(base) if web.is_web(path) else base
        if storage := folder.open_at(path, base):
            return storage, folder, base
    return as_folder(path, name, must_list=True)


def _split_chain(url: str) -> tuple[str, str]:
    """A chained URL, such as zip://member::s3://bucket/a.zip, has the archive last."""
    chained = re.fullmatch(r"(?s)([\w+.-]+://[^\[]*?)(::.*)", url)
    return (chained[1], chained[2]) if chained else (url, "")
