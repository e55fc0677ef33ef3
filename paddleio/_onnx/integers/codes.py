"""Lowering the one form. Activations become uint8 codes, and weights become constants that remember their levels.

On x86 without VNNI, runtimes add two products of a code and a level in 16 bits, and saturate. So codes are kept as low
as the activation allows, and each DequantizeLinear has the attribute `high`, its greatest code, until it is spelt.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._dtypes import Array, VarType
from ..._ir.editor import Editor
from ..._ir.graph import Op
from ..._ir.levels import HALF_AWAY, ONE_STEP, SIGNED, levels_of, steps_of
from ..._ir.lowering.builder import Builder
from ..._ir.names import copy_of, only
from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import FLOAT32, Node, Value
from ..._tensor.scaled import ScaledEntry

_FLOORS = {
    **dict.fromkeys(("relu", "relu6", "sigmoid", "hard_sigmoid", "softmax"), 0.0),
    "gelu": -0.171,
    "silu": -0.279,
}
_KEEP_FLOORS = frozenset(
    "concat flatten_contiguous_range nearest_interp nearest_interp_v2 pool2d reshape2 squeeze2 transpose2".split()
)
_MOST_BIAS = 1 << 30  # which leaves half of an int32 to the sum


class OneStepEntry(ScaledEntry):
    """It had one step for all channels, until a batch norm was folded in."""


class LevelLowering:
    """Takes over the quantisers of the main block, if any layer has a quantised weight."""

    def __init__(self, g: Builder) -> None:
        self._g, self._e = g, Editor(copy_of(g.graph))
        self._codes: dict[str, tuple[Value, np.uint8, int]] = {}
        self._values: dict[tuple[str, float], Value] = {}
        self._floors: dict[str, float] = {}
        self._has_weights = False
        for op in self._e.graph.main.ops:
            self._has_weights |= op.type == "dequantize_linear" and self._e.is_weight(only(op.inputs, "X"))
            if (floor := self._floor(op)) is not None:
                self._floors.update(dict.fromkeys(op.writes(), floor))

    def _floor(self, op: Op) -> float | None:
        """A value that its result never falls below."""
        attrs, floors = op.attrs, [self._floors.get(name, -math.inf) for name in op.inputs.get("X", ())]
        if op.obstacle or not floors:
            return None
        if op.type == "hard_swish" and min(attrs["threshold"], attrs["scale"]) > 0:
            return float(-(attrs["offset"] ** 2) / (4 * attrs["scale"]))
        if op.type == "swish" and attrs["beta"] > 0:
            return float(_FLOORS["silu"] / attrs["beta"])
        if op.type in _KEEP_FLOORS or (op.type.endswith("quantize_linear") and min(floors) == 0):
            return min(floors)
        return _FLOORS.get(op.type)

    def lower(self, op: Op) -> bool:
        """Whether it has done so."""
        if not self._has_weights or op.type not in ("quantize_linear", "dequantize_linear"):
            return False
        name = only(op.outputs, "Y")
        value = self._quantised(op) if op.type == "quantize_linear" else self._dequantised(op, name)
        if value:
            self._g.assign(name, value)
        return value is not None

    def _quantised(self, op: Op) -> Value | None:
        e, g, source = self._e, self._g, only(op.inputs, "X")
        made, x = steps_of(e, op), g.read(source)
        if not made or made.bits != 8 or made.name in e.pinned or x.dtype != FLOAT32 or x.lod or x.entry:
            return None
        results = [only(reader.outputs, "Y") for reader in e.value(made.name).uses]
        if not all(levels_of(e, name) and name not in e.pinned for name in results):  # MNN would lose an output
            return None
        step, g.origin = made.steps[0], op.type
        low = made.lowest + (op.attrs["round_type"] == HALF_AWAY)
        if made.lowest == SIGNED:
            low = int(max(low, np.floor(self._floors.get(source, -math.inf) / float(step))))
        zero = -made.lowest if low <= made.lowest + 1 else -low
        high = made.lowest + 255 + zero
        codes = g.QuantizeLinear(x, step, np.uint8(zero), low=low + zero, high=high)
        self._codes[made.name] = codes, np.uint8(zero), high
        return codes

    def _dequantised(self, op: Op, name: str) -> Value | None:
        g, levels = self._g, levels_of(self._e, name)
        if levels and levels.name in self._codes:
            (codes, zero, high), key = self._codes[levels.name], (levels.name, float(levels.steps[0]))
            if key not in self._values:  # OpenVINO wants one for each QuantizeLinear
                g.origin = op.type
                self._values[key] = g.DequantizeLinear(codes, levels.steps[0], zero, high=high)
            return self._values[key]
        if levels and (stored := g.graph.weights.get(levels.name)):
            kind = OneStepEntry if ONE_STEP in op.notes else ScaledEntry
            return g.weight(levels.name, kind(levels.name, stored, levels.steps, max(levels.axis, 0)))
        return None


def number(constant: Value) -> float:
    return float(np.asarray(constant.const).item())


class Codes(NamedTuple):
    """The operands of a DequantizeLinear, and its greatest code."""

    codes: Value
    step: Value
    zero: Value
    high: int

    @property
    def operands(self) -> tuple[Value, Value, Value]:
        return self.codes, self.step, self.zero


def codes_of(r: Rewriter, value: Value | None) -> Codes | None:
    node = r.maker(value, "DequantizeLinear")
    if not node or "high" not in node.attrs:
        return None
    codes, step, zero = filter(None, node.inputs)
    return Codes(codes, step, zero, node.attrs["high"])


class Weight(NamedTuple):
    levels: Array
    steps: Array  # for each output channel
    axis: int

    def saturates(self, high: int) -> bool:
        """Whether two neighbours in a sum can overflow 16 bits, beside codes up to `high`. Channels run fastest."""
        if high <= 128:
            return False
        rows = self.levels.T if self.axis else np.moveaxis(self.levels, 1, -1).reshape(len(self.steps), -1)
        return bool(np.abs(np.add(rows[:, 1:], rows[:, :-1], dtype=np.int16)).max(initial=0) > 32767 // high)

    def unsigned(self) -> Array:
        """The levels plus 128, whose products are widened first."""
        return np.asarray(self.levels.view(np.uint8) ^ np.uint8(128))

    def with_bias(self, bias: Value | None, x: Codes) -> tuple[Weight, Array]:
        """The bias in steps of the sum. Where that would overflow, the channel takes a coarser step."""
        floats = np.zeros(len(self.steps)) if bias is None else np.asarray(bias.const, np.float64)
        unit = number(x.step)
        steps = np.maximum(self.steps, np.maximum(np.abs(floats) / unit / _MOST_BIAS, 1e-20)).astype(np.float32)
        levels = self.levels
        if (steps != self.steps).any():
            ratios = (self.steps / steps).reshape(-1, *[1] * (levels.ndim - 1))
            levels = np.rint(levels * ratios).astype(np.int8)
        return Weight(levels, steps, self.axis), np.rint(floats / unit / steps).astype(np.int32)


def weight_of(node: Node) -> Weight | None:
    """That of a Conv or a MatMul, if it has 8 bits and a step for each output channel, and any bias is a constant."""
    _, weight, *bias = node.inputs
    entry, axis = weight and weight.entry, int(node.type == "MatMul")
    if not isinstance(entry, ScaledEntry) or entry.stored.code is not VarType.INT8:
        return None
    if (len(entry.steps) > 1 and entry.axis != axis) or len(entry.shape) != (2 if axis else 4):
        return None
    if any(each and not (each.entry and np.isfinite(np.asarray(each.const)).all()) for each in bias):
        return None
    levels = entry.stored.view()
    levels = entry.stored.read("") if levels is None else levels
    return Weight(levels, np.broadcast_to(entry.steps, entry.shape[axis]).copy(), axis)


def is_depthwise(weight: Weight, node: Node) -> bool:
    """Such kernels never saturate."""
    return node.type == "Conv" and weight.levels.shape[:2] == (node.attrs["group"], 1)


def clip_of(node: Node) -> tuple[float, float] | None:
    """The bounds of a Relu, or of a Clip by constants."""
    if node.type == "Relu":
        return 0.0, math.inf
    bounds = [*node.inputs[1:], None, None][:2]
    if any(each and each.entry is None for each in bounds):
        return None
    low, high = (number(each) if each else None for each in bounds)
    return -math.inf if low is None else low, math.inf if high is None else high
