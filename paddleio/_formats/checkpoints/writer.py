"""Writing a checkpoint whole or in shards, in place of whichever form was there."""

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

from ..._bytes.folders import Folder, split
from ..._bytes.sniff import Kind, kind_in
from ..._bytes.writing.staging import Stage
from ..._errors import FormatError, UnsupportedError
from ..._tensor.entry import Entry
from ..._tensor.nesting import arranged
from ..contents import Contents, WriteOptions
from ..inference.existing_files import folder_at, in_the_way, kind_at, stranger
from .shards import INDEX_SUFFIX, weight_map_of

_CHECKPOINTS = (Kind.PICKLE, Kind.SAFETENSORS, Kind.EMPTY, Kind.LFS_POINTER)  # or what stands in for one
_FileWriter = Callable[[Stage, str, Contents, WriteOptions], None]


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
        return {shard.removeprefix("./") for shard in weight_map_of(index).values()}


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
    _remove_old_checkpoint(stage, path, old_shards or set())
    with stage.create(path + INDEX_SUFFIX) as file:
        file.write(json.dumps({"metadata": {"total_size": total_size}, "weight_map": weight_map}, indent=2).encode())
        file.write(b"\n")


def _remove_old_checkpoint(stage: Stage, path: str, shards: set[str]) -> None:
    if whole := kind_at(path):
        if whole not in _CHECKPOINTS:
            raise in_the_way(path, "would be opened in place of the new shards")
        stage.remove(path)
    for old in sorted(shards):
        stage.remove(old)


def write_pickles(stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    from ..pickles.writer import write_pickle_file

    _write(write_pickle_file, stage, path, contents, options)


def write_safetensors(stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    from ..safetensors import write_safetensors_file

    _write(write_safetensors_file, stage, path, contents, options)
