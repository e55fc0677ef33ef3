"""Rules for convolutions and pooling, for which Lite has many kernels that differ in what they get right."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....._dtypes import Shape
from ....._ir.graph import Op
from ....._ir.passes.old_fusing import CONV_ACTIVATIONS
from ...tables import GENERAL_CONV_DILATIONS
from ..rewriter import RULES, Rewriter, operand, rule
from ..signatures import Refusal
from .shorthands import INT32, activate, channels_last, computed, part, shape_of, take

_FUSED_SETTINGS = [fused for settings in CONV_ACTIVATIONS.values() for fused, _ in settings.values()]


def _four_paddings(op: Op) -> list[int]:
    paddings = [0, 0] if op.attrs.get("padding_algorithm") == "VALID" else op.attrs.get("paddings", [0, 0])
    return [paddings[0], paddings[0], paddings[1], paddings[1]] if len(paddings) == 2 else list(paddings)


def _filter_shape(r: Rewriter, op: Op) -> Shape:
    return r.var(operand(op, "Filter")).shape or (-1,) * 4


def _is_depthwise(r: Rewriter, op: Op) -> bool:
    """As Lite decides it, whatever the operator is called."""
    return _filter_shape(r, op)[:2] == (op.attrs.get("groups", 1), 1)


def _fuses(r: Rewriter, op: Op, kind: str, settings: dict[str, Any]) -> bool:
    """Whether each kernel that Lite may choose for `op` applies this activation."""
    if op.type == "conv2d_transpose":
        is_early_in_2_10 = r.target == "arm" and not operand(op, "Bias")  # applied before the windows are summed
        return kind == "relu" and (not is_early_in_2_10 or r.releases.count_on("2.11"))
    if kind == "hard_swish":
        return not (r.target == "arm" and _is_depthwise(r, op)) and r.releases.count_on("2.11")
    if kind == "relu6":
        return r.target != "arm" or settings.get("fuse_brelu_threshold", 6) == 6
    if kind == "leaky_relu" and settings.get("leaky_relu_alpha", 0) <= 1:
        is_right_in_2_10 = r.target == "x86" and not _is_depthwise(r, op)
        return is_right_in_2_10 or r.releases.count_on("2.11")
    return kind == "relu"


def _may_keep_first_size(r: Rewriter, op: Op) -> bool:
    """On x86 Lite generates the code of these for the size of the first input, and uses that for all."""
    if r.target != "x86" or op.type == "conv2d_transpose" or op.attrs.get("groups", 1) != 1:
        return False
    filters, _, height, width = _filter_shape(r, op)
    is_plain = op.attrs.get("dilations", [1, 1]) == [1, 1] or op.attrs.get("padding_algorithm") == "SAME"
    is_generated = -1 in (filters, height, width) or (filters % 8 == 0 and height == width in (3, 5, 7))
    return is_plain and is_generated and r.may_vary(operand(op, "Input"), 2, 3)


def _pad_beforehand(r: Rewriter, op: Op) -> None:
    """Spells out "SAME": the most padding that any size needs, and then a cut of what this size does not."""
    x, kernel = operand(op, "Input"), _filter_shape(r, op)[2:]
    fronts = [(length - 1) // 2 for length in kernel]
    sizes, strides = part(r, shape_of(r, x), 0, 2), tuple(op.attrs["strides"])
    beyond = r.make("elementwise_mod", r.make("scale", sizes, bias=-1), strides)  # the start of the last window
    needed = r.make("elementwise_sub", r.const([length - 1 for length in kernel], INT32), beyond)
    cuts = r.make("elementwise_sub", r.const(fronts, INT32), r.make("elementwise_div", needed, 2))
    x = r.make("pad2d", x, paddings=[fronts[0], kernel[0] // 2, fronts[1], kernel[1] // 2])
    op.inputs["Input"] = [r.make("slice", x, rank=4, axes=[2, 3], StartsTensor=[cuts], ends=[2**31 - 1] * 2)]
    op.attrs.update(padding_algorithm="EXPLICIT", paddings=[0] * 4, dilations=[1, 1])


def _settle_depthwise_padding(r: Rewriter, op: Op) -> None:
    """Lite prepares these kernels for the first input's padding. On x86, 2.10 also takes it to be even."""
    paddings, x = op.attrs["paddings"], operand(op, "Input")
    if op.attrs.get("padding_algorithm") == "SAME":
        is_strided = op.attrs.get("strides") == [2, 2]
        if is_strided and (r.may_vary(x, 2, 3) or (r.target == "x86" and not r.releases.count_on("2.11"))):
            _pad_beforehand(r, op)
    elif r.target == "x86" and len(set(paddings)) > 1 and not r.releases.count_on("2.11"):
        op.inputs["Input"], op.attrs["paddings"] = [r.make("pad2d", x, paddings=paddings)], [0] * 4


