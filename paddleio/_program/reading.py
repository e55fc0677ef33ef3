"""Reading a program of any form. Each parser is imported when it is first needed."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .._entry import Entry
from .._errors import FormatError
from .._sniff import Kind, kind_of
from .._storage import Storage
from .declarations import ProgramFile

if TYPE_CHECKING:
    from .ir import Graph

MAX_PROGRAM_BYTES = 1 << 30
_GRAPH_READERS = {"protobuf": ".protobuf_graph", "JSON": ".json_graph", "Lite": ".lite_graph"}


def read_program(storage: Storage) -> ProgramFile:
    if storage.size > MAX_PROGRAM_BYTES:
        raise FormatError(f"a program may take {MAX_PROGRAM_BYTES} bytes, and this has {storage.size}", storage.name)
    if kind_of(storage) is Kind.JSON_PROGRAM:
        from .json_file import read_declarations
    else:
        from .protobuf_file import read_declarations
    return read_declarations(bytes(storage.read_all()), storage.name)


def read_graph(file: ProgramFile, weights: Mapping[str, Entry]) -> Graph:
    """A new Graph, which the caller may rewrite."""
    if file.make_graph:
        return file.make_graph()
    graph: Graph = importlib.import_module(_GRAPH_READERS[file.form], __package__).read_graph(file)
    graph.weights = {**weights, **graph.weights}
    return graph
