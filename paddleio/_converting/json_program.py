"""A model with its program written as Paddle 3's JSON."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from .._bytes.storage import MemoryStorage
from .._dtypes import VarType
from .._formats.contents import Contents
from .._formats.inference.info_file import frozen_names
from .._program import read_program
from .._tensor.index import Index

if TYPE_CHECKING:
    from .._ir.graph import Graph


def as_json(model: Contents, graph: Graph, floating: VarType | None = None) -> Contents:
    """`model` with `graph` as its program, and its weights stored as `floating`."""
    from .._program.pir.declarations import frozen_parameters
    from .._program.pir.writing import encode_program

    frozen = frozen_names(model.info) if model.info else set()
    if model.program and model.program.form == "JSON":
        frozen |= frozen_parameters(model.program)
    data, weights = encode_program(graph, model.index.keys(), frozen, floating)
    program = read_program(MemoryStorage(data, graph.name))
    has_names = weights.keys() <= model.index.keys() and model.program and model.program.data
    return replace(model, index=Index(weights), program=program, extras={}, info=model.info if has_names else None)
