"""`save`: from what the user has to what a writer takes."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._addresses import address_of
from .._bytes.folders import check_new_name, is_url
from .._bytes.sniff import Kind
from .._bytes.sources import PathLike
from .._bytes.writing.staging import Stage
from .._bytes.writing.switching import undo_interrupted_saves
from .._dtypes import Shape, TypeLike, VarType, floating_code
from .._errors import FormatError, UnsupportedError, listing, warn
from .._formats.contents import Contents, WriteOptions
from .._formats.convention import UNKNOWN, Convention
from .._formats.detect import function_named
from .._formats.inference.existing_files import kind_at
from .._formats.targets import Target, choose_target, names_a_folder
from .._model import Model, contents_of
from .._tensor.entry import Entry, entry_for
from .._tensor.frameworks import is_foreign_tensor
from .._tensor.index import Index
from .._tensor.nesting import flatten
from .._tensor.values import SelectedRows, Vocab
from .in_place import format_in_place, guard_of
from .neighbours import Types, check_combined, check_separate


def save(
    target: PathLike,
    tensors: Mapping[Any, Any] | Iterable[tuple[str, Any]],
    *,
    format: str | None = None,
    dtype: TypeLike | None = None,
    align: int | None = None,
    durable: bool = True,
    quantize_fold: int | None = None,
    max_shard_size: int | str | None = None,
) -> None:
    """Write a mapping, a `Model` or an iterable of (name, tensor), atomically.

    The format follows the suffix: a folder gets one file per tensor, and a name without one a combined file. `dtype`
    converts the floating tensors. `align=64` pads records so that their views are aligned. `durable=False` skips the
    fsync and nothing else. `quantize_fold` writes paddle-mobile's 8-bit weights. `max_shard_size`, in bytes or as
    "2GB", splits a checkpoint into shards with an index.
    """
    path = target_path(target)
    if isinstance(tensors, Model):
        contents = contents_of(tensors)
        chosen = choose_target(path, format_in_place(contents, path, format))
    else:
        chosen = choose_target(path, format or _format_at(path))
        contents = _given_contents(tensors, chosen, path)
    options = WriteOptions(align, quantize_fold, max_shard_size)
    with Stage(durable=durable) as stage:
        if isinstance(tensors, Model):
            stage.guard = guard_of(contents, lambda: left_behind(contents, chosen, options))
        types = write(stage, path, chosen, contents, floating_code(dtype), options)
        if chosen.name == "combined":
            check_combined(path, types)
        elif chosen.name == "separate":
            check_separate(path, types)


def target_path(target: PathLike) -> str:
    if not (path := address_of(target)):
        raise ValueError("the target is an empty string; give the name of a file, or '.' for the current folder")
    if not is_url(path):
        undo_interrupted_saves(path)
    return path


def _format_at(path: str) -> str | None:
    """A name such as best_model tells no format, so a checkpoint of that name keeps its own, and with it its names."""
    if "." in os.path.basename(path) or names_a_folder(path):
        return None
    return {Kind.PICKLE: "pdparams", Kind.SAFETENSORS: "safetensors"}.get(kind_at(path) or Kind.EMPTY)


def left_behind(contents: Contents, target: Target, options: WriteOptions) -> str | None:
    """What the source has, and would no longer have once it is written like this."""
    if dropped := [name for name, value in contents.extras.items() if not _holds(target, name, value)]:
        return listing(dropped)
    if contents.is_8_bit != bool(options.quantize_fold):
        return "its format"
    return None


def write(
    stage: Stage, path: str, target: Target, contents: Contents, floating: VarType | None, options: WriteOptions
) -> Types:
    """Convert the tensors, say what the format cannot hold, and run its writer. Returns what was written."""
    refuse_options(vars(options), target.options, target.name)
    extras = {key: value for key, value in contents.extras.items() if _holds(target, key, value)}
    dropped = [key for key in contents.extras if key not in extras]
    with_lod: list[str] = []
    types: dict[str, tuple[VarType, Shape] | None] = dict.fromkeys(extras)

    def prepared() -> Iterator[tuple[str, Entry]]:
        for name, entry in contents.tensors():
            if entry.rows is not None and not target.records:
                problem = f"the format {target.name!r} cannot hold a SelectedRows; save its to_dense() or a folder"
                raise UnsupportedError(problem, path, name)
            if entry.lod and not target.records:
                with_lod.append(name)
            if target.name == "npz":
                check_new_name(name, path, in_archive=True)
            written = entry.converted(floating)
            types[name] = written.code, written.shape
            yield name, written

    tensors = dict(prepared()) if contents.stream is None else prepared()
    function_named(target.writer)(stage, path, contents.with_tensors(tensors, extras=extras), options)
    if with_lod:
        warn(f"{path}: the format {target.name!r} cannot hold the LoD of {listing(with_lod)}")
    if dropped:
        warn(f"{path}: the format {target.name!r} holds only tensors, so it lacks {listing(dropped)}")
    return types


def refuse_options(given: Mapping[str, object], accepted: Container[str], format: str) -> None:
    for option, value in given.items():
        if value is not None and option not in accepted:
            raise ValueError(f"{option} does not apply to the format {format!r}")


def _holds(target: Target, name: str, extra: Any) -> bool:
    if target.text_prefix and name.startswith(target.text_prefix):
        return isinstance(extra, str)
    return target.extras or (target.records and isinstance(extra, Vocab))


def _given_contents(tensors: Mapping[Any, Any] | Iterable[tuple[str, Any]], target: Target, path: str) -> Contents:
    if isinstance(tensors, str | bytes | os.PathLike) or is_foreign_tensor(tensors):
        raise TypeError("save takes the target and then a mapping of names to tensors; for one tensor use write_tensor")
    if not isinstance(tensors, Mapping):
        return Contents("pairs", Index({}), stream=_checked_pairs(tensors, path), convention=UNKNOWN)

    def is_tensor(value: Any) -> bool:
        if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "USO"):
            return not target.extras
        return isinstance(value, SelectedRows) or is_foreign_tensor(value)

    flat = flatten(tensors, is_tensor, path)
    if unfit := [name for name, value in flat.extras.items() if not _holds(target, name, value)]:
        problem = f"the format {target.name!r} holds only tensors; make arrays of {listing(unfit)}, or leave them out"
        raise UnsupportedError(problem, path)
    entries = {name: entry_for(value, name) for name, value in zip(flat.names, flat.tensors, strict=True)}
    convention = Convention.of_tensors(flat.tensors)
    return Contents("a mapping", Index(entries), extras=flat.extras, tree=flat.tree, convention=convention)


def _checked_pairs(pairs: Iterable[tuple[str, Any]], path: str) -> Iterator[tuple[str, Entry]]:
    seen = set()
    for name, tensor in pairs:
        if not isinstance(name, str):
            raise TypeError(f"expected pairs of a name and a tensor, but a name is of type {type(name).__name__}")
        if name in seen:
            raise FormatError("this name is given twice; rename one of the two", path, name)
        seen.add(name)
        yield name, entry_for(tensor, name)
