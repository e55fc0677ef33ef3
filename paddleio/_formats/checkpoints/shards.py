"""Checkpoints in shards of whole tensors, with a JSON index that says which shard holds which."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from ..._bytes.folders import Folder, check_inside, split
from ..._bytes.sniff import Kind, kind_in
from ..._bytes.sources import File
from ..._bytes.storage import Storage
from ..._bytes.writing.staging import Stage
from ..._bytes.wrong_file import wrong_file
from ..._errors import FETCH_AGAIN, FormatError, TruncatedError, UnsupportedError, listing, plural
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.nesting import arranged
from ..contents import Contents, ReadOptions, WriteOptions
from ..inference.existing_files import folder_at, in_the_way, kind_at, stranger
from .parts import folder_of, missing_parts, read_part

MAX_INDEX_BYTES = 256 << 20
INDEX_SUFFIX = ".index.json"
_CHECKPOINTS = (Kind.PICKLE, Kind.SAFETENSORS, Kind.EMPTY, Kind.LFS_POINTER)  # or what stands in for one

_FileWriter = Callable[[Stage, str, Contents, WriteOptions], None]


def _weight_map(storage: Storage) -> dict[str, str]:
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
    index_name, weight_map = file.storage.name, _weight_map(file.storage)
    names = [check_inside(name.removeprefix("./"), index_name) for name in dict.fromkeys(weight_map.values())]
    weight_map = {name: shard.removeprefix("./") for name, shard in weight_map.items()}
    folder = folder_of(file)
    if missing := [name for name in names if not folder.has(name)]:
        raise missing_parts(missing, file)
    shards = {name: read_part(folder, name, options) for name in names}

    tensors: dict[str, Entry] = {}
    for name, shard_name in weight_map.items():
        shard = shards[shard_name]
        if name in shard.index:
            tensors[name] = shard.index[name]
        elif name not in shard.extras and not (isinstance(shard.tree, dict) and name in shard.tree):
            problem = f"the index puts it in {shard_name}, which does not hold it; the two are from different saves"
            raise FormatError(problem, index_name, name)
    extras: dict[str, Any] = {}
    shadowed: list[str] = []
    containers: dict[Any, Any] = {}
    notes = dict.fromkeys(note for shard in shards.values() for note in shard.notes)
    for shard_name, shard in shards.items():
        unlisted = [name for name in shard.index if weight_map.get(name) != shard_name]
        for name in unlisted:
            if name not in weight_map and tensors.setdefault(name, shard.index[name]) is not shard.index[name]:
                raise FormatError("several shards hold it, and the index does not say which counts", index_name, name)
        shadowed += [f"the {name} in {shard_name}" for name in unlisted if name in weight_map]
        if unlisted:
            notes[f"{shard_name} holds {listing(unlisted)}, which the index does not put there"] = None
        for name, value in shard.extras.items():
            if extras.setdefault(name, value) is not value and repr(extras[name]) != repr(value):
                raise FormatError("the shards hold different values under this one name", index_name, name)
        containers.update(shard.tree if isinstance(shard.tree, dict) else ())

    def structured_names() -> dict[str, str]:
        return {key: name for shard in reversed(shards.values()) for key, name in shard.structured_names().items()}

    if clashes := tensors.keys() & extras.keys():
        raise FormatError("the shards hold different values under this one name", index_name, min(clashes))
    tree = arranged(containers, [*tensors, *extras], index_name)
    description = f"checkpoint in {plural(len(shards), 'shard')}"
    groups = [
        [name for name in shard.index if weight_map.get(name, file_name) == file_name]
        for file_name, shard in shards.items()
    ]
    table = {name: internal for shard in shards.values() for name, internal in shard.name_table.items()}
    contents = Contents(description, Index(tensors), extras=extras, tree=tree, structured_names=structured_names)
    contents.notes, contents.shards, contents.name_table = list(notes), groups, table
    contents.convention = next((shard.convention for shard in shards.values()), contents.convention)
    contents.unread = list(dict.fromkeys([*shadowed, *(each for shard in shards.values() for each in shard.unread)]))
    return contents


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


def byte_count(size: int | str, option: str = "max_shard_size") -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])(I?))?B?\s*", str(size).upper())
    count = 0
    if match:
        count = int(Fraction(match[1]) * (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " "))
    if count < 1:
        raise ValueError(f'{option} must be a number of bytes or a size such as "2GB" or "500MiB"; got {size!r}')
    return count


def in_shards(items: Iterable[tuple[str, Entry]], limit: int) -> Iterator[Iterator[tuple[str, Entry]]]:
    """A tensor above the limit has a shard to itself."""
    number = filled = 0

    def shard_of(item: tuple[str, Entry]) -> int:
        nonlocal number, filled
        if filled and filled + item[1].nbytes > limit:
            number, filled = number + 1, 0
        filled += item[1].nbytes
        return number

    return (group for _, group in itertools.groupby(items, shard_of))


def _write(write_file: _FileWriter, stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    wants_index = path.lower().endswith(INDEX_SUFFIX)
    whole_path = path[: -len(INDEX_SUFFIX)] if wants_index else path
    if not wants_index and options.max_shard_size is None:
        _write_whole(write_file, stage, path, contents)
        return
    limit = 1 << 63 if options.max_shard_size is None else byte_count(options.max_shard_size)
    groups: Iterable[Any] = in_shards(contents.tensors(), limit)
    count = None  # an iterator's is not known until its last shard has been written
    if contents.stream is None:
        groups = [dict(group) for group in groups]
        count = len(groups)
    if not wants_index and count in (0, 1):
        _write_whole(write_file, stage, path, contents)
    else:
        write_shards(write_file, stage, whole_path, contents, groups, count)


def _write_whole(write_file: _FileWriter, stage: Stage, path: str, contents: Contents) -> None:
    write_file(stage, path, contents, WriteOptions())
    if (shards := _old_shards(path)) is not None:
        for old in (path + INDEX_SUFFIX, *shards):
            stage.remove(old)


def _listed_in(folder: Folder, index_name: str) -> set[str]:
    with contextlib.closing(folder.open(index_name)) as index:
        return {shard.removeprefix("./") for shard in _weight_map(index).values()}


def _shards_in(folder: Folder) -> set[str]:
    """Those that any index lists. One that was renamed, to keep its checkpoint, still has the old names."""
    listed: set[str] = set()
    for name in folder.files():
        if name.endswith(".json") and kind_in(folder, name) is Kind.SHARD_INDEX:
            with contextlib.suppress(FormatError):
                listed |= _listed_in(folder, name)
    return listed


def _old_shards(path: str) -> set[str] | None:
    """The shards of an earlier save to `path`, or None if it has no index. Another file that one lists is not ours."""
    parent, name = split(path)
    folder, (stem, suffix) = folder_at(parent), os.path.splitext(name)
    if not folder.has(name + INDEX_SUFFIX):
        return None
    try:
        listed = _listed_in(folder, name + INDEX_SUFFIX)
    except FormatError:
        return set() if kind_in(folder, name + INDEX_SUFFIX) in (Kind.SHARD_INDEX, Kind.EMPTY) else None
    pattern = rf"{re.escape(stem)}-\d+(-of-\d+)?{re.escape(suffix)}"
    ours = [shard for shard in listed if re.fullmatch(pattern, shard) and folder.has(shard)]
    return {path.removesuffix(name) + shard for shard in ours}


def write_shards(
    write_file: _FileWriter, stage: Stage, path: str, contents: Contents, groups: Iterable[Any], count: int | None
) -> None:
    """Loaders look each name of the index up at a shard's top level, so only extras stay nested, in the first."""
    stem, suffix = os.path.splitext(path)
    extras_tree = arranged(contents.tree, contents.extras, path)
    internal = {name: key for key, name in contents.structured_names().items()}
    weight_map: dict[str, str] = {}
    total_size = 0
    old_shards = _old_shards(path)
    listed_by_others = functools.cache(lambda: _shards_in(folder_at(split(path)[0])))
    if old_shards is None and kind_at(path + INDEX_SUFFIX) is Kind.JSON:
        raise stranger(path + INDEX_SUFFIX, path)

    def listed(items: Iterable[tuple[str, Entry]], shard: str, names: dict[str, str]) -> Iterator[tuple[str, Entry]]:
        nonlocal total_size
        for name, entry in items:
            weight_map[name] = os.path.basename(shard)
            total_size += entry.nbytes
            if name in internal:
                names[internal[name]] = name
            yield name, entry

    for number, group in enumerate(groups, 1):
        shard = f"{stem}-{number:05}{f'-of-{count:05}' if count else ''}{suffix}"
        # Without a count, the name is also that of a checkpoint which is numbered by its step.
        kind = None if shard in (old_shards or ()) else kind_at(shard)
        if kind and (not count or kind not in _CHECKPOINTS or os.path.basename(shard) in listed_by_others()):
            raise stranger(shard, path)
        names: dict[str, str] = {}
        tensors = dict(listed(group.items(), shard, names)) if count else listed(group, shard, names)
        own_names = names.copy if count else contents.structured_names
        part = contents.with_tensors(tensors, extras={}, tree=None, structured_names=own_names, program=None)
        first = replace(part, extras=contents.extras, tree=extras_tree)
        write_file(stage, shard, first if number == 1 else part, WriteOptions())
    if contents.extras and not weight_map:
        raise UnsupportedError("an index lists only tensors and there are none; save one file without an index", path)
    if whole := kind_at(path):
        if whole not in _CHECKPOINTS:
            raise in_the_way(path, "would be opened in place of the new shards")
        stage.remove(path)
    for old in sorted(old_shards or ()):
        stage.remove(old)
    with stage.create(path + INDEX_SUFFIX) as file:
        file.write(json.dumps({"metadata": {"total_size": total_size}, "weight_map": weight_map}, indent=2).encode())
        file.write(b"\n")


def write_pickles(stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    from ..pickles.writer import write_pickle_file

    _write(write_pickle_file, stage, path, contents, options)


def write_safetensors(stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    from ..safetensors import write_safetensors_file

    _write(write_safetensors_file, stage, path, contents, options)
