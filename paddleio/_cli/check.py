"""Say whether a file is whole, and report NaN and infinite weights."""

from __future__ import annotations

import argparse
from typing import Any

from .._addresses import shown
from .._errors import FormatError, listing, plural, printable
from .._examining.checking import check
from .common import (
    add_source_arguments,
    describe_error,
    human_size,
    open_options,
    print_json,
    print_table,
    progress_callback,
    source_of,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("--allow-nonfinite", action="store_true", help="report NaN and infinity, but still succeed")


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
    options = {"allow_nonfinite": arguments.allow_nonfinite, **open_options(arguments)}
    with progress_callback("checked") as progress:
        result = check(source_of(arguments.source), arguments.params, progress=progress, **options)
    if error := result.error:
        if arguments.json:
            where = {key: getattr(error, key, None) for key in ("file", "tensor", "offset")}
            source = shown(arguments.source)
            print_json({"ok": False, "source": source, "whole": False, "error": describe_error(error), **where})
        raise error
    report = {key: value for key, value in vars(result).items() if key != "error"}
    if arguments.params is not None:
        report["params"] = shown(arguments.params)
    (print_json if arguments.json else _print)(report)
    if not result.ok:
        names = listing([found["name"] for found in result.nonfinite])
        raise FormatError(
            f"there are NaN or infinite values in {names}; if they are meant, pass --allow-nonfinite", result.source
        )
    return 0
