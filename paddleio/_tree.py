"""Nested containers as flat names, and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ._errors import FormatError
from ._index import Leaf
from ._tensor import Vocab

MAX_DEPTH = 64
MAX_VALUES = 5_000_000


class Flat(NamedTuple):
    tensors: dict[str, Any]
    extras: dict[str, Any]
    tree: Any  # dicts, lists and tuples as they were, with a Leaf for each value


def flatten(root: Any, is_tensor: Callable[[Any], bool], file: str) -> Flat:
    """Keys and list positions are joined with a dot. A root that is no container is called "0"."""
    tensors: dict[str, Any] = {}
    extras: dict[str, Any] = {}
    visited = 0

    def visit(value: Any, name: str | None, depth: int) -> Any:
        nonlocal visited
        visited += 1
        if depth > MAX_DEPTH or visited > MAX_VALUES:
            raise FormatError(f"the limits are {MAX_DEPTH} levels of nesting and {MAX_VALUES:,} values", file)
        tensor = is_tensor(value)
        if not tensor and isinstance(value, Mapping | list | tuple) and not isinstance(value, Vocab):
            prefix = "" if name is None else f"{name}."
            if isinstance(value, Mapping):
                return {key: visit(item, f"{prefix}{key}", depth + 1) for key, item in value.items()}
            items = [visit(item, f"{prefix}{position}", depth + 1) for position, item in enumerate(value)]
            return items if isinstance(value, list) else tuple(items)
        name = "0" if name is None else name
        if name in tensors or name in extras:
            raise FormatError("two different keys flatten to this one name; rename one of them", file, name)
        (tensors if tensor else extras)[name] = value
        return Leaf(name)

    return Flat(tensors, extras, visit(root, None, 0))


def rebuild(tree: Any, value_of: Callable[[str], Any]) -> Any:
    if isinstance(tree, Leaf):
        return value_of(tree.name)
    if isinstance(tree, dict):
        return {key: rebuild(item, value_of) for key, item in tree.items()}
    return type(tree)(rebuild(item, value_of) for item in tree)
