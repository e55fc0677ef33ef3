"""Choosing among tensor names, and keeping them distinct."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterable
from typing import TypeAlias

from .._errors import listing, printable

Patterns: TypeAlias = str | Iterable[str]
Origins: TypeAlias = dict[str, str]  # the name in the result, to the name in the source


def unique(pairs: Iterable[tuple[str, str]]) -> Origins:
    origins: Origins = {}
    for new, old in pairs:
        if origins.setdefault(new, old) != old:
            raise ValueError(printable(f"{origins[new]} and {old} would both be called {new}; rename or exclude one"))
    return origins


def pattern_list(patterns: Patterns) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def matching(patterns: Patterns, names: Collection[str], option: str, what: str = "name") -> set[str]:
    """A name always matches itself, whatever brackets it has."""
    found: set[str] = set()
    for pattern in pattern_list(patterns):
        matches = [pattern] if pattern in names else list(filter(re.compile(fnmatch.translate(pattern)).match, names))
        if not matches:
            raise ValueError(printable(f"{option}: no {what} matches {pattern!r}; {similar_names(pattern, names)}"))
        found.update(matches)
    return found


def similar_names(name: str, names: Collection[str]) -> str:
    import difflib

    return f"there are {listing(difflib.get_close_matches(name, names) or list(names)) or 'none'}"
