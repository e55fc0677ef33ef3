"""Wide 3x3 convolutions with half the products: Winograd's F(4, 3) down the columns, a plain filter along the rows.

Each band of four rows comes from six mixtures of the rows around it, and each mixture has a 1x3 filter of its own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._dtypes import Array, VarType
from ...._ir.lowering.builder import Builder
from ...._ir.primitives.value import FLOAT32, Node, Value
from ..matching import conv_of
from .filters import Filter, LaidOut
from .layout import Blocker, Size, Twin

_ROWS, _TAPS, _MIXTURES = 4, 3, 6
_POINTS = (0, 1, -1, 0.5, -2)  # and infinity; these round least
_AT_ONE = _POINTS.index(1)  # the mixture that every row takes in full
# Below these, the passes that mix and unmix cost more than the products that they save.
_MIN_CHANNELS, _MIN_HEIGHT = 128, 12
_USUAL_HEIGHT = 224  # of an input that does not say


def _powers(count: int) -> Array:
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


class _MixedFilters(LaidOut):
    """A weight [O, I, 3, 3] as the groups of one convolution: [6 * O, I, 1, 3]."""

    def __init__(self, weight: Value, block: int) -> None:
        self._plain, self._row = Filter(weight, block, block), _TAPS * block * block
        super().__init__(VarType.FP32, (_MIXTURES * weight.static(0), weight.static(1), 1, _TAPS))

    def lay_out(self, target: Array) -> None:
        rows, mixed = self._plain.read("").reshape(-1, _TAPS, self._row), target.reshape(_MIXTURES, -1, self._row)
        np.matmul(_powers(_TAPS).astype(FLOAT32), rows, out=mixed.swapaxes(0, 1))


class _Unmixing(NamedTuple):
    """The shapes and places that lead from the six products to an image."""

    flat: Value
    rows: Value
    places: Value
    image: Value


def _unmixing(m: Blocker, x: Value, channels: int) -> _Unmixing:
    g, blocks = m.g, channels // m.block
    height, width = g.Shape(x, start=2, end=3), g.Shape(x, start=3)
    bands = g.Div(g.Add(height, _ROWS - 1), _ROWS)
    count = g.Mul(bands, _ROWS * blocks)
    # The first row of every band comes first, and the last band may reach past the image.
    places = g.Transpose(g.Reshape(g.arange(count), [_ROWS, blocks, -1]), perm=[1, 2, 0])
    return _Unmixing(
        g.ints([0, _MIXTURES, g.Mul(g.Mul(bands, channels), width)]),
        g.ints([0, count, g.Mul(width, m.block)]),
        g.slice(g.Reshape(places, [blocks, -1]), 1, 0, height),
        g.ints([0, channels, height, width]),
    )


def _is_wide(node: Node, block: int) -> bool:
    weight = node.inputs[1] if node.type == "Conv" else None
    if not weight or not weight.entry or weight.dims[2:] != (_TAPS, _TAPS):
        return False
    return all(channels >= _MIN_CHANNELS and channels % block == 0 for channels in weight.entry.shape[:2])


def _wide_convolutions(g: Builder, block: int) -> dict[Node, int]:
    """Each with the height that the program declares for its image, or -1."""
    images = {node: x.name for node in g.main.nodes if _is_wide(node, block) and (x := node.inputs[0])}
    if not images:
        return {}
    declared = {g.successor(value.name): g.graph.main.vars.get(name) for name, value in g.results().items()}
    heights = {name: var.shape[2] for name, var in declared.items() if var and var.shape and len(var.shape) == 4}
    return {node: heights.get(image, -1) for node, image in images.items()}


def _input_height(g: Builder) -> int:
    """What the first image among the inputs declares."""
    shapes = (var.shape for name in g.graph.inputs if (var := g.graph.main.vars.get(name)))
    return next((shape[2] for shape in shapes if shape and len(shape) == 4 and shape[2] > 0), _USUAL_HEIGHT)


def _likely_height(height: Size, declared: int, of_input: int) -> int:
    """Any height gives the right result, so a guess will do."""
    if isinstance(height, int):
        return height
    return declared if declared > 0 else (of_input + height.offset) // height.divisor


class InBands:
    """The rule. Layers of one size share what they can."""

    def __init__(self, g: Builder, block: int) -> None:
        self._wide, self._input_height = _wide_convolutions(g, block), _input_height(g)
        self._mixers: dict[int, list[Value]] = {}
        self._unmixings: dict[tuple[Size, ...], _Unmixing] = {}

    def __call__(self, m: Blocker, node: Node) -> Value | None:
        conv = conv_of(node) if node in self._wide else None
        if not conv or (conv.strides, conv.pads) != ([1, 1], [1] * 4):
            return None
        image = m.blocked(conv.x)
        if _likely_height(image.sizes[1], self._wide[node], self._input_height) < _MIN_HEIGHT:
            return None
        filters = _MixedFilters(m.g.const(conv.weight), m.block)
        biases = np.zeros((_MIXTURES, len(conv.bias)), FLOAT32)
        biases[_AT_ONE] = conv.bias
        operands = [self._mixed(m, image.value), m.g.weight("filters", filters), biases.ravel()]
        products = m.add("Conv", operands, (None, biases.size, None, None), group=_MIXTURES, pads=[0, 1, 0, 1])
        return m.plain(self._unmixed(m, products, image), node.outputs[0], image.sizes)

    def _mixed(self, m: Blocker, x: Value) -> Value:
        """[batch, 6 * channels, bands, width]"""
        if (channels := x.static(1)) not in self._mixers:
            mixing = np.linalg.inv(_powers(_MIXTURES)).T
            weights = (m.g.const(np.tile(shares[:, None], (channels, 1, 1, 1)), FLOAT32) for shares in mixing)
            self._mixers[channels] = [m.g.weight("mixer", Filter(weight, 1, m.block)) for weight in weights]
        shape, attrs = (None, channels, None, None), {"strides": [_ROWS, 1], "pads": [1, 0, _ROWS, 0]}
        mixtures = [m.add("Conv", [x, mixer], shape, group=channels, **attrs) for mixer in self._mixers[channels]]
        return m.g.concat(mixtures, 1)

    def _unmixed(self, m: Blocker, products: Value, source: Twin) -> Value:
        g, channels = m.g, products.static(1) // _MIXTURES
        if (key := (channels, *source.sizes[1:])) not in self._unmixings:
            self._unmixings[key] = _unmixing(m, source.value, channels)
        flat, rows, places, image = self._unmixings[key]
        unmixed = g.MatMul(_powers(_ROWS).T.astype(FLOAT32), g.Reshape(products, flat))
        return g.Reshape(g.Gather(g.Reshape(unmixed, rows), places, axis=1), image)
