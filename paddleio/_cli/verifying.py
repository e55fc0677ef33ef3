"""`convert --verify`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._bytes.folders import is_url
from .._bytes.sources import Source
from .._converting.sources import with_weights_applied
from .._errors import FormatError, listing, printable
from .common import open_options, print_table, source_of, tolerance

if TYPE_CHECKING:
    from .._verifying import Verdict
    from .._verifying.judging import Outcome


def add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("verifying").add_argument
    add("--verify", action="store_true", help="first run the result beside a reference; write nothing if they differ")
    add("--verify-input", action="append", metavar="INPUT", help="x.npy, NAME=x.npy or x.npz (default: made up)")
    add("--verify-python", metavar="PATH", help="the interpreter whose Paddle or Paddle-Lite runs the written file")
    add("--verify-tolerance", type=tolerance, metavar="T", help="default: 5e-4, or 5e-2 for narrowed weights")


def _read_once(source: str) -> Source:
    """A pipe gives its bytes only once, and they are needed twice."""
    if source == "-":
        return sys.stdin.buffer.read()
    return Path(source).read_bytes() if not is_url(source) and Path(source).is_fifo() else source


def verified_source(arguments: argparse.Namespace, options: dict[str, Any]) -> Source:
    """The source to convert, once a trial with these options of `convert` has passed, if one was asked for.

    If the weights came through a pipe, `options` gets their bytes.
    """
    asked = (arguments.verify_input or (), arguments.verify_tolerance, arguments.verify_python)
    if not arguments.verify and asked == ((), None, None):
        return source_of(arguments.source)
    from .._verifying import FAILED, Request, verify

    source, options["params"] = _read_once(arguments.source), arguments.params and _read_once(arguments.params)
    reading = open_options(arguments)
    writing = {name: value for name, value in options.items() if name != "params" and name not in reading}
    with with_weights_applied(source, options["params"], arguments.target, writing, **reading) as (model, rest):
        verdict = verify(model, source, arguments.target, rest, Request(*asked))
    _report(verdict)
    if wrong := [each.name for each in verdict.outcomes if each.fault]:
        where = f"; {verdict.parting}" if verdict.parting else ""
        raise FormatError(f"{FAILED}: there is a difference in {listing(wrong)}{where}", arguments.target)
    if all(each.silence for each in verdict.outcomes):
        state = " or ".join(dict.fromkeys(str(each.silence) for each in verdict.outcomes))
        tried, advice = ("the given input", "another") if arguments.verify_input else ("every input tried", "a real")
        problem = f"the outputs are {state} on {tried}, which proves nothing; give {advice} input with --verify-input"
        raise FormatError(f"{FAILED}: {problem}", arguments.target)
    return source


def _report(verdict: Verdict) -> None:
    inputs = ", ".join(f"{name} {x.dtype}{list(x.shape)}" for name, x in verdict.trials[0].inputs.items())
    styles = " and ".join(dict.fromkeys(trial.style for trial in verdict.trials))
    print(printable(f"reference: {verdict.source_program}"))
    print(printable(f"written file: {verdict.written_program}"))
    print(printable(f"inputs: {inputs} ({styles})" if inputs else "inputs: none"))
    rows = [
        (each.name, "" if each.error is None else f"{each.error:.3g}", f"{each.allowed:.3g}", _remark(each))
        for each in verdict.outcomes
    ]
    print_table([("output", "error", "allowed", ""), *rows], right_aligned={1, 2})


def _remark(outcome: Outcome) -> str:
    if outcome.silence:
        return f"{outcome.silence} on both sides, which proves nothing"
    return outcome.fault or (f"close: off by {outcome.overall:.1%} as a whole" if outcome.overall else "equal")
