"""Lite can make, copy and reshape an empty tensor, and tell its sizes. Its other kernels mishandle it."""

from __future__ import annotations

import numpy as np

from ....._dtypes import VarType
from ....._ir.graph import OWN_TYPES, Block, Graph, Op
from ....._ir.names import Names, copy_of, rename_in
from ....._ir.normal.structuring import if_op, loop_op
from ....._ir.rewriting import Replacement, results_of
from ..editor import LiteEditor, is_decomposed, operand, result
from .shorthands import size_of

_HARMLESS = frozenset({"assign", "cast", "shape", "reshape2", "squeeze2", "unsqueeze2", "fill_constant", *OWN_TYPES})
_PASSING_ON = ("assign", "cast", "scale", "squeeze2", "unsqueeze2")
_LONG = 2**20  # a size of an axis that is beyond any real bound, and within those that mean "to the end"


def _is_empty(e: LiteEditor, name: str) -> bool:
    return 0 in (e.shape(name) or ()) and e.value(name).kind is VarType.DENSE_TENSOR


def peel_empty_starts(graph: Graph) -> None:
    """A loop that works on a value which starts empty gets its first round apart, where the rules can tell so."""
    names = Names(graph)
    for at, op in enumerate(graph.main.ops):
        if op.type == "loop" and _works_on_empty_start(graph, op):
            first = _first_round(op, names)
            lasts = [names.fresh(first, name, graph.main.vars[name]) for name in op.writes()]
            first.ops.append(loop_op(first.results[0], first.results[1:], lasts, op.blocks[0]))
            first.results = list(lasts)
            graph.main.ops[at] = if_op(operand(op, "Cond"), op.writes(), first, Block(results=list(op.inputs["X"])))
            graph.is_typed = False


def _works_on_empty_start(graph: Graph, loop: Op) -> bool:
    starts = (graph.main.vars[name] for name in loop.inputs.get("X", ()))
    pairs = zip(starts, loop.blocks[0].arguments, strict=True)
    empty = {name for start, name in pairs if 0 in (start.shape or ()) and start.kind is VarType.DENSE_TENSOR}
    users = {op.type for op in loop.blocks[0].walk() if not empty.isdisjoint(op.reads())}
    return not users <= {"concat", "shape"}


def _first_round(loop: Op, names: Names) -> Block:
    """A copy of the body that reads the starts."""
    copy = copy_of(Graph("", loop.blocks[0]))
    renamed = dict(zip(copy.main.arguments, loop.inputs["X"], strict=True))
    for block in copy.blocks():
        declared, block.vars = block.vars, {}
        renamed |= {name: names.fresh(block, name, var) for name, var in declared.items() if name not in renamed}
    rename_in(copy.main, renamed)
    copy.main.arguments = []
    return copy.main


def emptied(e: LiteEditor, x: str, axes: list[bool]) -> str:
    """A tensor like `x`, but with the size 0 on these axes."""
    sizes = e.add("elementwise_mul", e.add("shape", x), np.logical_not(axes).astype(np.int32))
    return e.add("fill_constant", ShapeTensor=sizes, dtype=int(e.dtype(x)))


def sliced_if_not_empty(e: LiteEditor, op: Op) -> Replacement | None:
    """An input with no fixed size at all may be the cache of a streaming model, which starts with no rows."""
    x = operand(op, "Input")
    if x not in e.graph.inputs or set(e.shape(x) or ()) != {-1} or op.attrs["axes"] != [0] or op.attrs["decrease_axis"]:
        return None
    return only_if(e, e.add("greater_than", size_of(e, x, 0), 0), op, otherwise=x)


def is_better_gathered(e: LiteEditor, op: Op) -> bool:
    """Whether this slice may turn out empty, at which Lite's kernels abort while a gather goes on.

    Where another kernel would then mishandle the result, the abort is the lesser evil.
    """
    if is_decomposed(op) or op.attrs["decrease_axis"]:
        return False
    x = operand(op, "Input")
    if e.value(x).kind is not VarType.DENSE_TENSOR or e.value(x).lod_level or e.shape(x) is None:
        return False
    windows = zip(op.attrs["axes"], op.attrs["starts"], op.attrs["ends"], strict=False)
    free = [slice(start, end) for axis, start, end in windows if e.may_vary(x, axis)]
    may_be_empty = len(op.inputs) > 1 or not all(range(size)[window] for window in free for size in (1, _LONG))
    return may_be_empty and _is_only_joined_or_returned(e, result(op))


def _is_only_joined_or_returned(e: LiteEditor, name: str) -> bool:
    while (use := e.sole_use(name)) and use.type in _PASSING_ON:
        name = result(use)
    users = {use.type for use in e.value(name).uses}
    return users <= {"concat", "fetch", "shape"} and bool(users or name in e.graph.outputs)


def only_if(e: LiteEditor, condition: str, op: Op, *, otherwise: str) -> str:
    with e.adding_to(Block()) as block:
        block.results = [result(e.settled(op))]
    e.insert(if_op(condition, [y := e.fresh(op.type, e.value(result(op)))], block, Block(results=[otherwise])))
    return y


def without_empty_tensors(e: LiteEditor, op: Op) -> Replacement | None:
    if op.type in _HARMLESS or not any(_is_empty(e, name) for name in (*op.reads(), *filter(None, results_of(op)))):
        return None
    if op.type == "concat" and (parts := [name for name in op.inputs["X"] if not _is_empty(e, name)]):
        return e.again(op, X=parts) if len(parts) > 1 else parts[0]
    if op.type in ("tile", "transpose2") and _is_empty(e, x := operand(op)):  # a stand-in shows the other sizes
        sizes = e.add("elementwise_add", e.add("shape", x), np.equal(e.dims(x), 0).astype(np.int32))
        stand_in = e.add("fill_constant", ShapeTensor=sizes, dtype=int(e.dtype(x)))
        return emptied(e, result(e.again(op, X=stand_in)), [size == 0 for size in e.dims(result(op))])
    return None if op.type == "slice" and not _is_empty(e, operand(op, "Input")) else e.decomposed(op, op.type)
