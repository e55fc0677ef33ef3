"""Activations, convolutions, pools, norms, resizing and recurrent layers."""

from __future__ import annotations

import math
from dataclasses import replace

from ...._dtypes import VarType
from ..forms import FORMS, RESIZINGS
from .builder import Builder, Untranslatable, code, constant_of, like
from .creation import fill_like
from .document import Node, Value
from .maths import matmul
from .rules import by_form, require, take, translates

_POOL = replace(FORMS["pool2d"], takes=["X"], lacks="ksize")


@translates("thresholded_relu")
def _thresholded_relu(b: Builder, node: Node) -> None:
    (x,), (out,) = node.inputs, node.outputs
    if value := node.attrs.pop("value", 0):
        b.where(b.binary("greater_than", x, take(node, "threshold")), x, fill_like(b, x, value, like(x)), out)
    else:
        by_form(b, node)


def _is_training(node: Node) -> bool:
    """Saving for inference sets `is_test` in the main block, but not inside loops and branches."""
    was_test, node.attrs["is_test"] = take(node, "is_test"), True
    return not was_test


@translates("dropout")
def _dropout(b: Builder, node: Node) -> None:
    if not _is_training(node):
        by_form(b, node)
        return
    x, out, share = node.inputs[0], node.outputs[0], node.inputs[2] and constant_of(node.inputs[2])
    if not share:
        raise Untranslatable("training mode and a computed probability")
    _, mode, seed, is_seeded = (take(node, name) for name in ("is_test", "mode", "seed", "fix_seed"))
    if is_seeded or node.inputs[1]:
        raise Untranslatable(f"training mode and the seed {seed}")
    drawn, bounds = like(x, VarType.FP32), {"min": 0.0, "max": 1.0, "seed": 0, "dtype": code(VarType.FP32)}
    b.emit("uniform_random", {"ShapeTensor": b.shape_of(x)}, {"Out": drawn}, shape=[], **bounds)
    kept = b.binary("elementwise_mul", x, b.cast(b.binary("greater_equal", drawn, share[0]), x.data_type))
    b.scale(kept, 1 / (1 - share[0]) if mode == "upscale_in_train" and share[0] < 1 else 1, out=out)


@translates("swiglu", "swish elementwise_mul")
def _swiglu(b: Builder, node: Node) -> None:
    (gate, value), (out,) = node.inputs, node.outputs
    if value is None:
        both, gate, value = gate, like(out), like(out)
        b.emit("split", {"X": both}, {"Out": [gate, value]}, num=2, sections=[], axis=len(both.dims) - 1)
    b.binary("elementwise_mul", b.unary("swish", gate), value, out)


@translates("linear_v2", "matmul_v2 elementwise_add")
def _linear(b: Builder, node: Node) -> None:
    (x, weight, bias), (out,) = node.inputs, node.outputs
    product = matmul(b, x, weight, like(out) if bias else out, bool(node.attrs.pop("transpose_weight", False)))
    if bias:
        b.binary("elementwise_add", product, bias, out)


@translates("batch_norm sync_batch_norm", "batch_norm")
def _batch_norm(b: Builder, node: Node) -> None:
    x, mean, variance, scale, bias = node.inputs
    if _is_training(node):
        node.attrs["trainable_statistics"] = True
    # Few runtimes let the scale and the bias be left out.
    scale, bias = scale or fill_like(b, mean, 1, like(mean)), bias or fill_like(b, mean, 0, like(mean))
    node.inputs, node.outputs[1:3] = [x, mean, variance, scale, bias], (mean, variance)
    by_form(b, node, FORMS["batch_norm"])


@translates("layer_norm")
def _layer_norm(b: Builder, node: Node) -> None:
    node.inputs[1:] = [
        b.reshape(value, (-1,)) if value and len(value.dims) != 1 else value for value in node.inputs[1:]
    ]
    by_form(b, node)


