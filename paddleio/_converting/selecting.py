"""Choosing and renaming a file's tensors on their way to another."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._errors import listing, printable, warn
from .._formats.contents import Contents
from .._formats.convention import Convention
from .._tensor.entry import Entry
from .._tensor.names import Origins, Patterns, matching, renames, similar_names, unique
from .._tensor.nesting import Leaf
from .._tensor.transposed import TransposedEntry
from .torch_layout import change_layout
from .training_names import name_table, no_training_names, training_names

LAYOUTS = ("torch", "paddle")


@dataclass(frozen=True)
class Edits:
    """The options of `convert` that act on names and layouts. None means not given."""

    names: str | None = None
    include: Patterns | None = None
    exclude: Patterns | None = None
    rename: Mapping[str, str] | None = None
    layout: str | None = None
    transpose: Patterns | None = None

    def __post_init__(self) -> None:
        if self.names not in (None, "training"):
            raise ValueError(f"names can only be 'training', not {self.names!r}; to choose tensors, use include")
        if self.layout not in (None, *LAYOUTS):
            raise ValueError(f"layout must be one of {', '.join(LAYOUTS)}; got {self.layout!r}")

    def split(self, checkpoint: Contents, *, for_program: bool) -> tuple[Edits, Edits]:
        """Those that fit a checkpoint to a model, and those that are left for the result.

        A program has only Paddle's layout, so there either value of `layout` says that the checkpoint has the other.
        """
        its_own, others = split_rules(self.rename or {}, _as_stored(checkpoint))
        if self.layout == "torch" and not for_program:
            rest = Edits(self.names, None, None, others or None, self.layout, self.transpose)
            return Edits(None, self.include, self.exclude, its_own), rest
        return replace(self, names=None, rename=its_own), Edits(self.names, rename=others or None)


def edited(model: Contents, edits: Edits, reference: Contents | None, path: str) -> tuple[Contents, list[str]]:
    """What is to be written to `path`, and the names of the tensors that are transposed in it."""
    if all(value is None for value in vars(edits).values()):
        return model, []
    origins, internal = _in_training(model, reference) if edits.names else (_as_stored(model), [])
    origins = _chosen(origins, edits)
    rename = _checked_renames(edits.rename or {}, origins)
    internal = [name for name in internal if name in origins and name not in rename]
    origins = _renamed(origins, rename)

    replaced = {}
    if edits.layout:
        origins, matrices = change_layout(model, origins, edits.layout, edits.transpose, reference)
        replaced = {name: TransposedEntry(model.index[origins[name]], name, path) for name in matrices}
    if internal:
        warn(f"{model.name}: no training name is known for {listing(internal, 20)}, so the internal names stay")
    result = _under_new_names(model, origins, replaced, were_internal=bool(edits.names or model.program))
    result.convention = Convention.of_layout(edits.layout) if edits.layout else model.convention
    return result, list(replaced)


def chosen_names(model: Contents, edits: Edits) -> Origins:
    """After `include`, `exclude` and `rename`."""
    origins = _chosen(_as_stored(model), edits)
    return _renamed(origins, _checked_renames(edits.rename or {}, origins))


def _as_stored(model: Contents) -> Origins:
    return {name: name for name in (*model.index, *model.extras)}


def _in_training(model: Contents, reference: Contents | None) -> tuple[Origins, list[str]]:
    """The training names, and the tensors that have none."""
    found = training_names(model, reference)
    if found and not any(found.values()):
        raise no_training_names(model, reference)
    origins = unique((new, name) for name in _as_stored(model) for new in found.get(name) or [name])
    return origins, [name for name in found if not found[name]]


def _under_new_names(
    model: Contents, origins: Origins, replaced: Mapping[str, Entry], *, were_internal: bool
) -> Contents:
    def structured_names() -> dict[str, str]:
        table = name_table(model)
        known = {new: table.get(old, old if new != old and were_internal else None) for new, old in origins.items()}
        return {internal: new for new, internal in reversed(known.items()) if internal is not None}

    return model.with_tensors(
        {new: replaced.get(new) or model.index[old] for new, old in origins.items() if old in model.index},
        extras={new: model.extras[old] for new, old in origins.items() if old not in model.index},
        tree=_edited_tree(model.tree, origins),
        structured_names=structured_names,
        name_table={new: model.name_table[old] for new, old in origins.items() if old in model.name_table},
    )


def _chosen(origins: Origins, edits: Edits) -> Origins:
    wanted = set(origins) if edits.include is None else matching(edits.include, origins, "include")
    wanted -= matching(edits.exclude or (), origins, "exclude")
    if origins and not wanted:
        raise ValueError("include and exclude leave nothing to convert")
    return {name: origin for name, origin in origins.items() if name in wanted}


def _renamed(origins: Origins, rename: Mapping[str, str]) -> Origins:
    return {new: origins[old] for new, old in unique((rename.get(name, name), name) for name in origins).items()}


def _checked_renames(rename: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    found = renames(rename, names)
    for old in split_rules(rename, names)[1]:
        raise nothing_called(old, names)
    if emptied := [old for old, new in found.items() if not new]:
        raise ValueError(printable(f"rename leaves nothing of the name {emptied[0]}"))
    return found


def nothing_called(old: str, names: Collection[str]) -> ValueError:
    return ValueError(printable(f"rename: nothing is called {old}; {similar_names(old, names)}"))


def split_rules(rename: Mapping[str, str], names: Collection[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The rules that some of these names match, and the others."""
    others = {old: new for old, new in rename.items() if not renames({old: new}, names)}
    return {old: new for old, new in rename.items() if old not in others}, others


def _edited_tree(tree: Any, origins: Origins) -> Any:
    """The nesting that remains. A renamed value goes to the innermost container that its new name starts with."""
    new_names: dict[str, list[str]] = {}
    for new, old in origins.items():
        new_names.setdefault(old, []).append(new)

    def visit(node: Any, prefix: str) -> tuple[Any, list[str]]:
        """The container, or None if it has been emptied, and the names that belong further out."""
        kept: dict[Any, Any] = {}
        strays: list[str] = []
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(child, Leaf):
                loose = new_names.get(child.name, [])
            else:
                inner, loose = visit(child, f"{prefix}{key}.")
                kept |= {} if inner is None else {key: inner}
            for name in loose:
                place = key if name == f"{prefix}{key}" else name.removeprefix(prefix)
                taken = isinstance(node, dict) and isinstance(node.get(place), dict | list | tuple)
                if name.startswith(prefix) and not taken and place not in kept:
                    kept[place] = Leaf(name)
                else:
                    strays.append(name)
        if not isinstance(node, dict) and list(kept) == list(range(len(node))):
            return type(node)(kept.values()), strays
        return (kept if kept or not node else None), strays

    if tree is None or isinstance(tree, Leaf):
        return tree if list(origins) == ["0"] else None
    edited, strays = visit(tree, "")
    return None if strays else edited
