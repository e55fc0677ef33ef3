"""Choosing the reader for a file or a folder, by content."""

from __future__ import annotations

import importlib
import re
from typing import Any

from .._bytes.folders import Folder
from .._bytes.sniff import PROGRAMS, Kind, kind_in, kind_of, wrong_file
from .._bytes.sources import File
from .._errors import FETCH_AGAIN, FormatError, TruncatedError, listing, plural
from .contents import Contents, ReadOptions
from .inference.config_file import with_config
from .inference.namesakes import usual_program_names
from .inference.pairing import read_model

# "module.function", imported on first use: (File, ReadOptions) -> Contents.
_FILE_READERS = {
    Kind.PICKLE: "checkpoints.reader.read_checkpoint",
    Kind.SAFETENSORS: "safetensors.read_safetensors",
    Kind.SHARD_INDEX: "checkpoints.shards.read_shards",
    Kind.LITE: "lite.reader.read_lite",
    Kind.OLD_PYTORCH: "pytorch.reader.read_unzipped",
}
_TORCH_WEIGHTS = "pytorch_model.bin"  # a trainer saves its arguments and its optimiser beside it, in the same format
_FOUND_IN_FOLDERS = _FILE_READERS.keys() - {Kind.OLD_PYTORCH}  # PyTorch's files come last, with the archives

# Tried in order on a folder with neither a program nor records:
# (Folder, kind of each file in it, ReadOptions) -> Contents, or None if the folder is not of that format.
_FOLDER_READERS = (
    "lite.reader.read_lite_folder",
    "checkpoints.distcp.read_distcp_folder",
    "checkpoints.shards.read_sharded_folder",
)

_ARCHIVES = (Kind.ZIP, Kind.TAR, Kind.COMPRESSED)
_LONGEST_STUB = 8  # what is left of a file this short shows no format

# Kinds that show a broken download when nothing else in a folder can be opened.
_STAND_INS = (Kind.LFS_POINTER, Kind.HTML)


def function_named(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)


def read(source: File | Folder, params: File | Folder | None, options: ReadOptions) -> Contents:
    contents = _read(source, params, options)
    if options.quantization_fold is not None and contents.index and not contents.is_8_bit:
        from .inference.quant8.reader import refuse_fold

        refuse_fold(options, source.name if isinstance(source, Folder) else source.storage.name, contents.format)
    return contents


def _read(source: File | Folder, params: File | Folder | None, options: ReadOptions) -> Contents:
    while isinstance(params, File) and (kind := kind_of(params.storage)) in _ARCHIVES:
        if isinstance(inside := _open_archive(params, kind), Contents):
            raise wrong_file(kind, params.storage.name, "weights")
        params = inside
    if isinstance(source, Folder):
        return _read_folder(source, params, options)
    kind = kind_of(source.storage)
    if kind in _ARCHIVES:
        if not isinstance(inside := _open_archive(source, kind), Contents):
            return read(inside, params, options)
        if params is None:
            return inside
    if kind in (Kind.TEXT, Kind.UNKNOWN) and source.storage.size <= _LONGEST_STUB:
        problem = f"holds only {plural(source.storage.size, 'byte')}, too few for any format, so it is cut short"
        raise TruncatedError(f"{problem}: {FETCH_AGAIN}", source.storage.name)
    if params is not None or kind in PROGRAMS:
        return read_model(source, params, options)
    if kind is Kind.JSON and source.name.endswith(".index.json"):  # its table may start past the first bytes
        kind = Kind.SHARD_INDEX
    if kind in _FILE_READERS:
        contents: Contents = function_named(_FILE_READERS[kind])(source, options)
        return with_config(contents, source.folder, source.name)
    if kind in (Kind.RECORDS, Kind.EMPTY, Kind.UNKNOWN):  # weights that start with a vocab look like nothing
        from .inference.weights_file import read_weights_file

        return read_weights_file(source, options)
    raise wrong_file(kind, source.storage.name)


def _open_archive(file: File, kind: Kind) -> File | Folder | Contents:
    from .archives import open_archive

    return open_archive(file, kind)


def _one_of(names: list[str], what: str, folder: Folder) -> str:
    if len(names) > 1:
        advice = getattr(folder, "how_to_choose", "give the path of one")
        raise FormatError(f"holds several {what}: {listing(names, 20)}; {advice}", folder.name)
    return names[0]


