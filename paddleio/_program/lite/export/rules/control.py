"""Rules for inputs, branches, loops and tensor arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from ....._dtypes import VarType
from ....._ir.graph import Block, Op
from ....._ir.passes.old_cleaning import is_lite_move
from ...tables import ASSERT_RESULT
from ..rewriter import Rewriter, first_result, operand, rule
from ..signatures import Refusal
from .shorthands import INT32, INT64, computed


def new_array(r: Rewriter, code: VarType) -> str:
    array = r.fresh("array", code)
    r.vars[array].kind = VarType.DENSE_TENSOR_ARRAY
    return array


def renew(r: Rewriter, array: str) -> None:
    """Lite keeps the variables of a block from one turn to the next."""
    store(r, new_array(r, r.dtype(array)), array)


def store(r: Rewriter, source: str, target: str) -> None:
    r.native(Op("assign", {"X": [source]}, {"Out": [target]}))


@contextlib.contextmanager
def body_of(r: Rewriter, op_type: str, condition: str) -> Iterator[None]:
    """The operators that are added meanwhile form the block of a `while` or a `conditional_block`."""
    block = Block()
    with r.inside(block):
        yield
    reads, writes = ([name for op in block.walk() for name in side(op)] for side in (Op.reads, Op.writes))
    reads, writes = ([name for name in dict.fromkeys(names) if name not in block.vars] for names in (reads, writes))
    if op_type == "while":
        r.native(Op(op_type, {"Condition": [condition], "X": reads}, {"Out": writes}, {"sub_block": block}))
    else:
        attrs = {"sub_block": block, "is_scalar_condition": True}
        r.native(Op(op_type, {"Cond": [condition], "Input": reads}, {"Out": writes}, attrs))


@contextlib.contextmanager
def counting_to(r: Rewriter, count: str) -> Iterator[str]:
    """The operators that are added meanwhile run `count` times. Gives the number of the turn."""
    count, step = r.cast(count, INT64), r.make("fill_constant", rank=1, dtype=INT64, shape=[1])
    condition = r.make("less_than", step, count)
    with body_of(r, "while", condition):
        yield step
        r.native(Op("increment", {"X": [step]}, {"Out": [step]}))
        store(r, r.make("less_than", step, count), condition)


@rule("feed")
def _feed(r: Rewriter, op: Op) -> None:
    """The oldest Lite files do not record the dtype of an input."""
    name = first_result(op)
    r.native(op, VarType.INT64 if r.var(name).data_type is None and name in r.ids else r.dtype(name))


@rule("while conditional_block")
def _control(r: Rewriter, op: Op) -> None:
    with r.inside(op.attrs["sub_block"]) as ops:
        for name in [name for name, var in r.block.vars.items() if var.kind is VarType.DENSE_TENSOR_ARRAY]:
            renew(r, name)
        r.rewrite(ops)
    r.native(op)


def is_assert(op: Op) -> bool:
    """Whether it is one, or stands for one."""
    return op.type == "assert" or any(name.startswith(ASSERT_RESULT) for name in op.writes())


@rule("assert")
def _assert(r: Rewriter, op: Op) -> None:
    """Lite has none, but it stops at an id that is outside its table."""
    row = r.cast(r.make("logical_not", r.cast(operand(op, "Cond"), VarType.BOOL)), INT64)
    operands = {"W": [r.const([[0.0]], VarType.FP32)], "Ids": [row]}
    r.native(Op("lookup_table_v2", operands, {"Out": [r.fresh(ASSERT_RESULT)]}, {"padding_idx": -1}), VarType.FP32)


@rule("select_input")
def _select_input(r: Rewriter, op: Op) -> None:
    result, options = first_result(op), op.inputs["X"]
    if r.var(options[0]).kind is not VarType.DENSE_TENSOR_ARRAY:
        codes = [r.dtype(name) for name in options]  # one may be a placeholder
        r.native(op, r.dtype(result) if r.dtype(result) in codes else codes[-1])
        return
    r.vars[result] = replace(r.var(options[0]), name=result)
    for number, option in enumerate(options):
        with body_of(r, "conditional_block", r.make("equal", r.cast(operand(op, "Mask"), INT32), number)):
            store(r, option, result)


@rule("write_to_array")
def _write_to_array(r: Rewriter, op: Op) -> None:
    array = first_result(op)
    r.vars[array] = replace(r.var(array), kind=VarType.DENSE_TENSOR_ARRAY)
    r.native(op)


@rule("tensor_array_to_tensor")
def _array_to_tensor(r: Rewriter, op: Op) -> str:
    """Lite empties the array, so it gets a copy."""
    if r.read.keys() & op.outputs.get("OutIndex", ()):
        raise Refusal("a use of its output OutIndex")
    if r.read[operand(op)] > 1 or r.block is not r.graph.main:
        store(r, operand(op), copy := new_array(r, r.dtype(operand(op))))
        op.inputs["X"] = [copy]
    return computed(r, op)


@rule("io_copy io_copy_once layout layout_once calib calib_once")
def _move(r: Rewriter, op: Op) -> str:
    if not is_lite_move(op):
        raise Refusal("")
    return operand(op, "Input")
