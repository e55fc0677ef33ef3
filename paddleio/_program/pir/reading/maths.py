"""Arithmetic, comparisons, reductions and linear algebra."""

from __future__ import annotations

import math
from typing import Any

from ...._dtypes import FLOATS, WIDTHS, VarType
from ...._ir.rewriting import Declined
from ..forms import COMPARISONS, REAL_FUNCTIONS
from .creation import fill_like
from .document import Node
from .rules import NUMBER, by_form, peek, require, take, translates
from .translator import Translator
from .values import PART_TYPES, Value, flattened, like, single, unwrapped


@translates(REAL_FUNCTIONS, takes="x")
def _real_function(b: Translator, node: Node) -> None:
    """Paddle 3 gives float32 for integers, even where it declares an integer result."""
    out = node.outputs[0]
    if out.data_type in (VarType.INT32, VarType.INT64):
        out.data_type, b.graph.is_declared = VarType.FP32, False
    by_form(b, node)


def _common_type(x: Value, y: Value) -> VarType | None:
    if x.data_type is None or y.data_type is None or x.data_type is y.data_type:
        return x.data_type
    if {x.data_type, y.data_type} == {VarType.FP16, VarType.BF16}:
        return VarType.FP32
    return max(x.data_type, y.data_type, key=lambda code: (code in FLOATS, code is not VarType.BOOL, WIDTHS[code]))


@translates(COMPARISONS, takes="x y")
def _compare(b: Translator, node: Node) -> None:
    (x, y), (out,) = node.inputs, node.outputs
    data_type, op_type = _common_type(x, y), node.name
    made = out if out.data_type is VarType.BOOL else like(out, VarType.BOOL)
    b.binary(op_type, b.cast(x, data_type), b.cast(y, data_type), made)
    b.cast(made, out.data_type, out)


def _is_exact(number: float, x: Value) -> bool:
    """Whether a FLOAT attribute holds as much of the number as the tensor would."""
    return x.data_type not in (VarType.INT32, VarType.INT64, VarType.FP64) or single(number) == number


@translates("scale", takes="x factor")
def _scale(b: Translator, node: Node) -> None:
    (x, factor), (out,) = node.inputs, node.outputs
    if factor.constant and _is_exact(factor.constant[0], out) and _is_exact(peek(node, "bias", NUMBER), out):
        by_form(b, node)
        return
    if factor.constant:
        factor = factor.constant[0]
    else:
        factor = b.cast(b.reshape(factor, ()) if len(factor.dims) > len(x.dims) else factor, out.data_type)
    steps = [("elementwise_mul", factor), ("elementwise_add", take(node, "bias", NUMBER))]
    first, second = steps if take(node, "bias_after_scale", int) else reversed(steps)
    b.binary(second[0], b.binary(first[0], b.cast(x, out.data_type), first[1]), second[1], out)


@translates("clip", takes="x low high")
def _clip(b: Translator, node: Node) -> None:
    (x, *limits), (out,) = node.inputs, node.outputs
    x = b.cast(x, out.data_type)
    if x.data_type in FLOATS and all(not limit.constant or _is_exact(limit.constant[0], x) for limit in limits):
        by_form(b, Node(node.type, [x, *limits], [out], {}))
        return
    # A float32 attribute would round the limit, or overflow on its way back to an integer.
    most = {VarType.INT32: 2**31 - 1, VarType.INT64: 2**62}.get(x.data_type or VarType.FP32, math.inf)
    low, high = (
        b.full(max(-most - 1, min(limit.constant[0], most)), x.data_type)
        if limit.constant
        else b.cast(limit, x.data_type)
        for limit in limits
    )
    b.make("clip", x, low, high, out=out, min=0.0, max=0.0)


@translates("floor ceil trunc round", takes="x")
@translates("rint", "round", takes="x")
def _to_whole_number(b: Translator, node: Node) -> None:
    """Paddle 3.0 rounds halves away from zero, and later releases to even."""
    (x,), (out,) = node.inputs, node.outputs
    if x.data_type not in (*FLOATS, *PART_TYPES):
        require(node, "decimals", 0)
        b.cast(x, out.data_type, out)
    elif node.name in ("round", "rint"):
        digits = {"decimals": decimals} if (decimals := take(node, "decimals", int, 0)) else {}
        b.make("round", x, out=out, to_even=b.json_version >= 2, **digits)
    else:
        by_form(b, node)


