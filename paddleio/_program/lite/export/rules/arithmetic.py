"""Rules for arithmetic, comparisons and casts."""

from __future__ import annotations

from ....._dtypes import VarType, type_name
from ....._ir.graph import Op
from ....._ir.rewriting import Declined, Replacement
from ..editor import LiteEditor, operand, result, rule
from ..signatures import BOOL, FP32, INT32, INT64
from .shorthands import negated

_BYTES = (VarType.UINT8, VarType.INT8)
_CASTS = {
    *((source, FP32) for source in (BOOL, INT32, INT64, *_BYTES)),
    *((source, INT64) for source in (BOOL, INT32, FP32)),
    *((source, INT32) for source in (BOOL, INT64, FP32)),
    (FP32, VarType.UINT8),
}


def _is_one_number(e: LiteEditor, name: str) -> bool:
    return e.shape(name) in ((), (1,))


@rule("silu")
def _silu(e: LiteEditor, op: Op) -> Replacement:
    return e.add("swish", operand(op))


@rule("isnan_v2 isinf_v2 isfinite_v2")
def _classify(e: LiteEditor, op: Op) -> Replacement | None:
    """The lowering would take integers to float64."""
    return e.again(op, X=e.cast(operand(op), FP32)) if e.dtype(operand(op)) in (INT32, INT64) else None


@rule("abs")
def _abs(e: LiteEditor, op: Op) -> Replacement | None:
    """On x86 it makes -0 of 0, whose reciprocal is negative. Adding 0 mends that."""
    return e.add("scale", result(e.settled(op))) if not e.on_arm and e.dtype(operand(op)) is FP32 else None


@rule("expm1")
def _expm1(e: LiteEditor, op: Op) -> Replacement | None:
    """Its decomposition counts on `tanh` near 0, which on Arm has no right digits there."""
    return e.decomposed(op, "tanh") if e.on_arm else None


@rule("tanh")
def _tanh(e: LiteEditor, op: Op) -> Replacement | None:
    """On Arm, Lite divides one overflowed exponential by another."""
    return e.settled(op, X=e.add("clip", operand(op), min=-20.0, max=20.0)) if e.on_arm else None


@rule("elementwise_pow")
def _power(e: LiteEditor, op: Op) -> Replacement | None:
    """On Arm it may swap the two, unless the base is at least as large."""
    x, exponent = operand(op), operand(op, "Y")
    if not e.on_arm or e.dtype(x) is not FP32 or _is_one_number(e, exponent):
        return None
    ones = e.add("fill_any_like", exponent, value=1.0, dtype=int(FP32))
    return e.settled(op, X=e.add("elementwise_mul", x, ones, axis=op.attrs["axis"]))


@rule("elementwise_add")
def _add(e: LiteEditor, op: Op) -> Replacement | None:
    """On Arm, 2.10 writes beyond a sum of int64."""
    if not e.on_arm or e.dtype(operand(op)) is not INT64 or e.releases.count_on("2.11"):
        return None
    return e.again(op, "elementwise_sub", Y=negated(e, e.cast(operand(op, "Y"), INT64)))


@rule("elementwise_min")
def _minimum(e: LiteEditor, op: Op) -> Replacement | None:
    """On Arm, 2.10 takes the larger for all but the simplest broadcasts."""
    x, y = operand(op), operand(op, "Y")
    if not e.on_arm or e.dtype(x) is not FP32 or _is_one_number(e, y) or e.releases.count_on("2.11"):
        return None
    return negated(e, e.add("elementwise_max", negated(e, x), negated(e, e.cast(y, FP32)), axis=op.attrs["axis"]))


