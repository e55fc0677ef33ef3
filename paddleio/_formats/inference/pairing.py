"""Inference models: finding the weights of a program, and the program of a weights file, by content."""

from __future__ import annotations

import dataclasses
import functools
import os
import re

from ..._bytes.allowance import charge
from ..._bytes.folders import Folder
from ..._bytes.sniff import PACKED_SUFFIXES, PROGRAMS, Kind, kind_in, kind_of
from ..._bytes.sources import File
from ..._bytes.wrong_file import EXPORT_IT, wrong_file
from ..._dtypes import VarType
from ..._errors import FormatError, MissingPartError, TruncatedError, listing, plural, warn
from ..._program import ProgramFile, read_program
from ..._tensor.index import Index
from ..contents import Contents, ReadOptions, StoredAs
from ..convention import Convention
from .config_file import with_config
from .declared import Weights, read_combined, read_separate
from .undeclared import read_records

# Past this many files only the usual names are sure to be tried, so that opening each file of a folder stays linear.
MAX_NEIGHBOURS = 1000
FOLDER_INFO = "__params__.info"  # beside the `__model__` of separate weights
_FLUID_PROGRAMS = ("__model__", "model", "__model__.json")
_FLUID_WEIGHTS = ("__params__", "params")
_NO_SIGN_OF_A_PROGRAM = frozenset({Kind.RECORDS, Kind.YAML})
_FAILED_DOWNLOADS = frozenset({Kind.EMPTY, Kind.ZEROS, Kind.LFS_POINTER, Kind.HTML})


def _stem(name: str) -> str:
    return os.path.splitext(name)[0]


def _are_namesakes(program_name: str, weights_name: str) -> bool:
    if weights_name in _FLUID_WEIGHTS and program_name in _FLUID_PROGRAMS:
        return True
    return _family(program_name) == _family(weights_name)


def _family(name: str) -> str:
    """What the files of one model share, as in `b.pdmodel` and `B.params`, or `b_model` and `b_params`."""
    return re.sub(r"(?<=.)[_-](model|params|weights)$", "", _stem(name).casefold())


def _usual_weight_names(program_name: str) -> list[str]:
    return [_stem(program_name) + ".pdiparams", *(_FLUID_WEIGHTS if program_name in _FLUID_PROGRAMS else ())]


def usual_program_names(weights_name: str) -> list[str]:
    if weights_name in _FLUID_WEIGHTS:
        return list(_FLUID_PROGRAMS)
    stem = weights_name.removesuffix(".pdiparams")
    return [] if stem == weights_name else [stem + ".pdmodel", stem + ".json"]


def _neighbours(folder: Folder, name: str) -> list[str]:
    return [other for other in folder.files(most=MAX_NEIGHBOURS) if other != name]


def _contents(
    program: ProgramFile, weights: Weights, stored_as: StoredAs, folder: Folder | None = None, info_name: str = ""
) -> Contents:
    layout = f"{stored_as or 'no'} {weights.quantisation}".rstrip()
    contents = Contents(f"inference model ({program.form} program, {layout} weights)", weights.tensors)
    contents.program, contents.writer, contents.extras = program, program.writer, weights.extras
    contents.stored_as, contents.is_8_bit = stored_as, bool(weights.quantisation)
    contents.convention = Convention.of_layout("paddle")
    if folder and folder.has(info_name):
        from ..pickles.machine import PARTS_PER_BYTE
        from . import info_file

        storage = folder.open(info_name)
        charge(storage, min(storage.size, info_file.MAX_INFO_BYTES) * PARTS_PER_BYTE)
        contents.info = storage.head(info_file.MAX_INFO_BYTES)
        contents.structured_names = functools.partial(
            info_file.structured_names, contents.info, storage.name, weights.tensors
        )
    return contents


def _combined(program: ProgramFile, file: File, options: ReadOptions) -> Contents:
    return _contents(
        program, read_combined(program, file.storage, options), "combined", file.folder, file.name + ".info"
    )


def _separate(program: ProgramFile, folder: Folder, options: ReadOptions) -> Contents:
    return _contents(program, read_separate(program, folder, options), "separate", folder, FOLDER_INFO)


