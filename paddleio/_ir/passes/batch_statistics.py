"""A batch norm that normalises by the batch itself, as arithmetic.

Paddle-Lite and OpenVINO would use the stored statistics instead, and Paddle 2.6 fails on it.
"""

from __future__ import annotations

from typing import Any

from ..attributes import uses_batch_statistics
from ..graph import Graph, Op
from ..names import only
from .spelling import Speller, spelt_out

_OVER_THE_BATCH: dict[str, Any] = {"dim": [0, 2], "keep_dim": True, "reduce_all": False}


def without_batch_statistics(graph: Graph) -> Graph:
    return spelt_out(graph, lambda _, op: _as_arithmetic if uses_batch_statistics(op) else None)


def _as_arithmetic(s: Speller, op: Op) -> None:
    source = only(op.inputs, "X")
    channels = (s.var(only(op.inputs, "Mean")).shape or (-1,))[0]
    x = s.reshape(source, [-1, channels, 1] if str(op.attrs.get("data_layout")).endswith("C") else [0, 0, -1])
    centred = s.add("elementwise_sub", x, s.add("reduce_mean", x, **_OVER_THE_BATCH))
    variance = s.add("reduce_mean", s.add("elementwise_mul", centred, centred), **_OVER_THE_BATCH)
    y = s.add("elementwise_div", centred, s.add("sqrt", s.scale(variance, 1, op.attrs.get("epsilon", 1e-5))))
    for slot, op_type in (("Scale", "elementwise_mul"), ("Bias", "elementwise_add")):
        if vector := only(op.inputs, slot):
            y = s.add(op_type, y, s.reshape(vector, [1, -1, 1]))
    s.reshape_like(_unless_single(s, x, y), source, only(op.outputs, "Y"))


def _unless_single(s: Speller, x: str, y: str) -> str:
    """`y`, but Paddle passes `x` on if it has only one element to a channel."""
    count = s.add("reduce_sum", s.scale(x, 0, 1), **_OVER_THE_BATCH)
    is_single = s.add("relu", s.scale(count, -1, 2))
    kept = s.add("elementwise_mul", y, s.scale(is_single, -1, 1))
    return s.add("elementwise_add", kept, s.add("elementwise_mul", x, is_single))
