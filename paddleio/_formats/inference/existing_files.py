"""What already lies at a target: the parts of a model that may be replaced, and the files that must stay."""

from __future__ import annotations

import contextlib
import errno
import functools
import os

from ..._bytes.folders import Folder, LocalFolder, OpenFiles, check_new_name, is_url, join, split
from ..._bytes.sniff import PROGRAMS, Kind, kind_in
from ..._bytes.writing.staging import Stage
from ..._dtypes import VarType
from ..._errors import PaddleIOError
from ..._program import ProgramFile, read_program
from .namesakes import usual_program_names
from .undeclared import holds_several_records

_MOST_GRAPH_BYTES = 64 << 20


def folder_at(path: str) -> Folder:
    """It need not exist."""
    opened = OpenFiles(mmap=False)
    if not is_url(path):
        return LocalFolder(path, opened)
    from ..._bytes.remote.files import folder_at_url

    return folder_at_url(path, opened)


def kind_at(path: str) -> Kind | None:
    parent, name = split(path)
    return kind_in(folder, name) if (folder := folder_at(parent)).has(name) else None


def program_at(path: str) -> ProgramFile | None:
    parent, name = split(path)
    if kind_at(path) in PROGRAMS:
        with contextlib.suppress(PaddleIOError), contextlib.closing(folder_at(parent).open(name)) as storage:
            return read_program(storage)
    return None


def stranger(path: str, asked: str) -> FileExistsError:
    problem = f"writing {asked} would replace this unrelated file; remove it, or choose another name"
    return FileExistsError(errno.EEXIST, problem, path)


def in_the_way(path: str, reason: str) -> FileExistsError:
    return FileExistsError(errno.EEXIST, f"this file {reason}; remove it, or save somewhere else", path)


def replace_external_data(stage: Stage, model_path: str) -> None:
    """The weights beside a large ONNX file go with it. If it does not name them, they may be a renamed model's."""
    parent, model = split(model_path)
    folder, data, guard = folder_at(parent), f"{model_path}.data", stage.guard

    def spare_data(path: str) -> None:
        if path == data:
            raise stranger(data, model_path)
        guard(path)

    if folder.has(f"{model}.data"):
        if folder.has(model) and os.fsencode(f"{model}.data") in folder.head(model, _MOST_GRAPH_BYTES):
            stage.remove(data)
        else:
            stage.guard = spare_data


class WeightFolder:
    """A folder that is to get one file for each tensor."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._folder = folder_at(path)

    def path_for(self, name: str) -> str:
        """Names come from strangers, so they replace nothing but a weight."""
        path = join(self._path, check_new_name(name, self._path))
        parent = name
        while parent := parent.rpartition("/")[0]:
            if os.path.islink(link := join(self._path, parent)):
                raise in_the_way(link, "is a link, and would lead a tensor out of the folder")
        if self._folder.has(name) and not self.is_weight(name):
            raise stranger(path, self._path)
        return path

    def is_weight(self, name: str) -> bool:
        kind = kind_in(self._folder, name)
        if kind is Kind.RECORDS:
            return not (usual_program_names(name) and holds_several_records(self._folder, name))
        return kind in (Kind.UNKNOWN, Kind.EMPTY) and name in self._vocabs

    @functools.cached_property
    def _vocabs(self) -> set[str]:
        """Their files have no signature."""
        programs = [program_at(join(self._path, name)) for name in self._folder.files()]
        return {each.name for program in programs if program for each in program.weights if each.kind is VarType.VOCAB}
