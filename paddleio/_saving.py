"""`save`: from what the user has to what a writer takes."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._cargo import Cargo, WriteOptions
from ._dtypes import TypeLike, VarType, floating_code
from ._entry import Entry, entry_for
from ._errors import FormatError, UnsupportedError, listing, warn
from ._formats.detect import function_named
from ._formats.leftovers import warn_of_other_names, warn_of_other_weights
from ._formats.targets import Target, choose_target
from ._frameworks import is_foreign_tensor
from ._model import Model
from ._sources import PathLike
from ._staging import Stage
from ._tensor import SelectedRows, Vocab
from ._tree import flatten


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

    The format follows the suffix: a folder gets one file per tensor, and any other name a combined file. `dtype`
    converts the floating tensors. `align=64` pads records so that their views are aligned. `durable=False` skips the
    fsync and nothing else. `quantize_fold` writes paddle-mobile's 8-bit weights. `max_shard_size`, in bytes or as
    "2GB", splits a checkpoint into shards with an index.
    """
    path = os.fsdecode(target)
    chosen = choose_target(path, format)
    cargo = cargo_of(tensors) if isinstance(tensors, Model) else _user_cargo(tensors, chosen, path)
    with Stage(durable=durable) as stage:
        options = WriteOptions(align, quantize_fold, max_shard_size)
        names = write(stage, path, chosen, cargo, floating_code(dtype), options)
        if chosen.name == "combined":
            warn_of_other_names(path, names)
        elif chosen.name == "separate":
            warn_of_other_weights(path, set(names))


def cargo_of(model: Model) -> Cargo:
    contents = model._open_contents()
    extras = dict(contents.extras)
    names, table = contents.structured_names, contents.name_table
    return Cargo(contents.index, extras, contents.tree, names, contents.program, table, contents.convention)


def write(
    stage: Stage, path: str, target: Target, cargo: Cargo, floating: VarType | None, options: WriteOptions
) -> list[str]:
    """Convert the tensors, say what the format cannot hold, and run its writer. Returns the names written."""
    refuse_options(vars(options), target.options, target.name)
    extras = {key: value for key, value in cargo.extras.items() if _holds(target, key, value)}
    dropped = [key for key in cargo.extras if key not in extras]
    with_lod: list[str] = []
    names = list(extras)

    def prepared() -> Iterator[tuple[str, Entry]]:
        for name, entry in cargo.items():
            if entry.rows is not None and not target.records:
                problem = f"the format {target.name!r} cannot hold a SelectedRows; save its to_dense() or a folder"
                raise UnsupportedError(problem, path, name)
            if entry.lod and not target.records:
                with_lod.append(name)
            names.append(name)
            yield name, entry.converted(floating)

    tensors = dict(prepared()) if isinstance(cargo.tensors, Mapping) else prepared()
    function_named(target.writer)(stage, path, dataclasses.replace(cargo, tensors=tensors, extras=extras), options)
    if with_lod:
        warn(f"{path}: the format {target.name!r} cannot hold the LoD of {listing(with_lod)}")
    if dropped:
        warn(f"{path}: the format {target.name!r} holds only tensors, so it lacks {listing(dropped)}")
    return names


def refuse_options(given: Mapping[str, object], accepted: Container[str], format: str) -> None:
    for option, value in given.items():
        if value is not None and option not in accepted:
            raise ValueError(f"{option} does not apply to the format {format!r}")


def _holds(target: Target, name: str, extra: Any) -> bool:
    if target.text_prefix and name.startswith(target.text_prefix):
        return isinstance(extra, str)
    return target.extras or (target.records and isinstance(extra, Vocab))


def _user_cargo(tensors: Mapping[Any, Any] | Iterable[tuple[str, Any]], target: Target, path: str) -> Cargo:
    if isinstance(tensors, str | bytes | os.PathLike) or is_foreign_tensor(tensors):
        raise TypeError("save takes the target and then a mapping of names to tensors; for one tensor use write_tensor")
    if not isinstance(tensors, Mapping):
        return Cargo(_checked_pairs(tensors, path))

    def is_tensor(value: Any) -> bool:
        if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "USO"):
            return not target.extras
        return isinstance(value, SelectedRows) or is_foreign_tensor(value)

    flat = flatten(tensors, is_tensor, path)
    if unfit := [name for name, value in flat.extras.items() if not _holds(target, name, value)]:
        problem = f"the format {target.name!r} holds only tensors; make arrays of {listing(unfit)}, or leave them out"
        raise UnsupportedError(problem, path)
    return Cargo({name: entry_for(value, name) for name, value in flat.tensors.items()}, flat.extras, flat.tree)


def _checked_pairs(pairs: Iterable[tuple[str, Any]], path: str) -> Iterator[tuple[str, Entry]]:
    seen = set()
    for name, tensor in pairs:
        if not isinstance(name, str):
            raise TypeError(f"expected pairs of a name and a tensor, but a name is of type {type(name).__name__}")
        if name in seen:
            raise FormatError("this name is given twice; rename one of the two", path, name)
        seen.add(name)
        yield name, entry_for(tensor, name)
