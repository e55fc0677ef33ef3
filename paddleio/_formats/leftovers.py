"""What already lies at a target, and would change how the new files read."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection

from .._errors import PaddleIOError, listing, warn
from .._folders import Folder, LocalFolder, OpenFiles, is_url
from .._program import ProgramFile, read_program
from .._sniff import PROGRAMS, Kind, kind_in
from .._sources import resolve
from .pairing import usual_program_names


def folder_at(path: str) -> Folder:
    """It need not exist."""
    opened = OpenFiles(mmap=False)
    found = resolve(path.rstrip("/") + "/", opened) if is_url(path) else None
    return found if isinstance(found, Folder) else LocalFolder(path, opened)


def kind_at(path: str) -> Kind | None:
    parent, name = os.path.split(path)
    return kind_in(folder, name) if (folder := folder_at(parent)).has(name) else None


def program_at(path: str) -> ProgramFile | None:
    parent, name = os.path.split(path)
    if kind_at(path) in PROGRAMS:
        with contextlib.suppress(PaddleIOError):
            return read_program(folder_at(parent).open(name))
    return None


def warn_of_other_names(path: str, names: Collection[str]) -> None:
    """A combined file has no names of its own, so the program beside it decides which tensor is which."""
    parent, name = os.path.split(path)
    for program in (program_at(os.path.join(parent, each)) for each in usual_program_names(name)):
        declared = {variable.name for variable in program.weights} if program else set(names)
        if program and set(names) not in (declared, set(map(str, range(len(declared))))):
            warn(
                f"{program.name} will name the tensors of {path}, but only one of the two has "
                f"{listing(sorted(declared ^ set(names)))}; save them under the program's names, or somewhere else"
            )


def warn_of_other_weights(path: str, names: Collection[str]) -> None:
    folder = folder_at(path)
    others = [name for name in folder.files() if name not in names and not name.startswith(".")]
    if others := [name for name in others if kind_in(folder, name) is Kind.RECORDS]:
        warn(f"{folder.name} also holds {listing(others)}, which may be read with the new weights or in their place")
