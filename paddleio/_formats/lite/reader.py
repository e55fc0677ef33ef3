"""Paddle-Lite models: the single `.nb` file, and the folder of `__model__.nb` and its parameters that preceded it."""

from __future__ import annotations

import dataclasses
import re

from ..._bytes.cursor import Cursor
from ..._bytes.folders import Folder, check_inside
from ..._bytes.sniff import HEAD_SIZE, Kind, kind_of, wrong_file
from ..._bytes.sources import File
from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError, MissingPartError, listing, plural, printable
from ..._program import ProgramFile, Variable
from ..._program.lite.naive import NaiveCursor
from ..._program.lite.reader import read_blocks, read_declarations
from ..._program.lite.tables import FILE_HEADER
from ..._program.reading import MAX_PROGRAM_BYTES
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..contents import Contents, ReadOptions
from .params import naive_param, read_params
from .scales import dequantized

_PROGRAM_NAME, _PARAMS_NAME = "__model__.nb", "param.nb"
# Neither file of the old form has a header. A program: the number of blocks, block 0 and its parent; or a cut in that.
_OLD_PROGRAM = re.compile(rb"[^\0]\0{11}(\xff{4}|\0{4})|[^\0](\0{,15}|\0{11}\xff{1,3})\Z")
# Parameters: their number, the length of the first name, that name and the version 0.
_OLD_PARAMS = re.compile(rb"(?s)(?!\0\0)..\0{6}[^\0]\0{7}[^\0-\x1f]+\0{4}([\0-\x08]{16}|[\0-\x08]*\Z)")


def _program_bytes(storage: Storage, size: int) -> bytes:
    if size > MAX_PROGRAM_BYTES:
        raise FormatError(f"a program may take {MAX_PROGRAM_BYTES} bytes, and this has {size}", storage.name)
    return storage.head(size)


def _contents(form: str, program: ProgramFile, stored: dict[str, Entry], file: str, options: ReadOptions) -> Contents:
    if absent := {weight.name for weight in program.weights} - stored.keys():
        ops = [op for block in read_blocks(program.data, program.name)[0] for op in block.ops]
        needed = {name for op in ops for name in op.reads()} - {name for op in ops for name in op.writes()}
        if missing := sorted(absent & needed):
            problem = f"the program needs {listing(missing)}, which the {plural(len(stored), 'parameter')} lack"
            raise FormatError(f"{problem}; they are another model's, or damaged: {FETCH_AGAIN}", file, missing[0])
    entries = stored | dequantized(program, stored) if options.dequantize else stored
    weights = tuple(Variable(name, entries[name].code, entries[name].shape) for name in sorted(entries))
    program = dataclasses.replace(program, weights=weights)
    return Contents(f"Paddle-Lite model ({form})", Index(entries), writer=program.writer, program=program)


def read_lite(file: File, options: ReadOptions) -> Contents:
    storage = file.storage
    cursor = Cursor(storage)
    meta_version, optimiser, size = cursor.unpack(FILE_HEADER.format, "the header")
    cursor.skip(size, "the program")
    stored = read_params(storage, cursor.position, meta_version)
    writer = "Paddle-Lite " + printable(optimiser.partition(b"\0")[0].decode(errors="replace"))
    program = read_declarations(_program_bytes(storage, cursor.position), storage.name, writer)
    return _contents(f"meta version {meta_version}", program, stored, storage.name, options)


def read_old_form(file: File, params: File | Folder | None, options: ReadOptions) -> Contents | None:
    """None if `file` is no part of the old folder form. Without `params`, they lie beside the program."""
    head, folder = file.storage.head(HEAD_SIZE), file.folder
    if _OLD_PROGRAM.match(head):
        return _read_pair(file, params or folder, options)
    if params is not None or not _OLD_PARAMS.match(head):
        return None
    if folder and folder.has(_PROGRAM_NAME) and _OLD_PROGRAM.match(folder.head(_PROGRAM_NAME, HEAD_SIZE)):
        return _read_pair(File.inside(folder, _PROGRAM_NAME), file, options)
    return Contents("Paddle-Lite parameters (old folder form)", Index(read_params(file.storage, 0, 0)))


def _read_pair(file: File, params: File | Folder | None, options: ReadOptions) -> Contents:
    program = read_declarations(_program_bytes(file.storage, file.storage.size), file.storage.name, "Paddle-Lite")
    if isinstance(params, Folder) and (name := _params_file(params, program)):
        params = File.inside(params, name)
    if isinstance(params, File):
        kind = kind_of(params.storage)
        if kind is not Kind.UNKNOWN and not 0 < params.storage.size <= 8:  # their count alone can look like anything
            raise wrong_file(kind, params.storage.name, "Paddle-Lite parameters")
        return _contents("old folder form", program, read_params(params.storage, 0, 0), params.storage.name, options)
    if params is None and program.weights:
        problem = f"this program needs {plural(len(program.weights), 'weight')}; give them as the second argument"
        raise MissingPartError(problem, program.name)
    return _contents(
        "old folder form", program, _read_separate(program, params) if params else {}, program.name, options
    )


def _params_file(folder: Folder, program: ProgramFile) -> str | None:
    if folder.has(_PARAMS_NAME) and all(weight.name + ".nb" != _PARAMS_NAME for weight in program.weights):
        return _PARAMS_NAME
    found = [name for name in folder.files() if _OLD_PARAMS.match(folder.head(name, HEAD_SIZE))]
    return found[0] if len(found) == 1 else None


def _read_separate(program: ProgramFile, folder: Folder) -> dict[str, Entry]:
    files = {weight.name: check_inside(weight.name + ".nb", program.name) for weight in program.weights}
    if missing := [name for name in files.values() if not folder.has(name)]:
        problem = f"the weights of {program.name} need {_PARAMS_NAME}, or else {listing(missing)}"
        raise MissingPartError(f"{problem}; copy the whole folder again", folder.name)
    entries = {}
    for name, file_name in files.items():
        cursor = NaiveCursor(folder.open(file_name), 0, "the parameter")
        _, entries[name] = naive_param(cursor)
        cursor.finish()
    return entries


def read_lite_folder(folder: Folder, kinds: dict[str, Kind], options: ReadOptions) -> Contents | None:
    if kinds.get(_PROGRAM_NAME) is Kind.EMPTY:
        raise wrong_file(Kind.EMPTY, folder.path(_PROGRAM_NAME), "a program")
    unknown = [name for name, kind in kinds.items() if kind is Kind.UNKNOWN and name.endswith(".nb")]
    programs = [name for name in unknown if _OLD_PROGRAM.match(folder.head(name, HEAD_SIZE))]
    if len(programs) > 1 and _PROGRAM_NAME not in programs:
        raise FormatError(f"holds several programs: {listing(programs)}; give the path of one", folder.name)
    name = _PROGRAM_NAME if _PROGRAM_NAME in programs else next(iter(programs), None)
    return None if name is None else _read_pair(File.inside(folder, name), folder, options)
