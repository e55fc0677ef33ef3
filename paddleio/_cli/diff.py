"""Compare the tensors of two files of any formats, and their programs if both have one."""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import math
import sys
from typing import Any

import numpy as np

from .._converting.training_names import name_table, no_training_names, training_names
from .._dtypes import type_name
from .._errors import FormatError, listing, plural, printable
from .._formats.contents import Contents
from .._opening import opened
from .._tensor.comparing import compare_entries
from .._tensor.entry import Entry
from .._tensor.names import unique
from .common import (
    add_name_arguments,
    add_open_arguments,
    open_options,
    print_json,
    print_table,
    progress_bar,
    source_of,
    tolerance,
)

_ERRORS = ("max_abs_error", "max_rel_error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a model or any file of tensors; - for stdin")
    add("b", metavar="B", help="the one to compare it with")
    add("--params-a", metavar="PATH", help="the weights of A, if they do not lie beside its program")
    add("--params-b", metavar="PATH", help="the same for B")
    add("--atol", type=tolerance, help="values are equal if |a - b| <= atol + rtol * |b|; both default to 0")
    add("--rtol", type=tolerance, help="for floating values only; with either tolerance, floating dtypes may differ")
    add("--json", action="store_true", help="print the report as JSON")
    add_name_arguments(parser)
    add_open_arguments(parser)


def _open(source: str, params: str | None, arguments: argparse.Namespace, stack: contextlib.ExitStack) -> Contents:
    """8-bit weights are mostly compared with their original, so the fold is for the side that needs it."""
    options, given = open_options(arguments), source_of(source)
    if "quantization_fold" in options and source != "-":
        with contextlib.suppress(FormatError):
            return stack.enter_context(opened(given, params, **options | {"quantization_fold": None}))
    return stack.enter_context(opened(given, params, **options))


def _training_names_of(a: Contents, b: Contents, reference: Contents | None) -> list[dict[str, list[str]]]:
    """A side that has no table of its own borrows the other's."""
    found = [training_names(model, reference) for model in (a, b)]
    if reference is None:
        for side, (model, other) in enumerate(((a, b), (b, a))):
            if not any(found[side].values()):
                found[side] = training_names(model, other)
    if not any(names for side in found for names in side.values()):
        raise no_training_names(a, reference)
    return found


def _by_training_names(a: Contents, b: Contents, reference: Contents | None) -> list[Contents]:
    """One name is enough for a weight that has several."""
    found, renamed = _training_names_of(a, b, reference), []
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


def _report(a: Contents, b: Contents, atol: float | None, rtol: float | None) -> dict[str, Any]:
    pairs = {name: (entry, b.index[name]) for name, entry in a.index.items() if name in b.index}
    with progress_bar(sum(ours.nbytes for ours, _ in pairs.values())) as advance:
        tensors = [
            _tensor_report(name, pair, compare_entries(name, *pair, atol, rtol, advance))
            for name, pair in pairs.items()
        ]
    only = {
        "only_in_a": _only_in(a, b),
        "only_in_b": _only_in(b, a),
        "different_extras": [
            key for key in a.extras if key in b.extras and not _same_extra(a.extras[key], b.extras[key])
        ],
    }
    return {
        "equal": not any(only.values()) and all(tensor["equal"] for tensor in tensors),
        **only,
        **{key: max((tensor[key] for tensor in tensors), default=0.0) for key in _ERRORS},
        "tensors": tensors,
    }


def _program_report(a: Contents, b: Contents, reference: Contents | None, by_training_names: bool) -> dict[str, Any]:
    if not (a.program and b.program):
        return {"programs_compared": False, "program_difference": None}
    from .._verifying.program_diff import program_difference

    found = _training_names_of(a, b, reference) if by_training_names else [{}, {}]
    ours, theirs = ({name: min(names) for name, names in side.items() if names} for side in found)
    return {"programs_compared": True, "program_difference": program_difference(a, b, (ours, theirs))}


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


def _row(tensor: dict[str, Any]) -> list[str]:
    words = {
        "dtype": " against ".join(tensor["dtypes"]),
        "shape": " against ".join(map(str, tensor["shapes"])),
        "lod": "LoD",
        "rows": "row indices or height",
        "values": f"{tensor['mismatched']:,} of {plural(math.prod(tensor['shapes'][0]), 'value')}"
        + (f" ({tensor['nonfinite']:,} NaN or infinite)" if tensor["nonfinite"] else ""),
    }
    errors = ("" if "shape" in tensor["reasons"] else f"{tensor[key]:.3g}" for key in _ERRORS)
    return [tensor["name"], *errors, ", ".join(words[reason] for reason in tensor["reasons"])]


def _print(report: dict[str, Any]) -> None:
    if different := [tensor for tensor in report["tensors"] if not tensor["equal"]]:
        print_table([("tensor", "absolute", "relative", "difference"), *map(_row, different)], right_aligned={1, 2})
    labels = {"only_in_a": f"only in {report['a']}", "only_in_b": f"only in {report['b']}"}
    labels |= {"different_extras": "other values that differ", "not_compared": "cannot be read, and may differ"}
    for key, label in labels.items():
        if report[key]:
            print(printable(f"{label}: {listing(report[key], 100)}"))
    if report["program_difference"]:
        print(printable(f"the programs differ: {report['program_difference']}"))
    summary = f"{plural(len(report['tensors']), 'tensor')}{' and the programs' * report['programs_compared']} compared"
    if different:
        summary += f", {len(different):,} different"
    if report["max_abs_error"]:
        summary += f"; largest error {report['max_abs_error']:.3g} absolute, {report['max_rel_error']:.3g} relative"
    print(f"{'equal' if report['equal'] else 'different'}: {summary}")


def run(arguments: argparse.Namespace) -> int:
    if arguments.a == arguments.b == "-":
        raise ValueError("only one of the two can come from standard input")
    if arguments.names_from and not arguments.names:
        raise ValueError("--names-from serves --names training; give that too")
    with contextlib.ExitStack() as stack:
        a = _open(arguments.a, arguments.params_a, arguments, stack)
        b = _open(arguments.b, arguments.params_b, arguments, stack)
        reference = stack.enter_context(opened(arguments.names_from)) if arguments.names_from else None
        ours, theirs = _by_training_names(a, b, reference) if arguments.names else (a, b)
        report = {"a": a.name, "b": b.name, **_report(ours, theirs, arguments.atol, arguments.rtol)}
        report |= _program_report(a, b, reference, bool(arguments.names))
        report["not_compared"] = _not_compared(a, b)
        report["equal"] &= not (report["program_difference"] or report["not_compared"])
        (print_json if arguments.json else _print)(report)
        if not (report["tensors"] or arguments.names or arguments.json) and (name_table(a) or name_table(b)):
            print("no names are shared; --names training matches an inference model with a checkpoint")
    return 0 if report["equal"] else 1
