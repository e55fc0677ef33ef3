"""Weights in the layout of the blocked convolutions."""

from __future__ import annotations

import math
from abc import abstractmethod

import numpy as np

from .... import _core
from ...._dtypes import Array, Shape, VarType
from ...._ir.primitives.value import FLOAT32, Value
from ...._tensor.entry import DecodedEntry

_LINE = 16  # floats in a cache line


class LaidOut(DecodedEntry):
    @abstractmethod
    def lay_out(self, target: Array) -> None:
        """Fill the flat `target` with all the elements."""

    def read(self, name: str, code: VarType | None = None, first: int = 0, shape: Shape | None = None) -> Array:
        """The kernels load a cache line at a time, straight from this array."""
        size = math.prod(shape := self.shape if shape is None else shape)
        room = _core.empty((size + _LINE,), FLOAT32)
        start = -(room.ctypes.data // room.itemsize) % _LINE
        self.decode(target := room[start : start + size], first)
        return target.reshape(shape).astype(FLOAT32 if code is None else code.dtype, copy=False)

    def decode(self, target: Array, first: int) -> None:
        if target.size == self.size:
            self.lay_out(target)
        else:
            target[...] = self.read("").ravel()[first : first + target.size]


class Filter(LaidOut):
    """A weight [O, I, H, W], filled up and laid out as [O / outputs, I / inputs, H, W, inputs, outputs].

    Further inputs weigh nothing. Further outputs repeat the last, since zeros would make NaN of an infinite pixel.
    """

    def __init__(self, weight: Value, inputs: int, outputs: int) -> None:
        self._weight, self._blocks = weight, (outputs, inputs)
        filled = (-(-weight.static(axis) // block) * block for axis, block in enumerate(self._blocks))
        super().__init__(VarType.FP32, (*filled, weight.static(2), weight.static(3)))

    def lay_out(self, target: Array) -> None:
        weight, (outputs, inputs) = np.asarray(self._weight.const), self._blocks
        if weight.shape != self.shape:
            given, weight = weight, np.zeros(self.shape, FLOAT32)
            weight[: len(given), : given.shape[1]] = given
            weight[len(given) :] = weight[len(given) - 1]
        blocks = weight.reshape(len(weight) // outputs, outputs, -1, inputs, *weight.shape[2:])
        laid = blocks.transpose(0, 2, 4, 5, 3, 1)
        target.reshape(laid.shape)[...] = laid
