"""What every reader produces: an index of tensors, and whatever else the file holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from . import _core
from ._batch import Batch
from ._convention import PADDLES_OWN, Convention
from ._dtypes import Array, VarType, converted
from ._entry import Entry

if TYPE_CHECKING:
    from ._program import ProgramFile


class Index(Mapping[str, Entry]):
    """Entries by name, in file order."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self._entries = entries

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def annotated(self) -> list[str]:
        """The tensors that have LoD or row indices."""
        return [name for name, entry in self.items() if entry.lod or entry.rows is not None]

    def load(self, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
        batch = Batch()
        arrays = self.queue(batch, names, floating)
        batch.run()
        return arrays

    def queue(self, batch: Batch, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
        """New arrays for these tensors, or for all, which `batch` will fill."""
        arrays = {}
        for name in self if names is None else names:
            entry, batch.tensor = self[name], name
            arrays[name] = _core.empty(entry.shape, converted(entry.code, floating).dtype)
            entry.queue(batch, arrays[name].reshape(-1), 0)
        return arrays


@dataclass(frozen=True)
class Leaf:
    """In a tree of containers, the place of the tensor or extra with this flat name."""

    name: str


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
