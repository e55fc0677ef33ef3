"""What Paddle's predictor does to a program for oneDNN, undone: fusions, and int8 kernels with their scales.

Such a scale is the number of levels in 1. Weights are stored as floats, and the kernels round them on the first run.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..editor import Editor
from ..graph import Op
from ..levels import QUANTISED_LAYERS, SIGNED, Levels, dequantise, quantise, steps_of, store_levels
from ..names import only
from ..rewriting import Declined, Replacement, Rule, results_of, rewrite

# For each activation, the operator and the names of oneDNN's alpha and beta there.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in ("abs", "gelu", "sigmoid", "sqrt", "tanh", "hard_swish")},
    **dict.fromkeys(("clip", "relu6"), ("clip", "min", "max")),
    **dict.fromkeys(("relu", "leaky_relu"), ("leaky_relu", "alpha")),
    **dict.fromkeys(("gelu_erf", "gelu_tanh"), ("gelu",)),
    "hard_sigmoid": ("hard_sigmoid", "slope", "offset"),
    "mish": ("mish",),
    "swish": ("swish", "beta"),
}
_MARKS = """ResidualData Scale_in Scale_in_eltwise Scale_out Scale_weights Scale_x Scale_y scale_x scale_y scale_out
activation_type fuse_activation fuse_alpha fuse_beta fuse_relu fuse_residual_connection fused_output_scale matmul_alpha
fused_reshape2_shape fused_squeeze2_axes fused_unsqueeze2_axes fused_reshape_Out fused_reshape_X fused_reshape_Y
fused_transpose_Out fused_transpose_X fused_transpose_Y mkldnn_data_type output_data_type scale shift
alpha transpose_X transpose_Y""".split()
_MOVERS = "concat nearest_interp nearest_interp_v2 pool2d reshape2 slice split transpose2".split()
_ARITHMETIC = [f"fused_elementwise_{name}" for name in ("add", "sub", "mul", "div")]
_OWN = frozenset({"quantize", "fused_conv2d", "fused_matmul", "fused_transpose", *_ARITHMETIC})


def settle_onednn(e: Editor) -> None:
    if any(op.type in _OWN for op in e.graph.main.walk()):
        rewrite(e, _RULES)


def _steps(op: Op, name: str) -> Any:
    scales = op.attrs.get(name, 1.0)
    scales = scales if isinstance(scales, list) else [scales]
    if not scales or not all(isinstance(scale, float) and scale > 0 for scale in scales):
        raise Declined(f"{name}={op.attrs[name]!r:.40}")
    return 1 / np.array(scales, np.float32)


def _held(e: Editor, name: str) -> Levels | None:
    """The levels, if it is a tensor of 8 bits."""
    maker = e.value(name).producer
    return steps_of(e, maker) if maker and maker.type == "quantize_linear" else None


def _operand(e: Editor, op: Op, slot: str, scale: str) -> str:
    name = only(op.inputs, slot)
    return dequantise(e, name, _steps(op, scale)[:1]) if _held(e, name) else name


def _plain(e: Editor, op: Op, op_type: str, **operands: str) -> str:
    return results_of(e.again(op, op_type, **dict.fromkeys(_MARKS), **operands))[0]


def _activated(e: Editor, op: Op, x: str) -> str:
    """With the factor that follows the activation."""
    if kind := op.attrs.get("fuse_activation") or op.attrs.get("activation_type"):
        if not isinstance(kind, str) or kind not in _ACTIVATIONS:
            raise Declined(f"the fused activation {kind!s:.40}")
        op_type, *names = _ACTIVATIONS[kind]
        attrs = dict(zip(names, (op.attrs.get("fuse_alpha", 0.0), op.attrs.get("fuse_beta", 0.0)), strict=False))
        if attrs == {"alpha": 0}:
            op_type, attrs = "relu", {}
        x = e.add(op_type, x, **attrs, **({"approximate": True} if kind == "gelu_tanh" else {}))
    factor = op.attrs.get("fused_output_scale", 1.0)
    return x if factor == 1 else e.add("scale", x, scale=factor)


def _reshaped(e: Editor, op: Op, x: str) -> str:
    if axes := op.attrs.get("fused_unsqueeze2_axes"):
        return e.add("unsqueeze2", x, axes=axes)
    return e.add("reshape2", x, shape=shape) if (shape := op.attrs.get("fused_reshape2_shape")) else x


def _finished(e: Editor, op: Op, y: str, is_int8: bool) -> str:
    """The result of a layer has the type of its residual. Without one, it is unsigned after a ReLU."""
    residual = _held(e, only(op.inputs, "ResidualData")) if op.inputs.get("ResidualData") else None
    if op.inputs.get("ResidualData"):
        y = e.add("elementwise_add", y, _operand(e, op, "ResidualData", "Scale_in_eltwise"))
    y = _reshaped(e, op, _activated(e, op, y))
    if not is_int8 or op.attrs.get("force_fp32_output"):
        return y
    step = _steps(op, "Scale_out")[:1]
    rectifies = (op.attrs.get("fuse_activation") or op.attrs.get("activation_type")) in ("relu", "relu6")
    if residual and rectifies and residual.lowest:  # it is computed as signed, and then called unsigned
        y = e.add("clip", y, min=0.0, max=float(127 * step[0]))
    return quantise(e, y, step, lowest=0 if rectifies else residual.lowest if residual else SIGNED)


def _layer(e: Editor, op: Op) -> Replacement | None:
    op_type = op.type.removeprefix("fused_")
    source, weight, _, axis = QUANTISED_LAYERS[op_type]
    if not (op.attrs.get("use_mkldnn") or op.type in _OWN):
        return None
    operands = {source: _operand(e, op, source, "Scale_in")}
    if is_int8 := operands[source] != only(op.inputs, source):
        name, steps = only(op.inputs, weight), _steps(op, "Scale_weights")
        floats = e.constant(name) if e.is_weight(name) else None
        if floats is None or (len(steps) > 1 and floats.shape[axis : axis + 1] != steps.shape):
            raise Declined(f"{len(steps):,} scales for {name}")
        scales = Levels(name, np.array(op.attrs.get("Scale_weights", 1), np.float32), axis).spread(floats.ndim)
        scales[np.isinf(scales)] = 0  # that of a channel of zeros
        levels = store_levels(e, name, np.clip(np.rint(floats * scales), -128, 127), op)
        operands[weight] = dequantise(e, levels, steps, axis=axis)
    return _finished(e, op, _plain(e, op, op_type, **operands), is_int8)


def _product(e: Editor, op: Op) -> Replacement:
    operands = {slot: _operand(e, op, slot, f"Scale_{slot.lower()}") for slot in "XY"}
    is_int8 = operands["X"] != only(op.inputs, "X")
    for slot, x in operands.items():
        if (shape := op.attrs.get(f"fused_reshape_{slot}")) and (order := op.attrs.get(f"fused_transpose_{slot}")):
            operands[slot] = e.add("transpose2", e.add("reshape2", x, shape=shape), axis=order)
    y = _plain(e, op, "matmul_v2", **operands)
    if (alpha := op.attrs.get("matmul_alpha", 1.0)) != 1:
        y = e.add("scale", y, scale=alpha)
    if (shape := op.attrs.get("fused_reshape_Out")) and (order := op.attrs.get("fused_transpose_Out")):
        if op.inputs.get("ResidualData") or (is_int8 and not op.attrs.get("force_fp32_output")):
            raise Declined("the attribute fused_transpose_Out")  # which the kernel then applies wrongly
        y = e.add("reshape2", e.add("transpose2", y, axis=order), shape=shape)
    return _finished(e, op, y, is_int8)


def _arithmetic(e: Editor, op: Op) -> Replacement:
    held = _held(e, only(op.inputs, "X"))
    if held and (op.type.endswith(("sub", "div")) or op.attrs.get("fuse_activation", "") not in ("", "relu")):
        raise Declined("int8 arithmetic")  # the kernel mixes up levels and values there
    operands = {slot: _operand(e, op, slot, f"scale_{slot.lower()}") for slot in "XY"}
    y = _reshaped(e, op, _activated(e, op, _plain(e, op, op.type.removeprefix("fused_"), **operands)))
    return quantise(e, y, _steps(op, "scale_out")[:1], lowest=held.lowest) if held else y


def _transpose(e: Editor, op: Op) -> Replacement:
    """Its `scale` multiplies, whether it makes levels or floats."""
    if op.attrs.get("shift") or (kind := op.attrs.get("output_data_type", "")) == "bf16":
        raise Declined("shifted levels or bfloat16")
    x, step = only(op.inputs, "X"), _steps(op, "scale")[:1]
    if held := _held(e, x):
        x = dequantise(e, x, 1 / step if kind == "fp32" else held.steps)
    if axes := op.attrs.get("fused_squeeze2_axes"):
        x = e.add("squeeze2", x, axes=axes)
    y = _reshaped(e, op, e.add("transpose2", x, axis=op.attrs.get("axis", [])))
    if kind in ("int8", "uint8"):
        return quantise(e, y, step * (held.steps if held else 1), lowest=SIGNED if kind == "int8" else 0)
    return quantise(e, y, held.steps, lowest=held.lowest) if held and not kind else y


def _mover(e: Editor, op: Op) -> Replacement | None:
    """It works on the levels themselves, and an average is rounded."""
    slot = "Input" if op.type == "slice" else "X"
    names = op.inputs.get(slot, [])
    if not names or not (held := _held(e, names[0])):
        return None
    averages = op.attrs.get("pooling_type") == "avg"
    step = 1 if averages else held.steps  # which keeps its halves exact
    moved = e.again(op, **{slot: [dequantise(e, name, step) for name in names]}, mkldnn_data_type=None)
    results = [_towards_even(e, y) if averages else y for y in moved.outputs.get("Out", [])]
    return [quantise(e, y, step, lowest=held.lowest) for y in results]


def _towards_even(e: Editor, x: str) -> str:
    """Averages of levels are often halves, which MNN would round away from zero. This moves them a little."""
    halves = e.add("scale", x, scale=0.5)
    fraction = e.add("elementwise_sub", halves, e.add("floor", halves))  # 1/4 or 3/4 for those
    return e.add("elementwise_add", x, e.add("scale", fraction, scale=2e-3, bias=-1e-3))


def _conversion(e: Editor, op: Op) -> Replacement:
    if marks := [name for name in ("Shift", "Shift_in", "Shift_out", "bfloat16") if op.attrs.get(name)]:
        raise Declined(f"{marks[0]}={op.attrs[marks[0]]!r:.40}")
    x = only(op.inputs, "Input")
    if op.type == "quantize":
        return quantise(e, x, _steps(op, "Scale")[:1], lowest=SIGNED if op.attrs.get("is_negative_input") else 0)
    if op.type == "dequantize":
        return dequantise(e, x, _steps(op, "Scale")[:1])
    if not (held := _held(e, x)):
        raise Declined("an operand of unknown sign")
    return quantise(e, _operand(e, op, "Input", "Scale_in"), _steps(op, "Scale_out")[:1], lowest=held.lowest)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("quantize", "dequantize", "requantize"), _conversion),
    **dict.fromkeys(("fused_conv2d", "conv2d", "depthwise_conv2d", "fc"), _layer),
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_MOVERS, _mover),
    "fused_matmul": _product,
    "fused_transpose": _transpose,
}
