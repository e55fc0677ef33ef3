"""Rules for normalisation, softmax, matrix products, boxes and sequences."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from ....._dtypes import Shape
from ....._ir.graph import Op
from ....._ir.rewriting import Replacement, results_of
from ....._tensor.entry import ArrayEntry
from ....._tensor.scaled import ScaledEntry
from ...tables import STRETCH_MARK
from ..editor import LiteEditor, operand, result, rule
from ..int8_layers import second_steps
from ..signatures import FP32, INT32, INT64
from .shorthands import part, reshaped, reshaped_like, size_of


@rule("batch_norm layer_norm group_norm instance_norm")
def _norm(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite's need both a scale and a bias, and the last two need images."""
    x = operand(op)
    if missing := {slot: value for slot, value in (("Scale", 1.0), ("Bias", 0.0)) if not operand(op, slot)}:
        axes = range(e.rank(x))[op.attrs["begin_norm_axis"] :] if op.type == "layer_norm" else range(e.rank(x))[1:2]
        if not axes:
            return e.decomposed(op, op.type)
        length = _length_of(e, x, axes)
        return e.again(op, **{slot: e.add("fill_constant", value=each, **length) for slot, each in missing.items()})
    if op.type == "batch_norm" and not (e.on_arm or e.graph.optimised):
        return _centred_first(e, op)
    if op.type in ("batch_norm", "layer_norm") or e.shape(x) is None or e.rank(x) == 4:
        return None
    return reshaped_like(e, result(e.again(op, X=reshaped(e, x, [0, 0, 1, -1]))), x)


def _centred_first(e: LiteEditor, op: Op) -> Replacement:
    """x86 takes the scaled mean off the scaled input, which loses digits. The optimiser folds most of these away."""
    mean = operand(op, "Mean")
    return e.settled(op, X=e.add("elementwise_sub", operand(op), mean, axis=1), Mean=e.add("fill_any_like", mean))


def _length_of(e: LiteEditor, x: str, axes: range) -> dict[str, Any]:
    """The settings of a `fill_constant` with an element for each index of these axes, whatever sizes a run brings."""
    sizes = e.free_shape(x)[axes.start : axes.stop]
    if sizes and None not in sizes:
        return {"shape": [math.prod(size or 0 for size in sizes)]}
    lengths = [size_of(e, x, axis) for axis in axes]
    return {"ShapeTensor": functools.reduce(functools.partial(e.add, "elementwise_mul"), lengths)}


@rule("channel_shuffle")
def _channel_shuffle(e: LiteEditor, op: Op) -> Replacement | None:
    is_image = op.attrs["data_format"] == "NCHW"
    return e.add("shuffle_channel", operand(op), group=op.attrs["groups"]) if is_image else None


@rule("softmax")
def _softmax(e: LiteEditor, op: Op) -> Replacement | None:
    """On x86, 2.14 is right only for the last of two or more axes."""
    x, axis = operand(op), op.attrs["axis"]
    rank = len(e.shape(x) or ())
    if e.shape(x) == ():
        return e.decomposed(op)
    if e.on_arm or (rank > 1 and axis % rank == rank - 1):
        return None
    if rank > 1:
        order = list(range(rank))
        order[axis], order[-1] = order[-1], order[axis]
        return e.add("transpose2", e.add("softmax", e.add("transpose2", x, axis=order)), axis=order)
    lifts = [0] if axis < 0 else [0, 1]  # with no rank to transpose by, but it is also right from the third axis on
    y = e.settled(op, X=e.add("unsqueeze2", x, axes=lifts), axis=axis if axis < 0 else axis + 2)
    return e.add("squeeze2", result(y), axes=lifts)


@rule("matmul")
def _scaled_product(e: LiteEditor, op: Op) -> Replacement:
    y = e.add(
        "matmul_v2", operand(op), operand(op, "Y"), trans_x=op.attrs["transpose_X"], trans_y=op.attrs["transpose_Y"]
    )
    return y if op.attrs["alpha"] == 1 else e.add("scale", y, scale=op.attrs["alpha"])


