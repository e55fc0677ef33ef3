"""The tensors of a file, by name."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping

from .. import _core
from .._dtypes import Array, VarType, converted
from .batch import Batch
from .entry import Entry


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

    def items(self) -> ItemsView[str, Entry]:
        return self._entries.items()

    def at_least(self, nbytes: int) -> list[str]:
        """The tensors of this size or more."""
        return [name for name, entry in self.items() if entry.nbytes >= nbytes]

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
