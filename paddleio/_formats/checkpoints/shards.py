"""Checkpoints in shards of whole tensors, with a JSON index that says which shard holds which."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Iterable
from typing import Any

from ..._bytes.folders import Folder, check_inside
from ..._bytes.sniff import Kind, wrong_file
from ..._bytes.sources import File
from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError, TruncatedError, listing, plural
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.nesting import arranged
from ..contents import Contents, ReadOptions
from .parts import folder_of, missing_parts, read_part

MAX_INDEX_BYTES = 256 << 20
INDEX_SUFFIX = ".index.json"


def weight_map_of(storage: Storage) -> dict[str, str]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) is not value and found[key] != value:
                raise FormatError("the index lists this name twice; remove one of the two", storage.name, key)
        return found

    if storage.size > MAX_INDEX_BYTES:
        raise FormatError(f"the index of a checkpoint is limited to {MAX_INDEX_BYTES >> 20} MiB", storage.name)
    data = bytes(storage.read_all())
    try:
        weight_map = json.loads(data, object_pairs_hook=unique).get("weight_map")
    except FormatError:
        raise
    except (ValueError, RecursionError) as error:
        if data.count(b"{") > data.count(b"}"):
            raise TruncatedError(f"the index is cut short: {FETCH_AGAIN}", storage.name) from None
        raise FormatError(f"the index is not valid JSON ({error}); {FETCH_AGAIN}", storage.name) from None
    if not isinstance(weight_map, dict) or not all(isinstance(shard, str) for shard in weight_map.values()):
        raise FormatError('the index needs a "weight_map" from tensor names to file names', storage.name)
    return weight_map


def read_shards(file: File, options: ReadOptions) -> Contents:
    index_name, weight_map = file.storage.name, weight_map_of(file.storage)
    names = [check_inside(name.removeprefix("./"), index_name) for name in dict.fromkeys(weight_map.values())]
    weight_map = {name: shard.removeprefix("./") for name, shard in weight_map.items()}
    folder = folder_of(file)
    if missing := [name for name in names if not folder.has(name)]:
        raise missing_parts(missing, file)
    shards = {name: read_part(folder, name, options) for name in names}

    tensors = _listed_tensors(shards, weight_map, index_name) | _unlisted_tensors(shards, weight_map, index_name)
    contents = Contents(f"checkpoint in {plural(len(shards), 'shard')}", Index(tensors))
    contents.extras = _extras(shards.values(), tensors, index_name)
    contents.convention = next((shard.convention for shard in shards.values()), contents.convention)
    contents.structured_names = functools.partial(_structured_names, list(shards.values()))
    containers: dict[Any, Any] = {}
    for shard in shards.values():
        containers |= shard.tree if isinstance(shard.tree, dict) else {}
        contents.name_table |= shard.name_table
    contents.tree = arranged(containers, [*tensors, *contents.extras], index_name)
    _describe_shards(contents, shards, weight_map)
    return contents


def _listed_tensors(shards: dict[str, Contents], weight_map: dict[str, str], index_name: str) -> dict[str, Entry]:
    tensors = {}
    for name, shard_name in weight_map.items():
        shard = shards[shard_name]
        if name in shard.index:
            tensors[name] = shard.index[name]
        elif name not in shard.extras and not (isinstance(shard.tree, dict) and name in shard.tree):
            problem = f"the index puts it in {shard_name}, which does not hold it; the two are from different saves"
            raise FormatError(problem, index_name, name)
    return tensors


def _unlisted_tensors(shards: dict[str, Contents], weight_map: dict[str, str], index_name: str) -> dict[str, Entry]:
    tensors = {}
    for shard in shards.values():
        for name in itertools.filterfalse(weight_map.__contains__, shard.index):
            if name in tensors:
                raise FormatError("several shards hold it, and the index does not say which counts", index_name, name)
            tensors[name] = shard.index[name]
    return tensors


def _extras(shards: Iterable[Contents], tensors: dict[str, Entry], index_name: str) -> dict[str, Any]:
    extras: dict[str, Any] = {}
    for shard in shards:
        for name, value in shard.extras.items():
            if name in tensors or (extras.setdefault(name, value) is not value and repr(extras[name]) != repr(value)):
                raise FormatError("the shards hold different values under this one name", index_name, name)
    return extras


def _structured_names(shards: list[Contents]) -> dict[str, str]:
    return {key: name for shard in reversed(shards) for key, name in shard.structured_names().items()}


def _describe_shards(contents: Contents, shards: dict[str, Contents], weight_map: dict[str, str]) -> None:
    """Which tensors each gives, and what it holds besides."""
    notes = [note for shard in shards.values() for note in shard.notes]
    shadowed = []
    for file, shard in shards.items():
        contents.shards[file] = [name for name in shard.index if weight_map.get(name, file) == file]
        if unlisted := [name for name in shard.index if weight_map.get(name) != file]:
            notes.append(f"{file} holds {listing(unlisted)}, which the index does not put there")
            shadowed += [f"the {name} in {file}" for name in unlisted if name in weight_map]
    contents.notes = list(dict.fromkeys(notes))
    contents.unread = list(dict.fromkeys([*shadowed, *(each for shard in shards.values() for each in shard.unread)]))


def read_sharded_folder(folder: Folder, kinds: dict[str, Kind], options: ReadOptions) -> Contents | None:
    # An index that is cut short, or is a stand-in for the real file, may be known by its name alone.
    indexes = [name for name, kind in kinds.items() if kind is Kind.SHARD_INDEX]
    indexes = indexes or [name for name in kinds if name.endswith(INDEX_SUFFIX) and not name.startswith(".")]
    if not indexes:
        return None
    rivals = [name[: -len(INDEX_SUFFIX)] for name in indexes if name.endswith(INDEX_SUFFIX)]
    if len(found := indexes + [name for name in rivals if name in kinds]) > 1:
        raise FormatError(f"holds several checkpoints: {listing(found, 20)}; give the path of one", folder.name)
    if kinds[indexes[0]] not in (Kind.SHARD_INDEX, Kind.JSON, Kind.JSON_PROGRAM):
        raise wrong_file(kinds[indexes[0]], folder.path(indexes[0]))
    return read_shards(File.inside(folder, indexes[0]), options)
