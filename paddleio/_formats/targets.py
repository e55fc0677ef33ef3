"""The formats that can be written, and what each can hold."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .._addresses import shown
from .._errors import UnsupportedError


class Target(NamedTuple):
    name: str
    writer: str  # "module.function": (Stage, path, Contents, WriteOptions) -> None
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # the fields of WriteOptions that it acts on
    records: bool = False  # holds LoD, row indices and vocabs
    extras: bool = False  # holds nesting and plain values
    text_prefix: str | None = None  # holds the strings whose names start with this


_RECORD_OPTIONS = ("align", "quantize_fold")
_PICKLE_SUFFIXES = (".pdparams", ".pdopt", ".pdema", ".pdstates")
TARGETS = {
    target.name: target
    for target in (
        Target("combined", "inference.writer.write_combined", (".pdiparams",), _RECORD_OPTIONS, records=True),
        Target("separate", "inference.writer.write_separate", (), _RECORD_OPTIONS, records=True),
        Target("pdparams", "checkpoints.writer.write_pickles", _PICKLE_SUFFIXES, ("max_shard_size",), extras=True),
        Target(
            "safetensors",
            "checkpoints.writer.write_safetensors",
            (".safetensors",),
            ("max_shard_size",),
            text_prefix="__metadata__.",
        ),
        Target("npz", "npz.write_npz", (".npz",)),
    )
}

# Paddle's names for records that end in no suffix of a format: a model's weights, and the file of one weight.
_NAMES_OF_RECORDS = r"[^.]*|.*\.(params|[wb]_\d+)"


def names_a_folder(path: str) -> bool:
    return os.path.isdir(path) or path.endswith(("/", os.sep))


def choose_target(path: str, format: str | None) -> Target:
    if format is not None:
        if format not in TARGETS:
            raise ValueError(f"format must be one of {', '.join(TARGETS)}; got {format!r}")
        if names_a_folder(path) and not TARGETS[format].records:
            raise ValueError(f"{path} is a folder, and the format {format!r} needs the name of a file")
        return TARGETS[format]
    if names_a_folder(path):
        return TARGETS["separate"]
    for target in TARGETS.values():
        sharded = "max_shard_size" in target.options
        if shown(path).lower().removesuffix(".index.json" if sharded else "").endswith(target.suffixes):
            return target
    if not re.fullmatch(_NAMES_OF_RECORDS, name := os.path.basename(shown(path)).lower()):
        suffixes = ", ".join(suffix for target in TARGETS.values() for suffix in target.suffixes)
        advice = f"use {suffixes} or a folder (with a final /), or give format"
        raise UnsupportedError(f"tensors cannot be saved as {name[name.rindex('.') :]}; {advice}", path)
    return TARGETS["combined"]
