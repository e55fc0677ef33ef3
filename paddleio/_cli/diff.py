"""Compare the tensors of two files of any formats, and their programs if both have one; or what they compute."""

from __future__ import annotations

import argparse
import dataclasses
import math
from typing import TYPE_CHECKING, Any

from .._errors import listing, plural, printable
from .._examining.diffing import diff
from .common import (
    add_name_arguments,
    add_open_arguments,
    open_options,
    print_json,
    print_table,
    progress_callback,
    source_of,
    tolerance,
)
from .inputs import add_input_arguments, input_shapes_of

if TYPE_CHECKING:
    from .._examining.runs_diff import RunDiffResult

_NEIGHBOURS = 3  # shown on each side of the first difference
_ERRORS = ("max_abs_error", "max_rel_error")
_PASSED_ON = "params_a params_b include atol rtol names names_from run seed tolerance".split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a model or any file of tensors; - for stdin")
    add("b", metavar="B", help="the one to compare it with")
    add("inputs", nargs="*", metavar="INPUT", help="with --run: x.npy, NAME=x.npy or x.npz (default: random)")
    add("--params-a", metavar="PATH", help="the weights of A, if they do not lie beside its program")
    add("--params-b", metavar="PATH", help="the same for B")
    add("--atol", type=tolerance, help="values are equal if |a - b| <= atol + rtol * |b|; both default to 0")
    add("--rtol", type=tolerance, help="for floating values only; with either tolerance, floating dtypes may differ")
    add("--include", action="append", metavar="PATTERN", help="compare only these; a glob, which may be repeated")
    add("--json", action="store_true", help="print the report as JSON")
    add_name_arguments(parser)
    running = parser.add_argument_group("running")
    running.add_argument(
        "--run", action="store_true", help="name the first variable at which they part; one may be ONNX"
    )
    add_input_arguments(running)
    running.add_argument("--tolerance", type=tolerance, metavar="T", help="of each variable's scale (default: 5e-4)")
    add_open_arguments(parser)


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


def _print_runs(result: RunDiffResult) -> None:
    inputs = (f"{x['name']} {x['dtype']}{x['shape']}{' (random)' * x['random']}" for x in result.inputs)
    print(printable(f"inputs: {', '.join(inputs) or 'none'}"))
    gaps = result.variables
    at = gaps.index(result.first) if result.first else len(gaps)
    shown = [gap for i, gap in enumerate(gaps) if gap.is_output or (result.first and abs(i - at) <= _NEIGHBOURS)]
    rows = [
        (
            gap.name,
            gap.operator,
            *("" if error is None else f"{error:.3g}" for error in (gap.max_abs_error, gap.error)),
            ("output, " if gap.is_output else "")
            + (gap.difference or "equal")
            + ("  <- first" if gap is result.first else ""),
        )
        for gap in shown
    ]
    print_table([("variable", "operator", "error", "of its scale", ""), *rows], right_aligned={2, 3})
    if result.unpaired_outputs:
        print(printable(f"only one has the outputs {listing(result.unpaired_outputs)}"))
    if result.first:
        print(printable(f"they first part at {result.first}"))
    count = sum(bool(gap.difference) for gap in gaps)
    different = f", {count:,} different" if count else ""
    print(f"{'equal' if result.ok else 'different'}: {plural(len(gaps), 'variable')} compared{different}")


def run(arguments: argparse.Namespace) -> int:
    if arguments.a == arguments.b == "-":
        raise ValueError("only one of the two can come from standard input")
    options = {option: getattr(arguments, option) for option in _PASSED_ON} | open_options(arguments)
    options |= {"inputs": arguments.inputs or None, "input_shapes": input_shapes_of(arguments)}
    with progress_callback("compared") as progress:
        result: Any = diff(source_of(arguments.a), source_of(arguments.b), progress=progress, **options)
    if arguments.run:
        print_json({**dataclasses.asdict(result), "equal": result.ok}) if arguments.json else _print_runs(result)
        return 0 if result.ok else 1
    (print_json if arguments.json else _print)({**vars(result), "equal": result.ok})
    if result.only_in_a and result.only_in_b and not (result.tensors or arguments.names or arguments.json):
        print("no names are shared; --names training matches an inference model with a checkpoint")
    return 0 if result.ok else 1
