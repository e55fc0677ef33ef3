"""Folders of files, whose names are never allowed to lead outside them."""

from __future__ import annotations

import errno
import itertools
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

from .._errors import FormatError
from .storage import READ_FLAGS, FileStorage, Storage, local_identities
from .writing.scratch import is_scratch

ON_WINDOWS = os.name == "nt"
# Some of these fail; the others silently mean a drive, a device or another file.
_ILLEGAL_ON_WINDOWS = r'(?i)[<>:"|?*\x01-\x1f]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)'
# Control codes, marks that reorder text, absolute paths, and steps upwards.
_NEVER_A_NAME = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|^([A-Za-z]:)?[/\\]|(^|[/\\])\.\.[/\\]"

MAX_FILES = 250_000
_WORTH_GUESSING = 32 << 20  # bytes of a file
_MOST_DESCRIPTORS = 16
MOST_MAPPINGS = 16_384  # Linux allows a process 65,530


def is_url(path: str) -> bool:
    return "://" in path and re.match(r"[A-Za-z][\w+.-]+(::[\w+.-]+)*://", path) is not None


def split(path: str) -> tuple[str, str]:
    """`os.path.split`, which would take the root of a URL for a local folder."""
    if not is_url(path):
        return os.path.split(path)
    parent, _, name = path.rpartition("/")
    return parent + "/" * parent.endswith(":/"), name


def join(parent: str, name: str) -> str:
    return f"{parent.removesuffix('/')}/{name}" if is_url(parent) else os.path.join(parent, name)


def check_inside(name: str, named_by: str) -> str:
    """`name`, if it is a relative path with `/` separators that stays inside its folder."""
    parts = name.replace("\\", "/").split("/")
    if "\0" in name or {"", ".", ".."}.intersection(parts):
        raise FormatError(f"the name {name!r} is not a plain path inside the folder, so it is refused", named_by)
    if ON_WINDOWS and any(re.search(_ILLEGAL_ON_WINDOWS, part) for part in parts):
        raise FormatError(f"Windows cannot have a file called {name!r}; use a combined file instead", named_by)
    return name


def check_new_name(name: str, target: str, *, in_archive: bool = False) -> str:
    """`name`, if a tensor's file may be called so. Hidden files are those of other programs, and readers skip them."""
    if re.search(_NEVER_A_NAME, name) or (not in_archive and re.search(r"(^|[/\\])\.", name)):
        problem = "this name is not a plain path inside the folder; rename the tensor, or save as .safetensors"
        raise FormatError(problem, target, name)
    return name if in_archive else check_inside(name, target)


class Folder(ABC):
    """Names are relative, with `/` between sub-folders."""

    name: str  # for messages

    @abstractmethod
    def files(self, most: int = MAX_FILES) -> list[str]:
        """The regular files directly inside, sorted, among the first `most` entries and one more."""

    @abstractmethod
    def subfolders(self) -> list[str]: ...

    @abstractmethod
    def subfolder(self, name: str) -> Folder: ...

    @abstractmethod
    def has(self, name: str) -> bool: ...

    @abstractmethod
    def open(self, name: str) -> Storage:
        """The storage is closed with the model."""

    def head(self, name: str, size: int) -> bytes:
        return self.open(name).head(size)

    def path(self, name: str) -> str:
        return os.path.join(self.name, name)

    def walk(self) -> list[str]:
        """The files at any depth, sorted. Hidden sub-folders are left out."""
        found: list[str] = []
        pending: list[tuple[str, Folder]] = [("", self)]
        visited = 0
        while pending:
            prefix, folder = pending.pop()
            found += [prefix + name for name in folder.files()]
            pending += [(f"{prefix}{sub}/", folder.subfolder(sub)) for sub in folder.subfolders() if sub[0] != "."]
            visited += 1
            if len(found) + visited > MAX_FILES:
                raise FormatError(f"holds more than {MAX_FILES:,} files; give the model's own folder", self.name)
        return sorted(found)


class OpenFiles:
    """Everything that one call of `open` has opened."""

    def __init__(self, *, mmap: bool, reads_all: bool = False) -> None:
        self.mmap, self._reads_all = mmap, reads_all
        self.storages: list[Storage] = []  # as they were opened, so an archive and not its members
        self._dependents: list[Any] = []
        self._identities: set[Hashable] | None = None
        self._by_path: list[Storage] = []

    def keep(self, storage: Storage) -> Storage:
        self.storages.append(storage)
        storage.dependents = self._dependents
        return storage

    def open(self, path: str) -> Storage:
        storage = FileStorage.open(path, mmap=self.mmap and len(self.storages) < MOST_MAPPINGS)
        if len(self.storages) >= _MOST_DESCRIPTORS:
            storage.release_descriptor()
        if storage.size >= _WORTH_GUESSING and self._reads_all and hasattr(os, "posix_fadvise"):
            from .guessing import HeaderGuesser

            storage.before_read = HeaderGuesser().before_read
        self._by_path.append(storage)
        return self.keep(storage)

    def fingerprint(self) -> str:
        """Differs once any of the files has been rewritten. It is the same on every machine that shares them."""
        import hashlib

        files = {(os.path.basename(each.name), each.size, each.version) for each in self.storages if each.version}
        return hashlib.sha256(repr(sorted(files)).encode()).hexdigest()

    def includes(self, identities: list[Hashable]) -> bool:
        """Whether they are those of one of the files."""
        if self._identities is None:
            self._identities = {identity for storage in self.storages for identity in storage.identities()}
        return not self._identities.isdisjoint(identities)

    def are_of_one_time(self) -> bool:
        """False if a save has replaced one file while the others were being opened."""
        return len(self._by_path) < 2 or all(local_identities(each.name) == each.identities() for each in self._by_path)

    def close(self) -> None:
        self._by_path.clear()
        for kept in (self._dependents, self.storages):
            while kept:
                kept.pop().close()


class LocalFolder(Folder):
    """Links to files are followed, since download caches are made of them. Links to folders are not searched."""

    def __init__(self, path: str, opened: OpenFiles) -> None:
        self.name = path
        self._prefix = os.path.join(path, "")
        self._opened = opened

    def path(self, name: str) -> str:
        return self._prefix + name

    def _entries(self, most: int = MAX_FILES) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.name or os.curdir) as entries:
                return [entry for entry in itertools.islice(entries, most + 1) if not is_scratch(entry.name)]
        except (PermissionError, FileNotFoundError):  # the files of the first may still be readable by name
            return []

    def files(self, most: int = MAX_FILES) -> list[str]:
        entries = self._entries(most)
        return sorted(each.name for each in entries if (self.has(each.name) if each.is_symlink() else each.is_file()))

    def subfolders(self) -> list[str]:
        return sorted(entry.name for entry in self._entries() if entry.is_dir(follow_symlinks=False))

    def subfolder(self, name: str) -> Folder:
        return LocalFolder(self.path(name), self._opened)

    def has(self, name: str) -> bool:
        return os.path.isfile(self.path(name))

    def open(self, name: str) -> Storage:
        if not self.has(name):  # opening a named pipe would hang
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path(name))
        return self._opened.open(self.path(name))

    def head(self, name: str, size: int) -> bytes:
        descriptor = os.open(self.path(name), READ_FLAGS)
        try:
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)
