"""Convolutions whose filter differs from run to run. Lite prepares its kernels for the first."""

from __future__ import annotations

from ....._ir.graph import Op
from ....._ir.rewriting import Declined, Replacement
from ....._ir.schemas import SCHEMAS
from ..editor import LiteEditor, operand
from ..signatures import INT32
from .shorthands import reshaped, size_of


def may_change(e: LiteEditor, name: str) -> bool:
    """Whether it depends on anything but weights."""
    pending, seen = [name], set()
    while pending:
        if (name := pending.pop()) not in seen and not e.is_weight(name):
            op = e.value(name).producer
            if not op or op.blocks or op.type not in SCHEMAS or SCHEMAS[op.type].family == "randomness":
                return True
            seen.add(name)
            pending += op.reads()
    return False


def as_matrix_product(e: LiteEditor, op: Op) -> Replacement:
    """`op` has four paddings."""
    x, filters, groups = operand(op, "Input"), operand(op, "Filter"), op.attrs["groups"]
    kernel, paddings, strides, dilations = (
        e.dims(filters)[2:],
        *(op.attrs[key] for key in ("paddings", "strides", "dilations")),
    )
    if -1 in kernel:
        raise Declined("a computed filter of unknown size")
    if op.attrs["padding_algorithm"] == "SAME":
        return e.decomposed(op)
    if (kernel, strides, any(paddings)) == ((1, 1), [1, 1], False):
        patches = reshaped(e, x, [0, 0, -1])
    else:
        sides = [*paddings[::2], *paddings[1::2]]
        patches = e.add("unfold", x, kernel_sizes=list(kernel), strides=strides, paddings=sides, dilations=dilations)
    batch, count, rest = size_of(e, x, 0), e.const([groups], INT32), e.const([-1], INT32)
    patches = e.add("reshape2", patches, ShapeTensor=[batch, count, rest, size_of(e, patches, 2)])
    rows = e.add("reshape2", filters, ShapeTensor=[count, rest, size_of(e, patches, 2)])
    sizes = []
    for axis, (length, stride, gap) in enumerate(zip(kernel, strides, dilations, strict=True)):
        margin = sum(paddings[2 * axis : 2 * axis + 2]) - (length - 1) * gap - 1 + stride
        sizes.append(e.add("elementwise_div", e.add("elementwise_add", size_of(e, x, axis + 2), margin), stride))
    y = e.add("reshape2", e.add("matmul_v2", rows, patches), ShapeTensor=[batch, rest, *sizes])
    return e.add("elementwise_add", y, bias, axis=1) if (bias := operand(op, "Bias")) else y
