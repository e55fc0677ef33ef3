"""`convert --verify`."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Mapping
from typing import Any

from .._errors import FormatError, listing, printable
from .._opening import open as open_model
from .._sources import Source
from .common import open_options, print_table, source_of


def add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("verifying").add_argument
    add("--verify", action="store_true", help="first run the result beside a reference; write nothing if they differ")
    add("--verify-input", action="append", metavar="INPUT", help="x.npy, NAME=x.npy or x.npz (default: random)")
    add("--verify-tolerance", type=_tolerance, metavar="T", help="default: 5e-4, or 5e-2 for narrowed weights")


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number from 0 up; got {text!r}")


def verified_source(arguments: argparse.Namespace, options: Mapping[str, Any]) -> Source:
    """The source to convert, once a trial with these options of `convert` has passed, if one was asked for."""
    if not arguments.verify and not arguments.verify_input and arguments.verify_tolerance is None:
        return source_of(arguments.source)
    from .._verifying import FAILED, verify

    source = sys.stdin.buffer.read() if arguments.source == "-" else arguments.source
    reading = open_options(arguments)
    writing = {name: value for name, value in options.items() if name != "params" and name not in reading}
    with open_model(source, arguments.params, mmap=False, **reading) as model:
        verdict = verify(model, arguments.target, writing, arguments.verify_input or (), arguments.verify_tolerance)
    inputs = ", ".join(f"{name} {tensor.dtype}{list(tensor.shape)}" for name, tensor in verdict.inputs.items())
    print(printable(f"reference: {verdict.reference}"))
    print(printable(f"{'inputs' if arguments.verify_input else 'random inputs'}: {inputs or 'none'}"))
    rows = [
        (
            each.name,
            "" if each.error is None else f"{each.error:.3g}",
            f"{each.allowed:.3g}",
            each.fault or ("equal" if each.telling else "equal, but zeros would pass too; try --verify-input"),
        )
        for each in verdict.outcomes
    ]
    print_table([("output", "error", "allowed", ""), *rows], right_aligned={1, 2})
    if wrong := [each.name for each in verdict.outcomes if each.fault]:
        raise FormatError(f"{FAILED}: there is a difference in {listing(wrong)}", arguments.target)
    return source
