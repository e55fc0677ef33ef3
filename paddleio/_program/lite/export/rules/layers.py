"""Rules for normalisation, softmax and matrix products."""

from __future__ import annotations

import math

import numpy as np

from ....._dtypes import VarType
from ....._ir.attributes import keeps_leading_axes
from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from ..signatures import Refusal
from .shorthands import activate, channels_last, computed, counted, part, reshaped, shape_of, size_of, take, with_alpha

_MOST_STORED = 1 << 16  # elements of a scale or bias that the program lacks


@rule("pixel_shuffle lrn")
def _image(r: Rewriter, op: Op) -> str:
    return channels_last(r, op) or computed(r, op)


@rule("prelu")
def _prelu(r: Rewriter, op: Op) -> str:
    x = operand(op)
    if op.attrs.get("mode") == "element" or (r.var(x).shape is not None and r.rank(x) < 2):  # Lite reads too far
        below = r.make("elementwise_mul", r.make("elementwise_min", x, 0), operand(op, "Alpha"))
        return r.make("elementwise_add", r.make("relu", x), below)
    if op.attrs.get("mode") != "channel":
        take(op, "data_format")
    return channels_last(r, op) or computed(r, op)


@rule("affine_channel")
def _affine_channel(r: Rewriter, op: Op) -> str:
    axis = -1 if op.attrs.get("data_layout") == "NHWC" else 1
    scaled = r.make("elementwise_mul", operand(op), operand(op, "Scale"), axis=axis)
    return r.make("elementwise_add", scaled, operand(op, "Bias"), axis=axis)


@rule("batch_norm sync_batch_norm")
def _batch_norm(r: Rewriter, op: Op) -> str:
    take(op, "is_test", "use_global_stats")
    op.type, op.outputs = "batch_norm", {"Y": op.outputs["Y"]}
    if y := channels_last(r, op):
        return y
    _complete(r, op, r.shape(operand(op, "Mean")))
    return computed(r, op)


def _complete(r: Rewriter, op: Op, sizes: tuple[int, ...]) -> None:
    """Lite's norms need both a scale and a bias."""
    for slot, value in (("Scale", 1.0), ("Bias", 0.0)):
        if not operand(op, slot):
            if min(sizes) < 0:
                raise Refusal(f"no {slot} and sizes that are not known")
            if (count := math.prod(sizes)) <= _MOST_STORED:
                op.inputs[slot] = [r.const(np.full(count, value), VarType.FP32)]
            else:
                op.inputs[slot] = [r.make("fill_constant", rank=1, dtype=VarType.FP32, shape=[count], value=value)]


@rule("layer_norm")
def _layer_norm(r: Rewriter, op: Op) -> str:
    if not (operand(op, "Scale") and operand(op, "Bias")):
        _complete(r, op, r.shape(operand(op))[op.attrs.get("begin_norm_axis", 1) :])
    return computed(r, op)


@rule("group_norm instance_norm")
def _image_norm(r: Rewriter, op: Op) -> str:
    if y := channels_last(r, op):
        return y
    x, fused = operand(op), take(op, "activation_type", "alpha", "fuse_relu")
    if not (operand(op, "Scale") and operand(op, "Bias")):
        _complete(r, op, r.shape(x)[1:2])
    if r.var(x).shape is None or r.rank(x) == 4:
        y = computed(r, op)
    else:
        op.inputs["X"] = [r.make("reshape2", x, rank=4, shape=[0, 0, 1, -1])]
        y = r.make("reshape2", computed(r, op), shape_of(r, x), rank=r.rank(x))
    return activate(r, y, fused.get("activation_type", ""), with_alpha(fused))


@rule("softmax")
def _softmax(r: Rewriter, op: Op) -> str:
    """On x86, 2.14 is right only for the last of two or more axes."""
    x, axis = operand(op), op.attrs.get("axis", -1)
    shape = r.var(x).shape
    if r.target != "x86" or (shape and len(shape) > 1 and axis % len(shape) == len(shape) - 1):
        return computed(r, op)
    if shape and len(shape) > 1:
        order = list(range(len(shape)))
        order[axis], order[-1] = order[-1], order[axis]
        return r.make("transpose2", r.make("softmax", r.make("transpose2", x, axis=order)), axis=order)
    lift = 1 if axis < 0 else 2  # with no rank to transpose by, but it is also right from the third axis on
    op.inputs["X"], op.attrs["axis"] = [r.make("unsqueeze2", x, axes=list(range(lift)))], axis if axis < 0 else axis + 2
    return r.make("squeeze2", computed(r, op), axes=list(range(lift)))


@rule("fc")
def _fc(r: Rewriter, op: Op) -> str:
    slopes = "".join(op.inputs.pop("Alpha", ()))
    x, bias, is_by_last_axis = operand(op, "Input"), operand(op, "Bias"), keeps_leading_axes(op)
    fused = take(op, "activation_type", "alpha", "prelu_mode")
    kind = fused.get("activation_type", "")
    if is_by_last_axis and r.var(x).shape is None:
        y = _product(r, x, operand(op, "W"), False, False)
        r.vars[y].shape = None
        y = r.make("elementwise_add", y, reshaped(r, bias, [-1])) if bias else y
    else:
        if is_by_last_axis:
            op.attrs["in_num_col_dims"] = r.rank(x) - 1
        if kind == "relu" and bias:  # Lite applies it only with a bias
            op.attrs["activation_type"], kind = kind, ""
        y = computed(r, op)
    return activate(r, y, kind, with_alpha(fused), slopes)


