"""The one form of a quantised tensor: whole levels, and a `dequantize_linear` that gives the floats they stand for.

The levels of a weight are stored as integers, and those of an activation come from a `quantize_linear`. Layers are
always float operators. As in Paddle, `Scale` is the value of the level 127 (or 32,767), and level 0 stands for 0.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._dtypes import Array, VarType
from .._tensor.scaled import ScaledEntry
from .editor import Editor
from .graph import Graph, Op
from .names import only

SIGNED = -128  # the lowest level, unless `quantize_linear` has the attribute `lowest`
ONE_STEP = "quantization_type"  # a note on a weight that had one step for all, until a batch norm was folded in
HALF_EVEN, HALF_AWAY = 0, 1  # `round_type`. The second also stops at -127
# For each layer, the slots of its input, its weight and its result, and the weight's axis of output channels.
QUANTISED_LAYERS = {
    **dict.fromkeys(("conv2d", "depthwise_conv2d"), ("Input", "Filter", "Output", 0)),
    **dict.fromkeys(("conv2d_transpose", "depthwise_conv2d_transpose"), ("Input", "Filter", "Output", 1)),
    **dict.fromkeys(("mul", "matmul", "matmul_v2"), ("X", "Y", "Out", 1)),
    "fc": ("Input", "W", "Out", 1),
}


class Levels(NamedTuple):
    name: str  # of the tensor of levels
    steps: Array  # the value of one level: a float32 for each index of `axis`, or one for all
    axis: int = -1
    bits: int = 8
    lowest: int = SIGNED

    def spread(self, rank: int) -> Array:
        """The steps, to broadcast over the levels."""
        return self.steps.reshape([-1 if axis == self.axis else 1 for axis in range(rank)])


def top_level(bits: int) -> int:
    return (1 << bits - 1) - 1


def weight_axis(layer: Op) -> int:
    return 0 if layer.attrs.get("transpose_Y") or layer.attrs.get("trans_y") else QUANTISED_LAYERS[layer.type][3]


def has_quantisers(graph: Graph) -> bool:
    is_scaled = any(isinstance(entry, ScaledEntry) for entry in graph.weights.values())
    return is_scaled or any("quantize" in op.type for op in graph.main.walk())


def steps_of(e: Editor, op: Op) -> Levels | None:
    """What a `quantize_linear` or a `dequantize_linear` says about its levels, if it is plain and its scales stored."""
    attrs, scale = op.attrs, only(op.inputs, "Scale")
    if op.obstacle or attrs["only_observer"] or "qmax" in attrs or not 1 < attrs["bit_length"] <= 16:
        return None
    if not e.is_weight(scale) or e.graph.weights[scale].code is not VarType.FP32:
        return None
    steps = np.ravel(np.asarray(e.constant(scale))) / np.float32(top_level(attrs["bit_length"]))
    steps = steps[:1] if attrs["quant_axis"] < 0 else steps
    if not (steps.size and np.isfinite(steps).all() and (steps >= 0).all()):
        return None
    name = only(op.outputs, "Y") if op.type == "quantize_linear" else only(op.inputs, "X")
    return Levels(name, steps, attrs["quant_axis"] if steps.size > 1 else -1, attrs["bit_length"], attrs["lowest"])


def levels_of(e: Editor, name: str) -> Levels | None:
    """Those that a float value is made from, if it has the one form."""
    op = e.value(name).producer
    if not op or op.type != "dequantize_linear" or not (levels := steps_of(e, op)):
        return None
    if e.is_weight(levels.name):
        entry = e.graph.weights[levels.name]
        fits = levels.axis < 0 or entry.shape[levels.axis : levels.axis + 1] == levels.steps.shape
        return levels if fits and entry.size and entry.code in (VarType.INT8, VarType.INT16) else None
    maker = e.value(levels.name).producer
    made = steps_of(e, maker) if maker and maker.type == "quantize_linear" else None
    if made and made.axis == levels.axis == -1 and made.bits == levels.bits and made.steps[0] > 0 < levels.steps[0]:
        return levels._replace(lowest=made.lowest)
    return None


def _linear(e: Editor, op_type: str, x: str, steps: Any, axis: int, bits: int, **attrs: Any) -> str:
    steps = np.ravel(steps)
    scale = e.const(steps * top_level(bits), VarType.FP32, f"{x}.scale")
    zeros = e.const(np.zeros(len(steps)), VarType.INT32, f"{x}.zero_point")  # which Paddle demands and never reads
    axis = axis if len(steps) > 1 else -1
    return e.add(op_type, x, scale, ZeroPoint=zeros, quant_axis=axis, bit_length=bits, **attrs)


def quantise(e: Editor, x: str, step: Any, *, lowest: int = SIGNED, bits: int = 8, round_type: int = HALF_EVEN) -> str:
    return _linear(e, "quantize_linear", x, step, -1, bits, lowest=lowest, round_type=round_type)


def dequantise(e: Editor, levels: str, steps: Any, *, axis: int = -1, bits: int = 8) -> str:
    return _linear(e, "dequantize_linear", levels, steps, axis, bits)


def store_levels(e: Editor, name: str, levels: Array, reader: Op, bits: int = 8) -> str:
    """They take the place of the weight `name` if only `reader` needs that."""
    levels = np.ascontiguousarray(levels, np.int8 if bits <= 8 else np.int16)
    if e.sole_use(name) is not reader:
        return e.const(levels, stem=f"{name}.levels")
    e.define(name, levels)
    return name
