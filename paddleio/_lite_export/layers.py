"""Rules for convolutions, pooling, normalisation, resizing and matrix products."""

from __future__ import annotations

import math

import numpy as np

from .._dtypes import VarType
from .._passes.fusing import CONV_ACTIVATIONS
from .._program.ir import Op
from .common import activate, computed, part, take, with_alpha
from .rewriter import RULES, Rewriter, operand, rule
from .signatures import Refusal

_FUSED_SETTINGS = [fused for settings in CONV_ACTIVATIONS.values() for fused, _ in settings.values()]
_CONV_FUSES = ("relu", "relu6", "leaky_relu", "hard_swish")
_TRANSPOSED_FUSES = ("relu",)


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


def _four_paddings(op: Op) -> list[int]:
    paddings = [0, 0] if op.attrs.get("padding_algorithm") == "VALID" else op.attrs.get("paddings", [0, 0])
    return [paddings[0], paddings[0], paddings[1], paddings[1]] if len(paddings) == 2 else list(paddings)


@rule("conv2d depthwise_conv2d conv2d_transpose depthwise_conv2d_transpose")
def _conv(r: Rewriter, op: Op) -> str:
    if addend := operand(op, "SecondInput"):
        del op.inputs["SecondInput"]
        fused = take(op, "with_act", "act_type", "fuse_elementwise_op_type", *_FUSED_SETTINGS)
        y = RULES[op.type](r, op)
        if fused.get("act_type") == "relu":
            return r.make("fusion_elementwise_add_activation", y, addend, act_type="relu")
        return activate(r, r.make("elementwise_add", y, addend), fused.get("act_type", ""), fused)
    if y := channels_last(r, op, "Input"):
        return y
    transposed = op.type.endswith("transpose")
    op.type = "conv2d_transpose" if transposed else op.type
    slopes = "".join(op.inputs.pop("Prelu_alpha", ()))
    fused = take(op, "with_act", "act_type", "prelu_mode", "fuse_elementwise_op_type", *_FUSED_SETTINGS)
    kind = fused.get("act_type", "") if fused.get("with_act") else ""
    if not kind and not r.declared and op.attrs.get("fuse_relu"):
        kind = "relu"
    op.attrs["paddings"] = _four_paddings(op)
    for name in ("output_size", "output_padding"):
        if not op.attrs.get(name):
            take(op, name)
        elif np.shape(op.attrs[name]) != (2,):
            raise ValueError(f"its {name} is not two numbers")
    if kind in (_TRANSPOSED_FUSES if transposed else _CONV_FUSES) and fused.get("leaky_relu_alpha", 0) <= 1:
        op.attrs.update({name: fused.get(name, default) for name, default in CONV_ACTIVATIONS[kind].values()})
        op.attrs.update(with_act=True, act_type=kind)
        kind = ""
    return activate(r, computed(r, op), kind, fused, slopes)


@rule("pool2d max_pool2d_with_index")
def _pool(r: Rewriter, op: Op) -> str:
    if op.type != "pool2d":
        op.type, op.attrs["pooling_type"] = "pool2d", "max"
    if y := channels_last(r, op):
        return y
    if op.attrs.get("adaptive") and op.attrs["ksize"] == [1, 1]:
        op.attrs["global_pooling"] = True
    if op.attrs.get("global_pooling"):
        op.attrs.update(adaptive=False, ksize=[1, 1], paddings=[0, 0], padding_algorithm="EXPLICIT")
    get, paddings = op.attrs.get, _four_paddings(op)
    if get("adaptive") and get("pooling_type") == "max":
        sizes = [divmod(size, count) for size, count in zip(r.shape(operand(op))[2:], op.attrs["ksize"], strict=True)]
        if any(window < 1 or rest for window, rest in sizes):
            raise Refusal("adaptive maxima, unless the input's sizes are fixed multiples of the output's")
        windows, paddings = [window for window, _ in sizes], [0] * 4
        op.attrs.update(adaptive=False, ksize=windows, strides=windows, padding_algorithm="EXPLICIT")
    uneven = get("ceil_mode") or get("padding_algorithm") == "SAME" or paddings[::2] != paddings[1::2]
    if r.before(2) and uneven and get("pooling_type") == "avg" and not (get("exclusive", True) or get("adaptive")):
        raise Refusal("exclusive=False and uneven padding, as Paddle 1 counts it")
    op.attrs["paddings"] = paddings
    return computed(r, op)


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
            op.inputs[slot] = [r.const(np.full(math.prod(sizes), value), VarType.FP32)]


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
        y = r.make("reshape2", computed(r, op), r.make("shape", x, rank=1), rank=r.rank(x))
    return activate(r, y, fused.get("activation_type", ""), with_alpha(fused))


@rule("fc")
def _fc(r: Rewriter, op: Op) -> str:
    slopes = "".join(op.inputs.pop("Alpha", ()))
    if op.attrs.get("activation_type") == "relu":
        return computed(r, op)
    fused = take(op, "activation_type", "alpha", "prelu_mode")
    return activate(r, computed(r, op), fused.get("activation_type", ""), with_alpha(fused), slopes)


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
    r.native(Op("matmul_v2", {"X": [x], "Y": [y]}, {"Out": [product]}, {"trans_x": flip_x, "trans_y": flip_y}))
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
