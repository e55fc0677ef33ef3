"""The values and nodes of an ONNX graph under construction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..._dtypes import Array
from ..._errors import LodNeededError as LodNeededError
from ..._errors import ShapeNeededError as ShapeNeededError
from ..._tensor.entry import Entry

DType: TypeAlias = np.dtype[Any]
Dims: TypeAlias = tuple[int | None, ...]  # None is a size that only the run decides
Operand: TypeAlias = "Value | Array | np.generic | float | Sequence[float]"
Ints: TypeAlias = "Value | Sequence[int | Value]"

BOOL, INT32, INT64 = np.dtype(bool), np.dtype(np.int32), np.dtype(np.int64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
END = 2**63 - 1  # of a slice
MAX_TRACKED = 64  # elements of an integer vector that may be a shape


@dataclass(slots=True, eq=False)
class Value:
    """A tensor, or a sequence of tensors of this dtype and shape. What it says holds for every run."""

    name: str
    dtype: DType
    shape: Dims | None  # None if even the rank is unknown
    entry: Entry | None = None  # the elements of a weight or a constant
    partial: Array | None = None  # an object array of integers and Nones
    lod: tuple[Value, ...] = ()  # int64 offsets for each level
    sequence: bool = False
    empty: bool = False  # a sequence with no element, which therefore fits any shape
    parts: tuple[Value, Value | None] | None = None  # what a complex value was made of; None stands for zeros

    @property
    def dims(self) -> Dims:
        if self.shape is None:
            raise ShapeNeededError("an operand of unknown rank (input_shapes may settle it)")
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> int | None:
        return None if self.shape is None else product(self.shape)

    @property
    def const(self) -> Array | None:
        """The elements, not to be written to, if it is a weight or a constant. This may read the weight."""
        if self.entry is None:
            return None
        view = self.entry.view()
        return self.entry.read(self.name) if view is None else view

    @property
    def items(self) -> list[Any] | None:
        """The elements of a short tensor, flat, with None for each unknown one. None if its length is unknown."""
        size = self.size
        if size is None or size > MAX_TRACKED or self.sequence:
            return None
        known = self.const if self.partial is None else self.partial
        return [None] * size if known is None else list(known.ravel().tolist())

    def axis(self, axis: int) -> int:
        """`axis` counted from the front."""
        if not -self.rank <= axis < max(self.rank, 1):
            if (axis, self.rank) == (-1, 0):
                return 0
            raise ValueError(f"axis {axis} lies outside a tensor of rank {self.rank}")
        return axis + self.rank if axis < 0 else axis

    def static(self, axis: int) -> int:
        """A size that the lowering cannot do without."""
        size = self.dims[axis]
        if size is None:
            raise ShapeNeededError(f"an operand whose axis {axis} has no fixed size (input_shapes may settle it)")
        return size

    def offsets(self, level: int = -1) -> Value:
        if not self.lod:
            raise LodNeededError("an operand without LoD (give the input as a DenseTensor with its lod)")
        return self.lod[level]

    def with_lod(self, lod: Sequence[Value]) -> Value:
        (result := self.copy()).lod = tuple(lod)
        return result

    def typed(self, shape: Sequence[int | None] | None, dtype: Any = None) -> Value:
        """The same value, with what the rules could not work out."""
        result = self.copy()
        result.shape = None if shape is None else tuple(shape)
        result.dtype = self.dtype if dtype is None else np.dtype(dtype)
        return result

    def copy(self) -> Value:
        """`dataclasses.replace` takes five times as long."""
        fields = self.entry, self.partial, self.lod, self.sequence, self.empty, self.parts
        return Value(self.name, self.dtype, self.shape, *fields)


@dataclass(slots=True, eq=False)
class Node:
    """One of ONNX's operators."""

    type: str
    inputs: list[Value | None]
    outputs: list[Value]
    attrs: dict[str, Any]
    origin: str = ""  # the type of the Paddle operator that it is part of


@dataclass(eq=False, repr=False)
class Body:
    """The main graph, or that of an If, a Loop or a Scan."""

    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    symbolic_shapes: dict[str, tuple[int | str, ...]] = field(default_factory=dict)  # of some float32 values


def product(dims: Sequence[int | None]) -> int | None:
    total = 1
    for dim in dims:
        if dim is None:
            return None
        total *= dim
    return total


def common_shape(*shapes: Dims | None) -> Dims | None:
    """What is true of a value that may have any of these shapes."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) != 1:
        return None
    return tuple(dims[0] if len(set(dims)) == 1 else None for dims in zip(*known, strict=True))
