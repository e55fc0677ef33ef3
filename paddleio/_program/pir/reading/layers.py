"""Layers, detection and quantisation."""

from __future__ import annotations

import math
from dataclasses import replace

from ...._dtypes import VarType
from ...._ir.rewriting import Declined
from ..forms import FORMS, RESIZINGS
from .creation import fill_like
from .document import Node
from .rules import NUMBER, by_form, peek, require, take, translates
from .translator import Translator, code
from .values import Value, like

_POOL = replace(FORMS["pool2d"], takes=["X"], lacks="ksize")


def _is_training(node: Node) -> bool:
    """Saving for inference sets `is_test` in the main block, but not inside loops and branches."""
    was_test, node.attrs["is_test"] = take(node, "is_test", int), True
    return not was_test


@translates("dropout", takes="x seed? probability?")
def _dropout(b: Translator, node: Node) -> None:
    if not _is_training(node):
        by_form(b, node)
        return
    x, out, share = node.inputs[0], node.outputs[0], node.inputs[2] and node.inputs[2].constant
    if not share:
        raise Declined("training mode and a computed probability")
    _, mode, seed, is_seeded = (take(node, name, object) for name in ("is_test", "mode", "seed", "fix_seed"))
    if is_seeded or node.inputs[1]:
        raise Declined(f"training mode and the seed {seed}")
    drawn, bounds = like(x, VarType.FP32), {"min": 0.0, "max": 1.0, "seed": 0, "dtype": code(VarType.FP32)}
    b.make("uniform_random", b.shape_of(x), out=drawn, shape=[], **bounds)
    kept = b.binary("elementwise_mul", x, b.cast(b.binary("greater_equal", drawn, share[0]), x.data_type))
    b.scale(kept, 1 / (1 - share[0]) if mode == "upscale_in_train" and share[0] < 1 else 1, out=out)


@translates("linear_v2", "matmul_v2 elementwise_add", takes="x weight bias?")
def _linear(b: Translator, node: Node) -> None:
    (x, weight, bias), (out,) = node.inputs, node.outputs
    is_transposed = take(node, "transpose_weight", int, False)
    product = b.make("matmul_v2", x, weight, out=like(out) if bias else out, trans_x=False, trans_y=is_transposed)
    if bias:
        b.binary("elementwise_add", product, bias, out)


@translates("batch_norm sync_batch_norm", "batch_norm", takes="x mean variance scale? bias?", gives=5)
def _batch_norm(b: Translator, node: Node) -> None:
    x, mean, variance, scale, bias = node.inputs
    if _is_training(node):
        node.attrs["trainable_statistics"] = True
    # Few runtimes let the scale and the bias be left out.
    scale, bias = scale or fill_like(b, mean, 1, like(mean)), bias or fill_like(b, mean, 0, like(mean))
    node.inputs, node.outputs[1:3] = [x, mean, variance, scale, bias], (mean, variance)
    by_form(b, node, FORMS["batch_norm"])


@translates("layer_norm", takes="x scale? bias?")
def _layer_norm(b: Translator, node: Node) -> None:
    node.inputs[1:] = [
        b.reshape(value, (-1,)) if value and len(value.dims) != 1 else value for value in node.inputs[1:]
    ]
    by_form(b, node)


@translates("lp_pool2d", "pool2d pow", takes="x window?")
def _lp_pool(b: Translator, node: Node) -> None:
    """The sum of each window is its average over the whole window, times its size."""
    (x, operand), (out,) = node.inputs, node.outputs
    power, window = take(node, "norm_type", NUMBER), operand.constant if operand else take(node, "kernel_size", [int])
    if window is None or not power > -math.inf or not power:
        raise Declined(f"norm_type={power}" if window else "a window given as a tensor")
    for name, value in {"adaptive": False, "global_pooling": False, "padding_algorithm": "EXPLICIT"}.items():
        require(node, name, value)
        node.attrs[name] = value
    if power == math.inf:  # for which Paddle takes the largest element, and not the largest magnitude
        node.attrs["pooling_type"], node.inputs = "max", [x]
        by_form(b, node, _POOL, ksize=window)
        return
    node.attrs |= {"pooling_type": "avg", "exclusive": False}
    node.inputs, node.outputs = [b.make("pow", x, factor=power)], [like(out)]
    by_form(b, node, _POOL, ksize=window, whole_window=True)
    b.make("pow", b.scale(node.outputs[0], math.prod(window)), out=out, factor=1 / power)


@translates(f"{RESIZINGS} interp_antialias", takes="x size? sizes? scale?")
def _resize(b: Translator, node: Node) -> None:
    x, size, sizes, scale = node.inputs
    names = ("out_d", "out_h", "out_w")[-max(len(x.dims) - 2, 1) :]
    if scale and not sizes and (factors := scale.constant):
        node.attrs["scale"], scale = factors * len(names) if len(factors) == 1 else factors, None
    if sizes:
        node.attrs["scale"], size, scale = [], None, None
    given = sizes or size
    if given and not scale and not peek(node, "scale", [NUMBER]) and (known := given.constant) is not None:
        node.attrs |= dict(zip(names, map(int, known), strict=True))
        size = sizes = None
    if sizes:
        sizes.items = b.tensors(b.scalars(sizes))
    node.inputs = [x, size, sizes, scale and b.cast(scale, VarType.FP32)]
    by_form(b, node)


@translates("grid_sample", takes="x grid")
def _grid_sample(b: Translator, node: Node) -> None:
    """Halfway between two pixels, Paddle 3.2 and later take the even one."""
    by_form(b, node, to_even=peek(node, "mode", str) == "nearest" and b.json_version >= 3)


@translates("rnn", takes="x states weights lengths? dropout_state?", gives=4)
def _rnn(b: Translator, node: Node) -> None:
    """The state of dropout is an operand here, which has no record, and only an output there."""
    if _is_training(node) and peek(node, "dropout_prob", NUMBER) and peek(node, "num_layers", int) > 1:
        raise Declined("dropout in training mode")
    node.outputs[1::2] = Value(VarType.UINT8, (-1,)), Value(VarType.UINT8, (-1,))
    by_form(b, node)


@translates("deformable_conv", "deformable_conv deformable_conv_v1", takes="x offset filter mask?")
def _deformable_conv(b: Translator, node: Node) -> None:
    by_form(b, node, None if node.inputs[3] else replace(FORMS[node.name], op="deformable_conv_v1"))


@translates("distribute_fpn_proposals", takes="rois counts?")
def _distribute_fpn_proposals(b: Translator, node: Node) -> None:
    uncounted = replace(FORMS[node.name], gives=["MultiFpnRois", None, "RestoreIndex"])
    by_form(b, node, None if node.inputs[1] else uncounted)


@translates("quantize_linear dequantize_linear", takes="x scale zero_point? sum? state?")
def _linear_quantisation(b: Translator, node: Node) -> None:
    """Paddle 3 takes the range from `qmax`, and Paddle 2 from the number of bits."""
    if "qmax" in node.attrs:
        node.attrs["bit_length"] = peek(node, "qmax", int).bit_length() + 1
        half = 1 << (node.attrs["bit_length"] - 1)
        require(node, "qmax", half - 1)
        require(node, "qmin", -half)
    by_form(b, node)
