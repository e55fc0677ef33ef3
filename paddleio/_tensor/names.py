"""Choosing among tensor names, and keeping them distinct."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

from .._errors import listing, printable

Patterns: TypeAlias = str | Iterable[str]
Origins: TypeAlias = dict[str, str]  # the name in the result, to the name in the source

_WILDCARD = re.compile(r"[*?]")


def unique(pairs: Iterable[tuple[str, str]]) -> Origins:
    origins: Origins = {}
    for new, old in pairs:
        if origins.setdefault(new, old) != old:
            raise ValueError(printable(f"{origins[new]} and {old} would both be called {new}; rename or exclude one"))
    return origins


def pattern_list(patterns: Patterns) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def name_list(names: Patterns | None) -> list[str] | None:
    return None if names is None else pattern_list(names)


def matching(patterns: Patterns, names: Collection[str], option: str, what: str = "name") -> set[str]:
    """A name always matches itself, whatever brackets it has."""
    found: set[str] = set()
    for pattern in pattern_list(patterns):
        matches = [pattern] if pattern in names else list(filter(re.compile(fnmatch.translate(pattern)).match, names))
        if not matches:
            raise ValueError(printable(f"{option}: no {what} matches {pattern!r}; {similar_names(pattern, names)}"))
        found.update(matches)
    return found


def renames(rename: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """Old name to new, for those of `names` that have a rule: their own, or else the first pattern that matches."""
    found = {old: new for old, new in rename.items() if old in names}
    for old, new in rename.items():
        if not (isinstance(old, str) and isinstance(new, str) and new):
            raise ValueError(f"rename maps names to names; got {old!r}: {new!r}")
        if old in names or not is_pattern(old):
            continue
        if (wildcards := _WILDCARD.findall(new)) and wildcards != _WILDCARD.findall(old):
            raise ValueError(printable(f"rename: {new} must have the wildcards of {old} in their order, or none"))
        template = _WILDCARD.sub("{}", new.replace("{", "{{").replace("}", "}}"))
        for match in filter(None, map(_capturing(old).fullmatch, names)):
            found.setdefault(match.string, template.format(*match.groups()))
    return found


def is_pattern(text: str) -> bool:
    return re.search(r"[*?[]", text) is not None


def _capturing(pattern: str) -> re.Pattern[str]:
    """A group for each wildcard. As in fnmatch, a * takes the least that it can and never backtracks."""
    first, *others = (
        "(.)".join(fnmatch.translate(text)[:-2] for text in part.split("?"))  # less the \Z
        for part in pattern.split("*")
    )
    inner = "".join(f"(?>(.*?){part})" for part in others[:-1])
    return re.compile(first + inner + (f"(.*){others[-1]}" if others else ""), re.DOTALL)


def similar_names(name: str, names: Collection[str]) -> str:
    import difflib

    return f"there are {listing(difflib.get_close_matches(name, names) or list(names)) or 'none'}"
