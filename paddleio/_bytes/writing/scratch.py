"""The hidden folder in which a save builds its files. Its lock tells a running save from one that was killed."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import stat
import sys
import time
import zlib
from collections.abc import Iterator

if sys.platform == "win32":
    import msvcrt

    _HOST = os.environ.get("COMPUTERNAME", "")

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    _HOST = os.uname().nodename

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _release(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


_PREFIX = ".paddleio-"
_LONGEST_WAIT_SECONDS = 10  # the lock may be another program's, such as that of a script which has started this one
_LOCK = "lock"
_TAKEN = (errno.EAGAIN, errno.EACCES, errno.ENOENT)  # how locking fails if another save was quicker
# Machines never share a scratch folder: on some file systems, the locks of one do not reach another.
_OWN_PREFIX = f"{_PREFIX}{zlib.crc32(os.fsencode(_HOST)):08x}-"


def is_scratch(name: str) -> bool:
    return name.startswith(_PREFIX)


def is_of_this_machine(path: str) -> bool:
    return os.path.basename(path).startswith(_OWN_PREFIX)


def scratch_paths(parent: str) -> Iterator[str]:
    """Each save takes the first that is free, so that the next one finds what it left without listing `parent`."""
    return (os.path.join(parent, f"{_OWN_PREFIX}{number}") for number in itertools.count())


@contextlib.contextmanager
def turn_in(folder: str) -> Iterator[None]:
    """Saves into one folder switch their files one after another, where a folder can be locked."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
            while not _try_lock(descriptor) and time.monotonic() < deadline:
                time.sleep(0.01)
            stack.callback(_release, descriptor)  # a process that was forked meanwhile would keep the lock
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        _lock(descriptor)
    except BlockingIOError:
        return False
    return True


class Scratch:
    def __init__(self, path: str) -> None:
        self.path = path
        self.is_owned = False
        self._descriptor: int | None = None

    def file(self, name: int | str) -> str:
        return f"{self.path}{os.sep}{name}"

    def make(self) -> bool:
        """False if another save has the folder, or has left it."""
        try:
            os.mkdir(self.path)
        except FileExistsError:
            return False
        try:
            return self._take_lock()
        except OSError as error:
            self.is_owned = error.errno not in _TAKEN  # where there are no locks, nobody can take it over either
            if not self.is_owned:
                self.leave()
            return self.is_owned

    def take_over(self) -> bool:
        """False unless the folder is this user's, and the save that made it is dead."""
        with contextlib.suppress(OSError):
            status = os.lstat(self.path)
            if stat.S_ISDIR(status.st_mode) and (sys.platform == "win32" or status.st_uid == os.geteuid()):
                return self._take_lock()
        self.leave()
        return False

    def _take_lock(self) -> bool:
        self._descriptor = os.open(self.file(_LOCK), os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600)
        _lock(self._descriptor)
        self.is_owned = os.path.samestat(os.fstat(self._descriptor), os.lstat(self.file(_LOCK)))
        if not self.is_owned:  # its last owner has removed it meanwhile
            self.leave()
        return self.is_owned

    def leave(self) -> None:
        """Let go of the folder as it is."""
        self.is_owned = False
        self._unlock()

    def _unlock(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            _empty(self.path, keep=_LOCK)
            self.is_owned = False
            with contextlib.suppress(FileNotFoundError):
                try:
                    os.unlink(self.file(_LOCK))
                except PermissionError:  # Windows removes no open file
                    self._unlock()
                    os.unlink(self.file(_LOCK))
            self._unlock()  # NFS keeps a name for a removed file while it is open
            os.rmdir(self.path)
        self.leave()


def _empty(folder: str, keep: str = "") -> None:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name != keep]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            _empty(entry.path)
            os.rmdir(entry.path)
        else:
            os.unlink(entry.path)
