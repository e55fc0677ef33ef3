"""Lite's optimiser leaves stale declarations behind, and Paddle believes them."""

from __future__ import annotations

from dataclasses import replace

from ..._dtypes import Shape, VarType
from ..._errors import UnsupportedError
from ..attributes import KERNEL_ATTRIBUTE
from ..graph import Graph
from ..names import copy_of
from .old_editor import Editor
from .ranks import CONVS, infer_ranks

LITE_SEMANTICS = 2_004_000  # the Paddle whose operators behave as Lite's do


def is_from_lite(graph: Graph) -> bool:
    """If so, only the declarations of its inputs can be trusted."""
    return any(KERNEL_ATTRIBUTE in op.attrs for op in graph.main.ops)


def inferred_shapes(graph: Graph) -> dict[str, Shape]:
    """With no sizes, and only for the variables whose rank follows from the inputs and the weights."""
    editor = Editor(graph)
    infer_ranks(editor)
    return {name: (-1,) * rank for name, rank in editor.ranks.items() if rank}


def _input_shape(graph: Graph, name: str) -> Shape:
    """The oldest files do not record it."""
    if any(op.type in CONVS and op.inputs.get("Input") == [name] for op in graph.main.ops):
        return (-1,) * 4
    raise UnsupportedError(f"the program does not record the shape of input {name}; give input_shapes", graph.name)


def redeclared(graph: Graph) -> Graph:
    graph, inputs, shapes = copy_of(graph), graph.inputs, inferred_shapes(graph)
    for block in graph.blocks():
        for name, var in block.vars.items():
            if entry := graph.weights.get(name):
                var = replace(var, data_type=entry.code, shape=entry.shape, persistable=True)
            elif name in inputs:
                var = replace(var, shape=var.shape or _input_shape(graph, name))
            elif var.kind is VarType.DENSE_TENSOR:
                var = replace(var, shape=shapes.get(name), persistable=False)
            block.vars[name] = var
    for holder in ("feed", "fetch"):
        graph.main.vars.pop(holder, None)
    return replace(graph, version=LITE_SEMANTICS)