def _old_lite_form(kind: Kind, file: File, params: File | Folder | None, options: ReadOptions) -> Contents | None:
    if kind is not Kind.UNKNOWN:
        return None
    from ..lite.reader import read_old_form

    return read_old_form(file, params, options)


def read_model(file: File, params: File | Folder | None, options: ReadOptions) -> Contents:
    """The model of a program, with the given weights or those that lie beside it."""
    return with_config(_read_model(file, params, options), file.folder, file.name)


def _read_model(file: File, params: File | Folder | None, options: ReadOptions) -> Contents:
    if (kind := kind_of(file.storage)) not in PROGRAMS:
        if contents := _old_lite_form(kind, file, params, options):
            return contents
        raise wrong_file(kind, file.storage.name, "a program")
    program = read_program(file.storage)
    if isinstance(params, File):
        return _combined(program, params, options)
    if not program.weights:
        return _contents(program, Weights(Index({}), {}), None)
    folder = params or file.folder
    if folder is None:
        problem = f"this program needs {plural(len(program.weights), 'weight')}; give them as the second argument"
        raise MissingPartError(problem, program.name)
    return _find_weights(program, folder, file.name, options, folder_was_given=params is not None)


def _find_weights(
    program: ProgramFile, folder: Folder, program_name: str, options: ReadOptions, *, folder_was_given: bool = False
) -> Contents:
    declared = {variable.name for variable in program.weights}
    usual = [name for name in _usual_weight_names(program_name) if name not in declared and folder.has(name)]
    errors: list[FormatError] = []
    for name in usual:
        try:
            return _combined(program, File.inside(folder, name), options)
        except FormatError as error:
            if kind_in(folder, name) is Kind.COMPRESSED:
                return _combined(program, File.inside(_unpacked(folder), name), options)
            # A damaged namesake is the user's problem. Another file of the same shapes would only hide it.
            if kind_in(folder, name) not in PROGRAMS and not _is_taken(folder, name, folder.files(), options):
                raise
            errors.append(error)

    present = sum(folder.has(name) for name in declared)
    if present == len(declared):
        return _separate(program, folder, options)

    if not usual and (compressed := _compressed_weights(program, folder, program_name, options)):
        return compressed

    kinds = {name: kind_in(folder, name) for name in _neighbours(folder, program_name)}
    rivals = [name for name, kind in kinds.items() if kind in PROGRAMS and not _are_namesakes(program_name, name)]
    possible = {Kind.RECORDS, Kind.UNKNOWN} if program.weights[0].kind is VarType.VOCAB else {Kind.RECORDS}
    matches: dict[str, Contents] = {}
    damaged: dict[str, FormatError] = {}
    for name in kinds:
        is_candidate = kinds[name] in possible and name not in declared and name not in usual
        if not is_candidate:
            continue
        owners = [rival for rival in rivals if _are_namesakes(rival, name)]
        if folder_was_given or not _is_taken(folder, name, owners, options):
            try:
                matches[name] = _combined(program, File.inside(folder, name), options)
            except FormatError as error:
                errors.append(error)
                damaged[name] = error
    namesakes = [name for name in kinds if _are_namesakes(program_name, name)]
    if named := {name: matches[name] for name in namesakes if name in matches}:
        matches = named
    elif not usual:
        for name in namesakes:
            if isinstance(damaged.get(name), TruncatedError):
                raise damaged[name]
            if kinds[name] in _FAILED_DOWNLOADS and "param" in name.casefold():
                raise wrong_file(kinds[name], folder.path(name), "weights")
    if len(matches) > 1:
        problem = f"several files fit this program: {listing(list(matches))}; give one as the second argument"
        raise FormatError(problem, program.name)
    if matches:
        return matches.popitem()[1]
    if present and not usual:
        return _separate(program, folder, options)  # says which files are missing
    if errors and (usual or len(errors) == 1):
        raise errors[0]
    raise _no_weights(program, folder, kinds, program_name)


def _unpacked(folder: Folder) -> Folder:
    from ..._bytes.archives.folder import UnpackedView

    return UnpackedView(folder)


