"""Rules for convolutions and pooling, for which Lite has many kernels that differ in what they get right."""

from __future__ import annotations

import math

import numpy as np

from ....._dtypes import Array, Shape
from ....._ir.graph import Op
from ....._ir.rewriting import Declined, Replacement
from ....._ir.schemas import SCHEMAS
from ..editor import LiteEditor, operand, rule
from ..int8_layers import in_general_kernel
from .shorthands import END, part


def _four_paddings(op: Op) -> list[int]:
    paddings = [0, 0] if op.attrs["padding_algorithm"] == "VALID" else op.attrs["paddings"]
    return [paddings[0], paddings[0], paddings[1], paddings[1]] if len(paddings) == 2 else list(paddings)


def _filter_shape(e: LiteEditor, op: Op) -> Shape:
    return e.shape(operand(op, "Filter")) or (-1,) * 4


def is_depthwise(e: LiteEditor, op: Op) -> bool:
    """As Lite decides it, whatever the operator is called."""
    return _filter_shape(e, op)[:2] == (op.attrs["groups"], 1)


def may_keep_first_size(e: LiteEditor, op: Op) -> bool:
    """On x86 Lite generates the code of these for the size of the first input, and uses that for all."""
    if e.on_arm or op.attrs["groups"] != 1:
        return False
    filters, _, height, width = _filter_shape(e, op)
    is_plain = op.attrs["dilations"] == [1, 1] or op.attrs["padding_algorithm"] == "SAME"
    is_generated = -1 in (filters, height, width) or (filters % 8 == 0 and height == width in (3, 5, 7))
    return is_plain and is_generated and e.may_vary(operand(op, "Input"), 2, 3)


def _may_change(e: LiteEditor, name: str) -> bool:
    """Whether it depends on anything but weights. Lite prepares its kernels for the first run's filter."""
    pending, seen = [name], set()
    while pending:
        if (name := pending.pop()) not in seen and not e.is_weight(name):
            op = e.value(name).producer
            if not op or op.blocks or op.type not in SCHEMAS or SCHEMAS[op.type].family == "randomness":
                return True
            seen.add(name)
            pending += op.reads()
    return False


def _padded_beforehand(e: LiteEditor, op: Op) -> Op:
    """Spells out "SAME": the most padding that any size needs, and then a cut of what this size does not."""
    x, kernel = operand(op, "Input"), np.array(_filter_shape(e, op)[2:], np.int32)
    fronts = (kernel - 1) // 2
    sizes = e.add("elementwise_sub", part(e, e.add("shape", x), 0, 2), 1)
    beyond = e.add("elementwise_mod", sizes, 2)  # the start of the last window
    needed = e.add("elementwise_sub", kernel - 1, beyond)
    cuts = e.add("elementwise_sub", fronts, e.add("elementwise_div", needed, 2))
    x = e.add("pad2d", x, paddings=np.stack([fronts, kernel // 2], 1).ravel().tolist())
    x = e.add("slice", x, axes=[2, 3], StartsTensor=cuts, ends=[END] * 2)
    return e.settled(op, Input=x, padding_algorithm="EXPLICIT", paddings=[0] * 4, dilations=[1, 1])


@rule("conv2d depthwise_conv2d")
def _convolution(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite prepares its depthwise kernels for the first input's padding. On x86, 2.10 also takes that to be even."""
    x, paddings = operand(op, "Input"), _four_paddings(op)
    op.attrs["paddings"] = paddings
    if _may_change(e, operand(op, "Filter")):
        return e.decomposed(op, "conv2d")
    if found := in_general_kernel(e, op):
        return found
    if not is_depthwise(e, op) or _filter_shape(e, op)[2:] not in ((3, 3), (5, 5)):
        return None
    if op.attrs["padding_algorithm"] == "SAME":
        if op.attrs["strides"] == [2, 2] and (e.may_vary(x, 2, 3) or not (e.on_arm or e.releases.count_on("2.11"))):
            return _padded_beforehand(e, op)
    elif len(set(paddings)) > 1 and not (e.on_arm or e.releases.count_on("2.11")):
        return e.settled(op, Input=e.add("pad2d", x, paddings=paddings), paddings=[0] * 4)
    return None


@rule("depthwise_conv2d_transpose")
def _depthwise_transposed(e: LiteEditor, op: Op) -> Replacement:
    return e.again(op, "conv2d_transpose")


@rule("conv2d_transpose")
def _transposed(e: LiteEditor, op: Op) -> Replacement | None:
    """2.10 writes beyond the result of a depthwise one, and on Arm rearranges the filter in place."""
    op.attrs["paddings"], name = _four_paddings(op), operand(op, "Filter")
    is_plain = op.attrs["dilations"] == [1, 1] and op.attrs["strides"] in ([1, 1], [2, 2])
    if is_plain and is_depthwise(e, op) and not e.releases.count_on("2.11"):
        raise Declined("one filter for each channel")
    if e.on_arm and _may_change(e, name):
        raise Declined("a filter that changes from run to run")
    groups = op.attrs["groups"]
    is_misplaced = groups > 1 and math.prod(_filter_shape(e, op)[1:]) <= 4  # a later group's, if they are so small
    if not e.on_arm or (e.is_weight(name) and e.sole_use(name) and not is_misplaced) or e.releases.count_on("2.11"):
        return None
    if (stored := e.constant(name)) is None:
        raise Declined("a computed filter")
    return e.settled(op, Filter=_ungrouped(stored, groups), groups=1) if is_misplaced else e.settled(op, Filter=stored)


def _ungrouped(filters: Array, groups: int) -> Array:
    channels, each = filters.shape[:2]
    is_own = np.arange(channels)[:, None] // (channels // groups) == np.arange(groups * each) // each
    return np.where(is_own[..., None, None], np.tile(filters, (1, groups, 1, 1)), filters.dtype.type(0))


def _has_window_in_padding(op: Op, paddings: list[int]) -> bool:
    reach = list(paddings)
    if op.attrs["ceil_mode"]:
        reach[1::2] = [
            padding + stride - 1 for padding, stride in zip(paddings[1::2], op.attrs["strides"], strict=False)
        ]
    return any(padding >= length for padding, length in zip(reach, np.repeat(op.attrs["ksize"], 2), strict=False))


@rule("pool2d")
def _pool(e: LiteEditor, op: Op) -> Replacement | None:
    attrs, is_max = op.attrs, op.attrs["pooling_type"] == "max"
    if attrs["global_pooling"] or (attrs["adaptive"] and attrs["ksize"] == [1, 1]):
        attrs.update(global_pooling=True, adaptive=False, ksize=[1, 1], paddings=[0] * 4, padding_algorithm="EXPLICIT")
        return None
    attrs["paddings"] = paddings = _four_paddings(op)
    is_same = attrs["padding_algorithm"] == "SAME"
    if attrs["adaptive"]:
        attrs["strides"] = [1, 2]  # on Arm, equal ones lead to the kernels for windows of the size `ksize`
        return e.decomposed(op) if is_max else None
    if is_max:  # on Arm, that of a window which lies wholly in the padding is 0
        return e.decomposed(op) if e.on_arm and not is_same and _has_window_in_padding(op, paddings) else None
    is_uneven = attrs["ceil_mode"] or is_same or paddings[::2] != paddings[1::2]
    if is_uneven and not attrs["exclusive"] and (attrs["whole_window"] or not e.releases.count_on("2.11")):
        return e.decomposed(op)
    return None