@rule("matmul_v2")
def _product(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite's kernel is right for matrices, a stack with a matrix, and two stacks of one shape."""
    x, y, flip_x, flip_y = operand(op), operand(op, "Y"), op.attrs["trans_x"], op.attrs["trans_y"]
    shape_x, shape_y = e.shape(x) or (-1, -1), e.shape(y) or (-1, -1)
    if e.dtype(x) is not FP32:
        return None
    if len(shape_y) == 1:
        return e.add("squeeze2", result(e.again(op, Y=e.add("unsqueeze2", y, axes=[1]), trans_y=False)), axes=[-1])
    if len(shape_x) == 1:
        return e.add("squeeze2", result(e.again(op, X=e.add("unsqueeze2", x, axes=[0]), trans_x=False)), axes=[-2])
    if len(shape_y) == 2 and e.shape(x) and not flip_x and (found := _by_integer_weight(e, op, x, y)):
        return found
    if _must_spread(shape_x[:-2], shape_y[:-2]):
        x, y = (_spread_over_batches(e, one, other) for one, other in ((x, y), (y, x)))
    if e.kernel(op.type):
        return e.settled(op, X=x, Y=y) if x != operand(op) else None
    return e.add_settled("matmul", x, y, transpose_X=flip_x, transpose_Y=flip_y)


def _by_integer_weight(e: LiteEditor, op: Op, x: str, y: str) -> Replacement | None:
    """Lite restores the weight of a `mul`, but never that of a matmul."""
    entry = e.scaled(y)
    if not op.attrs["trans_y"]:
        return e.add("mul", x, y, x_num_col_dims=e.rank(x) - 1) if entry or (e.quantising and e.is_weight(y)) else None
    if not entry:
        return None
    levels = ArrayEntry(np.ascontiguousarray(entry.stored.read(y).T))
    return e.again(op, Y=e.weight(ScaledEntry(y, levels, entry.steps, 1 - entry.axis), y), trans_y=False)


@rule("fc")
def _fully_connected(e: LiteEditor, op: Op) -> Replacement | None:
    """From 2.13 on, its int8 kernel packs the weight for the first input: either for one row or for several."""
    if second_steps(e, op) is None or not e.releases.count_on("2.11"):
        return None
    y = e.add("mul", operand(op, "Input"), operand(op, "W"), x_num_col_dims=op.attrs["in_num_col_dims"])
    if not (bias := operand(op, "Bias")):
        return y
    return e.add("elementwise_add", y, bias if e.rank(bias) == 1 else reshaped(e, bias, [-1]))


@rule("mul")
def _flattened_product(e: LiteEditor, op: Op) -> Replacement | None:
    """In 2.10, only `fc` has an int8 kernel."""
    y = operand(op, "Y")
    if second_steps(e, op) is None or e.rank(y) != 2 or e.releases.count_on("2.11"):
        return None
    return e.add("fc", operand(op), y, in_num_col_dims=op.attrs["x_num_col_dims"])


def _must_spread(first: Shape, second: Shape) -> bool:
    """Lite only compares the numbers of matrices, so batches that turn out as 3 x 1 and 1 x 3 would pass as equal."""
    if len(first) != len(second):
        return bool(first and second)
    may_cross = any(first[one] < 0 and second[other] < 0 for one, other in itertools.permutations(range(len(first)), 2))
    return may_cross or any((one == 1) != (other == 1) for one, other in zip(first, second, strict=True))


def _spread_over_batches(e: LiteEditor, x: str, other: str) -> str:
    corners = part(e, part(e, other, -1, 0, 1), -2, 0, 1)
    return e.add("elementwise_mul", x, e.add("fill_any_like", corners, value=1.0))


@rule("lookup_table lookup_table_v2")
def _lookup(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite restores the quantised table of the old one only, and only by columns."""
    ids, entry = operand(op, "Ids"), e.scaled(table := operand(op, "W"))
    if entry and len(entry.shape) == 2 and entry.steps_along(1) is None and e.sole_use(table):
        levels = e.weight(ScaledEntry(table, entry.stored, np.ones(1, np.float32), 1), table)
        return e.add("elementwise_mul", result(e.again(op, W=levels)), result(e.again(op, W=entry.steps[:, None])))
    is_new = op.type == "lookup_table_v2"
    if is_new and (e.shape(ids) == () or ((e.quantising or entry) and e.shape(ids) is not None)):
        return e.again(op, "lookup_table", Ids=e.add("unsqueeze2", ids, axes=[-1]))
    return None


@rule("yolo_box")
def _yolo_box(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite divides by the grid's height on both axes, so its boxes are stretched back, and only then clipped."""
    sides = (e.shape(operand(op)) or ())[2:]
    if len(set(sides)) == 1 and -1 not in sides:
        return None
    boxes, scores = results_of(e.settled(op, clip_bbox=False))
    sizes = e.cast(e.add("shape", operand(op)), FP32)
    extents = e.add("gather", sizes, e.const([3, 2] * 2, INT64))
    stretch = e.add_settled("elementwise_div", part(e, sizes, 0, 2, 3), extents)
    e.ops[-1].attrs[STRETCH_MARK] = True
    boxes = e.add("elementwise_mul", boxes, stretch)
    if op.attrs["clip_bbox"]:
        image = e.add("gather", e.cast(operand(op, "ImgSize"), FP32), e.const([1, 0] * 2, INT64), axis=1)
        highest = e.add("elementwise_add", reshaped(e, image, [-1, 1, 4]), e.const([np.inf, np.inf, -1, -1], FP32))
        boxes = e.add("elementwise_max", boxes, e.const([0, 0, -np.inf, -np.inf], FP32))
        boxes = e.add("elementwise_min", boxes, highest)
    return [boxes, scores]


@rule("lod_reset")
def _lod_reset(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite ignores the attribute."""
    return None if operand(op, "Y") else e.again(op, Y=e.const(op.attrs["target_lod"], INT32))
