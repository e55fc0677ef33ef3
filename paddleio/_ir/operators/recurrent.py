"""Recurrent layers: ONNX's own where they compute the same, and otherwise a loop over the cell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..attributes import NEVER_EMPTY
from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..lowering.ragged import Ragged
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT32, Value

_ACTIVATIONS = {"identity": "Identity", "sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}  # in the order of codes
# The node, where its gates lie among Paddle's, and the activation of a plain cell.
_MODES = {
    "LSTM": ("LSTM", (0, 3, 1, 2), None),
    "GRU": ("GRU", (1, 0, 2), None),
    "RNN_TANH": ("RNN", (0,), "Tanh"),
    "RNN_RELU": ("RNN", (0,), "Relu"),
}


def _activate(g: Builder, x: Value, kind: str | int) -> Value:
    name = list(_ACTIVATIONS)[kind] if isinstance(kind, int) else kind or "identity"
    return x if name == "identity" else g.node(_ACTIVATIONS[name], x)[0]


def _gate_rows(order: Sequence[int], size: int) -> Any:
    return (np.array(order)[:, None] * size + np.arange(size)).ravel()


def _regated(g: Builder, directions: Sequence[Value], order: Sequence[int]) -> Value:
    """Weights or biases, stacked, with their gates in another order."""
    rows = _gate_rows(order, directions[0].static(0) // len(order))
    arrays = [array for weight in directions if (array := weight.const) is not None]
    if len(arrays) == len(directions):
        return g.const(np.stack([array[rows] for array in arrays]))
    return g.Gather(g.stack(directions, 0), rows, axis=1)


def _layer(
    g: Builder,
    kind: str,
    x: Value,
    weights: Sequence[Value | None],
    lengths: Value | None,
    states: Sequence[Value | None],
    peepholes: Value | None = None,
    **attrs: Any,
) -> list[Value]:
    """ONNX Runtime has these nodes for float32 only, and crashes on no steps or no sequences."""
    steps, count = g.dim(x, 0), g.dim(x, 1)
    may_be_empty = not all(x.dims[:2]) and (0 in x.dims or NEVER_EMPTY not in g.op.notes)

    def filled(value: Value | None, *axes: int, dtype: Any = FLOAT32) -> Value | None:
        if value is None or not (axes and may_be_empty):
            return value and g.cast(value, dtype)
        ends = [g.Sub(1, g.Min(g.dim(value, axis), 1)) if axis in axes else 0 for axis in range(value.rank)]
        return g.Pad(g.cast(value, dtype), g.ints([*[0] * value.rank, *ends]))

    operands = [
        filled(x, 0, 1),
        *map(filled, weights),
        filled(lengths, 0, dtype=INT32),
        *(filled(h, 1) for h in states),
    ]
    y, *finals = g.node(kind, *operands, filled(peepholes), results=2 + (kind == "LSTM"), **attrs)
    if may_be_empty:
        y, finals = g.slice(y, [0, 2], [0, 0], [steps, count]), [g.slice(h, 1, 0, count) for h in finals]
    return [g.cast(result, x.dtype) for result in (y, *finals)]


@lowers("rnn")
def rnn(
    g: Builder,
    input: Value,
    pre_state: Sequence[Value],
    weight_list: Sequence[Value],
    sequence_length: Value | None = None,
    *,
    mode: str,
    hidden_size: int,
    num_layers: int,
    is_bidirec: bool,
) -> tuple[Value, list[Value]]:
    """The list holds two matrices for each direction of each layer, and then as many biases."""
    kind, order, activation = _MODES[mode]
    ways = 1 + is_bidirec
    matrices, biases = weight_list[: 2 * ways * num_layers], weight_list[2 * ways * num_layers :]
    attrs: dict[str, Any] = {
        "hidden_size": hidden_size,
        "direction": "bidirectional" if is_bidirec else "forward",
        "activations": [activation] * ways if activation else None,
        "linear_before_reset": 1 if kind == "GRU" else None,
    }
    x, finals = input, []
    for layer in range(num_layers):
        own = [slice(2 * ways * layer + side, 2 * ways * (layer + 1), 2) for side in (0, 1)]
        weights = [_regated(g, matrices[side], order) for side in own]
        bias = g.concat([_regated(g, biases[side], order) for side in own], 1) if biases else None
        starts = [
            g.slice(state, 0, ways * layer, ways * (layer + 1)) if num_layers > 1 else state
            for state in pre_state[: 1 + (kind == "LSTM")]
        ]
        y, *states = _layer(g, kind, x, [*weights, bias], sequence_length, starts, **attrs)
        if (sequence_length or not x.dims[0]) and NEVER_EMPTY not in g.op.notes:  # an empty sequence keeps its state
            empty = g.along(g.Equal(sequence_length or g.dim(x, 0), 0), 1, 3)
            states = [g.Where(empty, start, state) for start, state in zip(starts, states, strict=True)]
        finals.append(states)
        x = g.reshape(g.transpose(y, [0, 2, 1, 3]), [0, 0, ways * hidden_size]) if is_bidirec else g.squeeze(y, 1)
    results = [g.concat(states, 0) for states in zip(*finals, strict=True)]
    return x, (results * 2)[: len(g.op.outputs.get("State", ()))]


class _Batch:
    """The sequences of an operand, padded to [step, sequence, width] in the order in which a layer reads them."""

    def __init__(self, g: Builder, x: Value, reverse: bool) -> None:
        self.g, self.reverse, self.layout = g, reverse, Ragged(g, x.offsets(0))
        self.steps = g.Max(self.layout.longest, 1)
        self.x = self.layout.padded(self.layout.reversed(x) if reverse else x, self.steps, time_major=True)

    def state(self, given: Value | None, size: int) -> Value:
        return (given or self.g.full([self.layout.count, size], 0, self.x.dtype)).typed([None, size])

    def rows(self, y: Value) -> Value:
        packed = self.layout.packed(y, time_major=True)
        return self.layout.reversed(packed) if self.reverse else packed

    def looped(self, cell: Callable[..., Sequence[Value]], *states: Value) -> list[Value]:
        """Every value of each state. What follows the end of a sequence is computed too, and dropped."""
        g = self.g
        results = repeat(g, self.steps, lambda at, *now: [*cell(g.Gather(self.x, at), *now)] * 2, states)
        return [self.rows(y) for y in results[len(states) :]]

    def native(self, kind: str, w: Any, r: Value, *rest: Value | None, **attrs: Any) -> Value:
        """The input is projected already, so `w` only moves its gates. `rest` is the peepholes and the states."""
        g = self.g
        weights = [g.const(w[None]), g.unsqueeze(r, 0), None]
        looks, *states = (value and g.unsqueeze(value, 0) for value in rest)
        y = _layer(g, kind, self.x, weights, self.layout.lengths, states, looks, hidden_size=r.static(1), **attrs)[0]
        return self.rows(g.squeeze(y, 1))


@lowers("lstm", "lstmp")
def lstm(
    g: Builder,
    input: Value,
    weight: Value,
    bias: Value,
    h0: Value | None = None,
    c0: Value | None = None,
    proj_weight: Value | None = None,
    *,
    use_peepholes: bool,
    is_reverse: bool,
    gate_activation: str,
    cell_activation: str,
    candidate_activation: str,
    proj_activation: str = "identity",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
) -> tuple[Value, ...]:
    """The gates lie as candidate, input, forget, output. The bias ends with the peepholes of the last three."""
    size, bias = weight.static(1) // 4, g.flatten(bias)
    batch = _Batch(g, g.Add(input, g.slice(bias, 0, 0, 4 * size)).with_lod(input.lod), is_reverse)
    peepholes = g.split(g.slice(bias, 0, 4 * size), 3, 0) if use_peepholes else []
    activations = [gate_activation, candidate_activation, cell_activation]
    if not (proj_weight or g.wants("Cell")) and set(activations) <= {"sigmoid", "tanh", "relu"}:
        order = (1, 3, 2, 0)
        moves = np.eye(4 * size, dtype=FLOAT32)[_gate_rows(order, size)]
        recurrence = g.Gather(g.transpose(weight, [1, 0]), _gate_rows(order, size))
        looks = g.concat([peepholes[0], peepholes[2], peepholes[1]], 0) if peepholes else None
        names = [_ACTIVATIONS[name] for name in activations]
        return (batch.native("LSTM", moves, recurrence, looks, h0, c0, activations=names),)

    def clipped(x: Value, limit: float) -> Value:
        return g.Clip(x, -limit, limit) if limit > 0 else x

    def cell(x: Value, h: Value, c: Value) -> tuple[Value, Value]:
        candidate, *gates = g.split(g.Add(x, g.MatMul(h, weight)), 4, 1)

        def gate(at: int, state: Value) -> Value:
            return _activate(
                g, g.Add(gates[at], g.Mul(state, peepholes[at])) if peepholes else gates[at], gate_activation
            )

        c = g.Add(g.Mul(_activate(g, candidate, candidate_activation), gate(0, c)), g.Mul(c, gate(1, c)))
        c = clipped(c, cell_clip)
        h = g.Mul(gate(2, c), _activate(g, c, cell_activation))
        if proj_weight:  # Paddle applies the cell's activation, unless the projection's is the identity
            kind = proj_activation if proj_activation == "identity" else cell_activation
            h = clipped(_activate(g, g.MatMul(h, proj_weight), kind), proj_clip)
        return h, c

    return tuple(batch.looped(cell, batch.state(h0, weight.static(0)), batch.state(c0, size)))


@lowers("lstm_unit")
def lstm_unit(g: Builder, x: Value, c_prev: Value, *, forget_bias: float) -> tuple[Value, Value]:
    enter, forget, leave, candidate = g.split(x, 4, 1)
    c = g.Add(g.Mul(g.Sigmoid(g.Add(forget, forget_bias)), c_prev), g.Mul(g.Sigmoid(enter), g.Tanh(candidate)))
    return c, g.Mul(g.Sigmoid(leave), g.Tanh(c))


def _gru_matrices(g: Builder, weight: Value) -> tuple[Value, Value]:
    """Whatever its shape says, the weight is the matrix of the two gates followed by that of the candidate."""
    size = weight.static(0)
    gates, candidate = g.split(g.flatten(weight), [2 * size * size, size * size], 0)
    return g.reshape(gates, [size, 2 * size]), g.reshape(candidate, [size, size])


@lowers("gru_unit")
def gru_unit(
    g: Builder,
    input: Value,
    hidden_prev: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    activation: int | str,
    gate_activation: int | str,
    origin_mode: bool,
) -> tuple[Value, Value, Value]:
    size, (for_gates, for_candidate) = weight.static(0), _gru_matrices(g, weight)
    gates, candidate = g.split(g.Add(input, bias) if bias else input, [2 * size, size], 1)
    gates = _activate(g, g.Add(gates, g.MatMul(hidden_prev, for_gates)), gate_activation)
    update, reset = g.split(gates, 2, 1)
    remembered = g.Mul(reset, hidden_prev)
    candidate = _activate(g, g.Add(candidate, g.MatMul(remembered, for_candidate)), activation)
    base, goal = (candidate, hidden_prev) if origin_mode else (hidden_prev, candidate)
    return g.Add(base, g.Mul(update, g.Sub(goal, base))), remembered, g.concat([gates, candidate], 1)


@lowers("gru")
def gru(
    g: Builder,
    input: Value,
    weight: Value,
    bias: Value | None = None,
    h0: Value | None = None,
    *,
    activation: str,
    gate_activation: str,
    is_reverse: bool,
    origin_mode: bool,
) -> Value:
    size = weight.static(0)
    batch = _Batch(g, g.Add(input, bias).with_lod(input.lod) if bias else input, is_reverse)
    if gate_activation == "sigmoid" and activation in ("sigmoid", "tanh", "relu"):
        # ONNX has the origin mode. The other takes 1 - sigmoid(x) as its update gate, which is sigmoid(-x).
        signs = np.repeat(np.array([1 if origin_mode else -1, 1, 1], FLOAT32), size)
        recurrence = g.transpose(g.Mul(g.concat(_gru_matrices(g, weight), 1), signs), [1, 0])
        return batch.native(
            "GRU", np.diag(signs), recurrence, None, h0, activations=["Sigmoid", _ACTIVATIONS[activation]]
        )

    def cell(x: Value, h: Value) -> tuple[Value, ...]:
        return gru_unit(
            g, x, h, weight, activation=activation, gate_activation=gate_activation, origin_mode=origin_mode
        )[:1]

    return batch.looped(cell, batch.state(h0, size))[0]
