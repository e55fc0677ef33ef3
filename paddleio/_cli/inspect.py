"""Show a file's format, writer, inputs, outputs, operators and tensors."""

from __future__ import annotations

import argparse
import collections
import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import PaddleIOError, listing, plural, printable
from .._examining.describing import describe
from .._formats.contents import Contents
from .._program import read_graph
from .common import add_source_arguments, human_size, input_shape, open_source, print_json, print_table
from .inputs import input_shapes_of

if TYPE_CHECKING:
    from .._ir.graph import Graph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add = parser.add_argument
    add("--include", action="append", metavar="PATTERN", help="list only these tensors; a glob, which may be repeated")
    add("--optimize", action="store_true", help="show the operators before and after optimising")
    add("--program", action="store_true", help="list every operator, with its shapes, attributes and cost")
    add("--input-shape", action="append", type=input_shape, metavar="NAME=1,3,48,320", help="--program for these dims")


def _operators(graph: Graph, arguments: argparse.Namespace) -> dict[str, Any]:
    counts = collections.Counter(op.type for op in graph.main.walk() if op.type not in ("feed", "fetch"))
    report: dict[str, Any] = {"operators": dict(counts.most_common())}
    if arguments.program or arguments.input_shape:
        from .._measuring.steps import Listing

        found = Listing(graph, input_shapes_of(arguments))
        report["program"] = list(map(dataclasses.asdict, found.steps))
        report["cost"] = {
            key: getattr(found, key) for key in ("input_shapes", "parameters", "multiply_adds", "uncounted", "misfit")
        }
    return report


def _program_report(model: Contents, arguments: argparse.Namespace) -> dict[str, Any]:
    """A program whose operators cannot be read still has weights to list."""
    if not arguments.optimize and model.program is None:
        return {}
    from .._converting.program_targets import program_of
    from .._ir.quantising import scales_of
    from .._onnx.lowering import unsupported
    from .._program.lite.platform import lite_platform

    try:
        program = program_of(model, "an optimised program")
        graph = read_graph(program, model.index)
        report = {**_operators(graph, arguments), "unsupported": unsupported(graph)}
        if scales := scales_of(graph):
            report["quantised"] = {
                name: {
                    "weight": name in graph.weights,
                    "bits": each.bits,
                    "axis": each.axis,
                    "scales": each.steps.tolist(),
                }
                for name, each in scales.items()
                if np.isfinite(each.steps).all()
            }
        if platform := lite_platform(program):
            report["lite"] = {**platform._asdict(), "summary": str(platform)}
    except PaddleIOError as error:
        if arguments.optimize or arguments.input_shape:
            raise
        return {"program_error": str(error)}
    if arguments.optimize:
        from .._ir.passes import as_stored, optimize

        report["optimized"] = _operators(as_stored(optimize(graph)), arguments)
    return report


def _count(count: int | None) -> str:
    return "?" if count is None else f"{count:,}" if count else ""


def _rows(steps: list[dict[str, Any]], indent: str = "") -> Iterator[tuple[str, str, str]]:
    from .._measuring.steps import attribute_text, operand_text, typed_text

    for step in steps:
        results = ", ".join(f"{each['name']} {typed_text(each)}".rstrip() for each in step["results"])
        operands = map(operand_text, step["operands"])
        call = f"{step['type']}({', '.join([*operands, *attribute_text(step['attributes'])])})"
        yield _count(step["parameters"]), _count(step["multiply_adds"]), f"{indent}{results} = {call}"
        for block in step["blocks"]:
            yield from _rows(block, indent + "    ")


def _print_program(form: dict[str, Any], title: str) -> None:
    cost = form["cost"]
    shapes = ", ".join(f"{name} {list(shape)}" for name, shape in cost["input_shapes"].items())
    head = ("parameters", "multiply-adds", f"{title}, for {shapes}" if shapes else title)
    lacking = f", less the {cost['uncounted']:,} marked ?" if cost["uncounted"] else ""
    total = (f"{cost['parameters']:,}", f"{cost['multiply_adds']:,}", f"in all{lacking}")
    print()
    print_table([head, *_rows(form["program"]), total], right_aligned={0, 1})
    if cost["misfit"]:
        print(printable(f"these shapes do not fit: {cost['misfit']}; give others with --input-shape"))


