"""What every writer takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._convention import UNKNOWN, Convention
from ._entry import Entry
from ._program import ProgramFile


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
