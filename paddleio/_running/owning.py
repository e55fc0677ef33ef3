"""Tensors that no longer depend on their file, for objects that live long."""

from __future__ import annotations

from collections.abc import Mapping

from .._tensor.entry import ArrayEntry, Entry
from .._tensor.index import Index


class _OwnedEntry(ArrayEntry):
    """A read-only array that nothing else can change."""


def owned_copies(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """What has been copied before is shared."""
    borrowed = {name: entry for name, entry in entries.items() if not isinstance(entry, _OwnedEntry)}
    owned = dict(entries)
    for name, array in Index(borrowed).load(None, None).items():
        array.flags.writeable = False
        owned[name] = _OwnedEntry(array).annotated_like(entries[name])
    return owned
