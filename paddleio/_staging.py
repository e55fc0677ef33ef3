"""Atomic writes: every file is written in full beside its target before any is renamed into place."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
import unicodedata
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from ._folders import ON_WINDOWS, is_url

if TYPE_CHECKING:
    from ._uploads import Uploads

_BUFFER_BYTES = 256 << 10


class _CountingFile(io.FileIO):
    on_write: Callable[[int], object] | None = None

    def write(self, data: Any, /) -> int:
        written = super().write(data)
        if self.on_write:
            self.on_write(written)
        return written


class Stage:
    """Leaving the block puts the files in place; an exception removes them and the folders made for them."""

    def __init__(self, *, durable: bool = True, on_write: Callable[[int], object] | None = None) -> None:
        self._durable = durable
        self._on_write = on_write
        self._temporaries: list[str] = []
        self._renames: dict[str, str] = {}  # target to temporary
        self._new_folders: list[str] = []
        self._uploads: Uploads | None = None

    def make_folder(self, path: str) -> None:
        if is_url(path):
            return
        missing = []
        path = os.path.abspath(path)
        while not os.path.isdir(path):
            if os.path.lexists(path):
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
            missing.append(path)
            path = os.path.dirname(path)
        for folder in reversed(missing):
            os.makedirs(folder, exist_ok=True)
            self._new_folders.append(folder)

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        """A new, seekable file that will replace `path`. Creating the same path again discards the first."""
        if is_url(path):
            from ._uploads import Uploads

            self._uploads = self._uploads or Uploads()
            path, self._durable = self._uploads.local_path(path), False
        try:
            old = os.stat(path)
        except FileNotFoundError:
            old = None
        if old and not stat.S_ISREG(old.st_mode):
            code = errno.EISDIR if stat.S_ISDIR(old.st_mode) else errno.EINVAL
            raise OSError(code, "only a regular file can be replaced", path)
        if old and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        target = os.path.realpath(path)  # a link is written through, as open() would
        self.make_folder(os.path.dirname(target))
        temporary = os.path.join(os.path.dirname(target), f".paddleio-{os.urandom(8).hex()}.tmp")
        self._temporaries.append(temporary)
        self._renames[target] = temporary
        mode = stat.S_IMODE(old.st_mode) if old else 0o666
        try:
            raw = _CountingFile(temporary, "x", opener=lambda name, flags: os.open(name, flags, mode))
            raw.on_write = self._on_write
            with io.BufferedWriter(raw, _BUFFER_BYTES) as file:
                if old:
                    _copy_permissions(old, temporary)
                yield file
                file.flush()
                if self._durable:
                    os.fsync(file.fileno())
        except OSError as error:
            if error.errno and error.filename in (None, temporary):
                error.filename = path
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._commit()
                if self._uploads:
                    self._uploads.commit()
        finally:
            if self._uploads:
                self._uploads.discard()
            for temporary in self._temporaries:
                with contextlib.suppress(OSError):
                    os.unlink(temporary)
            for folder in reversed(self._new_folders):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)

    def _refuse_clashes(self) -> None:
        spellings: dict[str, str] = {}
        for target, temporary in self._renames.items():
            if os.path.isdir(target):  # made for another file of this stage
                raise IsADirectoryError(errno.EISDIR, "one name is needed both as a file and as a folder", target)
            first = spellings.setdefault(unicodedata.normalize("NFC", target).casefold(), target)
            if first != target and _ignores_case(temporary):
                problem = f"this file system does not tell it from {os.path.basename(first)}; use a combined file"
                raise FileExistsError(errno.EEXIST, problem, target)

    def _commit(self) -> None:
        self._refuse_clashes()
        for target, temporary in self._renames.items():
            try:
                os.replace(temporary, target)
            except PermissionError as error:
                advice = "; on Windows, first close any Model of this file and drop its arrays" if ON_WINDOWS else ""
                raise PermissionError(error.errno, f"{error.strerror}{advice}", target) from None
        self._temporaries = list(set(self._temporaries) - set(self._renames.values()))
        changed = {os.path.dirname(path) for path in (*self._renames, *self._new_folders)}
        self._new_folders = []
        if self._durable:
            for folder in changed:
                _sync_folder(folder)


def _ignores_case(existing: str) -> bool:
    folder, name = os.path.split(existing)
    return os.path.exists(os.path.join(folder, name.upper()))


def _copy_permissions(old: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        for owner in (-1, old.st_uid):  # only root may give a file away, but anyone may keep its group
            with contextlib.suppress(OSError):
                os.chown(path, owner, old.st_gid)
    with contextlib.suppress(OSError):  # FAT and some network file systems have no modes
        os.chmod(path, stat.S_IMODE(old.st_mode))


def _sync_folder(path: str) -> None:
    with contextlib.suppress(OSError):  # Windows and some file systems cannot sync a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
