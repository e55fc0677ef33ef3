"""Integer kernels and weights in one form: float operators between `quantize_linear` and `dequantize_linear`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._dtypes import VarType
from ..attributes import KERNEL_ATTRIBUTE
from ..editor import Editor
from ..graph import Graph, Op
from ..levels import QUANTISED_LAYERS
from ..names import only
from ..rewriting import Declined, Replacement, results_of, rewrite

_SCALES_OF_WEIGHT = "_quant_scale"  # follows the weight's name
_BITS = {VarType.INT8: 8, VarType.INT16: 16}
_HALF_AWAY = 1  # the `round_type` of Lite's kernels, which also stop at -127
_LITE_INT8 = "2"  # the precision in a kernel's name


def settle_quantisation(e: Editor) -> None:
    rewrite(e, _plain)


def loosely_declared(graph: Graph) -> tuple[set[str], set[str]]:
    """Paddle's quantisers leave declarations alone: the weights that may be integers, and the scales of any shape."""
    integers, scales = set[str](), set[str]()
    for op in graph.main.walk():
        integers.update(name for name in op.reads() if name + _SCALES_OF_WEIGHT in op.attrs)
        if "quantize" in op.type:
            integers.update(op.inputs.get("X", ()) if "dequantize" in op.type else ())
            scales.update(name for slot, names in op.inputs.items() if slot != "X" for name in names)
    return integers, scales


def _plain(e: Editor, op: Op) -> Replacement | None:
    kernel = op.attrs.get(KERNEL_ATTRIBUTE)
    _, alias, _, precision, *_ = [*kernel.split("/"), "", "", ""] if isinstance(kernel, str) else [""] * 4
    if op.type.startswith("calib") and "int8" in alias:
        return _calib(e, op, alias)
    if op.type in QUANTISED_LAYERS and precision == _LITE_INT8:
        return _lite_layer(e, op, gives_int8=alias.replace("_", "") == "int8out")
    if op.attrs.get("enable_int8") or "int8" in alias:
        raise Declined("int8 arithmetic")
    return _with_float_weights(e, op) if "quantize_weight_bits" in op.attrs else None


def _steps(op: Op, name: str) -> Any:
    """The value of one level, for each channel or for all."""
    steps = op.attrs.get(name)
    steps = steps if isinstance(steps, list) else [steps]
    if not steps or not all(isinstance(step, float) for step in steps):
        raise Declined(f"int8 arithmetic without {name}")
    return np.array(steps, np.float32)


def _linear(e: Editor, op_type: str, x: str, steps: Any, *, axis: int = -1, bits: int = 8) -> str:
    largest = e.const(steps * (2 ** (bits - 1) - 1), VarType.FP32, f"{x}.scale")
    zeros = e.const(np.zeros(len(steps)), VarType.INT32, f"{x}.zero_point")
    return e.add(op_type, x, largest, ZeroPoint=zeros, quant_axis=axis, bit_length=bits, round_type=_HALF_AWAY)


def _dequantised(e: Editor, x: str, steps: Any, axis: int) -> str:
    entry = e.graph.weights.get(x)
    bits = _BITS.get(entry.code, 8) if entry else 8
    if len(set(steps.tolist())) == 1:
        return _linear(e, "dequantize_linear", x, steps[:1], bits=bits)
    if not entry or entry.shape[axis : axis + 1] != (len(steps),):
        raise Declined(f"{len(steps):,} scales for {x}")
    return _linear(e, "dequantize_linear", x, steps, axis=axis, bits=bits)


def _calib(e: Editor, op: Op, alias: str) -> Replacement:
    op_type = {"fp32_to_int8": "quantize_linear", "int8_to_fp32": "dequantize_linear"}.get(alias)
    if op_type is None:
        raise Declined(f"the kernel {alias!r:.40}")
    return _linear(e, op_type, only(op.inputs, "Input"), _steps(op, "scale")[:1])


def _lite_layer(e: Editor, op: Op, *, gives_int8: bool) -> Replacement:
    """Its fused activation comes before the result is quantised, and is taken apart later."""
    source, weight, result, axis = QUANTISED_LAYERS[op.type]
    if op.attrs.get("transpose_Y") or op.attrs.get("trans_y"):
        axis = 0
    operands = {
        source: _dequantised(e, only(op.inputs, source), _steps(op, f"{source}0_scale")[:1], -1),
        weight: _dequantised(e, only(op.inputs, weight), _steps(op, f"{weight}0_scale"), axis),
    }
    marks = [name for name in op.attrs if name.endswith("0_scale") or name == "enable_int8"]
    y = results_of(e.again(op, **operands, **dict.fromkeys(marks)))[0]
    return _linear(e, "quantize_linear", y, _steps(op, f"{result}0_scale")[:1]) if gives_int8 else y


def scaled_weights(graph: Graph, op: Op) -> dict[str, str]:
    """By slot, the integer weights whose scales it has among its attributes. Only Paddle-Lite applies those."""
    stored = {slot: name for slot in op.inputs if (name := only(op.inputs, slot)) in graph.weights}
    integers = {slot: name for slot, name in stored.items() if graph.weights[name].code in _BITS}
    return {slot: name for slot, name in integers.items() if name + _SCALES_OF_WEIGHT in op.attrs}


def _with_float_weights(e: Editor, op: Op) -> Replacement | None:
    """Only the weights were quantised, to make the file smaller."""
    axis = QUANTISED_LAYERS[op.type][3] if op.type in QUANTISED_LAYERS else 1
    if not (scaled := scaled_weights(e.graph, op)):
        return None
    floats = {slot: _dequantised(e, name, _steps(op, name + _SCALES_OF_WEIGHT), axis) for slot, name in scaled.items()}
    marks = ["quantize_weight_bits", "quantization_type", *(name + _SCALES_OF_WEIGHT for name in scaled.values())]
    return e.again(op, **floats, **dict.fromkeys(marks))
