"""The local half of an atomic write: files and folders wait in a scratch folder until all can take their places."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import unicodedata
from collections.abc import Iterable

from .scratch import Scratch, scratch_paths, turn_in
from .switching import Change, clear_away, replace, settle, switch, sync_folders


class LocalFiles:
    def __init__(self, *, durable: bool) -> None:
        self._durable = durable
        self._scratch: Scratch | None = None
        self._numbers = itertools.count()
        self._created: dict[str, int] = {}  # the real path of each target, to the number of its scratch file
        self._removed: list[str] = []
        self._real_folders: dict[str, str] = {}
        self._root = ""
        self._wanted_folders: dict[str, None] = {}  # outer ones first
        self._new_folders: list[str] = []

    def make_folder(self, path: str) -> str:
        """Returns its real path."""
        if path not in self._real_folders:
            real = os.path.realpath(path)
            missing = _missing_folders(real)
            if self._scratch is None:
                self._root, home = real, os.path.dirname(real) if missing else real
                self._make(missing[:-1])
                self._claim_scratch(home)
            self._wanted_folders.update(dict.fromkeys(missing))
            self._real_folders[path] = real
        return self._real_folders[path]

    def scratch_file(self, path: str) -> str:
        """Where to write what will replace `path`: a new place each time, of which the last counts."""
        target = self._real_path(path)
        assert self._scratch
        self._created[target] = number = next(self._numbers)
        return self._scratch.file(number)

    def remove(self, path: str) -> None:
        self._removed.append(self._real_path(path))

    def commit(self) -> None:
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

    def discard(self) -> None:
        """Removes what has not taken its place. It may be repeated."""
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

    def leave(self) -> None:
        if self._scratch:
            self._scratch.leave()

    def _make(self, folders: Iterable[str]) -> None:
        for folder in folders:
            self._new_folders.append(folder)
            os.makedirs(folder, exist_ok=True)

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

    def _refuse_clashes(self, scratch: Scratch) -> None:
        spellings: dict[str, str] = {}
        for target in self._created:
            if target in self._wanted_folders:
                raise IsADirectoryError(errno.EISDIR, "one name is needed both as a file and as a folder", target)
            first = spellings.setdefault(_folded(target), target)
            if first != target and _ignores_case(scratch.path):
                problem = f"this file system does not tell it from {os.path.basename(first)}; use a combined file"
                raise FileExistsError(errno.EEXIST, problem, target)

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


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _ignores_case(existing: str) -> bool:
    folder, name = os.path.split(existing)
    return os.path.exists(os.path.join(folder, name.upper()))