def _spare_shared_filter(r: Rewriter, op: Op) -> None:
    """On arm, 2.10 rearranges the filter of a transposed convolution in place."""
    name = operand(op, "Filter")
    if r.target == "arm" and (r.read[name] > 1 or name not in r.graph.weights) and not r.releases.count_on("2.11"):
        if name not in r.graph.weights:
            raise Refusal("a computed filter")
        op.inputs["Filter"] = [own := r.fresh(name, r.dtype(name), r.shape(name))]
        r.graph.weights[own] = r.graph.weights[name]


@rule("conv2d depthwise_conv2d conv2d_transpose depthwise_conv2d_transpose")
def _conv(r: Rewriter, op: Op) -> str:
    if later := op.attrs.get("scale_activation_type"):
        raise Refusal(f"scale_activation_type={later}")
    if addend := operand(op, "SecondInput"):
        del op.inputs["SecondInput"]
        fused = take(op, "with_act", "act_type", "fuse_elementwise_op_type", *_FUSED_SETTINGS)
        y = RULES[op.type](r, op)
        if fused.get("act_type") == "relu":
            return r.make("fusion_elementwise_add_activation", y, addend, act_type="relu")
        return activate(r, r.make("elementwise_add", y, addend), fused.get("act_type", ""), fused)
    if y := channels_last(r, op, "Input"):
        return y
    op.type = "conv2d_transpose" if op.type.endswith("transpose") else op.type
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
    if _fuses(r, op, kind, fused):
        op.attrs.update({name: fused.get(name, default) for name, default in CONV_ACTIVATIONS[kind].values()})
        op.attrs.update(with_act=True, act_type=kind)
        kind = ""
    if op.type == "conv2d_transpose":
        _spare_shared_filter(r, op)
        is_plain = op.attrs.get("dilations", [1, 1]) == [1, 1] and op.attrs.get("strides", [1, 1]) in ([1, 1], [2, 2])
        if is_plain and _is_depthwise(r, op) and not r.releases.count_on("2.11"):  # 2.10 writes beyond its result
            raise Refusal("one filter for each channel")
    elif _is_depthwise(r, op) and _filter_shape(r, op)[2:] in ((3, 3), (5, 5)):
        _settle_depthwise_padding(r, op)
    if _may_keep_first_size(r, op):
        op.attrs["dilations"] = GENERAL_CONV_DILATIONS
    return activate(r, computed(r, op), kind, fused, slopes)


@rule("deformable_conv")
def _deformable_conv(r: Rewriter, op: Op) -> str:
    op.attrs["im2col_step"] = 1  # with a longer step, Lite mixes up the images of a batch
    return computed(r, op)


def _pad_outer_windows(r: Rewriter, op: Op, paddings: list[int]) -> list[int]:
    """On arm the maximum of a window that lies wholly in the padding is 0. Gives the paddings that remain."""
    lengths, strides = op.attrs["ksize"], op.attrs.get("strides", [1, 1])
    reach = list(paddings)
    if op.attrs.get("ceil_mode"):
        reach[1::2] = [padding + stride - 1 for padding, stride in zip(paddings[1::2], strides, strict=True)]
    if all(padding < lengths[at // 2] for at, padding in enumerate(reach)):
        return paddings
    op.inputs["X"] = [r.make("pad2d", operand(op), paddings=reach, pad_value=float(np.finfo(np.float32).min))]
    op.attrs["ceil_mode"] = False
    return [0] * 4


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
    if get("adaptive"):  # on arm, equal strides lead to the kernels for windows of the size `ksize`
        op.attrs["strides"] = [1, 2]
    elif r.target == "arm" and get("pooling_type") == "max" and get("padding_algorithm") != "SAME":
        paddings = paddings if get("global_pooling") else _pad_outer_windows(r, op, paddings)
    uneven = get("ceil_mode") or get("padding_algorithm") == "SAME" or paddings[::2] != paddings[1::2]
    if uneven and get("pooling_type") == "avg" and not (get("exclusive", True) or get("adaptive")):
        if r.before(2):
            raise Refusal("exclusive=False and uneven padding, as Paddle 1 counts it")
        if not r.releases.count_on("2.11"):
            raise Refusal("exclusive=False and uneven padding")
    op.attrs["paddings"] = paddings
    return computed(r, op)