def _floor_divide(b: Translator, x: Value, y: Value, out: Value) -> None:
    """Older runtimes round the quotient towards zero, so make the division exact."""
    multiple = b.binary("elementwise_sub", x, b.binary("elementwise_mod", x, y, like(out)), like(out))
    if out.data_type in FLOATS:
        b.make("round", b.binary("elementwise_div", multiple, y), out=out)
    else:
        b.binary("elementwise_floordiv", multiple, y, out)


def _promoted(b: Translator, node: Node) -> tuple[Value, Value, Value]:
    (x, y), (out,) = node.inputs, node.outputs
    return b.cast(x, out.data_type), b.cast(y, out.data_type), out


@translates("floor_divide", "elementwise_floordiv", takes="x y")
def _floored_division(b: Translator, node: Node) -> None:
    _floor_divide(b, *_promoted(b, node))


@translates("bitwise_left_shift bitwise_right_shift", "elementwise_mul elementwise_floordiv", takes="x y")
def _shift(b: Translator, node: Node) -> None:
    x, y, out = _promoted(b, node)
    if x.data_type not in (VarType.INT32, VarType.INT64):
        raise Declined("integers of fewer than 32 bits")
    power = b.binary("elementwise_pow", fill_like(b, y, 2, like(y)), y)
    if "left" in node.type:
        take(node, "is_arithmetic", int)
        b.binary("elementwise_mul", x, power, out)
    else:
        require(node, "is_arithmetic", True)
        _floor_divide(b, x, power, out)


@translates("copysign", "elementwise_mul", takes="x y")
def _copysign(b: Translator, node: Node) -> None:
    x, y, out = _promoted(b, node)
    # The reciprocal tells the two zeros apart.
    is_negative = b.binary("less_than", b.binary("elementwise_add", y, b.make("reciprocal", y)), 0)
    b.binary("elementwise_mul", b.make("abs", x), b.scale(b.cast(is_negative, out.data_type), -2, 1), out)


def _reduction(b: Translator, node: Node) -> dict[str, Any]:
    """The attributes of a reduce operator. The axes are an operand or an attribute; none means all."""
    x, given = node.inputs
    axes = unwrapped(given).constant if given else take(node, "axis", [int])
    keep = take(node, "keep_dim" if "keep_dim" in node.attrs else "keepdim", int)
    is_all = bool(node.attrs.pop("reduce_all", False))
    if axes is None:
        return {"dim": b.reference(unwrapped(given), True), "keep_dim": keep, "reduce_all": is_all}
    is_all = is_all or len(axes) in (0, len(x.dims))
    return {"dim": list(map(int, axes)), "keep_dim": keep, "reduce_all": is_all}


def _reduce(b: Translator, node: Node) -> None:
    name, out = node.name, node.outputs[0]
    node.attrs.pop("dtype", None)
    attrs = _reduction(b, node)
    b.make(f"reduce_{name}", b.cast(node.inputs[0], out.data_type), out=out, **attrs)


for _name in "sum mean prod max min amax amin all any".split():
    translates(_name, f"reduce_{_name}", takes="x axes?")(_reduce)


@translates("nansum", "reduce_sum", takes="x axes?")
def _nansum(b: Translator, node: Node) -> None:
    (x, _), (out,) = node.inputs, node.outputs
    node.attrs.pop("dtype", None)
    numbers = b.make("where", x, Condition=b.binary("equal", x, x), Y=fill_like(b, x, 0, like(x)))
    b.make("reduce_sum", b.cast(numbers, out.data_type), out=out, **_reduction(b, node))


@translates("einsum", takes="operands")
def _einsum(b: Translator, node: Node) -> None:
    operands = flattened(node.inputs[0])
    caches = {slot: [Value(operand.data_type, None) for operand in operands] for slot in ("InnerCache", "XShape")}
    b.emit("einsum", {"Operands": operands}, {"Out": node.outputs[0], **caches}, equation=take(node, "equation", str))
