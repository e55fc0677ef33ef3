"""Tensor arrays as plain tensors, since few runtimes take ONNX's sequences through a loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..builder import Builder
from ..flow import repeat
from ..rewriting import bodies
from ..value import END, INT64, Body, Dims, Node, Value

_READERS = ("SequenceAt", "ConcatFromSequence")


class _Packed(NamedTuple):
    """All elements end to end, and a row of sizes for each. A first one of size 1 keeps both from being empty."""

    values: Value
    sizes: Value


class _Packer:
    def __init__(self, g: Builder, shapes: dict[str, Dims], width: int) -> None:
        self.g, self._shapes, self._width = g, shapes, width
        self._packed: dict[str, _Packed] = {}

    def sweep(self, body: Body) -> None:
        g = self.g
        body.inputs = [part for value in body.inputs for part in self._declared(value)]
        pending, body.nodes = body.nodes, []
        with g.adding_to(body):
            for node in pending:
                g.origin = node.origin
                if "Sequence" in node.type or (node.type == "Identity" and node.outputs[0].sequence):
                    self._replace(node, body)
                    continue
                for attr in node.attrs.values():
                    if isinstance(attr, Body):
                        self.sweep(attr)
                node.inputs = [part for x in node.inputs for part in (x and self._packed.get(x.name)) or [x]]
                node.outputs = [part for value in node.outputs for part in self._declared(value)]
                body.nodes.append(node)
            body.outputs = [part for value in body.outputs for part in self._given_out(value)]

    def _declared(self, value: Value) -> Sequence[Value]:
        if not value.sequence:
            return [value]
        values = Value(self.g.fresh_name("values"), value.dtype, (None,))
        self._packed[value.name] = _Packed(values, Value(self.g.fresh_name("sizes"), INT64, (None, self._width)))
        return self._packed[value.name]

    def _given_out(self, value: Value) -> list[Value]:
        parts = self._packed.get(value.name)
        return [self.g.named(part, self.g.fresh_name("result")) for part in parts] if parts else [value]

    def _replace(self, node: Node, body: Body) -> None:
        (result,), operands = node.outputs, [x for x in node.inputs if x]
        if node.type in ("SequenceEmpty", "SequenceConstruct"):
            array = _Packed(self.g.const([0], result.dtype), self.g.const(np.ones((1, self._width), INT64)))
        else:
            array = self._packed[operands.pop(0).name]
        match node.type:
            case "SequenceConstruct":
                for x in operands:
                    array = self._inserted(array, x)
            case "SequenceInsert":
                array = self._inserted(array, *operands)
            case "SequenceErase":
                array = self._erased(array, *operands)
            case "SequenceLength":
                body.nodes.append(Node("Identity", [self._length(array)], [result], {}))
            case "SequenceAt":
                body.nodes.append(
                    Node("Identity", [self._item(array, operands[0], self._shapes[result.name])], [result], {})
                )
            case "ConcatFromSequence":
                body.nodes.append(Node("Identity", [self._joined(array, node)], [result], {}))
        if result.sequence:
            self._packed[result.name] = array

    def _length(self, array: _Packed) -> Value:
        return self.g.Sub(self.g.dim(array.sizes, 0), 1)

    def _row(self, array: _Packed, index: Value) -> Value:
        g, index = self.g, self.g.scalar(index, INT64)
        return g.Add(index, g.Where(g.Less(index, 0), g.dim(array.sizes, 0), 1))

    def _start(self, array: _Packed, row: Value) -> Value:
        return self.g.reduce("Sum", self.g.reduce("Prod", self.g.slice(array.sizes, 0, 0, row), [1]))

    def _inserted(self, array: _Packed, x: Value, index: Value | None = None) -> _Packed:
        g = self.g
        new = g.reshape(x, [-1]), g.unsqueeze(g.ints([g.shape(x), *[1] * (self._width - x.rank)]), 0)
        if index is None:
            return _Packed(*(g.Concat(old, part, axis=0) for old, part in zip(array, new, strict=True)))
        row = self._row(array, index)
        cuts = zip(array, new, (self._start(array, row), row), strict=True)
        return _Packed(*(g.Concat(g.slice(old, 0, 0, at), part, g.slice(old, 0, at), axis=0) for old, part, at in cuts))

    def _erased(self, array: _Packed, index: Value) -> _Packed:
        g, row = self.g, self._row(array, index)
        after = g.Add(row, 1)
        cuts = zip(array, (self._start(array, row), row), (self._start(array, after), after), strict=True)
        return _Packed(*(g.Concat(g.slice(old, 0, 0, at), g.slice(old, 0, to), axis=0) for old, at, to in cuts))

    def _sizes(self, array: _Packed, row: Value | int, dims: Dims) -> list[Value | int]:
        sizes = self.g.Gather(array.sizes, row)
        return [self.g.Gather(sizes, axis) if dim is None else dim for axis, dim in enumerate(dims)]

    def _item(self, array: _Packed, index: Value, dims: Dims) -> Value:
        g, row = self.g, self._row(array, index)
        flat = g.slice(array.values, 0, self._start(array, row), self._start(array, g.Add(row, 1)))
        return g.reshape(flat, self._sizes(array, row, dims), allowzero=True)

    def _joined(self, array: _Packed, node: Node) -> Value:
        g, dims = self.g, self._shapes[node.outputs[0].name]
        flat, axis = g.slice(array.values, 0, 1, END), node.attrs["axis"] % len(dims)
        if node.attrs.get("new_axis"):
            sizes = [self._length(array), *self._sizes(array, 1, (*dims[:axis], *dims[axis + 1 :]))]
            return g.move_axis(g.reshape(flat, sizes, allowzero=True), 0, axis)
        if axis == 0:
            rows = g.Sub(g.reduce("Sum", g.slice(array.sizes, 1, 0, 1)), 1)
            return g.reshape(flat, [rows, *self._sizes(array, 1, dims)[1:]], allowzero=True)

        def join_next(count: Value, joined: Value) -> list[Value]:
            return [g.Concat(joined, self._item(array, g.Add(count, 1), dims), axis=axis)]

        first = self._item(array, g.const(0), dims).typed(dims)
        return repeat(g, g.Sub(self._length(array), 1), join_next, [first])[0]


def _tensors(node: Node) -> Iterator[Value]:
    """Those that the node puts into a sequence or takes out of one."""
    if node.type in _READERS:
        yield node.outputs[0]
    elif node.type in ("SequenceInsert", "SequenceConstruct"):
        yield from (x for x in node.inputs[: 2 if node.type == "SequenceInsert" else None] if x and not x.sequence)


def pack_sequences(g: Builder) -> None:
    """They stay if one is an output of the model, or holds elements of unknown rank."""
    nodes = [node for body in bodies(g.main) for node in body.nodes]
    if not any("Sequence" in node.type for node in nodes) or any(value.sequence for value in g.main.outputs):
        return
    shapes = {x.name: x.shape for node in nodes for x in (*node.outputs, *node.inputs) if x and x.shape is not None}
    ranks = [len(shapes[x.name]) if x.name in shapes else -1 for node in nodes for x in _tensors(node)]
    if -1 not in ranks:
        _Packer(g, shapes, max([1, *ranks])).sweep(g.main)
