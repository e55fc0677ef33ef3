"""The values of a JSON program, and what the operators that they are translated to tell of their contents."""

from __future__ import annotations

import array
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._dtypes import FLOATS, HALVES, Shape, VarType
from ...._ir.graph import Block, Op
from ...._ir.literals import LIST_OF, exact_number, listed_elements
from ...._ir.rewriting import Declined

PART_TYPES: dict[VarType | None, VarType] = {VarType.COMPLEX64: VarType.FP32, VarType.COMPLEX128: VarType.FP64}
_MOST_FILLED = 16  # elements of a `fill_constant` that may become an attribute


class Value:
    """A tensor, a tensor array, or a vector of them."""

    name = ""
    persistable = False
    home: Block | None = None  # where it is declared
    items: list[Value] | None = None  # of a vector
    last_reader: Any = None  # a `Node`
    changes = 0  # of a root: how many operators change it in place
    producer: Op | None = None
    operands: Sequence[Value] = ()  # of its producer
    is_natural = False  # it never changes, and no element is negative

    def __init__(self, data_type: VarType | None, shape: Shape | None, kind: VarType = VarType.DENSE_TENSOR) -> None:
        self.data_type, self.shape, self.kind = data_type, shape, kind
        self.root = self  # for the result of an in-place operator, the value whose memory it shares
        self.latest = self  # of a root: the value that holds its contents, as far as translation has come

    @property
    def is_final(self) -> bool:
        """Whether nothing changes it once it is made."""
        return self.root.changes == (0 if self is self.root else 1)

    @property
    def is_read(self) -> bool:
        return any(value.root.last_reader for value in [self, *(self.items or ())])

    @property
    def dims(self) -> Shape:
        if self.shape is None:
            raise ValueError("an operand is not a tensor")
        return self.shape

    def current(self) -> Value:
        return self.root.latest if self.items is None else vector([item.root.latest for item in self.items])

    def _sources(self, op_type: str) -> Sequence[Value]:
        """The operands of its producer, if that has this type, and neither it nor they change afterwards."""
        is_made_so = self.producer and self.producer.type == op_type and self.is_final
        return self.operands if is_made_so and all(operand.is_final for operand in self.operands) else ()

    @property
    def narrow(self) -> Value | None:
        """The int32 that it was widened from. Paddle 3 keeps sizes as int64, and most slots for them want int32."""
        sources = self._sources("cast") if self.data_type is VarType.INT64 else ()
        return next((source for source in sources if source.data_type is VarType.INT32), None)

    @property
    def pieces(self) -> Sequence[Value] | None:
        """The items of a vector, or the scalars that a tensor was stacked from."""
        if not (scalars := self._sources("stack")):
            return self.items
        is_plain = len(scalars) == math.prod(self.dims) and all(scalar.shape in ((), (1,)) for scalar in scalars)
        return scalars if is_plain else None

    @property
    def constant(self) -> list[Any] | None:
        """The elements of a short list of numbers that the program spells out."""
        if (pieces := self.pieces) is not None:
            parts = [piece.constant for piece in pieces]
            return None if None in parts else [number for part in parts for number in part or ()]
        if self.data_type in LIST_OF and (sources := self._sources("cast")):
            return (numbers := sources[0].constant) and [element(number, self.data_type) for number in numbers]
        op = self.producer
        if not op or self.operands or not self.is_final or len(self.shape or ()) > 1:
            return None
        if op.type == "fill_constant" and 0 <= (count := math.prod(op.attrs["shape"])) <= _MOST_FILLED:
            return [element(exact_number(op.attrs["value"], op.attrs["str_value"]), self.data_type)] * count
        return list(listed_elements(op)) if op.type == "assign_value" else None


def vector(items: list[Value]) -> Value:
    made = Value(None, None)
    made.items = items
    return made


def like(value: Value, data_type: VarType | None = None) -> Value:
    return Value(value.data_type if data_type is None else data_type, value.shape, value.kind)


def flattened(values: Value | Sequence[Value] | None) -> Sequence[Value]:
    if isinstance(values, Value):
        return [values] if values.items is None else values.items
    return values or ()


def unwrapped(value: Value) -> Value:
    """Where a list of integers is wanted, a vector of one tensor stands for all of that tensor's elements."""
    return value.items[0] if value.items and len(value.items) == 1 and value.items[0].shape else value


def single(number: float) -> float:
    """What a FLOAT attribute keeps of a number."""
    return array.array("f", [number])[0]


def element(number: Any, data_type: VarType | None) -> Any:
    """What a tensor keeps of a number."""
    if isinstance(number, complex) or data_type in PART_TYPES:
        raise Declined("complex constants")
    if data_type in HALVES:
        with np.errstate(over="ignore"):
            return float(np.array(single(number), np.float32).astype(data_type.dtype))
    if data_type in FLOATS:
        return float(number) if data_type is VarType.FP64 else single(number)
    if data_type is VarType.BOOL:
        return bool(number)
    return 0 if math.isnan(number) else int(max(-(2**63), min(number, 2**63 - 1)))
