"""Images in ONNX Runtime's blocked layout. One that is declared [N, C, H, W] lies as [N, C / block, H, W, block]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._ir.primitives.shorthands import TensorOps
from ...._ir.primitives.value import Dims, Value
from ..matching import Tuner

DOMAIN = "com.microsoft.nchwc:"
_LANES = 4  # ReorderInput takes a multiple of this many channels


class Extent(NamedTuple):
    """A size that only the run decides: (the size called `origin` + offset) // divisor."""

    origin: str
    offset: int = 0
    divisor: int = 1


Size = int | Extent


def slid(size: Size, margin: int, stride: int) -> Size:
    """What is left of `size` after a window that is `margin` wider than its padding."""
    if isinstance(size, int):
        return int((size - margin) / stride) + 1  # towards zero, as in Paddle and the runtime
    return Extent(size.origin, size.offset + (stride - margin) * size.divisor, size.divisor * stride)


def sizes_of(x: Value) -> tuple[Size, ...]:
    return tuple(Extent(f"{x.name}.{axis}") if x.dims[axis] is None else x.static(axis) for axis in (0, 2, 3))


class Twin(NamedTuple):
    """The blocked form of an image. Nothing uses the channels that fill its last block: they are finite if it is."""

    value: Value
    sizes: tuple[Size, ...]  # batch, height and width


class Blocker(Tuner):
    """Each rule gives the plain form of a twin that it made. Plain forms that nothing reads are pruned afterwards."""

    def __init__(self, g: TensorOps, block: int) -> None:
        super().__init__(g)
        self.block = block
        self.twins: dict[str, Twin] = {}
        self._is_single: dict[Size, Value] = {}

    def filled(self, channels: int) -> int:
        return -(-channels // self.block) * self.block

    def add(self, op_type: str, inputs: Sequence[Any], shape: Dims, **attrs: Any) -> Value:
        return self.own(DOMAIN + op_type, inputs, shape, **attrs)

    def twin(self, x: Value | None) -> Twin | None:
        return self.twins.get(x.name) if x else None

    def blocked(self, x: Value) -> Twin:
        """The twin of an image, made now if it has none."""
        if x.name not in self.twins:
            channels, source = np.arange(x.static(1)), x
            if missing := -len(channels) % _LANES:
                source = self.g.Gather(x, np.pad(channels, (0, missing), "edge"), axis=1)
            self._keep(x, Twin(self.add("ReorderInput", [source], self.shape_for(x)), sizes_of(x)))
        return self.twins[x.name]

    def shape_for(self, x: Value) -> Dims:
        return (x.dims[0], self.filled(x.static(1)), *x.dims[2:])

    def plain(self, value: Value, like: Value, sizes: tuple[Size, ...] | None = None) -> Value:
        """The image that the blocked `value` stands for."""
        result = self.add("ReorderOutput", [value], like.dims, channels=like.static(1))
        self._keep(result, Twin(value.typed(self.shape_for(like)), sizes or sizes_of(like)))
        return result

    def spread(self, twin: Twin) -> Value:
        """With the five axes that it really has, so that it broadcasts."""
        return self.g.Reshape(twin.value, [0, twin.value.static(1) // self.block, 0, 0, self.block])

    def gathered(self, spread: Value) -> Value:
        return self.g.Reshape(spread, [0, spread.static(1) * self.block, 0, 0])

    def is_single(self, twin: Twin) -> Value:
        """Whether its batch is one image."""
        if (batch := twin.sizes[0]) not in self._is_single:
            self._is_single[batch] = self.g.Equal(self.g.Shape(twin.value, end=1), 1)
        return self._is_single[batch]

    def _keep(self, x: Value, twin: Twin) -> None:
        """The runtime adds a residual in place only if it is told that two shapes are the same."""
        self.twins[x.name] = twin
        batch, height, width = (size if isinstance(size, int) else str(tuple(size)) for size in twin.sizes)
        self.g.main.symbolic_shapes[twin.value.name] = (batch, twin.value.static(1), height, width)
