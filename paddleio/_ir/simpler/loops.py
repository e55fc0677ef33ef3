"""Scans and recurrent layers, as loops."""

from __future__ import annotations

from typing import Any

from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..primitives.value import BOOL, END, INT64, Node, Value
from .rules import simplifies

_USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


def _flipped(g: Builder, x: Value, backwards: int) -> Value:
    return g.slice(x, 0, -1, -END, -1).typed(x.shape) if backwards else x


@simplifies("Scan")
def scan(g: Builder, *operands: Value, node: Node) -> list[Value]:
    count, inner = len(operands) - node.attrs["num_scan_inputs"], node.attrs["body"]
    directions = node.attrs["scan_input_directions"]
    scanned = [_flipped(g, x, backwards) for x, backwards in zip(operands[count:], directions, strict=True)]
    with g.body() as body:
        index, going = g.parameter(INT64, ()), g.parameter(BOOL, ())
        body.inputs += inner.inputs[:count]
        for x, row in zip(scanned, inner.inputs[count:], strict=True):
            body.nodes.append(Node("Identity", [g.Gather(x, index)], [row], {}))
        body.nodes += inner.nodes
        body.outputs = [going, *inner.outputs]
    results = g.node("Loop", g.dim(scanned[0], 0), True, *operands[:count], body=body)
    stacked = zip(results[count:], node.attrs["scan_output_directions"], strict=True)
    return [*results[:count], *(_flipped(g, y, backwards) for y, backwards in stacked)]


class _Cell:
    """One direction of a layer. The gates lie in ONNX's order, and a step keeps a first axis of one element."""

    def __init__(self, g: Builder, node: Node, backwards: int) -> None:
        self.g, self.node, self.size, self.backwards = g, node, node.attrs["hidden_size"], backwards
        given: list[Any] = [*node.inputs, *[None] * 8][:8]
        x, weight, recurrence, bias, lengths, *rest = given
        h, c, peepholes = (each and g.slice(each, 0, backwards, backwards + 1) for each in rest)
        zeros, self.steps = g.full([1, g.dim(x, 1), self.size], 0, x.dtype), g.dim(x, 0)
        self.starts = [(state or zeros).typed([1, None, self.size]) for state in (h, c)[: 1 + (node.type == "LSTM")]]
        self.peepholes = g.split(peepholes, 3, 1) if peepholes else []
        biases = g.reshape(g.Gather(bias, backwards), [2, -1]) if bias else g.cast([0, 0], x.dtype)
        first, second = (g.Gather(biases, at) for at in range(2))
        first, self.bias = (first, second) if node.type == "GRU" else (g.Add(first, second), g.cast(0, x.dtype))
        self.recurrence, self.inside = g.transpose(g.Gather(recurrence, backwards), [1, 0]), None
        if lengths:  # with the padding cleared once, each step can blend by multiplying, which is cheaper
            inside = g.Less(g.unsqueeze(g.arange(self.steps), 1, 2), g.unsqueeze(g.cast(lengths, INT64), 1))
            x, self.inside = g.Where(inside, x, 0), _flipped(g, g.cast(inside, x.dtype), backwards)
        weight = g.transpose(g.Gather(weight, backwards), [1, 0])
        self.projected = g.Add(g.MatMul(_flipped(g, x, backwards), weight), first)
        usual = _USUAL_ACTIVATIONS[node.type]
        self.activations = node.attrs.get("activations", usual * 2)[backwards * len(usual) :]

    def _activated(self, at: int, x: Value) -> Value:
        return self.g.node(self.activations[at], x)[0]

    def _gru(self, x: Value, recurrent: Value, h: Value) -> Value:
        g, sizes = self.g, [2 * self.size, self.size]
        (gates, candidate), (more, remembered) = g.split(x, sizes, 2), g.split(recurrent, sizes, 2)
        update, reset = g.split(self._activated(0, g.Add(gates, more)), 2, 2)
        if self.node.attrs.get("linear_before_reset"):
            remembered = g.Mul(reset, remembered)
        else:
            again = g.Add(g.MatMul(g.Mul(reset, h), self.recurrence), self.bias)
            remembered = g.slice(again, 2, 2 * self.size)
        candidate = self._activated(1, g.Add(candidate, remembered))
        return g.Add(candidate, g.Mul(update, g.Sub(h, candidate)))

    def _lstm(self, total: Value, c: Value) -> list[Value]:
        g = self.g
        *gates, candidate = g.split(total, 4, 2)

        def gate(at: int, state: Value) -> Value:
            looking = g.Add(gates[at], g.Mul(state, self.peepholes[at])) if self.peepholes else gates[at]
            return self._activated(0, looking)

        c = g.Add(g.Mul(gate(2, c), c), g.Mul(gate(0, c), self._activated(1, candidate)))
        return [g.Mul(gate(1, c), self._activated(2, c)), c]

    def step(self, index: Value, *states: Value) -> list[Value]:
        """The next states, and the output. Past its length, a sequence keeps its states and gives zeros."""
        g, at = self.g, self.g.ints(index)
        x, recurrent = g.Gather(self.projected, at), g.Add(g.MatMul(states[0], self.recurrence), self.bias)
        if self.node.type == "LSTM":
            news = self._lstm(g.Add(x, recurrent), states[1])
        elif self.node.type == "GRU":
            news = [self._gru(x, recurrent, states[0])]
        else:
            news = [self._activated(0, g.Add(x, recurrent))]
        if not self.inside:
            return [*news, news[0]]
        inside = g.Gather(self.inside, at)
        news, beyond = [g.Mul(new, inside) for new in news], g.Sub(1, inside)
        return [*(g.Add(new, g.Mul(old, beyond)) for new, old in zip(news, states, strict=True)), news[0]]

    def run(self) -> list[Value]:
        *finals, y = repeat(self.g, self.steps, self.step, self.starts)
        return [_flipped(self.g, y, self.backwards), *finals]


@simplifies("RNN GRU LSTM")
def recurrent(g: Builder, *_: Value | None, node: Node) -> list[Value]:
    ways = [_Cell(g, node, way).run() for way in range(1 + (node.attrs.get("direction") == "bidirectional"))]
    return [g.concat(parts, int(at == 0)) for at, parts in enumerate(zip(*ways, strict=True))]