def _product(r: Rewriter, x: str, y: str, flip_x: bool, flip_y: bool) -> str:
    """Lite's kernel is right for matrices, a stack with a matrix, and two stacks of one shape."""
    shape_x, shape_y = r.var(x).shape or (-1, -1), r.var(y).shape or (-1, -1)
    if len(shape_y) == 1:
        product = _product(r, x, r.make("unsqueeze2", y, rank=2, axes=[1]), flip_x, False)
        return product if len(shape_x) == 1 else r.make("squeeze2", product, axes=[-1])
    if len(shape_x) == 1:
        product = _product(r, r.make("unsqueeze2", x, rank=2, axes=[0]), y, False, flip_y)
        return r.make("squeeze2", product, axes=[-2])
    pairs = zip(shape_x[:-2], shape_y[:-2], strict=False)
    spread = len(shape_x) != len(shape_y) or any((one == 1) != (other == 1) for one, other in pairs)
    if spread and min(len(shape_x), len(shape_y)) > 2:
        corners = [part(r, part(r, each, -1, 0, 1), -2, 0, 1) for each in (y, x)]
        ones = [r.make("fill_any_like", corner, value=1.0) for corner in corners]
        x, y = r.make("elementwise_mul", x, ones[0]), r.make("elementwise_mul", y, ones[1])
    product = r.fresh("product", None, (-1,) * max(len(shape_x), len(shape_y)))
    op_type, *flags = (
        ("matmul_v2", "trans_x", "trans_y") if r.has("matmul_v2") else ("matmul", "transpose_X", "transpose_Y")
    )
    r.native(Op(op_type, {"X": [x], "Y": [y]}, {"Out": [product]}, {flags[0]: flip_x, flags[1]: flip_y}))
    return product


@rule("matmul matmul_v2 bmm")
def _matmul(r: Rewriter, op: Op) -> str:
    x, y = operand(op), operand(op, "Y")
    flags = take(op, "trans_x", "trans_y", "transpose_X", "transpose_Y", "alpha")
    flip_x, flip_y = (bool(flags.get(f"trans_{side}") or flags.get(f"transpose_{side.upper()}")) for side in "xy")
    is_linear = y in r.graph.weights and r.rank(y) == 2 and len(r.var(x).shape or ()) > 1 and not (flip_x or flip_y)
    if r.quantising and is_linear:  # Lite never restores the quantised weight of a matmul
        product = r.make("mul", x, y, x_num_col_dims=r.rank(x) - 1)
    else:
        product = _product(r, x, y, flip_x, flip_y)
    return r.make("scale", product, scale=flags["alpha"]) if flags.get("alpha", 1) != 1 else product


@rule("mv")
def _matrix_by_vector(r: Rewriter, op: Op) -> str:
    return _product(r, operand(op), operand(op, "Vec"), False, False)


@rule("dot")
def _dot(r: Rewriter, op: Op) -> str:
    terms = r.make("elementwise_mul", operand(op), operand(op, "Y"))
    return r.make("reduce_sum", terms, dim=[-1], keep_dim=r.before(2, 5))


@rule("addmm")
def _addmm(r: Rewriter, op: Op) -> str:
    product = r.make("scale", _product(r, operand(op), operand(op, "Y"), False, False), scale=op.attrs.get("Alpha", 1))
    return r.make("elementwise_add", product, r.make("scale", operand(op, "Input"), scale=op.attrs.get("Beta", 1)))


@rule("lookup_table_v2")
def _lookup(r: Rewriter, op: Op) -> str:
    ids = operand(op, "Ids")
    if (r.quantising and r.var(ids).shape is not None) or r.is_scalar(ids):  # Lite restores only the old one's table
        op.type, op.inputs["Ids"] = "lookup_table", [r.make("unsqueeze2", ids, rank=r.rank(ids) + 1, axes=[-1])]
    return computed(r, op)


@rule("sequence_conv")
def _sequence_conv(r: Rewriter, op: Op) -> str:
    if not -op.attrs["contextLength"] < (start := op.attrs.get("contextStart", 0)) <= 0:
        raise Refusal(f"contextStart={start}")
    return computed(r, op)


@rule("sequence_expand_as")
def _sequence_expand_as(r: Rewriter, op: Op) -> str:
    """On arm Lite does not skip the row of an empty sequence."""
    if r.target != "arm":
        return computed(r, op)
    x, like = operand(op), operand(op, "Y")
    rows = r.make("sequence_expand", reshaped(r, counted(r, size_of(r, x, 0), VarType.FP32), [-1, 1]), like)
    return r.make("lod_reset", r.make("gather", x, reshaped(r, rows, [-1])), r.with_lod(like))
