"""The members of an archive, and compressed files, as folders."""

from __future__ import annotations

import errno
import itertools
import os
import re
from typing import TypeAlias

from ..._errors import FormatError, warn
from ..allowance import Allowance
from ..folders import MAX_FILES, Folder, check_inside
from ..sniff import PACKED_SUFFIXES, Kind, kind_of
from ..storage import Storage
from .decompression import UnpackedStream
from .members import Member

MAX_PATH_DEPTH = 64
_MOST_LINK_STEPS = 8
_MODEL_PART = re.compile(r"(?i)(model|params)_*$")

_Tree: TypeAlias = "dict[str, Storage | _Tree]"


class ArchiveFolder(Folder):
    how_to_choose = "unpack the archive and give the path of one"

    def __init__(self, name: str, tree: _Tree, nesting: int, allowance: Allowance) -> None:
        self.name = name
        self._tree = tree
        self.nesting = nesting
        self.allowance = allowance

    def _find(self, name: str) -> Storage | _Tree | None:
        found: Storage | _Tree | None = self._tree
        for part in name.split("/"):
            found = found.get(part) if isinstance(found, dict) else None
        return found

    def files(self, most: int = MAX_FILES) -> list[str]:
        entries = itertools.islice(self._tree.items(), most + 1)
        return sorted(name for name, found in entries if not isinstance(found, dict))

    def subfolders(self) -> list[str]:
        return sorted(name for name, found in self._tree.items() if isinstance(found, dict))

    def subfolder(self, name: str) -> Folder:
        found = self._find(name)
        return ArchiveFolder(self.path(name), found if isinstance(found, dict) else {}, self.nesting, self.allowance)

    def has(self, name: str) -> bool:
        return isinstance(self._find(name), Storage)

    def open(self, name: str) -> Storage:
        if not isinstance(found := self._find(name), Storage):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path(name))
        return found

    def path(self, name: str) -> str:
        return f"{self.name}/{name}"


class UnpackedView(Folder):
    """A folder as it would be if each compressed file were unpacked where it lies: `x.gz` also answers to `x`."""

    def __init__(self, folder: Folder, nesting: int = 0, allowance: Allowance | None = None) -> None:
        self.name = folder.name
        self._folder = folder
        self._unpacked: dict[str, Storage] = {}
        self.nesting = nesting
        self.allowance = allowance or nesting_of(folder)[1]

    def _stored_as(self, name: str) -> str | None:
        return next(filter(self._folder.has, (name + suffix for suffix in ("", *PACKED_SUFFIXES))), None)

    def files(self, most: int = MAX_FILES) -> list[str]:
        plain = {name: unpacked_name(name) for name in self._folder.files(most)}
        return sorted({plain[name] if _MODEL_PART.search(plain[name]) else name for name in plain})

    def subfolders(self) -> list[str]:
        return self._folder.subfolders()

    def subfolder(self, name: str) -> Folder:
        return UnpackedView(self._folder.subfolder(name), self.nesting, self.allowance)

    def has(self, name: str) -> bool:
        return self._stored_as(name) is not None

    def head(self, name: str, size: int) -> bytes:
        """A neighbour that is only looked at is not unpacked, unless its name says that it is a part of a model."""
        if self._folder.has(name) and not _MODEL_PART.search(name):
            return self._folder.head(name, size)
        return super().head(name, size)

    def open(self, name: str) -> Storage:
        if name not in self._unpacked:
            storage = self._folder.open(self._stored_as(name) or name)
            if kind_of(storage) is Kind.COMPRESSED:
                storage = UnpackedStream(storage, self.allowance or Allowance(storage))
            self._unpacked[name] = storage
        return self._unpacked[name]

    def path(self, name: str) -> str:
        return self._folder.path(name)


def unpacked_name(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in PACKED_SUFFIXES else name


def nesting_of(folder: Folder | None) -> tuple[int, Allowance | None]:
    """How many archives lie around a folder, and what they may still cost."""
    return (folder.nesting, folder.allowance) if isinstance(folder, ArchiveFolder | UnpackedView) else (0, None)


def _plain_path(name: str, archive: str) -> str:
    """Without the `./` of tar and the backslashes of some Windows programs. The root is ""."""
    name = name.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if len(parts) > MAX_PATH_DEPTH:
        raise FormatError(f"a member lies {len(parts)} folders deep, and the limit is {MAX_PATH_DEPTH}", archive)
    return check_inside(name if name.startswith("/") else "/".join(parts), archive) if parts else ""


def _is_junk(path: str) -> bool:
    return any(part.startswith(("._", ".paddleio-")) or part in ("__MACOSX", ".DS_Store") for part in path.split("/"))


def _files_of(members: list[Member], archive: str) -> dict[str, Storage]:
    """Links to files are followed; those that lead to a folder or to nothing are left out."""
    contents: dict[str, Storage | str] = {}
    for name, content in members:
        path = _plain_path(name, archive)
        if isinstance(content, str):
            target = _plain_path(content, f"{archive}/{path}")
            content = contents.get(target, target)
        if content is None or not path or _is_junk(path):
            continue
        if contents.get(path, content) is not content:
            warn(f"{archive} holds {path} more than once; the last is read, as unpacking would leave it")
        contents[path] = content
    for _ in range(_MOST_LINK_STEPS):
        contents |= {path: contents.get(to, to) for path, to in contents.items() if isinstance(to, str)}
    return {path: content for path, content in contents.items() if isinstance(content, Storage)}


def tree_of(members: list[Member], archive: str) -> _Tree:
    files = _files_of(members, archive)
    root: _Tree = {}
    for path in sorted(files):  # a file comes before anything that takes its name for a folder
        *parents, name = path.split("/")
        folder = root
        for parent in parents:
            if not isinstance(inner := folder.setdefault(parent, {}), dict):
                raise FormatError(f"the path {path} leads through a file; pack the archive again", archive)
            folder = inner
        folder[name] = files[path]
    return root
