"""Matching the tensors of two files by their training names."""

from __future__ import annotations

from .._converting.training_names import name_table, no_training_names, training_names
from .._formats.contents import Contents
from .._tensor.names import unique


def training_names_of(a: Contents, b: Contents, reference: Contents | None) -> list[dict[str, list[str]]]:
    """A side that has no table of its own borrows the other's."""
    found = [training_names(model, reference) for model in (a, b)]
    if reference is None:
        for side, (model, other) in enumerate(((a, b), (b, a))):
            if not any(found[side].values()):
                found[side] = training_names(model, other)
    if not any(names for side in found for names in side.values()):
        raise no_training_names(a, reference)
    return found


def by_training_names(a: Contents, b: Contents, reference: Contents | None) -> list[Contents]:
    """One name is enough for a weight that has several."""
    found, renamed = training_names_of(a, b, reference), []
    for model, names, other in zip((a, b), found, (b, a), strict=True):
        aliases = _aliases(other)
        origins = unique(
            (alias, name)
            for name in model.index
            for new in names[name] or [name]
            for alias in (new, *(each for each in aliases.get(new, ()) if each not in model.index))
        )
        renamed.append(model.with_tensors({new: model.index[old] for new, old in origins.items()}))
    return renamed


def _aliases(model: Contents) -> dict[str, list[str]]:
    """For each training name, all the names of that weight."""
    table = name_table(model)
    groups: dict[str, list[str]] = {}
    for training, internal in table.items():
        groups.setdefault(internal, []).append(training)
    return {training: groups[internal] for training, internal in table.items()}
