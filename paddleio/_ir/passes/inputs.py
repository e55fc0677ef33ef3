"""What a target may count on about a program's inputs: their ranks, and their sizes only where nothing else will do."""

from __future__ import annotations

from collections.abc import Callable

from ..._dtypes import VarType
from ..editor import Editor
from ..graph import Graph, Var
from ..names import copy_of
from .guessing import input_shape


def with_input_ranks(graph: Graph) -> Graph:
    """A copy. The oldest files of Paddle-Lite do not record them."""
    graph = copy_of(graph)
    for name in graph.inputs:
        var = graph.main.vars.setdefault(name, Var(name))
        if var.shape is None and var.kind is VarType.DENSE_TENSOR:
            var.shape, var.traced, graph.is_typed = input_shape(graph, name), None, False
    return graph


def adapt_to_any_size(e: Editor, adapt: Callable[[Editor], None]) -> None:
    """Paddle takes inputs of other sizes than those declared. So `adapt` sees those only on its second try."""
    unknown = {op for op in e.graph.main.walk() if op.obstacle}
    declared = {name: e.value(name).shape for name in e.graph.inputs}
    free = {name: shape and (-1,) * len(shape) for name, shape in declared.items()}
    for shapes in (free, declared):
        for name, shape in shapes.items():
            e.value(name).shape = shape
        for op in set(e.graph.main.walk()) - unknown:
            op.obstacle = ""
        if free != declared:
            e.inference.type_all()
        adapt(e)
