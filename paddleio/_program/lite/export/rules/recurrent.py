"""`rnn` as a loop, where Lite's kernel will not do: it has no plain cells, and gets lengths and last states wrong."""

from __future__ import annotations

from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from ..signatures import Refusal
from .control import counting_to, new_array, renew, store
from .shorthands import FP32, INT64, computed, counted, part, size_of, take


def _pieces(r: Rewriter, x: str, count: int, size: int) -> list[str]:
    return [part(r, x, 1, at * size, (at + 1) * size) for at in range(count)]


def _linear(r: Rewriter, x: str, weight: str, bias: str) -> str:
    product = r.make("matmul_v2", x, weight, trans_y=True)
    return r.make("elementwise_add", product, bias) if bias else product


def _cell(r: Rewriter, mode: str, size: int, given: str, recurred: str, states: list[str]) -> list[str]:
    def add(x: str, y: str) -> str:
        return r.make("elementwise_add", x, y)

    def gated(gate: str, x: str) -> str:
        return r.make("elementwise_mul", r.make("sigmoid", gate), x)

    if mode == "LSTM":
        admit, keep, fresh, show = _pieces(r, add(given, recurred), 4, size)
        memory = add(gated(keep, states[1]), gated(admit, r.make("tanh", fresh)))
        return [gated(show, r.make("tanh", memory)), memory]
    if mode == "GRU":
        x, h = _pieces(r, given, 3, size), _pieces(r, recurred, 3, size)
        fresh = r.make("tanh", add(x[2], gated(add(x[0], h[0]), h[2])))
        return [add(fresh, gated(add(x[1], h[1]), r.make("elementwise_sub", states[0], fresh)))]
    return [r.make({"RNN_RELU": "relu", "RNN_TANH": "tanh"}[mode], add(given, recurred))]


def _item(r: Rewriter, x: str, index: str) -> str:
    return r.make("squeeze2", r.make("gather", x, index), rank=2, axes=[0])


def _direction(r: Rewriter, op: Op, x: str, live: str, weights: list[str], states: list[str]) -> str:
    """Runs over `x` from its first step, and updates `states`. `live` is 1 within a sequence and 0 beyond its end."""
    given, outputs = _linear(r, x, weights[0], weights[2]), new_array(r, FP32)
    renew(r, outputs)
    with counting_to(r, size_of(r, x, 0)) as step:
        recurred = _linear(r, states[0], weights[1], weights[3])
        new = _cell(r, op.attrs["mode"], op.attrs["hidden_size"], _item(r, given, step), recurred, states)
        output = new[0]
        if live:
            now = _item(r, live, step)
            new = [r.make("elementwise_mul", state, now) for state in new]
            output, ended = new[0], r.make("scale", now, scale=-1.0, bias=1.0)
            new = [
                r.make("elementwise_add", each, r.make("elementwise_mul", old, ended))
                for each, old in zip(new, states, strict=True)
            ]
        r.native(Op("write_to_array", {"X": [output], "I": [step]}, {"Out": [outputs]}))
        for source, target in zip(new, states, strict=True):
            store(r, source, target)
    return r.make("tensor_array_to_tensor", outputs, rank=3, use_stack=True)


@rule("lstm")
def _lstm(r: Rewriter, op: Op) -> str:
    for name in ("gate_activation", "cell_activation", "candidate_activation"):
        if op.attrs.get(name) == "identity":
            raise Refusal(f"{name}=identity")
    return computed(r, op)


@rule("rnn")
def _rnn(r: Rewriter, op: Op) -> str:
    lengths, wants_states = operand(op, "SequenceLength"), r.read.keys() & op.outputs["State"]
    if op.attrs["mode"] in ("LSTM", "GRU") and not lengths and not wants_states:
        take(op, "is_test", "dropout_prob")
        return computed(r, op)
    x, live, directions = operand(op, "Input"), "", 2 if op.attrs.get("is_bidirec") else 1
    cells, stored = op.attrs.get("num_layers", 1) * directions, op.inputs["WeightList"]
    if lengths:
        steps = counted(r, size_of(r, x, 0))
        steps, lengths = (
            r.make("reshape2", each, rank=3, shape=shape)
            for each, shape in ((steps, [-1, 1, 1]), (lengths, [1, -1, 1]))
        )
        live = r.cast(r.make("less_than", steps, r.cast(lengths, INT64)), FP32)
    finals, outputs = [], []
    for cell in range(cells):
        weights = [*stored[2 * cell : 2 * cell + 2], *(stored[2 * (cells + cell) :][:2] or ["", ""])]
        finals.append([_item(r, state, r.const([cell], INT64)) for state in op.inputs["PreState"]])
        if cell % directions:
            backwards = [each and r.make("flip", each, axis=[0]) for each in (x, live)]
            outputs.append(r.make("flip", _direction(r, op, backwards[0], backwards[1], weights, finals[-1]), axis=[0]))
        else:
            outputs = [_direction(r, op, x, live, weights, finals[-1])]
        if len(outputs) == directions:
            x = r.make("concat", outputs, axis=2)
    for name, states in zip(op.outputs["State"], zip(*finals, strict=True), strict=False):
        r.apply(Op("stack", {"X": list(states)}, {"Y": [name]}))
    return x
