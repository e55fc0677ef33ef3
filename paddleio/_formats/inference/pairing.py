"""Inference models: finding the weights of a program, by content."""

from __future__ import annotations

import functools
from collections.abc import Container

from ..._bytes.allowance import charge
from ..._bytes.folders import Folder
from ..._bytes.sniff import EXPORT_IT, PROGRAMS, WITH_WEIGHTS, Kind, kind_in, kind_of, wrong_file
from ..._bytes.sources import File
from ..._dtypes import VarType
from ..._errors import FormatError, MissingPartError, TruncatedError, listing, plural
from ..._program import ProgramFile, read_program
from ..._tensor.index import Index
from ..contents import Contents, ProgramAlone, ReadOptions, StoredAs
from ..convention import Convention
from .config_file import with_config
from .declared import Weights, read_combined, read_separate
from .namesakes import FOLDER_INFO, are_namesakes, neighbours, stem_of, usual_weight_names

_FAILED_DOWNLOADS = frozenset({Kind.EMPTY, Kind.ZEROS, Kind.LFS_POINTER, Kind.HTML})


def _contents(
    program: ProgramFile, weights: Weights, stored_as: StoredAs, folder: Folder | None = None, info_name: str = ""
) -> Contents:
    layout = f"{stored_as or 'no'} {weights.quantisation}".rstrip()
    contents = Contents(f"inference model ({program.form} program, {layout} weights)", weights.tensors)
    contents.program, contents.writer, contents.extras = program, program.writer, weights.extras
    contents.stored_as, contents.is_8_bit = stored_as, bool(weights.quantisation)
    contents.convention = Convention.of_layout("paddle")
    if folder and folder.has(info_name):
        from ..pickles import PARTS_PER_BYTE
        from . import info_file

        storage = folder.open(info_name)
        charge(storage, min(storage.size, info_file.MAX_INFO_BYTES) * PARTS_PER_BYTE)
        contents.info = storage.head(info_file.MAX_INFO_BYTES)
        contents.structured_names = functools.partial(
            info_file.structured_names, contents.info, storage.name, weights.tensors
        )
    return contents


def with_combined(program: ProgramFile, file: File, options: ReadOptions) -> Contents:
    return _contents(
        program, read_combined(program, file.storage, options), "combined", file.folder, file.name + ".info"
    )


def _separate(program: ProgramFile, folder: Folder, options: ReadOptions) -> Contents:
    return _contents(program, read_separate(program, folder, options), "separate", folder, FOLDER_INFO)


def old_lite_form(kind: Kind, file: File, params: File | Folder | None, options: ReadOptions) -> Contents | None:
    if kind is not Kind.UNKNOWN:
        return None
    from ..lite.reader import read_old_form

    return read_old_form(file, params, options)


def read_model(file: File, params: File | Folder | None, options: ReadOptions) -> Contents:
    """The model of a program, with the given weights or those that lie beside it."""
    return with_config(_read_model(file, params, options), file.folder, file.name)


def _read_model(file: File, params: File | Folder | None, options: ReadOptions) -> Contents:
    if (kind := kind_of(file.storage)) not in PROGRAMS:
        if contents := old_lite_form(kind, file, params, options):
            return contents
        raise wrong_file(kind, file.storage.name, "a program")
    program = read_program(file.storage)
    if isinstance(options, ProgramAlone):
        return _without_weights(program, file)
    if isinstance(params, File):
        return _with_checkpoint(program, params, options) or with_combined(program, params, options)
    if not program.weights:
        return _contents(program, Weights(Index({}), {}), None)
    folder = params or file.folder
    if folder is None:
        problem = f"this program needs {plural(len(program.weights), 'weight')}; give them as the second argument"
        raise MissingPartError(problem, program.name)
    return find_weights(program, folder, file.name, options, folder_was_given=params is not None)


def _without_weights(program: ProgramFile, file: File) -> Contents:
    from ..._program.forward import forward_part
    from .training import AbsentEntry

    program = program if program.outputs else forward_part(program, {variable.name for variable in program.weights})
    absent = Index({variable.name: AbsentEntry(variable, program.name) for variable in program.weights})
    return _contents(program, Weights(absent, {}), None, file.folder, usual_weight_names(file.name)[0] + ".info")


def _with_checkpoint(program: ProgramFile, file: File, options: ReadOptions) -> Contents | None:
    if kind_of(file.storage) is not Kind.PICKLE:
        return None
    from .training import read_training_files

    return read_training_files(program, file, options)


def find_weights(
    program: ProgramFile, folder: Folder, program_name: str, options: ReadOptions, *, folder_was_given: bool = False
) -> Contents:
    declared = {variable.name for variable in program.weights}
    usual = [name for name in usual_weight_names(program_name) if name not in declared and folder.has(name)]
    misfits: dict[str, FormatError] = {}
    if contents := _usual_weights(program, folder, usual, options, misfits):
        return contents
    if all(map(folder.has, declared)):
        return _separate(program, folder, options)
    if not usual and (contents := _compressed_weights(program, folder, program_name, options)):
        return contents
    saved = stem_of(program_name) + ".pdparams"
    if folder.has(saved) and (contents := _with_checkpoint(program, File.inside(folder, saved), options)):
        return contents
    return _by_search(program, folder, program_name, options, usual, misfits, folder_was_given)


