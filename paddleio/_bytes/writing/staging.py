"""Atomic writes: every file is written in full in a scratch folder, and then all take their places in one step."""

from __future__ import annotations

import contextlib
import errno
import io
import itertools
import os
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from ..._addresses import address_of, hide_secrets
from ..folders import is_url
from ..storage import CoreSource, FileStorage
from .scratch import Scratch, is_scratch, scratch_paths, turn_in
from .switching import Change, clear_away, replace, settle, switch, sync_folders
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
        self._scratch: Scratch | None = None
        self._numbers = itertools.count()
        self._created: dict[str, int] = {}  # the real path of each target, to the number of its scratch file
        self._removed: list[str] = []
        self._real_folders: dict[str, str] = {}
        self._root = ""
        self._wanted_folders: dict[str, None] = {}  # outer ones first
        self._new_folders: list[str] = []
        self._read_back: list[FileStorage] = []
        self._uploads: Uploads | None = None
        self._stop_watching: Callable[[], None] | None = None

    def make_folder(self, path: str) -> str:
        """Returns its real path. A new one appears together with the files."""
        if path not in self._real_folders and not is_url(path):
            self._watch()
            real = os.path.realpath(path)
            missing = _missing_folders(real)
            if self._scratch is None:
                self._root, home = real, os.path.dirname(real) if missing else real
                self._make(missing[:-1])
                self._claim_scratch(home)
            self._wanted_folders.update(dict.fromkeys(missing))
            self._real_folders[path] = real
        return self._real_folders.get(path, path)

    def _make(self, folders: Iterable[str]) -> None:
        for folder in folders:
            self._new_folders.append(folder)
            os.makedirs(folder, exist_ok=True)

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
            self._removed.append(self._real_path(path))

    def _watch(self) -> None:
        self._stop_watching = self._stop_watching or call_on_termination(self._tidy)

    def _remote(self) -> Uploads:
        from ..remote.uploads import Uploads

        self._watch()
        self._uploads = self._uploads or Uploads()
        return self._uploads

    def _claim_scratch(self, parent: str) -> None:
        for path in scratch_paths(parent):
            self._scratch = Scratch(path)
            if self._scratch.make():
                return
            clear_away(path)
            if self._scratch.make():
                return

    def _real_path(self, path: str) -> str:
        """Links to folders are followed. A link to a file is itself replaced, since others may share its target."""
        folder, name = os.path.split(path)
        if folder == "/dev" or folder.startswith(("/dev/fd", "/proc/")):  # /dev/stdout stands for a file elsewhere
            folder, name = os.path.split(os.path.realpath(path))
        return os.path.join(self.make_folder(folder), name)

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
        target = self._real_path(path)
        assert self._scratch
        self._created[target] = number = next(self._numbers)
        return self._scratch.file(number), old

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
            if self._scratch:
                self._scratch.leave()
            if self._stop_watching:
                self._stop_watching()

    def _close_read_back(self) -> None:
        for storage in self._read_back:
            storage.close()

    def _tidy(self) -> None:
        """Does what is left, wherever the save or an earlier call has stopped."""
        self._close_read_back()
        if self._uploads:
            self._uploads.discard()
        if scratch := self._scratch:
            if scratch.is_owned:
                if len(self._created) + len(self._removed) > 1:
                    settle(scratch)
                scratch.remove()
            else:  # stopped while taking the folder
                scratch.leave()
                clear_away(scratch.path)
        for folder in reversed(self._new_folders):
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def _refuse_clashes(self, scratch: Scratch) -> None:
        spellings: dict[str, str] = {}
        for target in self._created:
            if target in self._wanted_folders:
                raise IsADirectoryError(errno.EISDIR, "one name is needed both as a file and as a folder", target)
            first = spellings.setdefault(_folded(target), target)
            if first != target and _ignores_case(scratch.path):
                problem = f"this file system does not tell it from {os.path.basename(first)}; use a combined file"
                raise FileExistsError(errno.EEXIST, problem, target)

    def _commit(self) -> None:
        self._close_read_back()
        if self._uploads:
            self._uploads.commit()
        if scratch := self._scratch:
            self._refuse_clashes(scratch)
            numbers = {path: next(self._numbers) for path in reversed(self._unreplaced(scratch))} | self._created
            if len(numbers) == len(self._created) == 1:
                [(target, number)] = numbers.items()
                self._make(self._wanted_folders)
                replace(scratch.file(number), target)
            elif not (self._root in self._wanted_folders and self._commit_as_folder(scratch)):
                self._make(self._wanted_folders)
                with turn_in(self._root):
                    switch(scratch, _changes(numbers, os.path.dirname(scratch.path)), durable=self._durable)
            if self._durable:
                sync_folders({os.path.dirname(path) for path in (*numbers, *self._wanted_folders)})
        self._new_folders = []

    def _commit_as_folder(self, scratch: Scratch) -> bool:
        """A new folder takes one rename. False if another process has made it meanwhile."""
        whole = scratch.file("folder")
        folders = [
            whole + path.removeprefix(self._root) for path in self._wanted_folders if path.startswith(self._root)
        ]
        moves = [
            (scratch.file(each.number), f"{whole}{os.sep}{each.name}") for each in _changes(self._created, self._root)
        ]
        for folder in folders:
            os.mkdir(folder)
        for source, target in moves:
            os.replace(source, target)
        sync_folders(folders if self._durable else ())
        with contextlib.suppress(OSError):
            if not os.path.lexists(self._root):
                os.replace(whole, self._root)
                return True
        for source, target in moves:
            os.replace(target, source)
        return False

    def _unreplaced(self, scratch: Scratch) -> list[str]:
        spelt = _folded if self._removed and _ignores_case(scratch.path) else str
        created = set(map(spelt, self._created))
        return [path for path in dict.fromkeys(self._removed) if spelt(path) not in created]


def _changes(numbers: dict[str, int], folder: str) -> list[Change]:
    prefix = os.path.join(folder, "")
    assert all(path.startswith(prefix) for path in numbers)
    return [Change(path.removeprefix(prefix), number) for path, number in numbers.items()]


def _missing_folders(path: str) -> list[str]:
    """The outermost first."""
    missing = []
    while not os.path.lexists(path) and path != os.path.dirname(path):
        missing.append(path)
        path = os.path.dirname(path)
    if not os.path.isdir(path):
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
    return missing[::-1]


@contextlib.contextmanager
def _errors_about(path: str) -> Iterator[None]:
    """The user does not know the scratch folder."""
    try:
        yield
    except OSError as error:
        if any(map(is_scratch, str(error.filename).split(os.sep))):
            error.filename = path
        raise


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _ignores_case(existing: str) -> bool:
    folder, name = os.path.split(existing)
    return os.path.exists(os.path.join(folder, name.upper()))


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
