"""What every reader produces, and what every writer takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .._program import ProgramFile
from .._tensor.entry import Entry
from .._tensor.index import Index
from .convention import PADDLES_OWN, UNKNOWN, Convention


@dataclass
class Contents:
    format: str  # as `inspect` shows it
    index: Index
    writer: str | None = None  # the program and version that wrote the file, if it says
    program: ProgramFile | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    tree: Any = None  # the original containers, holding a Leaf for each value; None for a flat file
    structured_names: Callable[[], dict[str, str]] = dict  # called on first use
    notes: list[str] = field(default_factory=list)  # what `check` should mention
    shards: list[list[str]] = field(default_factory=list)  # the tensors of each, if there are shards
    name_table: dict[str, str] = field(default_factory=dict)  # a checkpoint's keys to internal names, tied ones too
    info: bytes | None = None  # a model's .info file as it is stored: Paddle needs more of it than the names
    config: Callable[[], bytes | None] = lambda: None  # reads a model's inference.yml
    convention: Convention = PADDLES_OWN
    unread: list[str] = field(default_factory=list)  # what the file holds beyond all this, and a rewrite would lose
    unpaired: str | None = None  # why a program that named these tensors is not taken for theirs, and what to do


@dataclass(frozen=True)
class ReadOptions:
    """The options of `open` that readers act on."""

    quantization_fold: int | Literal["auto"] | None = None
    dequantize: bool = True
    raw_bits: bool = False


@dataclass
class Cargo:
    # An iterator's tensors come in any order and only once, and each is valid until the next is taken.
    tensors: Mapping[str, Entry] | Iterable[tuple[str, Entry]]
    extras: dict[str, Any] = field(default_factory=dict)
    tree: Any = None  # as in Contents
    structured_names: Callable[[], dict[str, str]] = dict
    program: ProgramFile | None = None  # the one that names these tensors
    name_table: dict[str, str] = field(default_factory=dict)  # as in Contents; adds the further keys of tied weights
    convention: Convention = UNKNOWN

    def items(self) -> Iterable[tuple[str, Entry]]:
        return self.tensors.items() if isinstance(self.tensors, Mapping) else self.tensors


@dataclass(frozen=True)
class WriteOptions:
    """The options of `save` that writers act on. None means not given."""

    align: int | None = None
    quantize_fold: int | None = None
    max_shard_size: int | str | None = None