def _compressed_weights(
    program: ProgramFile, folder: Folder, program_name: str, options: ReadOptions
) -> Contents | None:
    view = _unpacked(folder)
    for name in filter(view.has, _usual_weight_names(program_name)):
        if not folder.has(name):
            return _combined(program, File.inside(view, name), options)
    return _separate(program, view, options) if all(view.has(weight.name) for weight in program.weights) else None


def _is_taken(folder: Folder, name: str, candidates: list[str], options: ReadOptions) -> bool:
    """Whether these weights fit one of the programs among the candidates. Two models can have the very same shapes."""
    for program_name in candidates:
        if folder.has(program_name) and kind_in(folder, program_name) in PROGRAMS:
            try:
                read_combined(read_program(folder.open(program_name)), folder.open(name), options)
            except FormatError:
                continue
            return True
    return False


def _no_weights(program: ProgramFile, folder: Folder, kinds: dict[str, Kind], program_name: str) -> FormatError:
    for name, kind in kinds.items():
        if kind in (Kind.LFS_POINTER, Kind.HTML) and (_stem(name) == _stem(program_name) or "param" in name):
            return wrong_file(kind, folder.path(name), "weights")
    problem = f"the weights of this program are missing: it declares {len(program.weights):,}, and "
    if checkpoints := [name for name, kind in kinds.items() if kind is Kind.PICKLE and name.endswith(".pdparams")]:
        problem += f"{checkpoints[0]} beside it is a training checkpoint; open that by itself, or {EXPORT_IT}"
    else:
        usual = _usual_weight_names(program_name or "model")[-1]
        problem += f"no file beside it holds them; put {usual} there, or give the weights as the second argument"
    return MissingPartError(problem, program.name)


def damaged_program(folder: Folder, weights_name: str) -> FormatError | None:
    """What is wrong with the file that has the name of these weights' program but is none."""
    for name in usual_program_names(weights_name):
        if folder.has(name) and (kind := kind_in(folder, name)) not in PROGRAMS | _NO_SIGN_OF_A_PROGRAM:
            return wrong_file(kind, folder.path(name), "a program")
    return None


def read_weights_file(file: File, options: ReadOptions) -> Contents:
    """Records, named by the program beside them that they belong to, or else numbered."""
    if contents := _old_lite_form(kind := kind_of(file.storage), file, None, options):
        return with_config(contents, file.folder, "__model__.nb")
    folder = file.folder
    if folder is not None:
        expected = usual_program_names(file.name)
        usual = list(filter(folder.has, expected))
        if contents := _named_by(usual, True, file, folder, options):
            return contents
        others = [name for name in _neighbours(folder, file.name) if name not in usual and kind is not Kind.EMPTY]
        namesakes = [name for name in others if _are_namesakes(name, file.name)]
        for names in (namesakes, [name for name in others if name not in namesakes]):
            if contents := _named_by(names, False, file, folder, options):
                return contents
        packed = [name for name in expected if name in usual or any(folder.has(name + end) for end in PACKED_SUFFIXES)]
        if packed and (contents := _named_by(packed, True, file, _unpacked(folder), options)):
            return contents
        if usual and (damage := damaged_program(folder, file.name)):
            warn(f"{damage}; until then the tensors are numbered, not named")
    if kind is not Kind.RECORDS:
        raise wrong_file(kind, file.storage.name)
    return read_records(file.storage, options)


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
            matches[name] = with_config(_combined(program, file, options), folder, name)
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
    if _are_namesakes(name, file.name):
        return None
    if damaged_program(folder, file.name):
        return f"the program of their own name is damaged, and {name} may be another network"
    own = [other for other in _neighbours(folder, name) if other != file.name and _are_namesakes(name, other)]
    if any(kind_in(folder, other) is Kind.RECORDS and _is_taken(folder, other, [name], options) for other in own):
        return f"{name} fits these weights, but has its own"
    return None


def _has_weights(program: ProgramFile, folder: Folder, program_name: str, options: ReadOptions) -> bool:
    try:
        _find_weights(program, folder, program_name, options)
    except FormatError:
        return False
    return True


def _one_separate_weight(file: File, options: ReadOptions) -> Contents:
    contents = read_records(file.storage, options)
    if len(contents.index) == 1:
        contents.index = Index({file.name: contents.index["0"]})
    return contents
