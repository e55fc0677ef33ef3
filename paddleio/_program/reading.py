"""Reading a program of any form. Each parser is imported when it is first needed."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from .._bytes.sniff import Kind, kind_of
from .._bytes.storage import Storage
from .._core import MAX_LOD_LEVELS
from .._dtypes import VarType
from .._errors import FETCH_AGAIN, FormatError
from .._tensor.entry import Entry
from .declarations import ProgramFile

if TYPE_CHECKING:
    from .._ir.graph import Graph

MAX_PROGRAM_BYTES = 1 << 30
_WITH_BLOCK = ("while", "conditional_block", "conditional_block_infer", "recurrent")
_GRAPH_READERS = {"protobuf": ".protobuf.reader", "JSON": ".pir.reading", "Lite": ".lite.reader"}


def read_program(storage: Storage) -> ProgramFile:
    if storage.size > MAX_PROGRAM_BYTES:
        raise FormatError(f"a program may take {MAX_PROGRAM_BYTES} bytes, and this has {storage.size}", storage.name)
    if kind_of(storage) is Kind.JSON_PROGRAM:
        from .pir.declarations import read_declarations
    else:
        from .protobuf.declarations import read_declarations
    return read_declarations(bytes(storage.read_all()), storage.name)


def read_graph(file: ProgramFile, weights: Mapping[str, Entry]) -> Graph:
    """A new Graph, which the caller may rewrite."""
    if file.make_graph:
        return file.make_graph()
    graph: Graph = importlib.import_module(_GRAPH_READERS[file.form], __package__).read_graph(file)
    graph.weights = {**weights, **graph.weights}
    if damage := next(_damage(graph), None):
        raise FormatError(f"the program is damaged: {damage}; {FETCH_AGAIN}", graph.name)
    if file.is_from_lite:
        _drop_stale_declarations(graph)
    return graph


def _drop_stale_declarations(graph: Graph) -> None:
    """Paddle-Lite's optimiser gives one name to tensors of many shapes."""
    reliable = {*graph.inputs, *graph.weights}
    for name, var in graph.variables().items():
        if var.kind is VarType.DENSE_TENSOR and name not in reliable:
            var.shape, var.persistable = None, False


def _damage(graph: Graph) -> Iterator[str]:
    """Breaches of what all code after the readers takes for granted."""
    from .._ir.graph import OWN_TYPES

    for block in graph.blocks():
        for var in block.vars.values():
            if var.lod_level > MAX_LOD_LEVELS:
                yield f"{var.name} claims {var.lod_level} LoD levels, and the limit is {MAX_LOD_LEVELS}"
        for op in block.ops:
            if op.type in _WITH_BLOCK and op.blocks != [op.attrs.get("sub_block")]:
                yield f"a {op.type} does not name one block as its sub_block"
            elif op.type in OWN_TYPES:
                yield f"Paddle has no operator called {op.type}"