def _by_search(
    program: ProgramFile,
    folder: Folder,
    program_name: str,
    options: ReadOptions,
    usual: list[str],
    misfits: dict[str, FormatError],
    folder_was_given: bool,
) -> Contents:
    """Among all the files beside it, once those with the `usual` names have not served."""
    declared = {variable.name for variable in program.weights}
    kinds = {name: kind_in(folder, name) for name in neighbours(folder, program_name)}
    rivals = [name for name, kind in kinds.items() if kind in PROGRAMS and not are_namesakes(program_name, name)]
    candidates = {name: kind for name, kind in kinds.items() if name not in declared and name not in usual}
    matches = _fitting(program, folder, candidates, [] if folder_was_given else rivals, options, misfits)
    namesakes = {name: kind for name, kind in kinds.items() if are_namesakes(program_name, name)}
    if not usual and matches.keys().isdisjoint(namesakes):
        _refuse_broken_downloads(folder, namesakes, misfits)
    if matches:
        return _only_match(program, matches, namesakes)
    if not usual and any(map(folder.has, declared)):
        return _separate(program, folder, options)  # says which files are missing
    if misfits and (usual or len(misfits) == 1):
        raise next(iter(misfits.values()))
    raise _no_weights(program, folder, kinds, program_name)


def _usual_weights(
    program: ProgramFile, folder: Folder, names: list[str], options: ReadOptions, misfits: dict[str, FormatError]
) -> Contents | None:
    for name in names:
        try:
            return with_combined(program, File.inside(folder, name), options)
        except FormatError as error:
            if kind_in(folder, name) is Kind.COMPRESSED:
                return with_combined(program, File.inside(unpacked(folder), name), options)
            # A damaged namesake is the user's problem. Another file of the same shapes would only hide it.
            if kind_in(folder, name) not in PROGRAMS and not is_taken(folder, name, folder.files(), options):
                raise
            misfits[name] = error
    return None


def _fitting(
    program: ProgramFile,
    folder: Folder,
    candidates: dict[str, Kind],
    rivals: list[str],
    options: ReadOptions,
    misfits: dict[str, FormatError],
) -> dict[str, Contents]:
    """The files that fit the program, and are not the weights of one of the `rivals` by name."""
    possible = {Kind.RECORDS, Kind.UNKNOWN} if program.weights[0].kind is VarType.VOCAB else {Kind.RECORDS}
    matches = {}
    for name in (name for name, kind in candidates.items() if kind in possible):
        if not is_taken(folder, name, [rival for rival in rivals if are_namesakes(rival, name)], options):
            try:
                matches[name] = with_combined(program, File.inside(folder, name), options)
            except FormatError as error:
                misfits[name] = error
    return matches


def _refuse_broken_downloads(folder: Folder, namesakes: dict[str, Kind], misfits: dict[str, FormatError]) -> None:
    for name, kind in namesakes.items():
        if isinstance(misfits.get(name), TruncatedError):
            raise misfits[name]
        if kind in _FAILED_DOWNLOADS and "param" in name.casefold():
            raise wrong_file(kind, folder.path(name), "weights")


def _only_match(program: ProgramFile, matches: dict[str, Contents], namesakes: Container[str]) -> Contents:
    best = [name for name in matches if name in namesakes] or list(matches)
    if len(best) > 1:
        problem = f"several files fit this program: {listing(best)}; give one as the second argument"
        raise FormatError(problem, program.name)
    return matches[best[0]]


def unpacked(folder: Folder) -> Folder:
    from ..._bytes.archives.folder import UnpackedView

    return UnpackedView(folder)


def _compressed_weights(
    program: ProgramFile, folder: Folder, program_name: str, options: ReadOptions
) -> Contents | None:
    view = unpacked(folder)
    for name in filter(view.has, usual_weight_names(program_name)):
        if not folder.has(name):
            return with_combined(program, File.inside(view, name), options)
    return _separate(program, view, options) if all(view.has(weight.name) for weight in program.weights) else None


def is_taken(folder: Folder, name: str, candidates: list[str], options: ReadOptions) -> bool:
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
        if kind in (Kind.LFS_POINTER, Kind.HTML) and (stem_of(name) == stem_of(program_name) or "param" in name):
            return wrong_file(kind, folder.path(name), "weights")
    problem = f"the weights of this program are missing: it declares {len(program.weights):,}, and "
    if checkpoints := [name for name, kind in kinds.items() if kind is Kind.PICKLE and name.endswith(".pdparams")]:
        problem += (
            f"{checkpoints[0]} beside it is a training checkpoint; open that by itself, {WITH_WEIGHTS}, or {EXPORT_IT}"
        )
    else:
        usual = usual_weight_names(program_name or "model")[-1]
        problem += f"no file beside it holds them; put {usual} there, or give the weights as the second argument"
    return MissingPartError(problem, program.name)
