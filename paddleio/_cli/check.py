"""Say whether a file is whole, and report NaN and infinite weights."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._addresses import shown
from .._bytes.sniff import Kind, kind_of
from .._dtypes import FLOATS, VarType
from .._errors import FormatError, PaddleIOError, listing, plural, printable
from .._formats.contents import Contents
from .._tensor.entry import Entry
from .common import add_source_arguments, describe_error, human_size, open_source, print_json, print_table, progress_bar

_COMPLEX_PARTS = {VarType.COMPLEX64: VarType.FP32, VarType.COMPLEX128: VarType.FP64}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("--allow-nonfinite", action="store_true", help="report NaN and infinity, but still succeed")


def _count_nonfinite(name: str, entry: Entry, advance: Callable[[int], object]) -> tuple[int, int]:
    """Reads every tensor, floating or not, so that a fault in any stored value shows."""
    code = _COMPLEX_PARTS.get(entry.code, entry.code)
    nans = infinities = 0
    for piece in entry.pieces(name):
        if code in FLOATS and _core.count_nonfinite(piece.view(code.dtype), code):
            with np.errstate(invalid="ignore"):
                nans += int(np.isnan(piece).sum())
                infinities += int(np.isinf(piece).sum())
        advance(piece.nbytes)
    return nans, infinities


def _verify_checksums(model: Contents) -> None:
    for storage in model.files.storages:
        if kind_of(storage) is Kind.ZIP:
            from .._bytes.archives.members import verify_stored_members

            verify_stored_members(storage)


def _report(model: Contents) -> dict[str, Any]:
    _verify_checksums(model)
    index = model.index
    nbytes = sum(entry.nbytes for entry in index.values())
    with progress_bar(nbytes) as advance:
        counts = {name: _count_nonfinite(name, entry, advance) for name, entry in index.items()}
    return {
        "source": model.name,
        "whole": True,
        "format": model.format,
        "tensors": len(index),
        "nbytes": nbytes,
        "nonfinite": [{"name": name, "nan": nan, "inf": inf} for name, (nan, inf) in counts.items() if nan or inf],
        "notes": [*model.notes, *filter(None, [model.unpaired])],
    }


def _print(report: dict[str, Any]) -> None:
    summary = f"{report['format']}, {plural(report['tensors'], 'tensor')}, {human_size(report['nbytes'])}"
    weights = f" with the weights {report['params']}" if "params" in report else ""
    print(printable(f"{report['source']}{weights} is whole: {summary}"))
    for note in report["notes"]:
        print(printable(f"note: {note}"))
    if report["nonfinite"]:
        rows = [(found["name"], f"{found['nan']:,}", f"{found['inf']:,}") for found in report["nonfinite"]]
        print_table([("tensor", "NaN", "infinite"), *rows], right_aligned={1, 2})
    else:
        print("all values are finite")


def run(arguments: argparse.Namespace) -> int:
    try:
        if arguments.params is not None:
            from .check_pair import refuse_two_models

            refuse_two_models(arguments.source, arguments.params)
        with open_source(arguments) as model:
            report = _report(model)
        if arguments.params is not None:
            report["params"] = shown(arguments.params)
    except (PaddleIOError, OSError) as error:
        if arguments.json:
            where = {key: getattr(error, key, None) for key in ("file", "tensor", "offset")}
            print_json(
                {
                    "ok": False,
                    "source": shown(arguments.source),
                    "whole": False,
                    "error": describe_error(error),
                    **where,
                }
            )
        raise
    ok = arguments.allow_nonfinite or not report["nonfinite"]
    (print_json if arguments.json else _print)({"ok": ok, **report})
    if not ok:
        names = listing([found["name"] for found in report["nonfinite"]])
        raise FormatError(
            f"there are NaN or infinite values in {names}; if they are meant, pass --allow-nonfinite", report["source"]
        )
    return 0