@translates("rms_norm", "reduce_mean rsqrt elementwise_mul")
def _rms_norm(b: Builder, node: Node) -> None:
    if len(node.inputs) != 2:
        raise Untranslatable("its fused form")
    (x, scale), out = node.inputs, node.outputs[0]
    count = len(take(node, "normalized_shape")) or 1
    wide = b.cast(x, VarType.FP64 if x.data_type is VarType.FP64 else VarType.FP32)
    mean = Value(wide.data_type, x.dims[:-count] + (1,) * count)
    b.unary("reduce_mean", b.unary("square", wide), mean, dim=list(range(-count, 0)), keep_dim=True, reduce_all=False)
    normalised = b.binary("elementwise_mul", wide, b.unary("rsqrt", b.scale(mean, 1, take(node, "epsilon"))))
    if scale:
        b.binary("elementwise_mul", b.cast(normalised, out.data_type), b.cast(scale, out.data_type), out)
    else:
        b.cast(normalised, out.data_type, out)


@translates("lp_pool2d", "pool2d pow")
def _lp_pool(b: Builder, node: Node) -> None:
    """The sum of each window is its average, once padding has made every window whole."""
    (x, *operand), (out,) = node.inputs, node.outputs
    power, window = take(node, "norm_type"), constant_of(operand[0]) if operand else take(node, "kernel_size")
    if window is None or not power > -math.inf or not power:
        raise Untranslatable(f"norm_type={power}" if window else "a window given as a tensor")
    for name, value in {"adaptive": False, "global_pooling": False, "padding_algorithm": "EXPLICIT"}.items():
        require(node, name, value)
        node.attrs[name] = value
    if power == math.inf:  # for which Paddle takes the largest element, and not the largest magnitude
        node.attrs["pooling_type"], node.inputs = "max", [x]
        by_form(b, node, _POOL, ksize=window)
        return
    paddings = node.attrs["paddings"]
    sides = list(paddings) if len(paddings) == 4 else [size for size in paddings for _ in range(2)]
    if node.attrs["ceil_mode"]:
        sides[1::2] = [size + stride - 1 for size, stride in zip(sides[1::2], node.attrs["strides"], strict=True)]
    powers = b.unary("pow", x, factor=power)
    if any(sides):
        sides = [0, 0, *sides, 0, 0] if node.attrs["data_format"] == "NHWC" else [0, 0, 0, 0, *sides]
        powers = b.unary("pad", powers, paddings=sides, pad_value=0.0)
    node.attrs |= {"pooling_type": "avg", "ceil_mode": False, "paddings": [0, 0]}
    node.inputs, node.outputs = [powers], [like(out)]
    by_form(b, node, _POOL, ksize=window)
    b.unary("pow", b.scale(node.outputs[0], math.prod(window)), out, factor=1 / power)


@translates(f"{RESIZINGS} interp_antialias")
def _resize(b: Builder, node: Node) -> None:
    x, size, sizes, scale = node.inputs
    names = ("out_d", "out_h", "out_w")[-max(len(x.dims) - 2, 1) :]
    if scale and not sizes and (factors := constant_of(scale)):
        node.attrs["scale"], scale = factors * len(names) if len(factors) == 1 else factors, None
    if sizes:
        node.attrs["scale"], size, scale = [], None, None
    given = sizes or size
    if given and not scale and not node.attrs["scale"] and (known := constant_of(given)) is not None:
        node.attrs |= dict(zip(names, map(int, known), strict=True))
        size = sizes = None
    if sizes:
        sizes.items = b.tensors(b.scalars(sizes))
    node.inputs = [x, size, sizes, scale and b.cast(scale, VarType.FP32)]
    by_form(b, node)


@translates("grid_sample")
def _grid_sample(b: Builder, node: Node) -> None:
    """Halfway between two pixels, Paddle 3.2 and later take the even one."""
    by_form(b, node, to_even=node.attrs["mode"] == "nearest" and b.json_version >= 3)


@translates("rnn")
def _rnn(b: Builder, node: Node) -> None:
    """The state of dropout is an operand here, which has no record, and only an output there."""
    if _is_training(node) and node.attrs["dropout_prob"] and node.attrs["num_layers"] > 1:
        raise Untranslatable("dropout in training mode")
    node.outputs[1::2] = Value(VarType.UINT8, (-1,)), Value(VarType.UINT8, (-1,))
    by_form(b, node)
