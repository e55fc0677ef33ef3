"""What the rules build with."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from ....._dtypes import VarType
from ....._ir.graph import Op
from ....._ir.passes.old_fusing import CONV_ACTIVATIONS
from ..rewriter import Rewriter, operand
from ..signatures import Refusal

BOOL, INT32, INT64, FP32 = VarType.BOOL, VarType.INT32, VarType.INT64, VarType.FP32
MOST_UNROLLED = 1024


def activate(r: Rewriter, x: str, kind: str, settings: dict[str, Any], slopes: str = "") -> str:
    """An activation that was fused, with its `settings` spelt as on a convolution."""
    if kind == "prelu":
        return r.make("prelu", x, slopes, mode=settings.get("prelu_mode", "channel"))
    attrs = {name: settings.get(*fused) for name, fused in CONV_ACTIVATIONS.get(kind, {}).items()}
    return r.make(kind, x, **attrs) if kind else x


def with_alpha(settings: dict[str, Any]) -> dict[str, Any]:
    return {**settings, **dict.fromkeys(("fuse_brelu_threshold", "leaky_relu_alpha"), settings.get("alpha", 6.0))}


def take(op: Op, *names: str) -> dict[str, Any]:
    return {name: op.attrs.pop(name) for name in names if name in op.attrs}


def computed(r: Rewriter, op: Op) -> str:
    """The first result of `op` as Lite's own operator, for more to follow."""
    result = r.aside(op)
    r.native(op)
    return result


def channels_last(r: Rewriter, op: Op, slot: str = "X") -> str | None:
    """Lite takes every layout for NCHW. Gives the result of an operator that has another, and None otherwise."""
    layouts = take(op, "data_format", "data_layout").values()
    if not any(layout in ("NHWC", "NDHWC", "NLC") for layout in layouts):
        return None
    x = operand(op, slot)
    last = r.rank(x) - 1
    op.inputs[slot] = [r.make("transpose2", x, axis=[0, last, *range(1, last)])]
    r.vars[operand(op, slot)].shape = (r.shape(x)[0], r.shape(x)[-1], *r.shape(x)[1:-1])
    y = r.aside(op, (-1,) * (last + 1))
    r.apply(op)
    return r.make("transpose2", y, axis=[0, *range(2, last + 1), 1])


def unrolled(count: int, what: str) -> range:
    """For a rule that adds operators for each step."""
    if count > MOST_UNROLLED:
        raise Refusal(f"{what} of more than {MOST_UNROLLED:,}")
    return range(count)


def negated(r: Rewriter, x: str) -> str:
    return r.make("scale", x, scale=-1.0)


def part(r: Rewriter, x: str, axis: int, start: int, end: int = 2**31 - 1) -> str:
    return r.make("slice", x, axes=[axis], starts=[start], ends=[end])


def size_of(r: Rewriter, x: str, axis: int) -> str:
    """As an int32 of the shape [1]."""
    size = part(r, r.make("shape", x, rank=1), 0, axis, axis + 1 or 2**31 - 1)
    r.vars[size].shape = (1,)
    return size


def sign(r: Rewriter, x: str) -> str:
    positive, negative = (r.cast(r.make(compare, x, 0), r.dtype(x)) for compare in ("greater_than", "less_than"))
    return r.make("elementwise_sub", positive, negative)


def reshaped(r: Rewriter, x: str, shape: list[int]) -> str:
    return r.make("reshape2", x, rank=len(shape), shape=shape)


def shape_of(r: Rewriter, x: str) -> str:
    sizes = r.make("shape", x, rank=1)
    if shape := r.var(x).shape:
        r.vars[sizes].shape = (len(shape),)
    return sizes


def counted(r: Rewriter, count: str, code: VarType = INT64) -> str:
    return r.make("range", r.const([0], code), count, r.const([1], code))


def along(r: Rewriter, line: str, axis: int, rank: int) -> str:
    return reshaped(r, line, [-1 if each == axis else 1 for each in range(rank)])


def resized(r: Rewriter, x: str, sizes: Sequence[str | int]) -> str:
    given = [size if isinstance(size, str) else r.const([size], INT32) for size in sizes or [1]]
    return r.make("reshape2", x, rank=len(sizes), ShapeTensor=given)


def total(r: Rewriter, names: Iterable[str]) -> str:
    return functools.reduce(lambda one, other: r.make("elementwise_add", one, other), names)


def product(r: Rewriter, names: Iterable[str]) -> str:
    return functools.reduce(lambda one, other: r.make("elementwise_mul", one, other), names)


def clamped(r: Rewriter, places: str, last: str) -> str:
    return r.make("elementwise_min", r.make("relu", places), last)


def distance(r: Rewriter, x: str, y: str) -> str:
    return r.make("abs", r.make("elementwise_sub", x, y))


def rounded(r: Rewriter, x: str, *, to_even: bool) -> str:
    """Halves go away from zero, unless `to_even`."""
    y = r.make("round", x)
    if not to_even:
        return y
    even = r.make("scale", r.make("round", r.make("scale", x, scale=0.5)), scale=2.0)
    return r.make("where", even, y, r.make("greater_equal", distance(r, x, y), 0.5))
