"""Weights as int8 or int16 with a scale for each channel, which Lite multiplies out when it loads the file."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...._dtypes import WIDTHS, Array, VarType
from ...._ir.graph import AttrType, Graph
from ...._tensor.entry import DecodedEntry, Entry

INTEGERS = {"int8": VarType.INT8, "int16": VarType.INT16}
# The slot of the weight, and the axis of its channels. Lite never restores the weights of any other operator.
_WEIGHTS = {"conv2d": ("Filter", 0), "fc": ("W", 1), "mul": ("Y", 1), "lookup_table": ("W", 1)}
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


def quantise_weights(graph: Graph, code: VarType) -> None:
    """A weight with several users stays float32, since Lite would restore it once for each."""
    uses = Counter(name for op in graph.main.walk() if not op.blocks for name in (*op.reads(), *op.writes()))
    for op in graph.main.walk():
        if op.type not in _WEIGHTS:
            continue
        slot, axis = _WEIGHTS[op.type]
        entry = graph.weights.get(name := op.inputs[slot][0])
        if not entry or not entry.size or uses[name] > 1 or (axis and len(entry.shape) != 2):
            continue
        quantised = _QuantisedEntry(name, entry, code, axis)
        if (quantised.scales.astype(np.float64) * np.iinfo(code.dtype).max <= np.finfo(np.float32).max).all():
            graph.weights[name] = quantised
            for attr, attr_type, value in (
                ("quantization_type", AttrType.STRING, "post_weight_channel_wise_abs_max"),
                ("quantize_weight_bits", AttrType.INT, 8 * WIDTHS[code]),
                (f"{name}_quant_scale", AttrType.FLOATS, quantised.scales.tolist()),
            ):
                op.attrs[attr], op.attr_types[attr] = value, attr_type
