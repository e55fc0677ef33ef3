"""Rules for resizing. Lite takes the step from the two sizes, where Paddle 2 takes it from the scale."""

from __future__ import annotations

import numpy as np

from ....._ir.graph import Op
from ....._ir.rewriting import Replacement
from ....._ir.schemas import SCHEMAS
from ..editor import LiteEditor, operand, result, rule
from ..signatures import INT32
from .shorthands import reshaped

_RESIZES = ("nearest_interp", "bilinear_interp", "nearest_interp_v2", "bilinear_interp_v2")


@rule(" ".join(_RESIZES))
def _resize(e: LiteEditor, op: Op) -> Replacement | None:
    if operand(op, "SizeTensor"):
        op.inputs.pop("Scale", None)
        op.attrs["scale"] = _unscaled(op)
    scales = [scale for scale in np.ravel(op.attrs["scale"]).tolist() if scale > 0]
    is_image = len(e.shape(operand(op)) or [-1] * 4) == 4
    if not is_image or op.attrs["interp_method"] not in op.type or _is_wrong(e, op, scales):
        return e.decomposed(op, *_RESIZES)
    if op.type.endswith("v2"):
        op.attrs["scale"] = (scales * 2)[:2]
    if e.on_arm and "bilinear" in op.type and _may_give_one_line(e, op, scales):
        return _from_first_line(e, op)
    return None


def _unscaled(op: Op) -> object:
    return SCHEMAS[op.type].attrs["scale"].default


def _is_wrong(e: LiteEditor, op: Op, scales: list[float]) -> bool:
    corners, count_on = op.attrs["align_corners"], e.releases.count_on
    if op.type.endswith("v2"):
        is_whole = all(scale == int(scale) for scale in scales) and not operand(op, "OutSize")
        if operand(op, "Scale") or (scales and not (is_whole or corners)):
            return True
        if len(set(scales)) > 1 and not count_on("2.11"):  # 2.10 takes one for both
            return True
    if "bilinear" not in op.type:
        return False
    if corners:  # on Arm, older releases divide by 0
        return e.on_arm and _may_give_one_line(e, op, scales) and not count_on("2.12")
    misses_the_edge = op.attrs["align_mode"] == 1 or (not e.on_arm and _may_give_one_line(e, op, scales))
    return misses_the_edge and not count_on("2.11")


def _may_give_one_line(e: LiteEditor, op: Op, scales: list[float]) -> bool:
    is_enlarged = bool(scales) and min(scales) >= 2 and len(op.inputs) == 1
    sizes = e.free_shape(result(op))[2:]
    return (
        not is_enlarged
        and (not sizes or not {None, 1}.isdisjoint(sizes))
        and not (set(scales) == {1} and len(op.inputs) == 1)
    )


def _from_first_line(e: LiteEditor, op: Op) -> Replacement:
    """A single row or column is the operand's first. On Arm, Lite takes its middle."""
    if given := op.inputs.get("SizeTensor") or op.inputs.get("OutSize"):
        sizes = e.add("concat", [e.cast(reshaped(e, name, [-1]), INT32) for name in given])
    elif (known := e.free_shape(result(op))[2:]) and None not in known:
        sizes = e.const(known, INT32)
    else:
        return e.decomposed(op, *_RESIZES)
    is_longer = e.cast(e.add("greater_than", sizes, 1), INT32)
    ends = e.add("elementwise_add", e.add("elementwise_mul", is_longer, 2**30), 1)
    x = e.add("slice", operand(op), axes=[2, 3], starts=[0, 0], EndsTensor=ends)
    return e.settled(op, X=x, OutSize=sizes, SizeTensor=None, Scale=None, scale=_unscaled(op))
