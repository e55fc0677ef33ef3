"""Turning a finished float32 graph into one that stores and computes in float16 wherever that is safe."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._dtypes import VarType
from ..._ir.primitives.emitter import Emitter
from ..._ir.primitives.rewriting import bodies, inner_bodies
from ..._ir.primitives.value import FLOAT32, Body, Node, Value
from .choosing import Choice, data_slots

FLOAT16 = np.dtype(np.float16)


def halve(main: Body, opset: int) -> None:
    """Inputs and outputs keep their types. Sub-graphs compute in float32, from weights that are stored in float16."""
    _Halver(main, opset).run()


class _Halver:
    def __init__(self, main: Body, opset: int) -> None:
        self._main, self._choice = main, Choice(main)
        values = [x for body in bodies(main) for node in body.nodes for x in (*node.inputs, *node.outputs) if x]
        self._g = Emitter(opset, (value.name for value in (*main.inputs, *values)))
        self._halves: dict[str, Value] = {}  # the float16 form of a value
        self._lacking: set[str] = set()  # the values that as yet have only that form
        self._widened: dict[str, Value] = {}

    def run(self) -> None:
        pending, self._main.nodes = self._main.nodes, []
        for node in pending:
            if node in self._choice.nodes:
                self._narrow(node)
            elif node.type in ("Shape", "Size") and (x := node.inputs[0]) and x.name in self._lacking:
                node.inputs = [self._halves[x.name]]
            else:
                inner = [each for body in inner_bodies(node) for each in bodies(body)]
                for reader in (node, *(each for body in inner for each in body.nodes)):
                    reader.inputs = [x and self._wide(x) for x in reader.inputs]
            self._main.nodes.append(node)
        for value in self._main.outputs:
            self._wide(value)

    def _narrow(self, node: Node) -> None:
        slots = data_slots(node)
        node.inputs = [x and (self._half(x) if at in slots else self._wide(x)) for at, x in enumerate(node.inputs)]
        for at, y in enumerate(node.outputs):
            if y.dtype == FLOAT32:
                node.outputs[at] = self._halves[y.name] = self._renamed(y)
                self._lacking.add(y.name)

    def _renamed(self, x: Value) -> Value:
        return replace(x, name=self._g.fresh_name(f"{x.name}.half"), dtype=FLOAT16)

    def _cast(self, x: Value, y: Value) -> None:
        self._main.nodes.append(Node("Cast", [x], [y], {"to": y.dtype}))

    def _half(self, x: Value) -> Value:
        if x.name not in self._halves:
            if x.entry:
                self._halves[x.name] = replace(x, dtype=FLOAT16, entry=x.entry.converted(VarType.FP16))
                if x.name not in self._choice.weights:  # other nodes may read it as it is
                    self._halves[x.name].name = self._g.fresh_name(f"{x.name}.half")
            else:
                self._halves[x.name] = self._renamed(x)
                self._cast(x, self._halves[x.name])
        return self._halves[x.name]

    def _wide(self, x: Value) -> Value:
        if x.name in self._lacking:
            self._lacking.remove(x.name)
            self._cast(self._halves[x.name], x)
        elif x.name in self._choice.weights:
            if x.name not in self._widened:
                self._widened[x.name] = Value(self._g.fresh_name(f"{x.name}.wide"), FLOAT32, x.shape)
                self._cast(self._half(x), self._widened[x.name])
            return self._widened[x.name]
        return x
