"""The remote half of an atomic write: files are written locally, uploaded under scratch names, then moved."""

from __future__ import annotations

import contextlib
import errno
import itertools
import json
import os
import posixpath
import tempfile
from typing import Any

from ..._addresses import shown
from ..._errors import UnsupportedError, require_extra
from .journal import JOURNAL_NAME, SCRATCH_PREFIX, Journal, read_journal
from .ranges import WHOLE_COPIES
from .requests import file_system, protocols_of, request
from .web import is_web


class Uploads:
    """All URLs of one save are on one file system. The last file that is added is the head, which names the others."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryDirectory(prefix="paddleio-")
        self._system: Any = None
        self._name = ""  # for messages
        self._local: dict[str, str] = {}  # path to spooled file
        self._changes: Journal = {}  # in whole paths
        self._litter: list[str] = []  # what to remove unless the save gets far enough

    def _path_of(self, url: str) -> str:
        if is_web(url):
            raise UnsupportedError("a plain web server cannot be written to; use an object store's URL", url)
        if "?" in url:
            raise UnsupportedError("a URL with a query cannot be written to; give credentials to fsspec instead", url)
        self._system, path = file_system(url)
        self._name = shown(url)
        return path

    def _add(self, url: str, scratch: str | None = None) -> str:
        path = self._path_of(url)
        with contextlib.suppress(FileNotFoundError, PermissionError):  # writing may be allowed where reading is not
            if request(url, lambda: self._system.info(path))["type"] == "directory":
                raise IsADirectoryError(errno.EISDIR, "is a folder; end the URL with / to save into it", shown(url))
        self._changes.pop(path, None)
        self._changes[path] = scratch or _scratch_beside(path)
        return path

    def local_path(self, url: str) -> str:
        """Where to write what will be uploaded: a new place each time, of which the last counts."""
        local = self._local[self._add(url)] = os.path.join(self._spool.name, os.urandom(8).hex())
        return local

    def adopt(self, url: str, finished_url: str) -> None:
        """For a file that has been uploaded under a scratch name already."""
        self._litter.append(self._path_of(finished_url))
        self._add(url, self._litter[-1])

    def remove(self, url: str) -> None:
        self._changes.setdefault(self._path_of(url), None)

    def commit(self) -> None:
        if not self._changes:
            return
        for path, local in self._local.items():
            self._upload(local, self._changes[path] or "")
        prefix = posixpath.commonpath([posixpath.dirname(path) for path in self._changes]).rstrip("/") + "/"
        journal = {
            path.removeprefix(prefix): scratch and scratch.removeprefix(prefix)
            for path, scratch in self._changes.items()
        }
        other = read_journal(self._system, prefix, self._name)
        if other.keys() & journal.keys():
            self._carry_out(prefix, other, resumed=True)
            self._delete(prefix + JOURNAL_NAME)
            other = {}
        if len(journal) == 1:
            self._carry_out(prefix, journal)
        elif other:  # it is another model's, whose save may be under way
            self._switch(prefix, journal)
        else:
            self._write_journal(prefix, journal)
            self._switch(prefix, journal)
            self._delete(prefix + JOURNAL_NAME)
        self._litter.clear()
        self._forget_cached()

    def _forget_cached(self) -> None:
        """Through a URL such as simplecache::s3://..., the next reader would get its copy of the old file."""
        if WHOLE_COPIES.intersection(protocols_of(self._system)):
            for path in self._changes:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(self._system.storage[-1], self._system.hash_name(path)))

    def discard(self) -> None:
        self._spool.cleanup()
        with contextlib.suppress(Exception):  # the failure that led here is the one to report
            while self._litter:
                with contextlib.suppress(FileNotFoundError):
                    self._system.rm_file(self._litter[-1])  # the journal first: it must not outlast what it names
                self._litter.pop()

    def _upload(self, local: str, scratch: str) -> None:
        # Elsewhere the first part of a path is a bucket, which makedirs would create, and folders need no making.
        if scratch.startswith("/"):
            request(self._name, lambda: self._system.makedirs(posixpath.dirname(scratch), exist_ok=True))
        self._litter.append(scratch)
        request(self._name, lambda: self._system.put_file(local, scratch))

    def _write_journal(self, prefix: str, journal: Journal) -> None:
        with open(local := os.path.join(self._spool.name, "journal"), "w") as file:
            json.dump(journal, file)
        self._upload(local, scratch := _scratch_beside(prefix))
        self._litter.append(prefix + JOURNAL_NAME)
        self._move(scratch, prefix + JOURNAL_NAME)

    def _switch(self, prefix: str, journal: Journal) -> None:
        """The old head goes first, so that programs which know nothing of the journal find no mix either."""
        self._litter.clear()  # from here on the scratch files may be the only copy
        if written := [name for name, scratch in journal.items() if scratch]:
            self._delete(prefix + written[-1])
        self._carry_out(prefix, journal)

    def _carry_out(self, prefix: str, journal: Journal, *, resumed: bool = False) -> None:
        for name, scratch in journal.items():
            if scratch is None:
                self._delete(prefix + name)
        for name, scratch in journal.items():
            if scratch and (not resumed or self._exists(prefix + scratch)):
                self._move(prefix + scratch, prefix + name)

    def _exists(self, path: str) -> bool:
        """fsspec's own takes any failure for "no"."""
        try:
            request(self._name, lambda: self._system.info(path))
        except FileNotFoundError:
            return False
        return True

    def _delete(self, path: str) -> None:
        if self._system.async_impl or self._exists(path):  # FTP refuses a missing file as it does a forbidden one
            with contextlib.suppress(FileNotFoundError):
                request(self._name, lambda: self._system.rm_file(path))

    def _move(self, source: str, target: str) -> None:
        can_rename = type(self._system).mv is not require_extra("fsspec", "remote", "a URL").AbstractFileSystem.mv
        attempts = itertools.count()

        def rename() -> None:
            if not next(attempts) or self._exists(source):  # else only the answer to the last attempt was lost
                self._system.mv(source, target)

        if can_rename:
            request(self._name, rename)
            return
        request(self._name, lambda: self._system.cp_file(source, target))  # mv would take brackets for a pattern
        with contextlib.suppress(FileNotFoundError):
            request(self._name, lambda: self._system.rm_file(source))


def _scratch_beside(path: str) -> str:
    return f"{path.rpartition('/')[0]}/{SCRATCH_PREFIX}{os.urandom(8).hex()}.tmp"
