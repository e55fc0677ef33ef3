"""Weights as int8 or int16 with a scale for each channel, which Lite multiplies out when it loads the file."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...._dtypes import WIDTHS, Array, VarType
from ...._ir.graph import AttrType, Graph, Op
from ...._tensor.entry import DecodedEntry, Entry
from ...._tensor.scaled import ScaledEntry

INTEGERS = {"int8": VarType.INT8, "int16": VarType.INT16}
# The slot of the weight, and the axis of its channels. Lite never restores the weights of any other operator.
_WEIGHTS = {"fc": ("W", 1), "mul": ("Y", 1), "lookup_table": ("W", 1)}
_WEIGHTS |= dict.fromkeys(("conv2d", "depthwise_conv2d"), ("Filter", 0))
_PIECE = 1 << 18  # elements


class _QuantisedEntry(DecodedEntry):
    def __init__(self, name: str, source: Entry, code: VarType, axis: int) -> None:
        super().__init__(code, source.shape)
        self._name, self._source, self._axis = name, source, axis
        self._row = source.size // source.shape[0]
        pieces = source.pieces(name, max(_PIECE // self._row, 1) * self._row)
        largest = np.zeros(self._row if axis else 0, np.float32)
        parts = []
        for piece in pieces:
            part = np.abs(piece).reshape(-1, self._row).max(axis=1 - axis)
            parts.append(np.maximum(largest, part, out=largest)[:0] if axis else part)
        self.scales: Array = np.concatenate([largest, *parts]) / np.float32(np.iinfo(code.dtype).max)

    def decode(self, target: Array, first: int) -> None:
        most = np.iinfo(target.dtype).max
        divisors = np.where(self.scales == 0, np.float32(1), self.scales)
        for done in range(0, target.size, _PIECE):
            piece = target[done : done + _PIECE]
            channels = np.divmod(np.arange(first + done, first + done + piece.size), self._row)[self._axis]
            steps = self._source.read(self._name, None, first + done, piece.shape) / divisors[channels]
            piece[:] = np.clip(steps + np.copysign(0.5, steps, dtype=np.float64), -most, most)  # halves away from 0


def quantise_weights(graph: Graph, code: VarType | None) -> None:
    """Those that came as integers stay so, and with `code` the others are rounded to it.

    A weight with several users stays float32, since Lite would restore it once for each.
    """
    uses = Counter(name for op in graph.main.walk() if not op.blocks for name in (*op.reads(), *op.writes()))
    for op in graph.main.walk():
        if op.type not in _WEIGHTS:
            continue
        slot, axis = _WEIGHTS[op.type]
        entry = graph.weights.get(name := op.inputs[slot][0])
        if not entry or not entry.size or uses[name] > 1 or (axis and len(entry.shape) != 2):
            continue
        steps = entry.steps_along(axis) if isinstance(entry, ScaledEntry) else None
        if isinstance(entry, ScaledEntry) and steps is not None and code in (None, entry.stored.code):
            _store(graph, op, name, entry.stored, steps)
        elif code is not None and entry.code is VarType.FP32 and op.type != "depthwise_conv2d":
            rounded = _QuantisedEntry(name, entry, code, axis)
            if (rounded.scales.astype(np.float64) * np.iinfo(code.dtype).max <= np.finfo(np.float32).max).all():
                _store(graph, op, name, rounded, rounded.scales)


def _store(graph: Graph, op: Op, name: str, levels: Entry, steps: Array) -> None:
    graph.weights[name] = levels
    for attr, attr_type, value in (
        ("quantization_type", AttrType.STRING, "post_weight_channel_wise_abs_max"),
        ("quantize_weight_bits", AttrType.INT, 8 * WIDTHS[levels.code]),
        (f"{name}_quant_scale", AttrType.FLOATS, steps.tolist()),
    ):
        op.attrs[attr], op.attr_types[attr] = value, attr_type