def _only(names: list[str], what: str, folder: Folder) -> File:
    return File.inside(folder, _one_of(names, what, folder))


def _read_folder(folder: Folder, params: File | Folder | None, options: ReadOptions) -> Contents:
    kinds = {name: kind_in(folder, name) for name in folder.files()}
    if programs := [name for name, kind in kinds.items() if kind in PROGRAMS]:
        return read_model(_only(programs, "programs", folder), params, options)
    if Kind.COMPRESSED in kinds.values() and (program := _compressed_program(folder)):
        return read_model(program, params, options)
    from .inference.weights_file import damaged_program

    for name in kinds:
        if damage := damaged_program(folder, name):
            raise damage
    if params is not None:
        raise FormatError("holds no program for the weights that were given; give the program's path", folder.name)
    if Kind.RECORDS not in kinds.values() and (contents := _read_other_formats(folder, kinds, options)):
        return contents
    return _read_tree(folder, kinds, options)


def _compressed_program(folder: Folder) -> File | None:
    """Only one that has the usual name for weights beside it, so that no other archive is unpacked."""
    from .._bytes.archives.folder import UnpackedView

    view = UnpackedView(folder)
    expected = {program for name in view.files() for program in usual_program_names(name)}
    programs = [name for name in sorted(expected) if view.has(name) and kind_of(view.open(name)) in PROGRAMS]
    return _only(programs, "programs", view) if programs else None


def _read_other_formats(folder: Folder, kinds: dict[str, Kind], options: ReadOptions) -> Contents | None:
    for reader in _FOLDER_READERS:
        contents: Contents | None = function_named(reader)(folder, kinds, options)
        if contents:
            return with_config(contents, folder, "__model__.nb")  # of these only Lite's folder has a program
    readable = [name for name, kind in kinds.items() if kind in _FOUND_IN_FOLDERS]
    return read(_only(readable, "models or checkpoints", folder), None, options) if readable else None


def _is_lost_weight(name: str, kind: Kind) -> bool:
    is_named_so = re.search(r"\.[wb]_\d|[._](weights?|bias|scale|offset|_?mean|_?variance)$", name) is not None
    return is_named_so and kind in (Kind.EMPTY, Kind.ZEROS, *_STAND_INS)


def _read_tree(folder: Folder, kinds: dict[str, Kind], options: ReadOptions) -> Contents:
    """Archives unpack into a folder of their own, and a `/` in a weight's name makes one too."""
    deeper = {name: kind_in(folder, name) for name in folder.walk() if name not in kinds}
    if programs := [name for name, kind in deeper.items() if kind in PROGRAMS]:
        return read_model(_only(programs, "programs", folder), None, options)
    if Kind.RECORDS not in kinds.values():
        # The files of Lite's old folder form have no signature.
        readable = [name for name, kind in deeper.items() if kind in _FOUND_IN_FOLDERS or name.endswith(".nb")]
        if readable and Kind.RECORDS not in deeper.values():
            holders = sorted({name.partition("/")[0] for name in readable})
            return _read_folder(folder.subfolder(_one_of(holders, "folders of weights", folder)), None, options)
    return _read_loose_files(folder, kinds | deeper, options)


def _read_loose_files(folder: Folder, kinds: dict[str, Kind], options: ReadOptions) -> Contents:
    from .inference.undeclared import read_weight_files

    if contents := read_weight_files(folder, options):
        for name, kind in kinds.items():
            if _is_lost_weight(name, kind):
                raise wrong_file(kind, folder.path(name), "weights")
        return contents
    for name, kind in kinds.items():
        if kind in _STAND_INS:
            raise wrong_file(kind, folder.path(name))
    # Last, since the sample data or the download of a model often lies beside it.
    if archives := [name for name, kind in kinds.items() if kind in (*_ARCHIVES, Kind.OLD_PYTORCH)]:
        archives = [_TORCH_WEIGHTS] if _TORCH_WEIGHTS in archives else archives
        return read(_only(archives, "archives or checkpoints", folder), None, options)
    found = f"holds only {listing(list(kinds))}" if kinds else "is empty"
    raise FormatError(f"there is no program and no weights in this folder, which {found}; check the path", folder.name)
