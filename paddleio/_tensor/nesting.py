"""Nested containers as flat names, and back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core import Flattener, NestingFault, has_repeats
from .._errors import FormatError
from .values import Vocab

MAX_DEPTH = 64
MAX_VALUES = 5_000_000


@dataclass(frozen=True)
class Leaf:
    """In a tree of containers, the place of the tensor or extra with this flat name."""

    name: str


class Flat(NamedTuple):
    names: list[str]
    tensors: list[Any]
    extras: dict[str, Any]
    tree: Any  # dicts, lists and tuples as they were, with a Leaf for each value


def too_large(file: str) -> FormatError:
    limits = f"{MAX_DEPTH} levels of nesting and {MAX_VALUES:,} values"
    return FormatError(f"the containers are too deep or too large, or hold themselves; the limits are {limits}", file)


def flatten(root: Any, is_tensor: Callable[[Any], bool], file: str, *, with_tree: bool = True) -> Flat:
    """Keys and list positions are joined with a dot. A root that is no container is called "0"."""
    flattener = Flattener(is_tensor, _is_container, Leaf if with_tree else None, MAX_VALUES)
    try:
        tree = flattener.visit(root, None, MAX_DEPTH)
    except NestingFault:
        raise too_large(file) from None
    if has_repeats(names := flattener.names + flattener.extra_names):
        name = next(name for name, count in Counter(names).items() if count > 1)
        raise FormatError("two different keys flatten to this one name; rename one of them", file, name)
    return Flat(flattener.names, flattener.tensors, flattener.extras, tree if with_tree else None)


def _is_container(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple) and not isinstance(value, Vocab)


def rebuild(tree: Any, value_of: Callable[[str], Any]) -> Any:
    if isinstance(tree, Leaf):
        return value_of(tree.name)
    if isinstance(tree, dict):
        return {key: rebuild(item, value_of) for key, item in tree.items()}
    return type(tree)(rebuild(item, value_of) for item in tree)


def arranged(tree: Any, names: Iterable[str], file: str) -> Any:
    """A tree of exactly these names. Those that `tree` lacks go at its top level.

    A container that loses all its values is dropped. A list that loses some becomes a dict by position, so that the
    others keep their names.
    """
    unplaced = dict.fromkeys(names)

    def prune(node: Any) -> Any:
        if isinstance(node, Leaf):
            return node if unplaced.pop(node.name, False) is None else None
        pairs = node.items() if isinstance(node, dict) else enumerate(node)
        kept = {key: pruned for key, item in pairs if (pruned := prune(item)) is not None}
        if len(kept) < len(node):
            return kept or None
        return kept if isinstance(node, dict) else type(node)(kept.values())

    root = None if tree is None else prune(tree)
    if root is not None and not unplaced:
        return root
    if not isinstance(root, dict):
        root = {root.name: root} if isinstance(root, Leaf) else dict(enumerate(root or ()))
    for name in unplaced:
        if name in root:
            raise FormatError("a container has this name too; rename one of the two", file, name)
        root[name] = Leaf(name)
    return root
