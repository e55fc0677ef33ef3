"""Arguments and output that the subcommands share."""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from .._errors import PaddleIOError, printable
from .._model import Model
from .._opening import open as open_model


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a model's folder, program or weights, or any file of tensors; - for stdin")
    parser.add_argument("params", nargs="?", help="the weights, if they do not lie beside the program")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def open_source(arguments: argparse.Namespace) -> Model:
    return open_model(sys.stdin.buffer if arguments.source == "-" else arguments.source, arguments.params, mmap=False)


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and not isinstance(error, PaddleIOError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


def print_json(report: Any) -> None:
    print(json.dumps(report, indent=2))


def human_size(nbytes: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if nbytes < 1024:
            return f"{nbytes:.0f} B" if unit == "B" else f"{nbytes:.1f} {unit}"
        nbytes /= 1024
    return f"{nbytes:.1f} TiB"


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def print_table(rows: Sequence[Sequence[str]], right_aligned: Container[int] = ()) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    # One very long name must not pad every other row to its length.
    widths = [min(max(map(_width, column)), 100) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (gaps[i] + cell if i in right_aligned else cell + gaps[i] for i, cell in enumerate(row))
        print("  ".join(padded).rstrip())


@contextlib.contextmanager
def progress_bar(total_bytes: int) -> Iterator[Callable[[int], object]]:
    """Shown on a terminal once the work has lasted half a second."""
    from tqdm import tqdm

    with tqdm(
        total=total_bytes, unit="B", unit_scale=True, unit_divisor=1024, delay=0.5, disable=None, leave=False
    ) as bar:
        yield bar.update
