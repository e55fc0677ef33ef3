"""What a file holds, as `inspect` and `report` show it."""

from __future__ import annotations

import collections
from typing import Any

from .._dtypes import type_name
from .._formats.contents import Contents
from .._program import Variable
from .._tensor.entry import Entry
from .._tensor.names import Patterns, matching


def _port(variable: Variable) -> dict[str, Any]:
    return {
        "name": variable.name,
        "dtype": None if variable.data_type is None else type_name(variable.data_type),
        "shape": None if variable.shape is None else list(variable.shape),
    }


def _tensor(name: str, entry: Entry, training_name: str, shard: str | None) -> dict[str, Any]:
    row = {"name": name, "dtype": type_name(entry.code), "shape": list(entry.shape), "nbytes": entry.nbytes}
    if entry.lod:
        row["lod"] = entry.lod
    if entry.rows is not None:
        row |= {"rows": entry.rows.tolist(), "height": entry.height}
    if training_name != name:
        row["structured_name"] = training_name
    if shard:
        row["shard"] = shard
    return row


def describe(model: Contents, include: Patterns | None = None) -> dict[str, Any]:
    """`include` chooses tensors by either of their names."""
    entries, training_names = dict(model.index), model.structured_names()
    if include is not None:
        wanted = matching(include, dict.fromkeys([*entries, *training_names.values()]), "include", "tensor")
        entries = {name: entry for name, entry in entries.items() if {name, training_names.get(name)} & wanted}
    shards = {name: file for file, names in model.shards.items() for name in names}
    return {
        "source": model.name,
        "format": model.format,
        "writer": model.writer,
        "inputs": [_port(variable) for variable in model.program.inputs] if model.program else [],
        "outputs": [_port(variable) for variable in model.program.outputs] if model.program else [],
        "tensors": [
            _tensor(name, entry, training_names.get(name, name), shards.get(name)) for name, entry in entries.items()
        ],
        "extras": list(model.extras),
        "totals": {
            "tensors": len(entries),
            "values": sum(entry.size for entry in entries.values()),
            "nbytes": sum(entry.nbytes for entry in entries.values()),
            "dtypes": collections.Counter(type_name(entry.code) for entry in entries.values()),
        },
    }
