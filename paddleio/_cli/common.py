"""Arguments and output that the subcommands share."""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import sys
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, TypeVar

from .._addresses import shown, without_secrets
from .._bytes.sources import Source
from .._errors import PaddleIOError, printable
from .._formats.contents import Contents, ReadOptions
from .._opening import opened

_T = TypeVar("_T")


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a model's folder, program or weights, or any file of tensors; - for stdin")
    parser.add_argument("params", nargs="?", help="the weights, if they do not lie beside the program")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_open_arguments(parser)


def add_open_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading", argument_default=argparse.SUPPRESS).add_argument
    add("--quantization-fold", type=_fold, metavar="N|auto", help="the source has paddle-mobile's 8-bit weights")
    add("--no-dequantize", dest="dequantize", action="store_false", help="take a Lite file's weights as stored")
    add("--raw-bits", action="store_true", help="take a checkpoint's uint16 arrays as such, not as bfloat16")


def add_name_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--names", choices=["training"], help="call weights by their training names, from .info")
    parser.add_argument("--names-from", metavar="CHECKPOINT", help="take the name table from this checkpoint")


def _fold(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a positive number or auto; got {text!r}")
    return text if text == "auto" else int(text)


def tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number that is not negative; got {text!r}")


def input_shape(text: str) -> tuple[str, list[int]]:
    name, _, dims = text.rpartition("=")
    try:
        if name:
            return name, [int(dim) for dim in dims.split(",")] if dims else []
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a name and dims, as in x=1,3,-1,-1; got {text!r}")


def mapping_of(pairs: list[tuple[str, _T]], flag: str) -> dict[str, _T] | None:
    mapping: dict[str, _T] = {}
    for name, value in pairs:
        if mapping.setdefault(name, value) != value:
            raise ValueError(f"{flag} is given twice for {name}")
    return mapping or None


def open_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given."""
    return {key: value for key, value in vars(arguments).items() if key in ReadOptions.__dataclass_fields__}


def source_of(argument: str) -> Source:
    return sys.stdin.buffer if argument == "-" else argument


def open_source(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[Contents]:
    return opened(source_of(arguments.source), arguments.params, **open_options(arguments))


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and not isinstance(error, PaddleIOError) and error.filename:
        return f"{shown(str(error.filename))}: {without_secrets(str(error.strerror))}"
    return without_secrets(str(error)) or "out of memory"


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
def progress_callback(verb: str) -> Iterator[Callable[[int, int], object] | None]:
    """Gives a function that takes the bytes done and the total, or None where there is no terminal.

    The bar shows once the work has lasted half a second, and says what is done to the bytes, as in "written".
    """
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=f"bytes {verb}", unit="B", unit_scale=True, unit_divisor=1024, delay=0.5, leave=False) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
