"""Comparisons, and operators on truth values and bits."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import BOOL, FLOAT64, INT64, Value
from .elementwise import aligned
from .reductions import all_of

_COMPARISONS = {
    "equal": "Equal",
    "not_equal": "Equal",
    "less_than": "Less",
    "less_equal": "LessOrEqual",
    "greater_than": "Greater",
    "greater_equal": "GreaterOrEqual",
}
_CONNECTIVES = ("and", "or", "xor")
_EQUAL_WITHIN = 1e-8


def _equal(g: Builder, x: Value, y: Value, exact: bool) -> Value:
    if exact or x.dtype.kind != "f":
        return g.Equal(x, y)
    return g.Or(g.Equal(x, y), g.Less(g.Abs(g.Sub(x, y)), _EQUAL_WITHIN))


@lowers(*_COMPARISONS)
def compare(g: Builder, x: Value, y: Value, *, axis: int, exact: bool = False) -> Value:
    kind, operands = _COMPARISONS[g.op.type], aligned(g, x, y, axis)
    result = _equal(g, *operands, exact) if kind == "Equal" else g.node(kind, *operands)[0]
    return g.Not(result) if g.op.type == "not_equal" else result


@lowers("equal_all", lod=False)
def equal_all(g: Builder, x: Value, y: Value, *, exact: bool) -> Value:
    if x.rank != y.rank:
        return g.const(False)
    count = g.Min(g.Size(x), g.Size(y))
    first, second = (g.slice(g.flatten(g.cast(each, x.dtype)), 0, 0, count) for each in (x, y))
    return all_of(g, g.concat([g.Equal(g.shape(x), g.shape(y)), _equal(g, first, second, exact)], 0))


@lowers("isclose", "allclose")
def isclose(
    g: Builder,
    input: Value,
    other: Value,
    rtol_: Value | None = None,
    atol_: Value | None = None,
    *,
    rtol: str,
    atol: str,
    equal_nan: bool,
) -> Value:
    x, y = g.cast(input, FLOAT64), g.cast(other, FLOAT64)
    margin = g.Add(g.Mul(g.Abs(y), g.scalar(rtol_ or float(rtol), FLOAT64)), g.scalar(atol_ or float(atol), FLOAT64))
    close = g.Or(g.Equal(x, y), g.LessOrEqual(g.Abs(g.Sub(x, y)), margin))
    if equal_nan:
        close = g.Or(close, g.And(g.IsNaN(x), g.IsNaN(y)))
    return all_of(g, close) if g.op.type == "allclose" else close


@lowers("isnan_v2")
def isnan(g: Builder, x: Value) -> Value:
    return g.IsNaN(x)


@lowers("isinf_v2")
def isinf(g: Builder, x: Value) -> Value:
    return g.IsInf(x)


@lowers("isfinite_v2")
def isfinite(g: Builder, x: Value) -> Value:
    return g.Not(g.Or(g.IsNaN(x), g.IsInf(x)))


@lowers("isnan", "isinf", "isfinite", lod=False)
def classify_whole_tensor(g: Builder, x: Value) -> Value:
    if g.op.type == "isfinite":
        return all_of(g, isfinite(g, x))
    return g.Not(all_of(g, g.Not(g.IsNaN(x) if g.op.type == "isnan" else g.IsInf(x))))


@lowers("is_empty", lod=False)
def is_empty(g: Builder, x: Value) -> Value:
    return g.Equal(g.Size(x), 0)


@lowers(*(f"logical_{name}" for name in _CONNECTIVES))
def logical(g: Builder, x: Value, y: Value) -> Value:
    return g.node(g.op.type.partition("_")[2].title(), g.cast(x, BOOL), g.cast(y, BOOL))[0]


@lowers("logical_not")
def logical_not(g: Builder, x: Value) -> Value:
    return g.Not(g.cast(x, BOOL))


def _shared_bits(g: Builder, x: Value, y: Value) -> Value:
    """x & y for the opsets that have no operator for it, a byte at a time: some runtimes have only 32 bits."""
    rests, weights, shared = [g.cast(each, INT64) for each in (x, y)], [1 << bit for bit in range(8)], []
    for _ in range(x.dtype.itemsize):
        lowest = [g.Mod(rest, 256) for rest in rests]
        rests = [g.Div(g.Sub(rest, byte), 256) for rest, byte in zip(rests, lowest, strict=True)]
        bits = g.Mul(*(g.Mod(g.Div(g.unsqueeze(byte, -1), weights), 2) for byte in lowest))
        shared.append(g.reduce("Sum", g.Mul(bits, weights), [-1]))
    total = g.Max(*rests)  # what is left of each is its sign: 0 or -1
    for byte in reversed(shared):
        total = g.Add(g.Mul(total, 256), byte)
    return g.cast(total, x.dtype)


@lowers(*(f"bitwise_{name}" for name in _CONNECTIVES))
def bitwise(g: Builder, x: Value, y: Value) -> Value:
    if x.dtype == BOOL:
        return logical(g, x, y)
    kind, y = g.op.type.partition("_")[2].title(), g.cast(y, x.dtype)
    if g.opset >= 18:
        return g.node(f"Bitwise{kind}", x, y)[0]
    both = _shared_bits(g, x, y)
    if kind == "And":
        return both
    return g.Add(g.Sub(x, both), y if kind == "Or" else g.Sub(y, both))


@lowers("bitwise_not")
def bitwise_not(g: Builder, x: Value) -> Value:
    return g.Not(x) if x.dtype == BOOL else g.Sub(-1, x)


@lowers("where")
def where(g: Builder, x: Value, y: Value, condition: Value) -> Value:
    return g.Where(g.cast(condition, BOOL), x, g.cast(y, x.dtype))


@lowers("masked_fill")
def masked_fill(g: Builder, x: Value, mask: Value, value: Value) -> Value:
    return g.Where(g.cast(mask, BOOL), g.scalar(value, x.dtype) if value.size == 1 else g.cast(value, x.dtype), x)
