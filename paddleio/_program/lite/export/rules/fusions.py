"""Which activations each kernel that Lite may choose for an operator really applies."""

from __future__ import annotations

from ....._ir.graph import Op
from ..editor import LiteEditor, operand
from ..int8_layers import is_int8
from .convolutions import is_depthwise


def is_fusable(e: LiteEditor, op: Op, following: Op) -> bool:
    kind, count_on = following.type, e.releases.count_on
    if op.type in ("conv2d", "depthwise_conv2d"):
        if kind == "hard_swish":
            return not (e.on_arm and is_depthwise(e, op)) and count_on("2.11")
        if kind == "leaky_relu":
            return not (e.on_arm or is_depthwise(e, op)) or count_on("2.11")
        return kind in ("relu", "relu6")
    if kind != "relu":
        return False
    if op.type == "conv2d_transpose":  # on Arm, 2.10 applies it before the windows are summed
        return not e.on_arm or bool(operand(op, "Bias")) or count_on("2.11")
    if op.type == "fc":
        return bool(operand(op, "Bias")) and not is_int8(op)
    if not e.kernel(f"fusion_{op.type}_activation", e.dtype(operand(op))):
        return False
    shape = e.shape(operand(op))
    return bool(shape and shape == e.shape(operand(op, "Y"))) or count_on("2.11")  # 2.10 does not broadcast
