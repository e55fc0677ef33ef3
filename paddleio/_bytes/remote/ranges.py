"""Fetching ranges of one version of a remote file. A reader raises ESTALE once another has taken its place."""

from __future__ import annotations

import contextlib
import errno
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any

from .requests import protocols_of

TAG_KEYS = ("ETag", "etag", "generation", "blob_id")
_VERSION_KEYS = (*TAG_KEYS, "LastModified", "Last-Modified", "last_modified", "mtime", "modify", "created")
WHOLE_COPIES = {"simplecache", "filecache"}
_turns: weakref.WeakValueDictionary[int, threading.Lock] = weakref.WeakValueDictionary()  # by the id of a file system


def version_in(details: Mapping[str, Any]) -> str:
    return next((str(details[key]) for key in _VERSION_KEYS if details.get(key)), "")


def _expect(same: bool) -> None:
    if not same:
        raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))


class Ranges:
    """For any backend: a range counts if the file is still the same afterwards."""

    def __init__(self, system: Any, path: str, details: Mapping[str, Any]) -> None:
        self._system, self._path, self._details = system, path, details
        self._size = details.get("size") or 0
        self._lock = _turns.setdefault(id(system), threading.Lock())

    def fetch(self, start: int, end: int) -> bytes:
        """The range, or else the whole file."""
        with self._turn():
            data: bytes = self._system.cat_file(self._path, start=start, end=end)
            if not WHOLE_COPIES.intersection(protocols_of(self._system)):
                self._system.invalidate_cache()
                self._expect_same(self._system.info(self._path))
        return data

    def _turn(self) -> contextlib.AbstractContextManager[object]:
        """FTP and its like have one connection, and an archive has one position."""
        if self._system.async_impl or "hf" in protocols_of(self._system):
            return contextlib.nullcontext()
        return self._lock

    def _expect_same(self, details: Mapping[str, Any]) -> None:
        _expect((details.get("size"), version_in(details)) == (self._size, version_in(self._details)))


class _S3Ranges(Ranges):
    """An open file of s3fs asks for the version that it was opened at, which saves looking again."""

    def __init__(self, system: Any, path: str, details: Mapping[str, Any]) -> None:
        super().__init__(system, path, details)
        self._idle: list[Any] = []

    def fetch(self, start: int, end: int) -> bytes:
        try:
            file = self._idle.pop()
        except IndexError:
            file = self._system.open(self._path, "rb", cache_type="none")
            self._expect_same(file.details)
        file.seek(start)
        data: bytes = file.read(end - start)
        self._idle.append(file)
        return data


class _CodedRangeError(Exception):
    """The server compresses whatever it is told, so only the whole can be decoded."""


class _WebRanges(Ranges):
    """Many servers ignore conditions, so each answer is also compared with what was opened."""

    def fetch(self, start: int, end: int) -> bytes:
        async def check(answer: Any) -> None:
            if answer.status == 206 and answer.headers.get("Content-Encoding", "identity") != "identity":
                answer.close()
                raise _CodedRangeError
            if answer.ok:
                try:
                    self._expect_same_answer(answer.headers, start if answer.status == 206 else None)
                except OSError:
                    answer.close()
                    raise

        headers = dict(self._system.kwargs["headers"])
        if (tag := self._details.get("ETag", "")).startswith('"'):  # a weak one never matches
            headers["If-Match"] = tag
        try:
            data: bytes = self._system.cat_file(self._path, start, end, headers=headers, raise_for_status=check)
        except _CodedRangeError:
            data = self._system.cat_file(self._path, headers=headers, raise_for_status=check)
        return data

    def _expect_same_answer(self, headers: Mapping[str, str], start: int | None) -> None:
        if key := next((key for key in ("ETag", "Last-Modified") if key in headers and key in self._details), None):
            _expect(headers[key].removeprefix("W/") == self._details[key].removeprefix("W/"))
        if start is None:
            _expect("Content-Encoding" in headers or int(headers.get("Content-Length", self._size)) == self._size)
        elif span := headers.get("Content-Range"):
            _expect(span.rpartition("/")[2] in ("*", str(self._size)))
            if not span.startswith(f"bytes {start}-"):
                raise ValueError(f"the server sent {span} when asked for those from {start}")


def ranges_of(system: Any, path: str, details: Mapping[str, Any]) -> Ranges:
    protocols = protocols_of(system)
    kind = _WebRanges if "http" in protocols else _S3Ranges if "s3" in protocols else Ranges
    return kind(system, path, details)
