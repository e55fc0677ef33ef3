"""Which layers take Lite's int8 kernels for Arm, and the forms that those get wrong. Those for x86 saturate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._dtypes import Array, VarType
from ...._ir.graph import Op
from ...._ir.levels import top_level
from ...._ir.rewriting import Replacement
from .editor import LiteEditor, operand, result

STEP = "step"  # the note on a quantiser that is to be a `calib`
_WINOGRAD_FACTOR = 576  # by which that kernel's int32 sums exceed the true ones


class Int8Layer(NamedTuple):
    source: str  # the slot of the quantised input; "" if the kernel quantises its own state
    weight: str
    axis: int | None  # of the weight's output channels; None if both operands are computed
    to_float: str
    to_int8: str = ""


INT8_LAYERS = {
    **dict.fromkeys(("conv2d", "depthwise_conv2d"), Int8Layer("Input", "Filter", 0, "fp32_out", "int8_out")),
    **dict.fromkeys(("gru", "lstm"), Int8Layer("", "Weight", 1, "def")),
    "conv2d_transpose": Int8Layer("Input", "Filter", 1, "fp32_out", "int8_out"),
    "fc": Int8Layer("Input", "W", 1, "fp32out"),
    "mul": Int8Layer("X", "Y", 1, "def"),
    "matmul_v2": Int8Layer("X", "Y", None, "def"),
}


def is_calib(op: Op) -> bool:
    return STEP in op.notes


def is_int8(op: Op) -> bool:
    return "enable_int8" in op.attrs


def dequantiser(e: LiteEditor, name: str) -> Op | None:
    op = e.value(name).producer
    return op if op and is_calib(op) else None


def second_steps(e: LiteEditor, op: Op) -> Array | None:
    """If all its operands suit an int8 kernel, the steps of the second: for a weight, one for each channel."""
    layer, bias = INT8_LAYERS[op.type], operand(op, "Bias")
    if not (dequantiser(e, operand(op, layer.source)) if layer.source else e.on_arm):
        return None
    if layer.axis is None:
        second = dequantiser(e, operand(op, layer.weight))
        return np.array([second.notes[STEP]]) if second else None
    entry = e.scaled(operand(op, layer.weight))
    if not entry or entry.stored.code is not VarType.INT8 or (bias and not e.is_weight(bias)):
        return None
    return entry.steps_along(layer.axis)


def is_right_in_int8(e: LiteEditor, op: Op, steps: Array) -> bool:
    """2.10 has none for most products, and others of its kernels write out of bounds."""
    if op.type == "fc":  # with one column, it keeps the first number of rows
        return len(steps) > 1
    if op.type == "conv2d_transpose":  # it looks for the filters of later groups in the wrong place
        return bool(op.attrs["groups"] == 1)
    if op.type in ("gru", "lstm"):  # they read one step, and for a given state the second reads floats
        return bool((steps == steps[0]).all()) and not (op.type == "lstm" and operand(op, "H0"))
    if op.type == "mul" and (e.rank(operand(op, "Y")), op.attrs["y_num_col_dims"]) != (2, 1):
        return False
    if op.type in ("mul", "matmul_v2") or _has_kernel_for_3x3(e, op):
        return not _may_overflow(e, op) and e.releases.count_on("2.11")
    return True


def may_give_int8(e: LiteEditor, op: Op) -> bool:
    """Winograd's kernel rescales the bounds of an activation once more for each size of input."""
    has_bounds = op.attrs.get("act_type") in ("relu6", "hard_swish")
    return bool(INT8_LAYERS[op.type].to_int8) and not (has_bounds and _is_for_winograd(e, op))


def _has_kernel_for_3x3(e: LiteEditor, op: Op) -> bool:
    """Other than the general one and that for a depthwise stride of 2."""
    filters, channels, _, width = e.dims(operand(op, "Filter"))
    top, bottom, left, right = op.attrs["paddings"]
    is_plain = op.attrs["padding_algorithm"] == "SAME" or (
        (top, left) == (bottom, right) and op.attrs["dilations"] == [1, 1]
    )
    is_depthwise = (filters, channels) == (op.attrs["groups"], 1) and op.attrs["strides"] == [1, 1]
    return width == 3 and is_plain and (op.attrs["groups"] == 1 or is_depthwise)


def _is_for_winograd(e: LiteEditor, op: Op) -> bool:
    """On processors that have no instruction for dot products."""
    is_dense = op.type != "conv2d_transpose" and op.attrs.get("groups") == 1
    return is_dense and op.attrs["strides"] == [1, 1] and _has_kernel_for_3x3(e, op)


def _may_overflow(e: LiteEditor, op: Op) -> bool:
    if not (_is_for_winograd(e, op) and (entry := e.scaled(name := operand(op, "Filter")))):
        return False
    largest = np.abs(entry.stored.read(name), dtype=np.int32).sum((1, 2, 3)).max()
    return int(largest) * top_level(8) * _WINOGRAD_FACTOR >= 2**31


def in_general_kernel(e: LiteEditor, op: Op) -> Replacement | None:
    """A convolution that the kernels for 3x3 get wrong. Uneven padding avoids them, at the price of a column."""
    if op.attrs["groups"] != 1 or op.attrs["padding_algorithm"] == "SAME" or (steps := second_steps(e, op)) is None:
        return None
    if is_right_in_int8(e, op, steps):
        return None
    *others, right = op.attrs["paddings"]
    wider = e.settled(op, paddings=[*others, right + op.attrs["strides"][1]], padding_algorithm="EXPLICIT")
    return e.add("slice", result(wider), axes=[3], starts=[0], ends=[-1])
