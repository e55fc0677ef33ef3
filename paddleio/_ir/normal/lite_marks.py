"""What Paddle-Lite's optimiser does to a program, undone: kernel marks, fusions, and moves between devices."""

from __future__ import annotations

from typing import Any

from ..._dtypes import VarType
from ..attributes import BEYOND_PADDLE, KERNEL_ATTRIBUTE, is_in_onednn
from ..editor import Editor
from ..graph import Graph, Op
from ..names import only
from ..rewriting import Declined, Replacement, Rule, rewrite
from ..schemas import SCHEMAS

LITE_SEMANTICS = 2_004_000  # the last Paddle whose operators behave as Lite's do
CONVS = ("conv2d", "depthwise_conv2d", "conv3d")
TRANSPOSED_CONVS = ("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
# For each activation that a convolution takes in, the names that its attributes have there.
CONV_ACTIVATIONS: dict[str, dict[str, str]] = {
    **{kind: {} for kind in ("relu", "sigmoid", "tanh", "abs")},
    "relu6": {"threshold": "fuse_brelu_threshold"},
    "leaky_relu": {"alpha": "leaky_relu_alpha"},
    "hard_sigmoid": {"slope": "slope", "offset": "offset"},
    "swish": {"beta": "swish_scale"},
    "hard_swish": {name: f"hard_swish_{name}" for name in ("threshold", "scale", "offset")},
}
_SETTINGS = {**CONV_ACTIVATIONS, "prelu": {"mode": "prelu_mode"}, "gelu": {"approximate": "approximate"}}
_FUSED = [fused for settings in _SETTINGS.values() for fused in settings.values()]
_OF_THE_PRODUCT = "op_type x_num_col_dims y_num_col_dims".split()  # that an `fc` was made of
_PLAIN_PRODUCT = {**dict.fromkeys(("transpose_X", "transpose_Y", "trans_x", "trans_y"), False), "head_number": 1}
_PRECISIONS = {"fp16": VarType.FP32, "fp32": VarType.FP32, "int32": VarType.INT32, "int64": VarType.INT64}
_OF_PIXELS = 1  # with this process_type, OpenCL takes the input as interleaved bytes


def is_from_lite(graph: Graph) -> bool:
    """Of a graph as read: settling its int8 kernels may leave no mark."""
    return any(KERNEL_ATTRIBUTE in op.attrs for op in graph.main.walk())


def settle_lite_marks(e: Editor, from_lite: bool) -> None:
    graph = e.graph
    if from_lite:
        graph.version = min(graph.version, LITE_SEMANTICS)
        for holder in ("feed", "fetch"):
            graph.main.vars.pop(holder, None)
    rewrite(e, UNFUSING)
    for op in graph.main.walk():
        if op.obstacle:
            if KERNEL_ATTRIBUTE in op.attrs or (op.type in UNFUSING and op.type not in SCHEMAS):
                op.notes[BEYOND_PADDLE] = True
        elif op.attrs.pop(KERNEL_ATTRIBUTE, None):
            stale = [name for name in op.attrs if name.endswith(("_quant_scale", "_fp16"))]
            _take(op.attrs, "quantization_type", "quantize_weight_bits", "trainable_statistics", *stale)


def _take(attrs: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: attrs.pop(name) for name in names if name in attrs}


def _without(e: Editor, op: Op, *names: str, op_type: str = "") -> str:
    """The first result of `op` less these slots and attributes."""
    plain = e.again(op, op_type, **dict.fromkeys(names))
    return only(plain.outputs, SCHEMAS[plain.type].results[0])


def _activated(e: Editor, x: str, kind: Any, fused: dict[str, Any], slopes: str = "") -> str:
    """`fused` has the activation's attributes as a convolution spells them."""
    if not kind:
        return x
    schema = SCHEMAS.get(kind) if isinstance(kind, str) else None
    if not schema or schema.family != "activations" or (kind == "prelu" and not slopes):
        raise Declined(f"the fused activation {kind!s:.40}")
    attrs = {name: fused[there] for name, there in _SETTINGS.get(kind, {}).items() if there in fused}
    if kind == "prelu":
        return e.add(kind, x, slopes, mode=attrs.get("mode", "channel"))
    return e.add(kind, x, **attrs)


def _activated_by_type(e: Editor, x: str, op: Op, slopes: str = "") -> str:
    """Other operators have `activation_type`, and the one setting `alpha`."""
    alpha = op.attrs.get("alpha", 6.0)
    fused = op.attrs | {"fuse_brelu_threshold": alpha, "leaky_relu_alpha": alpha}
    return _activated(e, x, op.attrs.get("activation_type"), fused, slopes)


def _convolution(e: Editor, op: Op) -> Replacement | None:
    marks = ("with_act", "act_type", "fuse_elementwise_op_type", "scale_activation_type", "SecondInput", "Prelu_alpha")
    rectifies = op.attrs.get("fuse_relu") and (KERNEL_ATTRIBUTE in op.attrs or is_in_onednn(op))
    if not (rectifies or any(name in op.attrs or name in op.inputs for name in marks)):
        return None
    for name, known in ("scale_activation_type", ""), ("fuse_elementwise_op_type", "elementwise_add"):
        if op.attrs.get(name, "") not in ("", known):
            raise Declined(f"{name}={op.attrs[name]!r:.40}")
    y = _without(e, op, "fuse_relu", *marks, *_FUSED)
    if addend := only(op.inputs, "SecondInput"):
        y = e.add("elementwise_add", y, addend)
    kind = op.attrs.get("act_type") if op.attrs.get("with_act") else "relu" if rectifies else ""
    return _activated(e, y, kind, op.attrs, only(op.inputs, "Prelu_alpha"))


def _fc(e: Editor, op: Op) -> Replacement | None:
    """One that was made of a matmul takes the last axis, whatever `in_num_col_dims` says."""
    if differing := [name for name, value in _PLAIN_PRODUCT.items() if op.attrs.get(name, value) != value]:
        raise Declined(f"{differing[0]}={op.attrs[differing[0]]!r:.40}")
    marks = ("activation_type", "alpha", "Alpha", *_FUSED, *_OF_THE_PRODUCT, *_PLAIN_PRODUCT)
    if not any(name in op.attrs or name in op.inputs for name in marks):
        return None
    if op.attrs.get("op_type") in ("matmul", "matmul_v2") and not op.attrs.get("padding_weights"):
        y = e.add("matmul_v2", op.inputs.get("Input"), op.inputs.get("W"))
        y = e.add("elementwise_add", y, op.inputs["Bias"]) if op.inputs.get("Bias") else y
    else:
        y = _without(e, op, *marks)
    return _activated_by_type(e, y, op, only(op.inputs, "Alpha"))


def _arithmetic(e: Editor, op: Op) -> Replacement:
    y = _without(e, op, "act_type", op_type=op.type.removeprefix("fusion_").removesuffix("_activation"))
    return _activated(e, y, op.attrs.get("act_type"), {})


def _scale_or_norm(e: Editor, op: Op) -> Replacement | None:
    marks = ("activation_type", "alpha", "fuse_scaleact", "scale1", "bias1")
    if op.attrs.keys().isdisjoint(marks):
        return None
    y = _activated_by_type(e, _without(e, op, "fuse_relu", *marks), op)
    if op.attrs.get("fuse_scaleact"):
        return e.add("scale", y, scale=op.attrs.get("scale1", 1.0), bias=op.attrs.get("bias1", 0.0))
    return y


def _scaled_product(e: Editor, op: Op) -> Replacement | None:
    if "alpha" not in op.attrs:
        return None
    y = _without(e, op, "alpha")
    return y if op.attrs["alpha"] == 1 else e.add("scale", y, scale=op.attrs["alpha"])


def _move(e: Editor, op: Op) -> Replacement:
    if op.attrs.get("process_type") == _OF_PIXELS:
        raise Declined(f"process_type={_OF_PIXELS}")
    return e.add("assign", op.inputs.get("Input"))


def _calib(e: Editor, op: Op) -> Replacement:
    """The kernel's alias names the cast, as in calib/fp32_to_fp16/4/5/1. Half precision is run as float32."""
    alias = str(op.attrs.get(KERNEL_ATTRIBUTE, "")).partition("/")[2].partition("/")[0]
    before, _, after = map(_PRECISIONS.get, alias.partition("_to_"))
    if before is None or after is None:
        raise Declined(f"the kernel {alias!r:.40}")
    if before is after:
        return e.add("assign", op.inputs.get("Input"))
    return e.add("cast", op.inputs.get("Input"), in_dtype=int(before), out_dtype=int(after))


UNFUSING: dict[str, Rule] = {
    **dict.fromkeys((*CONVS, *TRANSPOSED_CONVS, "deformable_conv", "deformable_conv_v1"), _convolution),
    **{f"fusion_elementwise_{name}_activation": _arithmetic for name in "add sub mul div max min pow".split()},
    **dict.fromkeys(("scale", "instance_norm"), _scale_or_norm),
    **dict.fromkeys(("io_copy", "io_copy_once", "layout", "layout_once"), _move),
    **dict.fromkeys(("calib", "calib_once", "calib_inplace"), _calib),
    "fc": _fc,
    "matmul_v2": _scaled_product,
}