def _print_operators(report: dict[str, Any]) -> None:
    forms = {"before": report, "after": report["optimized"]} if "optimized" in report else {"count": report}
    for label, form in forms.items():
        if "program" in form:
            _print_program(form, "program" if len(forms) == 1 else f"program {label} optimising")
    counts = [form["operators"] for form in forms.values()]
    types = dict.fromkeys(name for each in counts for name in each)
    rows = [(name, *(f"{each.get(name, 0):,}" for each in counts)) for name in types]
    print()
    print_table([("operator", *forms), *rows, ("total", *(f"{sum(each.values()):,}" for each in counts))], {1, 2})
    print()
    for reason in report["unsupported"]:
        print(printable(f"cannot run: {reason}"))
    if not report["unsupported"]:
        print("all operators are supported")


def _levels(levels: dict[str, Any]) -> str:
    scales = levels["scales"]
    if len(scales) == 1:
        return f"{levels['bits']} bits with the scale {scales[0]:.3g}"
    spread = f"from {min(scales, default=0):.3g} to {max(scales, default=0):.3g}"
    return f"{levels['bits']} bits with {len(scales):,} scales on axis {levels['axis']}, {spread}"


def _remarks(tensor: dict[str, Any], quantised: dict[str, Any]) -> str:
    remarks = [tensor.get("structured_name")]
    if "lod" in tensor:
        remarks.append(plural(len(tensor["lod"]), "LoD level"))
    if "rows" in tensor:
        remarks.append(f"SelectedRows of height {tensor['height']}")
    if tensor["name"] in quantised:
        remarks.append(_levels(quantised[tensor["name"]]))
    if "shard" in tensor:
        remarks.append(f"in {tensor['shard']}")
    return ", ".join(filter(None, remarks))


def _print(report: dict[str, Any]) -> None:
    facts = [(key, report[key] or "not recorded") for key in ("source", "format", "writer")]
    if "lite" in report:
        facts.append(("for", report["lite"]["summary"]))
    for side in ("input", "output"):
        for port in report[f"{side}s"]:
            shape = "" if port["shape"] is None else port["shape"]
            facts.append((side, f"{port['name']}  {port['dtype'] or ''}{shape}"))
    if report["extras"]:
        facts.append(("extras", listing(report["extras"])))
    print_table(facts)
    quantised = report.get("quantised", {})
    if report["tensors"]:
        print()
        rows = [
            (t["name"], t["dtype"], str(t["shape"]), human_size(t["nbytes"]), _remarks(t, quantised))
            for t in report["tensors"]
        ]
        print_table([("name", "dtype", "shape", "size", ""), *rows], right_aligned={3})
    totals = report["totals"]
    dtypes = ", ".join(f"{count:,} {name}" for name, count in totals["dtypes"].most_common())
    tensors = plural(totals["tensors"], "tensor") + (f" ({dtypes})" if dtypes else "")
    print(f"\n{tensors}, {plural(totals['values'], 'value')}, {human_size(totals['nbytes'])}")
    if quantised:
        weights = sum(each["weight"] for each in quantised.values())
        print(f"{plural(weights, 'weight')} and {plural(len(quantised) - weights, 'activation')} are quantised")
    if "operators" in report:
        _print_operators(report)
    elif "program_error" in report:
        print(printable(f"\nthe operators cannot be read: {report['program_error']}"))


def run(arguments: argparse.Namespace) -> int:
    with open_source(arguments) as model:
        (print_json if arguments.json else _print)(
            describe(model, arguments.include) | _program_report(model, arguments)
        )
    return 0
