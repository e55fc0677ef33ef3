"""The remote half of an atomic write: files are written locally, uploaded under temporary names, then moved."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
from typing import Any

from ._errors import UnsupportedError
from ._remote import file_system, request, shown


class Uploads:
    def __init__(self) -> None:
        self._spool = tempfile.TemporaryDirectory(prefix="paddleio-")
        self._files: dict[str, str] = {}  # URL to local path

    def local_path(self, url: str) -> str:
        if url.startswith(("http://", "https://")):
            raise UnsupportedError("a plain web server cannot be written to; use an object store's URL", shown(url))
        file_system(url)  # an unknown protocol should fail before the work, not after it
        return self._files.setdefault(url, os.path.join(self._spool.name, str(len(self._files))))

    def commit(self) -> None:
        moves = []
        with contextlib.ExitStack() as on_failure:
            for url, local in self._files.items():
                system, path = file_system(url)
                parent = path.rpartition("/")[0]
                temporary = f"{parent}/.paddleio-{os.urandom(8).hex()}.tmp"
                on_failure.callback(_remove, system, temporary)
                if not request(url, functools.partial(system.exists, parent)):
                    request(url, functools.partial(system.makedirs, parent, exist_ok=True))
                request(url, functools.partial(system.put_file, local, temporary))
                moves.append((url, functools.partial(system.mv, temporary, path)))
            for url, move in moves:
                request(url, move)
            on_failure.pop_all()

    def discard(self) -> None:
        self._spool.cleanup()


def _remove(system: Any, path: str) -> None:
    with contextlib.suppress(Exception):  # the failure that led here is the one to report
        system.rm_file(path)
