"""Paddle 2 spells one branch as two blocks and a selection for each result. They become one `if` again."""

from __future__ import annotations

from ..._dtypes import VarType
from ..graph import Block, Op
from ..names import only, rename_in

_Truth = tuple[str, bool]  # a value, and whether it is taken as it is or negated


def join_branches(block: Block) -> None:
    """An `if` moves down into the next one on the same condition, past operators that do not depend on it."""
    if not any(op.blocks for op in block.ops):
        return
    truths = _truths(block)

    def truth(op: Op) -> _Truth:
        (condition,) = op.inputs["Cond"]
        return truths.get(condition, (condition, True))

    ops: list[Op] = []
    movable: Op | None = None
    for op in block.ops:
        if op.type == "if" and movable and truth(op)[0] == truth(movable)[0]:
            _absorb(movable, op, op.blocks if truth(op) == truth(movable) else op.blocks[::-1])
            ops.remove(op := movable)
        elif op.type == "if":
            movable = op
        elif movable and (op.blocks or not op.writes() or not set(movable.writes()).isdisjoint(op.reads())):
            movable = None
        ops.append(op)
    block.ops = ops
    for inner in (inner for op in ops for inner in op.blocks):
        join_branches(inner)


def _truths(block: Block) -> dict[str, _Truth]:
    """The values that are true just when another is, or just when it is not."""
    truths: dict[str, _Truth] = {}
    for op in block.ops:
        is_bool_cast = op.type == "cast" and VarType.BOOL in (op.attrs.get("in_dtype"), op.attrs.get("out_dtype"))
        if (is_bool_cast or op.type in ("assign", "logical_not")) and (operand := only(op.inputs, "X")):
            source, as_it_is = truths.get(operand, (operand, True))
            truths[only(op.outputs, "Out")] = source, as_it_is != (op.type == "logical_not")
    return truths


def _absorb(first: Op, second: Op, sides: list[Block]) -> None:
    for block, following in zip(first.blocks, sides, strict=True):
        rename_in(following, dict(zip(first.outputs["Out"], block.results, strict=True)))
        block.ops += following.ops
        block.vars |= following.vars
        block.results += following.results
    first.outputs["Out"] += second.outputs["Out"]