@rule("elementwise_div")
def _quotient(e: LiteEditor, op: Op) -> Replacement | None:
    """Arm's kernel for integers has another name in each release, so `floordiv` serves, which rounds to float64."""
    x, y, axis = operand(op), operand(op, "Y"), op.attrs["axis"]
    if not e.on_arm or e.dtype(x) not in (INT32, INT64):
        return None
    rounded = e.again(op, "elementwise_floordiv", truncates=True)
    if e.dtype(x) is INT32:
        return rounded
    x_axis, y_axis = (-1, axis) if axis == -1 or e.rank(x) >= e.rank(y) else (axis, -1)
    multiple = e.add("elementwise_sub", x, result(e.settled(op, "elementwise_mod", truncates=True)), axis=x_axis)
    excess = e.add("elementwise_sub", e.add("elementwise_mul", result(rounded), y, axis=y_axis), multiple)
    return e.add(
        "elementwise_sub", result(rounded), e.add("elementwise_floordiv", excess, y, axis=y_axis, truncates=True)
    )


@rule("elementwise_mod")
def _remainder(e: LiteEditor, op: Op) -> Replacement | None:
    """On Arm it has the sign of the dividend."""
    if not e.on_arm or e.dtype(operand(op)) is FP32:
        return None
    return e.settled(op, X=e.add("elementwise_add", result(e.settled(op)), operand(op, "Y"), axis=op.attrs["axis"]))


@rule("equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or logical_xor where")
def _of_one_shape(e: LiteEditor, op: Op) -> Replacement | None:
    """These do not broadcast, but for a comparison with one number. Equal shapes are taken at their word by `where`."""
    shape, *others = {e.shape(name) if e.shape(name) != () else (1,) for name in op.reads()}
    is_alike = not others and (op.type == "where" or (shape is not None and -1 not in shape))
    if is_alike or op in e.alike or ("axis" in op.attrs and _is_one_number(e, operand(op, "Y"))):
        return None
    if op.type == "where":
        return e.decomposed(op)
    if op.type in ("equal", "not_equal") and e.dtype(operand(op)) is FP32:  # it is decomposed: Lite's has a margin
        return None
    axis, code = op.attrs.get("axis", -1), INT32 if e.dtype(operand(op)) is BOOL else e.dtype(operand(op))
    x, y = (e.cast(operand(op, slot), code) for slot in "XY")
    wide_x = e.add("elementwise_add", x, e.add("fill_any_like", y), axis=axis)
    wide_y = e.add("elementwise_add", e.add("fill_any_like", x), y, axis=axis)
    return e.settled(op, X=wide_x, Y=wide_y, **({"axis": -1} if axis != -1 else {}))


@rule("cast")
def _cast(e: LiteEditor, op: Op) -> Replacement | None:
    x, wanted = operand(op), e.dtype(result(op))
    if x in e.widened and e.widened[x] not in e.removed and e.dtype(x) is not wanted:
        return e.cast(result(e.widened[x]), wanted)
    given, maker = e.dtype(x), e.value(x).producer
    if given is wanted:
        return x
    if maker and maker.type == "cast" and (e.dtype(operand(maker)), given) == (INT32, INT64):
        return e.cast(operand(maker), wanted)
    if (given, wanted) == (VarType.INT8, FP32) and e.on_arm:  # where Lite reads it as unsigned
        y = result(e.settled(op))
        return e.add("elementwise_sub", y, e.add("scale", e.cast(e.add("greater_than", y, 127), FP32), scale=256.0))
    if (given, wanted) in _CASTS:
        return None
    if (known := e.constant(result(op))) is not None:
        return e.const(known)
    if given is not FP32 and (given, FP32) not in _CASTS:
        raise Declined(f"{type_name(given)} data")
    if wanted is BOOL:
        return e.add("not_equal", x, 0, exact=True)
    if (FP32, wanted) not in _CASTS:
        raise Declined(f"{type_name(wanted)} data")
    if wanted is VarType.UINT8 and given is not BOOL:  # integers wrap around
        x = e.add("elementwise_mod", e.cast(x, INT64), 256)
    return e.cast(e.cast(x, FP32), wanted)
