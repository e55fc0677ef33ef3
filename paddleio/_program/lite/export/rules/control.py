"""Rules for asserts and tensor arrays."""

from __future__ import annotations

from ....._ir.graph import Op
from ....._ir.normal.numbering import is_array
from ....._ir.rewriting import Declined, Replacement
from ...tables import ASSERT_RESULT
from ..editor import LiteEditor, operand, result, rule
from ..signatures import BOOL, FP32, INT64


@rule("assert")
def _assert(e: LiteEditor, op: Op) -> Replacement:
    """Lite has none, but it stops at an id that is outside its table."""
    if (known := e.constant(operand(op, "Cond"))) is None or not known.all():
        failed = e.add_settled("logical_not", e.cast(operand(op, "Cond"), BOOL))
        row = e.add_settled("cast", failed, out_dtype=int(INT64))
        found = e.add_settled("lookup_table_v2", row, e.const([[0.0]], FP32))
        e.rename_result(e.ops[-1], found, e.fresh(ASSERT_RESULT, e.value(found)))
    return []


@rule("undefined")
def _undefined(e: LiteEditor, op: Op) -> None:
    """Zeros will stand for it, which Lite cannot make in every type and shape."""
    var = e.value(result(op))
    var.data_type, var.shape = FP32, (1,)


@rule("create_array")
def _create_array(e: LiteEditor, op: Op) -> Replacement:
    """Lite keeps its variables from one turn or run to the next, so an array starts as a copy of an empty one."""
    return e.add("assign", result(e.settled(op)))


@rule("tensor_array_to_tensor")
def _array_to_tensor(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite empties the array, so it gets a copy."""
    if any(map(e.is_used, op.outputs.get("OutIndex", ()))):
        raise Declined("a use of its output OutIndex")
    array = operand(op)
    return None if e.sole_use(array) and array in e.block.vars else e.settled(op, X=e.add("assign", array))


def announce_arrays(e: LiteEditor) -> None:
    """Lite learns that a variable is an array from its first use."""
    copied = dict.fromkeys(operand(op) for op in e.graph.main.walk() if op.type == "assign")
    with e.at_the_start():
        for name in copied:
            if is_array(e.value(name)):
                e.add("lod_array_length", name)
