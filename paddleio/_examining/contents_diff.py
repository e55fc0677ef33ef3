"""How the tensors, plain values and programs of two files differ."""

from __future__ import annotations

import hashlib
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._dtypes import type_name
from .._formats.contents import Contents
from .._tensor.comparing import compare_entries
from .._tensor.entry import Entry
from .._tensor.names import Patterns, matching
from .aliases import by_training_names, training_names_of
from .results import Progress, _Result, counting

_ERRORS = ("max_abs_error", "max_rel_error")


@dataclass(frozen=True)
class DiffResult(_Result):
    """`tensors` has a dict for each name that both files have, with `name`, `equal`, `reasons` and its errors."""

    a: str
    b: str
    only_in_a: list[str]
    only_in_b: list[str]
    different_extras: list[str]
    max_abs_error: float
    max_rel_error: float
    tensors: list[dict[str, Any]] = field(repr=False)
    programs_compared: bool
    program_difference: str | None
    not_compared: list[str]


def compare_contents(
    a: Contents,
    b: Contents,
    *,
    include: Patterns | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    names: str | None = None,
    reference: Contents | None = None,
    progress: Progress | None = None,
) -> DiffResult:
    """With `include`, only those tensors and plain values are compared."""
    ours, theirs = by_training_names(a, b, reference) if names else (a, b)
    if include is not None:
        wanted = matching(include, dict.fromkeys([*ours.index, *ours.extras, *theirs.index, *theirs.extras]), "include")
        ours, theirs = _only(ours, wanted), _only(theirs, wanted)
    pairs = {name: (entry, theirs.index[name]) for name, entry in ours.index.items() if name in theirs.index}
    advance = counting(progress, sum(entry.nbytes for entry, _ in pairs.values()))
    tensors = [
        _tensor_report(name, pair, compare_entries(name, *pair, atol, rtol, advance)) for name, pair in pairs.items()
    ]
    extras = [key for key, value in ours.extras.items() if not _same_extra(value, theirs.extras.get(key, value))]
    unequal = (_only_in(ours, theirs), _only_in(theirs, ours), extras)
    absolute, relative = (max((tensor[key] for tensor in tensors), default=0.0) for key in _ERRORS)
    programs = bool(a.program and b.program) and include is None
    difference = _program_difference(a, b, reference, bool(names)) if programs else None
    unread = _not_compared(a, b) if include is None else []
    ok = not (any(unequal) or difference or unread) and all(tensor["equal"] for tensor in tensors)
    return DiffResult(ok, a.name, b.name, *unequal, absolute, relative, tensors, programs, difference, unread)


def _only(model: Contents, names: set[str]) -> Contents:
    extras = {key: value for key, value in model.extras.items() if key in names}
    return model.with_tensors({name: model.index[name] for name in model.index if name in names}, extras=extras)


def _same_extra(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        a, b = (np.asarray(value, object).tolist() for value in (a, b))
    return bool(a == b) or repr(a) == repr(b)  # NaN, and placeholders


def _tensor_report(name: str, pair: tuple[Entry, Entry], found: Any) -> dict[str, Any]:
    types = {"dtypes": [type_name(each.code) for each in pair], "shapes": [list(each.shape) for each in pair]}
    # JSON has no infinity, and the error between two finite values can overflow.
    errors = {key: min(getattr(found, key), sys.float_info.max) for key in _ERRORS}
    return {"name": name, "equal": not found.differs, **types, **vars(found), **errors}


def _only_in(a: Contents, b: Contents) -> list[str]:
    return [*(name for name in a.index if name not in b.index), *(key for key in a.extras if key not in b.extras)]


def _program_difference(a: Contents, b: Contents, reference: Contents | None, in_training: bool) -> str | None:
    from .._verifying.program_diff import program_difference

    found = training_names_of(a, b, reference) if in_training else [{}, {}]
    ours, theirs = ({name: min(names) for name, names in side.items() if names} for side in found)
    return program_difference(a, b, (ours, theirs))


def _not_compared(a: Contents, b: Contents) -> list[str]:
    """What is never read may differ, unless the files are the same to the last byte."""
    unread = list(dict.fromkeys((*a.unread, *b.unread)))
    return [] if not unread or _digests(a) == _digests(b) else unread


def _digests(model: Contents) -> set[bytes]:
    digests = set()
    for storage in model.files.storages:
        digest = hashlib.sha256()
        for piece in storage.pieces():
            digest.update(piece)
        digests.add(digest.digest())
    return digests
