"""Atomic writes: every file is written in full in a scratch folder, and then all take their places in one step."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from ..._addresses import address_of, hide_secrets
from ..folders import is_url
from ..storage import CoreSource, FileStorage
from .local_files import LocalFiles
from .scratch import is_scratch
from .termination import call_on_termination

if TYPE_CHECKING:
    from ..remote.uploads import Uploads

_BUFFER_BYTES = 256 << 10


class _CountingFile(io.FileIO):
    on_write: Callable[[int], object] | None = None

    def write(self, data: Any, /) -> int:
        written = super().write(data)
        if self.on_write:
            self.on_write(written)
        return written


class _GrowingFile(FileStorage):
    """It is opened before it is written, so a change is no sign of another writer."""

    def lend(self) -> tuple[CoreSource, int]:
        return self._source(), 0


class Stage:
    """Leaving the block puts the files in place; an exception removes them and the folders made for them.

    All lie in or below the first folder that is named. The file through which readers find the others is created last.
    """

    def __init__(self, *, durable: bool = True, on_write: Callable[[int], object] | None = None) -> None:
        self.guard: Callable[[str], None] = lambda path: None  # may refuse a path that is to be replaced or removed
        self._durable = durable
        self._on_write = on_write
        self._local = LocalFiles(durable=durable)
        self._read_back: list[FileStorage] = []
        self._uploads: Uploads | None = None
        self._stop_watching: Callable[[], None] | None = None

    def make_folder(self, path: str) -> None:
        """A new one appears together with the files."""
        if not is_url(path):
            self._watch()
            self._local.make_folder(path)

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        """A new, seekable file that will replace `path`. Creating the same path again discards the first."""
        path = address_of(path)
        with _errors_about(path):
            if remote := is_url(path):
                self.guard(path)
                temporary, old = self._remote().local_path(path), None
            else:
                temporary, old = self._reserve(path)
            mode = _mode_after(old) if old else 0o666
            raw = _CountingFile(temporary, "x", opener=lambda name, flags: os.open(name, flags, mode))
        raw.on_write = self._on_write
        try:
            with io.BufferedWriter(raw, _BUFFER_BYTES) as file:
                if old:
                    _copy_permissions(old, temporary)
                yield file
                file.flush()
                if self._durable and not remote:
                    os.fsync(file.fileno())
        except OSError as error:
            if error.errno and error.filename in (None, temporary):
                error.filename = path
            raise

    def read_back(self, file: BinaryIO) -> FileStorage:
        """What is written to a file of `create`. It is closed with the stage, since Windows moves no open file."""
        self._read_back.append(_GrowingFile.open(file.name, mmap=False))
        return self._read_back[-1]

    def delegate(self, path: str) -> str:
        """Where another process is to write the file that will replace `path`."""
        if not is_url(path):
            with _errors_about(path):
                return self._reserve(path)[0]
        self.guard(path)
        temporary = f"{path.rpartition('/')[0]}/.paddleio-{os.urandom(8).hex()}.tmp"
        self._remote().adopt(path, temporary)
        return temporary

    def remove(self, path: str) -> None:
        """A file that goes when the new ones come, unless one of them replaces it."""
        self.guard(path)
        if is_url(path):
            self._remote().remove(path)
        else:
            self._watch()
            self._local.remove(path)

    def _watch(self) -> None:
        self._stop_watching = self._stop_watching or call_on_termination(self._tidy)

    def _remote(self) -> Uploads:
        from ..remote.uploads import Uploads

        self._watch()
        self._uploads = self._uploads or Uploads()
        return self._uploads

    def _reserve(self, path: str) -> tuple[str, os.stat_result | None]:
        """The scratch file for a target, and the status of the file that is there now."""
        try:
            old = os.stat(path)
        except FileNotFoundError:
            old = None
        if old and not stat.S_ISREG(old.st_mode):
            code = errno.EISDIR if stat.S_ISDIR(old.st_mode) else errno.EINVAL
            raise OSError(code, "only a regular file can be replaced", path)
        if old and not os.access(path, os.W_OK) and not os.path.islink(path):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        if old:
            self.guard(path)
        self._watch()
        return self._local.scratch_file(path), old

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if error is None:
                self._commit()
            hide_secrets(error)
            self._tidy()
        except BaseException as failure:  # Ctrl-C may come in the middle of either
            self._tidy()
            hide_secrets(failure)
            raise
        finally:
            self._local.leave()
            if self._stop_watching:
                self._stop_watching()

    def _commit(self) -> None:
        self._close_read_back()
        if self._uploads:
            self._uploads.commit()
        self._local.commit()

    def _close_read_back(self) -> None:
        for storage in self._read_back:
            storage.close()

    def _tidy(self) -> None:
        """Does what is left, wherever the save or an earlier call has stopped."""
        self._close_read_back()
        if self._uploads:
            self._uploads.discard()
        self._local.discard()


@contextlib.contextmanager
def _errors_about(path: str) -> Iterator[None]:
    """The user does not know the scratch folder."""
    try:
        yield
    except OSError as error:
        if any(map(is_scratch, str(error.filename).split(os.sep))):
            error.filename = path
        raise


def _mode_after(old: os.stat_result) -> int:
    return stat.S_IMODE(old.st_mode) | stat.S_IWUSR  # the files of a download cache may be read-only


def _copy_permissions(old: os.stat_result, path: str) -> None:
    new = os.stat(path)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        for owner in (-1, old.st_uid):  # only root may give a file away, but anyone may keep its group
            with contextlib.suppress(OSError):
                os.chown(path, owner, old.st_gid)
    if stat.S_IMODE(new.st_mode) != _mode_after(old):
        with contextlib.suppress(OSError):  # FAT and some network file systems have no modes
            os.chmod(path, _mode_after(old))
