"""Rules for comparisons, logic and casts."""

from __future__ import annotations

import functools

from ....._dtypes import VarType, type_name
from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from ..signatures import Refusal
from .shorthands import BOOL, FP32, INT32, INT64, computed, negated, take

_CASTS = {
    *((source, FP32) for source in (BOOL, INT32, INT64, VarType.UINT8, VarType.INT8)),
    *((source, INT64) for source in (BOOL, INT32, FP32)),
    *((source, INT32) for source in (BOOL, INT64, FP32)),
}


def _broadcast(r: Rewriter, op: Op, *slots: str) -> None:
    """For the kernels that take only operands of one shape."""
    names, axis = [operand(op, slot) for slot in slots], take(op, "axis").get("axis", -1)
    shapes = {r.var(name).shape or (1,) if r.var(name).shape is not None else None for name in names}
    shape, *others = shapes
    is_fixed = shape is not None and -1 not in shape if r.declared else -1 not in (shape or ())[1:]
    if is_fixed and not others:
        return
    zeros = [r.make("fill_any_like", name, dtype=INT32) for name in names]
    frame = functools.reduce(lambda one, other: r.make("elementwise_add", one, other, axis=axis), zeros)
    for slot, name in zip(slots, names, strict=True):
        wide = r.cast(name, INT32) if r.dtype(name) is BOOL else name
        op.inputs[slot] = [r.make("elementwise_add", wide, r.cast(frame, r.dtype(wide)), axis=axis)]


@rule("equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or logical_xor")
def _compare(r: Rewriter, op: Op) -> str:
    if op.type.startswith("logical") or r.var(operand(op, "Y")).shape not in ((), (1,)):
        _broadcast(r, op, "X", "Y")
    x, y = operand(op), operand(op, "Y")
    if op.type not in ("equal", "not_equal") or r.dtype(x) is not FP32:
        return computed(r, op)
    same = r.make("logical_or", _is_exactly(r, x, y), _natively(r, "equal", x, y))  # this one finds infinities unequal
    return same if op.type == "equal" else r.make("logical_not", same)


def _natively(r: Rewriter, op_type: str, x: str, y: str) -> str:
    result = r.fresh(op_type, None, r.var(x).shape)
    r.native(Op(op_type, {"X": [x], "Y": [y]}, {"Out": [result]}))
    return result


def _is_exactly(r: Rewriter, x: str, y: str) -> str:
    return _natively(r, "logical_and", _natively(r, "less_equal", x, y), _natively(r, "greater_equal", x, y))


@rule("where")
def _where(r: Rewriter, op: Op) -> str:
    code = r.dtype(operand(op))
    if len({r.var(operand(op, slot)).shape for slot in op.inputs}) > 1:
        _broadcast(r, op, "X", "Y", "Condition")
    return r.cast(computed(r, op), code)


@rule("elementwise_max elementwise_min")
def _extreme(r: Rewriter, op: Op) -> str:
    """On arm, Lite has these for float32 only."""
    if _may_take_the_larger(r, op):
        x, y = (negated(r, r.cast(operand(op, slot), FP32)) for slot in "XY")
        return negated(r, r.make("elementwise_max", x, y, axis=op.attrs.get("axis", -1)))
    if r.has(op.type, r.dtype(operand(op))) or r.dtype(operand(op)) not in (INT32, INT64):
        return computed(r, op)
    _broadcast(r, op, "X", "Y")
    x, y = operand(op), r.cast(operand(op, "Y"), r.dtype(operand(op)))
    return r.make("where", x, y, _natively(r, "greater_than" if op.type == "elementwise_max" else "less_than", x, y))


def _may_take_the_larger(r: Rewriter, op: Op) -> bool:
    """As the minimum does in 2.10 on arm, for all but the simplest broadcasts."""
    if r.target != "arm" or op.type != "elementwise_min" or r.dtype(operand(op)) is not FP32:
        return False
    return r.var(operand(op, "Y")).shape not in ((), (1,)) and not r.releases.count_on("2.11")


@rule("bitwise_and bitwise_or bitwise_xor bitwise_not")
def _bitwise(r: Rewriter, op: Op) -> None:
    if r.dtype(operand(op)) is not BOOL:
        raise Refusal("integers")
    op.type = op.type.replace("bitwise", "logical")
    r.apply(op)


@rule("cast")
def _cast(r: Rewriter, op: Op) -> str | None:
    x, wanted = operand(op), VarType(op.attrs["out_dtype"])
    given = r.dtype(x)
    if given is wanted:
        return x
    if given is VarType.FP64 and (known := r.constant(x)) is not None:  # as Paddle 3 stores a Python float
        return r.const(known, wanted)
    if wanted is BOOL and (given, FP32) in {*_CASTS, (FP32, FP32)}:
        return r.make("logical_not", _is_exactly(r, x, r.const(0, FP32)) if given is FP32 else r.make("equal", x, 0))
    if (given, wanted) in _CASTS:
        op.attrs["in_dtype"] = given
        r.native(op, wanted)
        return None
    if given in (VarType.UINT8, VarType.INT8) and (FP32, wanted) in _CASTS:
        return r.cast(r.cast(x, FP32), wanted)
    raise Refusal(f"{type_name(wanted if (given, FP32) in _CASTS or given is FP32 else given)} data")
