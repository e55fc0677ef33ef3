"""Show a file's format, writer, inputs, outputs and tensors."""

from __future__ import annotations

import argparse
import collections
from typing import Any

from .._dtypes import type_name
from .._entry import Entry
from .._errors import listing, plural
from .._model import Model
from .._program import Variable
from .common import add_source_arguments, human_size, open_source, print_json, print_table

add_arguments = add_source_arguments


def _port(variable: Variable) -> dict[str, Any]:
    return {
        "name": variable.name,
        "dtype": None if variable.data_type is None else type_name(variable.data_type),
        "shape": None if variable.shape is None else list(variable.shape),
    }


def _tensor(name: str, entry: Entry, model: Model) -> dict[str, Any]:
    row = {"name": name, "dtype": type_name(entry.code), "shape": list(entry.shape), "nbytes": entry.nbytes}
    if entry.lod:
        row["lod"] = entry.lod
    if entry.rows is not None:
        row |= {"rows": entry.rows.tolist(), "height": entry.height}
    if model.structured_names.get(name, name) != name:
        row["structured_name"] = model.structured_names[name]
    return row


def _report(model: Model) -> dict[str, Any]:
    contents = model._contents
    entries = dict(contents.index)
    return {
        "source": model._name,
        "format": contents.format,
        "writer": contents.writer,
        "inputs": [_port(variable) for variable in contents.program.inputs] if contents.program else [],
        "outputs": [_port(variable) for variable in contents.program.outputs] if contents.program else [],
        "tensors": [_tensor(name, entry, model) for name, entry in entries.items()],
        "extras": list(contents.extras),
        "totals": {
            "tensors": len(entries),
            "values": sum(entry.size for entry in entries.values()),
            "nbytes": sum(entry.nbytes for entry in entries.values()),
            "dtypes": collections.Counter(type_name(entry.code) for entry in entries.values()),
        },
    }


def _remarks(tensor: dict[str, Any]) -> str:
    remarks = [tensor.get("structured_name")]
    if "lod" in tensor:
        remarks.append(plural(len(tensor["lod"]), "LoD level"))
    if "rows" in tensor:
        remarks.append(f"SelectedRows of height {tensor['height']}")
    return ", ".join(filter(None, remarks))


def _print(report: dict[str, Any]) -> None:
    facts = [(key, report[key] or "not recorded") for key in ("source", "format", "writer")]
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


def run(arguments: argparse.Namespace) -> int:
    with open_source(arguments) as model:
        (print_json if arguments.json else _print)(_report(model))
    return 0
