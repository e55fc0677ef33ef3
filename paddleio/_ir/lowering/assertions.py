"""ONNX has no operator that raises an error, but an index out of range does.

Each `assert` looks a zero up, at an index that is wrong if its condition is. The zero passes from one to the next,
through loops and branches too, and ends in an output, so that no runtime drops the look-ups.
"""

from __future__ import annotations

from ..graph import Block, Graph, Op
from ..names import Names
from ..primitives.value import BOOL, INT64, Node, Value
from .builder import Builder
from .flow import choose

ZERO = "@asserted"  # before the first assert
FAILURE_MARK = "an_assert_of_the_program_failed"  # a runtime's error names the node


def _asserts(op: Op) -> bool:
    return any(inner.type == "assert" for inner in op.walk())


def chain_asserts(graph: Graph) -> str:
    """Make each assert take the zero of the one before. Returns the name of the last, if there is any."""
    if all(op.type != "assert" for op in graph.main.walk()):
        return ""
    names = Names(graph)

    def chain(block: Block, zero: str) -> str:
        for op in filter(_asserts, block.ops):
            if op.type == "assert":
                op.inputs = {"Cond": op.inputs.get("Cond", []), "After": [zero]}
            elif op.type == "loop":
                op.inputs["X"].append(zero)
                op.blocks[0].arguments.append(zero := names.fresh(op.blocks[0], "asserted"))
            for inner in op.blocks:
                inner.results.append(chain(inner, zero))
            op.outputs.setdefault("Out", []).append(zero := names.fresh(block, "asserted"))
        return zero

    return chain(graph.main, ZERO)


def require(g: Builder, condition: Value, zero: Value) -> Value:
    if condition.const is not None and condition.const:
        return zero
    index, result = g.Add(zero, g.cast(g.Not(condition), INT64)), Value(g.fresh_name(FAILURE_MARK), INT64, ())
    # Past the builder's folding: an assert that always fails may lie in a branch that is never taken.
    g._body.nodes.append(Node("Gather", [g.const([0], INT64), index], [result], {}, g.origin))
    return result


def after_asserts(g: Builder, value: Value, zero: Value) -> Value:
    """The same value, which cannot be had before the asserts have held."""
    if zero.const is not None:
        return value
    if value.sequence:
        return choose(g, g.Equal(zero, 0), value, value)
    zero = g.cast(zero, value.dtype)
    return (g.Or if value.dtype == BOOL else g.Sub)(value, zero).with_lod(value.lod)
