"""Tensor arrays as plain tensors, since few runtimes take ONNX's sequences through a loop."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._ir.lowering.builder import Builder
from ..._ir.lowering.flow import repeat
from ..._ir.primitives.rewriting import bodies, inner_bodies
from ..._ir.primitives.value import INT64, Body, Dims, DType, Node, Value

_READERS = ("SequenceAt", "ConcatFromSequence")
_LEAST_WIDTH = 2  # of the table of sizes: OpenVINO leaves rows unset when it joins a single column


class _Packed(NamedTuple):
    """All elements end to end, and a row of sizes for each. A first one of size 1 keeps both from being empty.

    A spare value may follow the last element.
    """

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
        makers = {node.outputs[0].name: node for node in pending}
        with g.adding_to(body):
            for node in pending:
                g.origin = node.origin
                if "Sequence" in node.type or (node.type == "Identity" and node.outputs[0].sequence):
                    self._replace(node, body)
                    continue
                if (node.type, node.origin) == ("If", "write_to_array"):
                    self._replace_write(node, makers)
                    continue
                for inner in inner_bodies(node):
                    self.sweep(inner)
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
            array = self._blank(result.dtype)
        else:
            array = self._packed[operands.pop(0).name]
        match node.type:
            case "SequenceLength":
                found = self._length(array)
            case "SequenceAt":
                found = self._item(array, operands[0], self._shapes[result.name])
            case "ConcatFromSequence":
                found = self._joined(array, node)
            case _:
                self._packed[result.name] = functools.reduce(self._appended, operands, array)
                return
        body.nodes.append(Node("Identity", [found], [result], {}))

    def _replace_write(self, node: Node, makers: dict[str, Node]) -> None:
        """A write is an If that appends when the index equals the length. OpenVINO gets the sizes of that wrong."""
        array, x = node.attrs["then_branch"].nodes[0].inputs
        (appends,) = filter(None, node.inputs)
        index, _ = filter(None, makers[appends.name].inputs)
        self._packed[node.outputs[0].name] = self._stored(self._packed[array.name], x, index)

    def _blank(self, dtype: DType) -> _Packed:
        return _Packed(self.g.const([0], dtype), self.g.const(np.ones((1, self._width), INT64)))

    def _length(self, array: _Packed) -> Value:
        return self.g.Sub(self.g.dim(array.sizes, 0), 1)

    def _row(self, array: _Packed, index: Value) -> Value:
        g, index = self.g, self.g.scalar(index, INT64)
        return g.Add(index, g.Where(g.Less(index, 0), g.dim(array.sizes, 0), 1))

    def _start(self, array: _Packed, row: Value) -> Value:
        return self.g.reduce("Sum", self.g.reduce("Prod", self.g.slice(array.sizes, 0, 0, row), [1]))

    def _packed_alone(self, x: Value) -> _Packed:
        g = self.g
        return _Packed(g.reshape(x, [-1]), g.unsqueeze(g.ints([g.shape(x), *[1] * (self._width - x.rank)]), 0))

    def _appended(self, array: _Packed, x: Value) -> _Packed:
        return self._stored(array, x, self._length(array))

    def _stored(self, array: _Packed, x: Value, index: Value) -> _Packed:
        """`x` replaces an element, or fills the array up to its place.

        OpenVINO lets a value of a loop change its size only if it sees that it must, so both parts plainly have two
        rows or more, which an empty array has not.
        """
        g, new, row = self.g, self._packed_alone(x), self.g.Add(index, 1)
        gaps, after, end = g.Max(g.Sub(index, self._length(array)), 0), g.Add(row, 1), g.dim(array.sizes, 0)

        def spliced(old: Value, part: Value, places: Iterable[Value], first: Value) -> list[Value]:
            start, resume, stop = places
            filling = g.Tile(part, g.ints([gaps, *[1] * (part.rank - 1)]))
            return [first, g.slice(old, 0, 1, start), filling, part, g.slice(old, 0, resume, stop)]

        blank = self._blank(x.dtype)
        values = spliced(array.values, new.values, (self._start(array, at) for at in (row, after, end)), blank.values)
        sizes = spliced(array.sizes, new.sizes, (row, after, end), blank.sizes)
        return _Packed(g.Concat(*values, blank.values, axis=0), g.Concat(*sizes, axis=0))

    def _sizes(self, array: _Packed, row: Value | int, dims: Dims) -> list[Value | int]:
        sizes = self.g.Gather(array.sizes, row)
        return [self.g.Gather(sizes, axis) if dim is None else dim for axis, dim in enumerate(dims)]

    def _item(self, array: _Packed, index: Value, dims: Dims) -> Value:
        g, row = self.g, self._row(array, index)
        flat = g.slice(array.values, 0, self._start(array, row), self._start(array, g.Add(row, 1)))
        return g.reshape(flat, self._sizes(array, row, dims), allowzero=True)

    def _joined(self, array: _Packed, node: Node) -> Value:
        g, dims = self.g, self._shapes[node.outputs[0].name]
        flat = g.slice(array.values, 0, 1, self._start(array, g.dim(array.sizes, 0)))
        axis = node.attrs["axis"] % len(dims)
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


def pack_sequences(g: Builder) -> bool:
    """Returns whether it did. They stay if one is an output of the model, or holds elements of unknown rank."""
    nodes = [node for body in bodies(g.main) for node in body.nodes]
    if not any("Sequence" in node.type for node in nodes) or any(value.sequence for value in g.main.outputs):
        return False
    shapes = {x.name: x.shape for node in nodes for x in (*node.outputs, *node.inputs) if x and x.shape is not None}
    ranks = [len(shapes[x.name]) if x.name in shapes else -1 for node in nodes for x in _tensors(node)]
    if -1 not in ranks:
        _Packer(g, shapes, max([_LEAST_WIDTH, *ranks])).sweep(g.main)
    return -1 not in ranks
