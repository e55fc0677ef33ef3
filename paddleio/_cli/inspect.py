"""Show a file's format, writer, inputs, outputs, operators and tensors."""

from __future__ import annotations

import argparse
import collections
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._dtypes import type_name
from .._errors import PaddleIOError, listing, plural, printable
from .._formats.contents import Contents
from .._program import Variable, read_graph
from .._tensor.entry import Entry
from .common import add_source_arguments, human_size, open_source, print_json, print_table

if TYPE_CHECKING:
    from .._ir.graph import Block, Graph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("--optimize", action="store_true", help="show the operators before and after optimising")
    parser.add_argument("--program", action="store_true", help="list every operator, in running order")


def _port(variable: Variable) -> dict[str, Any]:
    return {
        "name": variable.name,
        "dtype": None if variable.data_type is None else type_name(variable.data_type),
        "shape": None if variable.shape is None else list(variable.shape),
    }


def _tensor(name: str, entry: Entry, training_name: str) -> dict[str, Any]:
    row = {"name": name, "dtype": type_name(entry.code), "shape": list(entry.shape), "nbytes": entry.nbytes}
    if entry.lod:
        row["lod"] = entry.lod
    if entry.rows is not None:
        row |= {"rows": entry.rows.tolist(), "height": entry.height}
    if training_name != name:
        row["structured_name"] = training_name
    return row


def _report(model: Contents) -> dict[str, Any]:
    entries, training_names = dict(model.index), model.structured_names()
    return {
        "source": model.name,
        "format": model.format,
        "writer": model.writer,
        "inputs": [_port(variable) for variable in model.program.inputs] if model.program else [],
        "outputs": [_port(variable) for variable in model.program.outputs] if model.program else [],
        "tensors": [_tensor(name, entry, training_names.get(name, name)) for name, entry in entries.items()],
        "extras": list(model.extras),
        "totals": {
            "tensors": len(entries),
            "values": sum(entry.size for entry in entries.values()),
            "nbytes": sum(entry.nbytes for entry in entries.values()),
            "dtypes": collections.Counter(type_name(entry.code) for entry in entries.values()),
        },
    }


def _steps(block: Block) -> list[dict[str, Any]]:
    return [
        {"type": op.type, "inputs": op.reads(), "outputs": op.writes(), "blocks": list(map(_steps, op.blocks))}
        for op in block.ops
        if op.type not in ("feed", "fetch")
    ]


def _operators(graph: Graph, listed: bool) -> dict[str, Any]:
    counts = collections.Counter(op.type for op in graph.main.walk() if op.type not in ("feed", "fetch"))
    return {"operators": dict(counts.most_common()), **({"program": _steps(graph.main)} if listed else {})}


def _program_report(model: Contents, arguments: argparse.Namespace) -> dict[str, Any]:
    """A program whose operators cannot be read still has weights to list."""
    if not arguments.optimize and model.program is None:
        return {}
    from .._converting.program_targets import program_of
    from .._onnx.lowering import unsupported
    from .._program.lite.platform import lite_platform

    try:
        program = program_of(model, "an optimised program")
        graph = read_graph(program, model.index)
        report = {**_operators(graph, arguments.program), "unsupported": unsupported(graph)}
        if platform := lite_platform(program):
            report["lite"] = {**platform._asdict(), "summary": str(platform)}
    except PaddleIOError as error:
        if arguments.optimize:
            raise
        return {"program_error": str(error)}
    if arguments.optimize:
        from .._ir.passes import as_stored, optimize

        report["optimized"] = _operators(as_stored(optimize(graph)), arguments.program)
    return report


def _lines(steps: list[dict[str, Any]], indent: str = "  ") -> Iterator[str]:
    for step in steps:
        yield f"{indent}{', '.join(step['outputs'])} = {step['type']}({', '.join(step['inputs'])})"
        for block in step["blocks"]:
            yield from _lines(block, indent + "    ")


def _print_operators(report: dict[str, Any]) -> None:
    forms = {"before": report, "after": report["optimized"]} if "optimized" in report else {"count": report}
    for label, form in forms.items():
        if "program" in form:
            print("\nprogram" if len(forms) == 1 else f"\nprogram {label} optimising")
            for line in _lines(form["program"]):
                print(printable(line))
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


def _remarks(tensor: dict[str, Any]) -> str:
    remarks = [tensor.get("structured_name")]
    if "lod" in tensor:
        remarks.append(plural(len(tensor["lod"]), "LoD level"))
    if "rows" in tensor:
        remarks.append(f"SelectedRows of height {tensor['height']}")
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
    if report["tensors"]:
        print()
        rows = [
            (t["name"], t["dtype"], str(t["shape"]), human_size(t["nbytes"]), _remarks(t)) for t in report["tensors"]
        ]
        print_table([("name", "dtype", "shape", "size", ""), *rows], right_aligned={3})
    totals = report["totals"]
    dtypes = ", ".join(f"{count:,} {name}" for name, count in totals["dtypes"].most_common())
    tensors = plural(totals["tensors"], "tensor") + (f" ({dtypes})" if dtypes else "")
    print(f"\n{tensors}, {plural(totals['values'], 'value')}, {human_size(totals['nbytes'])}")
    if "operators" in report:
        _print_operators(report)
    elif "program_error" in report:
        print(printable(f"\nthe operators cannot be read: {report['program_error']}"))


def run(arguments: argparse.Namespace) -> int:
    with open_source(arguments) as model:
        (print_json if arguments.json else _print)(_report(model) | _program_report(model, arguments))
    return 0
