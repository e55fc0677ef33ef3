"""Which nodes compute in float16, and which weights are stored so.

Layers do, unless a weight or a value would leave float16's range, and so do the simple operators between two such
layers. Everything else stays float32: what prepares the inputs, sums and normalisations, arithmetic on sizes and masks,
and what turns the last layers' results into probabilities and boxes.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from itertools import accumulate, filterfalse

import numpy as np

from ..._ir.primitives.rewriting import bodies
from ..._ir.primitives.value import FLOAT32, Body, Node, Value
from .magnitudes import GATES, MOVES, PRODUCTS, RECURRENT, Magnitudes, rounding_error

_BETWEEN_LAYERS = {
    *MOVES,
    *GATES,
    *"Add BatchNormalization Clip Div Gelu HardSwish LeakyRelu Max Min Mul PRelu Relu Sub Sum".split(),
} - {"Softmax"}
_REARRANGING = ("Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
_LEAST_EMBEDDING = 8  # narrower tables are those of anchors and boxes
_LEAST_STORED = 256  # elements that are worth a Cast
_FIRST_SHARE, _MOST_FIRST_WEIGHTS = 0.02, 32_768
_HARMLESS_ERROR = 2.0**-10  # twice the most that a number in float16's normal range suffers


def data_slots(node: Node) -> list[int]:
    """The inputs that share the type of the result. Resize's scales stay float32."""
    inputs = node.inputs[:1] if node.type == "Resize" else node.inputs
    return [at for at, x in enumerate(inputs) if x and x.dtype == FLOAT32]


def _data(node: Node) -> list[Value]:
    return [x for at in data_slots(node) if (x := node.inputs[at])]


def _has_ordinary_statistics(node: Node) -> bool:
    """Whether a batch norm neither meets extreme values nor magnifies their rounding errors."""
    mean, variance = (x.const for x in _data(node)[3:])
    if mean is None or variance is None:
        return False
    spread = np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    return bool(np.all((spread > 1e-3) & (spread < 250) & (np.abs(mean) < 16 * spread)))


class Choice:
    def __init__(self, main: Body) -> None:
        self._main = main
        self._sources: dict[str, Value] = {}  # for a rearranged constant, that constant
        self._learnt: set[str] = set()  # the values that come from a layer
        self._layers: dict[Node, list[Value]] = {}  # with their weights
        self._constants: dict[str, Value] = {}
        self._survives = functools.cache(lambda name: rounding_error(self._constants[name]) <= _HARMLESS_ERROR)
        for body in bodies(main):
            for node in body.nodes:
                self._trace(node)
        self._magnitudes = Magnitudes(main, self._constant)
        exact = self._first_layers() | self._leading_to(node for node in main.nodes if self._magnitudes.magnifies(node))
        self.weights = self._stored_in_float16(exact)  # even for the nodes that compute in float32
        norms = (node for node in main.nodes if node.type == "BatchNormalization")
        self.nodes = self._suitable(exact | self._leading_to(filterfalse(_has_ordinary_statistics, norms)))
        self._keep_what_feeds_float32()

    def _constant(self, x: Value) -> Value | None:
        return x if x.entry else self._sources.get(x.name)

    def _trace(self, node: Node) -> None:
        data = _data(node)
        constants = [constant for x in data if (constant := self._constant(x))]
        if node.type in _REARRANGING and constants:
            self._sources[node.outputs[0].name] = constants[0]
        elif self._is_layer(node, data, constants):
            self._layers[node] = constants
        self._constants.update((x.name, x) for x in data if x.entry)
        if node in self._layers or any(x.name in self._learnt for x in data):
            self._learnt.update(y.name for y in node.outputs)

    def _is_layer(self, node: Node, data: list[Value], constants: list[Value]) -> bool:
        if node.type == "Gather":
            return bool(constants) and constants[0].rank == 2 and constants[0].static(1) >= _LEAST_EMBEDDING
        if node.type in PRODUCTS and data:
            return bool(constants) or node.type.startswith("Conv") or all(x.name in self._learnt for x in data)
        return node.type in RECURRENT and bool(data)

    def _first_layers(self) -> set[Node]:
        """Their rounding errors pass through all the others, and they weigh next to nothing."""
        sizes = {node: sum(x.size or 0 for x in weights) for node, weights in self._layers.items()}
        allowed = min(sum(sizes.values()) * _FIRST_SHARE, _MOST_FIRST_WEIGHTS)
        return {node for node, total in zip(sizes, accumulate(sizes.values()), strict=True) if 0 < total <= allowed}

    def _leading_to(self, nodes: Iterable[Node]) -> set[Node]:
        """These nodes, and those before them as far back as a layer."""
        found = set(nodes)
        needed = {x.name for node in found for x in _data(node)}
        for node in reversed(self._main.nodes):
            if any(y.name in needed for y in node.outputs):
                found.add(node)
                needed.update(x.name for x in _data(node) if node not in self._layers)
        return found

    def _stored_in_float16(self, exact: set[Node]) -> set[str]:
        """The weights of layers, and any constant that loses nothing, as quantised weights do."""
        weights = {x.name for each in self._layers.values() for x in each}
        weights -= {x.name for node in exact for x in self._layers.get(node, ())}
        return {
            name
            for name, x in self._constants.items()
            if (x.size or 0) >= _LEAST_STORED and (self._survives(name) if name in weights else not rounding_error(x))
        }

    def _suitable(self, excluded: set[Node]) -> set[Node]:
        found: set[Node] = set()
        halves: set[str] = set()
        for node in self._main.nodes:
            data = _data(node)
            computed = [x for x in data if not self._constant(x)]
            if node in self._layers:
                suits = node.type not in RECURRENT  # their rounding errors add up from step to step
            else:
                suits = node.type in _BETWEEN_LAYERS and bool(computed) and all(x.name in halves for x in computed)
                suits = suits and (node.type != "Div" or data[1] not in computed)
            if (
                suits
                and node not in excluded
                and all(map(self._magnitudes.fits, (*computed, node.outputs[0])))
                and all(self._survives(constant.name) for x in data if (constant := self._constant(x)))
            ):
                found.add(node)
                halves.update(y.name for y in node.outputs)
        return found

    def _keep_what_feeds_float32(self) -> None:
        """The Cast has to be somewhere, and directly after a layer it costs the least precision."""
        main, *inner = bodies(self._main)
        wide = {value.name for value in main.outputs}
        wide.update(x.name for body in inner for node in body.nodes for x in node.inputs if x)
        for node in reversed(main.nodes):
            if node not in self._layers and any(y.name in wide for y in node.outputs):
                self.nodes.discard(node)
            if node not in self.nodes and node.type not in ("Shape", "Size"):
                wide.update(x.name for x in node.inputs if x)
