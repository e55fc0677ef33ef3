"""ONNX has no operator that raises an error, but an index out of range does.

Each `assert` looks a zero up, at an index that is wrong if its condition is. The zero passes from one to the next as a
variable of the program, through loops and branches too, and ends in an output, so that no runtime drops the look-ups.
"""

from __future__ import annotations

from ..editor import copy_of
from ..graph import Graph
from ..primitives.value import BOOL, INT64, Node, Value
from .builder import Builder
from .flow import choose

ZERO = "@asserted"
FAILURE_MARK = "an_assert_of_the_program_failed"  # a runtime's error names the node


def with_chained_asserts(graph: Graph) -> tuple[Graph, list[str]]:
    """A graph whose asserts read and write ZERO, and what its outputs need besides: ZERO, if there are any."""
    if not any(op.type == "assert" for op in graph.main.walk()):
        return graph, []
    graph = copy_of(graph)
    for op in graph.main.walk():
        if op.type == "assert":
            op.inputs, op.outputs = {"Cond": op.inputs.get("Cond", []), "X": [ZERO]}, {"Out": [ZERO]}
    return graph, [ZERO]


def require(g: Builder, condition: Value) -> None:
    if condition.const is None or not condition.const:
        index = g.Add(g.read(ZERO), g.cast(g.Not(condition), INT64))
        zero = Value(g.fresh_name(FAILURE_MARK), INT64, ())
        # Past the builder's folding: an assert that always fails may lie in a branch that is never taken.
        g._body.nodes.append(Node("Gather", [g.const([0], INT64), index], [zero], {}, g.origin))
        g.assign(ZERO, zero)


def after_asserts(g: Builder, value: Value) -> Value:
    """The same value, which cannot be had before the asserts have held."""
    zero = g.lookup(ZERO)
    if zero is None or zero.const is not None:
        return value
    if value.sequence:
        return choose(g, g.Equal(zero, 0), value, value)
    zero = g.cast(zero, value.dtype)
    return (g.Or if value.dtype == BOOL else g.Sub)(value, zero).with_lod(value.lod)
