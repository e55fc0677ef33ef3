"""Recurrent layers on sequences of several lengths. MNN and OpenVINO disregard the operand that holds the lengths."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import INT64, Node, Value
from ..._ir.simpler import loops
from .sizes import SizeTracker

# Added to the gates of an LSTM (input, output, forget, cell), this keeps the cell as it is.
_HOLD = (-1e4, 0, 1e4, 0)


def _direction(g: TensorOps, operand: Value | None, way: int) -> Value | None:
    if operand is None or operand.dims[0] == 1:
        return operand
    return g.slice(operand, 0, way, way + 1) if operand.const is None else g.const(operand.const[way : way + 1])


def _picked(g: TensorOps, x: Value, steps: Value) -> Value:
    """From [step, sequence, width], these steps of each sequence."""
    count = g.dim(x, 1)
    return g.Gather(g.flatten(x, 0, 1), g.Add(g.Mul(steps, count), g.arange(count)))


def _holding(g: TensorOps, x: Value, weight: Value, inside: Value, size: int) -> tuple[Value, Value]:
    """One more feature, which is 1 past the end of a sequence, and its weights."""
    column = np.repeat(np.array(_HOLD, weight.dtype), size)[None, :, None]
    known = weight.const
    wider = g.Concat(weight, column, axis=2) if known is None else g.const(np.concatenate([known, column], 2))
    return g.Concat(x, g.cast(g.Not(inside), x.dtype), axis=2), wider


def _one_way(r: Rewriter, node: Node, x: Value, lengths: Value, way: int) -> list[Value]:
    g, attrs = r.g, {**node.attrs, "direction": "forward"}
    if activations := attrs.get("activations"):
        each = len(activations) // node.outputs[0].static(1)
        attrs["activations"] = activations[way * each : (way + 1) * each]
    weight, recurrence, bias, _, *rest = node.inputs[1:]
    weight, recurrence, bias, *rest = (_direction(g, operand, way) for operand in (weight, recurrence, bias, *rest))
    steps, last = g.unsqueeze(g.arange(g.dim(x, 0)), 1), g.Max(g.Sub(lengths, 1), 0)
    backwards, inside = g.Where(g.Less(steps, lengths), g.Sub(last, steps), steps), g.Less(steps, lengths)
    inside = g.unsqueeze(inside, 2)
    x = g.Where(inside, _picked(g, x, backwards) if way else x, 0).typed(x.shape)
    if weight and node.type == "LSTM" and r.uses[node.outputs[2].name]:
        x, weight = _holding(g, x, weight, inside, attrs["hidden_size"])
    y, _, *cell = g.node(node.type, x, weight, recurrence, bias, None, *rest, results=len(node.outputs), **attrs)
    y = g.Where(inside, g.squeeze(y, 1), 0)
    return [g.unsqueeze(_picked(g, y, backwards) if way else y, 1), g.unsqueeze(_picked(g, y, last), 0), *cell]


def without_lengths(r: Rewriter, node: Node) -> list[Value] | None:
    """Each direction runs forwards to the end of the longest sequence, and what lies past a length is dropped."""
    x, lengths = node.inputs[0], node.inputs[4] if len(node.inputs) > 4 else None
    if not x or not lengths:
        return None
    ways = [_one_way(r, node, x, r.g.cast(lengths, INT64), way) for way in range(node.outputs[0].static(1))]
    return [r.g.concat(parts, int(at == 0)) for at, parts in enumerate(zip(*ways, strict=True))]


def with_relu(r: SizeTracker, node: Node) -> list[Value] | None:
    """MNN and ncnn always take tanh."""
    return loops.recurrent(r.g, node=node) if "Relu" in node.attrs.get("activations", ()) else None
