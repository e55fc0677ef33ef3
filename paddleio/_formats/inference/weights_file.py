"""A file of records that is opened by itself: finding the program that names its tensors."""

from __future__ import annotations

import dataclasses

from ..._bytes.folders import Folder
from ..._bytes.sniff import PACKED_SUFFIXES, PROGRAMS, Kind, kind_in, kind_of, wrong_file
from ..._bytes.sources import File
from ..._errors import FormatError, TruncatedError, listing, warn
from ..._program import ProgramFile, read_program
from ..._tensor.index import Index
from ..contents import Contents, ReadOptions
from .config_file import with_config
from .namesakes import are_namesakes, neighbours, usual_program_names
from .pairing import find_weights, is_taken, old_lite_form, unpacked, with_combined
from .undeclared import read_records

_NO_SIGN_OF_A_PROGRAM = frozenset({Kind.RECORDS, Kind.YAML})


def damaged_program(folder: Folder, weights_name: str) -> FormatError | None:
    """What is wrong with the file that has the name of these weights' program but is none."""
    for name in usual_program_names(weights_name):
        if folder.has(name) and (kind := kind_in(folder, name)) not in PROGRAMS | _NO_SIGN_OF_A_PROGRAM:
            return wrong_file(kind, folder.path(name), "a program")
    return None


def read_weights_file(file: File, options: ReadOptions) -> Contents:
    """Records, named by the program beside them that they belong to, or else numbered."""
    if contents := old_lite_form(kind := kind_of(file.storage), file, None, options):
        return with_config(contents, file.folder, "__model__.nb")
    if file.folder is not None and (contents := _with_program(file, kind, file.folder, options)):
        return contents
    if kind is not Kind.RECORDS:
        raise wrong_file(kind, file.storage.name)
    return read_records(file.storage, options)


def _with_program(file: File, kind: Kind, folder: Folder, options: ReadOptions) -> Contents | None:
    expected = usual_program_names(file.name)
    usual = list(filter(folder.has, expected))
    if contents := _named_by(usual, True, file, folder, options):
        return contents
    others = [name for name in neighbours(folder, file.name) if name not in usual and kind is not Kind.EMPTY]
    namesakes = [name for name in others if are_namesakes(name, file.name)]
    for names in (namesakes, [name for name in others if name not in namesakes]):
        if contents := _named_by(names, False, file, folder, options):
            return contents
    packed = [name for name in expected if any(folder.has(name + end) for end in ("", *PACKED_SUFFIXES))]
    if packed and (contents := _named_by(packed, True, file, unpacked(folder), options)):
        return contents
    if usual and (damage := damaged_program(folder, file.name)):
        warn(f"{damage}; until then the tensors are numbered, not named")
    return None


def _named_by(names: list[str], is_usual: bool, file: File, folder: Folder, options: ReadOptions) -> Contents | None:
    matches: dict[str, Contents] = {}
    errors: list[FormatError] = []
    for name in names:
        if kind_in(folder, name) not in PROGRAMS:
            continue
        try:
            program = read_program(folder.open(name))
        except FormatError as error:
            errors += [error] if is_usual else []
            continue
        if any(variable.name == file.name for variable in program.weights):
            return _one_separate_weight(file, options)
        try:
            matches[name] = with_config(with_combined(program, file, options), folder, name)
        except FormatError as error:
            # Without a shared name, a file is this program's if it begins as it should and there is no other.
            if is_usual or (isinstance(error, TruncatedError) and not _has_weights(program, folder, name, options)):
                errors.append(error)
    if len({tuple(match.index) for match in matches.values()}) > 1:
        problem = f"several programs fit these weights: {listing(list(matches))}; give one as the first argument"
        raise FormatError(problem, file.storage.name)
    if errors and not matches:
        raise errors[0]
    if not matches:
        return None
    contents = next(iter(matches.values()))
    if doubt := _doubt(matches, file, folder, options):
        advice = f"{doubt}; give the right program as the first argument, and these weights as the second"
        return dataclasses.replace(contents, format="combined tensor records", program=None, unpaired=advice)
    return contents


def _doubt(matches: dict[str, Contents], file: File, folder: Folder, options: ReadOptions) -> str | None:
    """Why the programs that fit these weights only lend them names. Other operators can take the very same shapes."""
    programs = {name: match.program for name, match in matches.items() if match.program}
    if len({program.data for program in programs.values()}) > 1:
        return f"several programs fit these weights: {listing(list(programs))}"
    name = next(iter(programs))
    if are_namesakes(name, file.name):
        return None
    if damaged_program(folder, file.name):
        return f"the program of their own name is damaged, and {name} may be another network"
    own = [other for other in neighbours(folder, name) if other != file.name and are_namesakes(name, other)]
    if any(kind_in(folder, other) is Kind.RECORDS and is_taken(folder, other, [name], options) for other in own):
        return f"{name} fits these weights, but has its own"
    return None


def _has_weights(program: ProgramFile, folder: Folder, program_name: str, options: ReadOptions) -> bool:
    try:
        find_weights(program, folder, program_name, options)
    except FormatError:
        return False
    return True


def _one_separate_weight(file: File, options: ReadOptions) -> Contents:
    contents = read_records(file.storage, options)
    if len(contents.index) == 1:
        contents.index = Index({file.name: contents.index["0"]})
    return contents
