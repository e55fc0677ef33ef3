"""Whether the files beside new records let them open as they were saved, in paddleio and in Paddle."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from .._bytes.folders import join, split
from .._bytes.sniff import PROGRAMS, Kind, kind_in
from .._bytes.sources import Source
from .._dtypes import Shape, VarType
from .._errors import PaddleIOError, listing
from .._formats.contents import Contents
from .._formats.inference.declared import fitting
from .._formats.inference.existing_files import folder_at, in_the_way, kind_at, program_at
from .._formats.inference.namesakes import usual_program_names
from .._formats.inference.undeclared import holds_several_records
from .._opening import opened
from .._program import ProgramFile

Types: TypeAlias = Mapping[str, tuple[VarType, Shape] | None]  # of what is written; a vocab has none


def misfit(program: ProgramFile, types: Types, transposed: Sequence[str] = ()) -> str | None:
    """Why the program cannot lie beside these weights."""
    if program.form not in ("protobuf", "JSON"):
        return f"a {program.form} program cannot lie beside tensor records"
    declared = {variable.name: variable for variable in program.weights}
    if missing := sorted(declared.keys() - types.keys()):
        return f"the program needs {listing(missing)}"
    if unknown := [name for name in types if name not in declared]:
        return f"the program does not declare {listing(unknown)}"
    fits = fitting(program)
    unfit = [name for name, stored in types.items() if stored and not fits(declared[name], *stored)]
    if changed := unfit or transposed:
        return f"the program expects another dtype or layout of {listing(changed)}"
    return None


def retyped(program: ProgramFile, types: Types, before: Contents | None) -> str | None:
    """paddleio widens halves that the program declares as float32, but Paddle takes them as they are stored."""
    codes = {name: entry.code for name, entry in before.index.items()} if before else {}
    declared = {each.name: each.data_type for each in program.weights if each.data_type is not None}
    names = [
        name
        for name, stored in types.items()
        if stored and name in declared and stored[0] not in (declared[name], codes.get(name))
    ]
    return f"the program expects another dtype of {listing(names)}" if names else None


@contextlib.contextmanager
def opened_together(program: Source, weights: str) -> Iterator[Contents | None]:
    """None if the two are not one model."""
    with contextlib.ExitStack() as stack:
        model = None
        for fold in (None, "auto"):
            with contextlib.suppress(PaddleIOError, FileNotFoundError):
                model = model or stack.enter_context(opened(program, weights, quantization_fold=fold))
        yield model


def is_model(program: str, weights: str) -> bool:
    """Whether the two files are one model, which is replaced as a whole when the user names either."""
    if not kind_at(program) or not kind_at(weights):
        return False
    with opened_together(program, weights) as model:
        return model is not None


def programs_in(path: str) -> list[str]:
    folder = folder_at(path)
    return [join(path, name) for name in folder.files() if kind_in(folder, name) in PROGRAMS]


def programs_for(weights: str) -> dict[str, ProgramFile]:
    """Those that readers take for a combined file: by its name, or else since they fit what it holds now."""
    parent, name = split(weights)
    namesakes = usual_program_names(name) or [os.path.splitext(name)[0] + end for end in (".pdmodel", ".json")]
    paths = [weights.removesuffix(name) + each for each in namesakes]
    if not usual_program_names(name) and kind_at(weights) is Kind.RECORDS:
        folder = folder_at(parent)
        others = [
            other for other in folder.files(most=1000) if other.endswith((".pdmodel", ".json", "model", "model__"))
        ]
        paths += [
            path
            for other in others
            if not folder.has(os.path.splitext(other)[0] + ".pdiparams")
            and is_model(path := weights.removesuffix(name) + other, weights)
        ]
    return {path: program for path in paths if (program := program_at(path))}


def _refuse_misfit(path: str, program: ProgramFile, weights: str, types: Types, transposed: Sequence[str]) -> None:
    problem = misfit(program, types, transposed)
    if not problem and retyped(program, types, None):
        with opened_together(path, weights) as before:
            problem = retyped(program, types, before)
    if problem:
        raise in_the_way(path, f"would be taken for the program of the new weights, but {problem}")


def check_combined(path: str, types: Types, transposed: Sequence[str] = ()) -> bool:
    """For a combined file that comes without a program. Returns whether one that is there names its tensors."""
    programs = programs_for(path)
    for program_path, program in programs.items():
        named = types
        if types.keys() == set(map(str, range(len(program.weights)))):  # numbered tensors take their names in order
            named = {variable.name: types[str(row)] for row, variable in enumerate(program.weights)}
        _refuse_misfit(program_path, program, path, named, transposed)
    return bool(programs)


def check_separate(path: str, types: Types, transposed: Sequence[str] = ()) -> bool:
    """The same for a folder, of which everything is read, at any depth."""
    folder = folder_at(path)
    kinds = {name: kind_in(folder, name) for name in folder.walk() if name not in types}
    programs = sorted((name for name, kind in kinds.items() if kind in PROGRAMS), key=lambda name: "/" in name)
    records = [name for name, kind in kinds.items() if kind is Kind.RECORDS]
    if programs:
        first = join(path, programs[0])
        if "/" in programs[0] or (program := program_at(first)) is None:
            raise in_the_way(first, "would be opened in place of the new tensors")
        for name in programs[1:]:
            if "/" not in name:
                raise in_the_way(join(path, name), "is a second program, so the folder would not open")
        records = [name for name in records if "/" not in name]
        records = [name for name in records if usual_program_names(name) or holds_several_records(folder, name)]
        if not records:
            _refuse_misfit(first, program, path, types, transposed)
    if records:
        more = f", as would {listing(records[1:])}" if records[1:] else ""
        raise in_the_way(join(path, records[0]), f"would be read with the new tensors or in their place{more}")
    return bool(programs)
