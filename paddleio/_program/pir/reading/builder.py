"""Writing protobuf-style operators, and the small expressions that many translations share."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...._dtypes import FLOATS, Shape, VarType
from ...._ir.graph import AttrType, Block, Op, Var, VarRef, attr_type_of
from ...._ir.schemas import SCHEMAS
from .document import Value

INT32_MAX = 2**31 - 1
Slots: TypeAlias = Mapping[str, "Value | Sequence[Value] | None"]


class Untranslatable(Exception):
    """The operator is valid, but protobuf programs cannot say it. The message tells why."""


def clamped(value: int) -> int:
    return max(-INT32_MAX, min(value, INT32_MAX))


def single(value: float) -> float:
    """What a FLOAT attribute keeps of a number."""
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _int32(value: Any) -> int:
    number = operator.index(value)
    if not -INT32_MAX - 1 <= number <= INT32_MAX:
        raise Untranslatable(f"the integer {number}, which needs more than 32 bits")
    return number


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "BOOLEAN": lambda value: bool(operator.index(value)),
    "INT": _int32,
    "LONG": operator.index,
    "FLOAT": lambda value: single(operator.pos(value)),
    "STRING": lambda value: repr(value) if isinstance(value, float) else str.__str__(value),
}
# No schema types the first ones. The last are declared as LONGS, but Paddle takes INTS and Paddle-Lite needs them.
_STATED_TYPES = {("assert", "summarize"): AttrType.LONG, ("fft_c2r", "last_dim_size"): AttrType.LONG}
_STATED_TYPES |= {(f"fft_{kind}", "axes"): AttrType.LONGS for kind in ("c2c", "r2c", "c2r")}
_STATED_TYPES |= {(f"reduce_{kind}", "dim"): AttrType.INTS for kind in ("all", "any", "amax", "amin")}


def _typed(op_type: str, name: str, value: Any) -> tuple[AttrType, Any]:
    if isinstance(value[0] if isinstance(value, list) and value else value, VarRef):
        return attr_type_of(value), value
    known = SCHEMAS[op_type].attrs.get(name) if op_type in SCHEMAS else None
    attr_type = _STATED_TYPES.get((op_type, name), known.type if known else attr_type_of(value))
    convert = _CONVERSIONS.get(attr_type.name.removesuffix("S"), lambda item: item)
    return attr_type, list(map(convert, value)) if attr_type.is_list else convert(value)


def element(value: Any, data_type: VarType | None) -> Any:
    """What a tensor keeps of a number."""
    if isinstance(value, complex) or data_type in (VarType.COMPLEX64, VarType.COMPLEX128):
        raise Untranslatable("complex constants")
    if not isinstance(value, int | float):
        raise TypeError(f"{value!r} is not a number")
    if data_type in FLOATS:
        return float(value) if data_type is VarType.FP64 else single(value)
    if data_type is VarType.BOOL:
        return bool(value)
    return 0 if math.isnan(value) else int(max(-(2**63), min(value, 2**63 - 1)))


def code(data_type: VarType | None) -> int:
    if data_type is None:
        raise Untranslatable("an element type that protobuf programs lack")
    return int(data_type)


def like(value: Value, data_type: VarType | None = None) -> Value:
    return Value(value.data_type if data_type is None else data_type, value.shape)


def flattened(values: Value | Sequence[Value] | None) -> Sequence[Value]:
    if isinstance(values, Value):
        return [values] if values.items is None else values.items
    return values or ()


class Builder:
    def __init__(self, taken: set[str], json_version: int, translate: Callable[[Builder, Any], None]) -> None:
        self.main = self.block = Block()
        self.json_version = json_version
        self.stem = "tmp"  # of new names
        self._taken = taken
        self._count = 0
        self._translate = translate

    def translate(self, nodes: Sequence[Any]) -> None:
        for node in nodes:
            self._translate(self, node)

    @contextlib.contextmanager
    def sub_block(self) -> Iterator[Block]:
        outer, self.block = self.block, Block()
        try:
            yield self.block
        finally:
            self.block = outer

    def new_name(self, wanted: str = "") -> str:
        while not wanted or wanted in self._taken:
            self._count += 1
            wanted = f"{self.stem}_{self._count}.tmp"
        self._taken.add(wanted)
        return wanted

    def declare(self, value: Value, block: Block | None = None) -> str:
        if value.home is None:
            value.name = value.name or self.new_name()
            value.home = block or self.block
            value.home.vars[value.name] = Var(value.name, value.data_type, value.shape, value.kind, value.persistable)
        return value.name

    def emit(self, op_type: str, inputs: Slots, outputs: Slots, /, **attrs: Any) -> Op:
        op = Op(op_type)
        for side, slots in ((op.inputs, inputs), (op.outputs, outputs)):
            for slot, values in slots.items():
                if values is not None:
                    side[slot] = [self.declare(value) for value in flattened(values)]
        for name, value in attrs.items():
            op.attr_types[name], op.attrs[name] = _typed(op_type, name, value)
        self.block.ops.append(op)
        return op

    def reference(self, value: Value, is_list: bool) -> VarRef | list[VarRef]:
        """The value of an attribute that a variable supplies."""
        if is_list and pieces(value) is not None:
            return [VarRef(self.declare(tensor)) for tensor in self.tensors(self.scalars(value))]
        return VarRef(self.declare(self.reshape(value, (-1,)) if len(value.dims) > 1 else value))

    def unary(self, op_type: str, x: Value, out: Value | None = None, /, **attrs: Any) -> Value:
        out = out or like(x)
        self.emit(op_type, {"X": x}, {"Out": out}, **attrs)
        return out

    def binary(self, op_type: str, x: Value, y: Value | float, out: Value | None = None) -> Value:
        """Arithmetic, a comparison or a logical operator. A new result is declared with the shape of `x`."""
        if not isinstance(y, Value):
            y = self.full(y, x.data_type, () if x.shape == () else (1,))
        is_arithmetic = op_type.startswith(("elementwise_", "bitwise_"))
        out = out or like(x, None if is_arithmetic else VarType.BOOL)
        attrs = {} if op_type.startswith(("logical_", "bitwise_")) else {"axis": -1}
        if op_type in ("equal", "not_equal") and x.data_type in FLOATS:
            attrs["exact"] = True
        self.emit(op_type, {"X": x, "Y": y}, {"Out": out}, **attrs)
        return out

    def scale(self, x: Value, factor: float, bias: float = 0, out: Value | None = None) -> Value:
        return self.unary("scale", x, out, scale=factor, bias=bias, bias_after_scale=True)

    def where(self, condition: Value, x: Value, y: Value, out: Value | None = None) -> Value:
        out = out or like(x)
        self.emit("where", {"Condition": condition, "X": x, "Y": y}, {"Out": out})
        return out

    def assign(self, x: Value, out: Value | None = None) -> Value:
        return self.unary("assign", x, out or Value(x.data_type, x.shape, x.kind))

    def cast(self, x: Value, data_type: VarType | None, out: Value | None = None) -> Value:
        """`x` itself where that will do."""
        if out is None and x.data_type is data_type:
            return x
        if out is None and x.narrow and data_type is VarType.INT32:
            return x.narrow
        return self.unary("cast", x, out or like(x, data_type), in_dtype=code(x.data_type), out_dtype=code(data_type))

    def reshape(self, x: Value, shape: Shape, out: Value | None = None) -> Value:
        out = out or Value(x.data_type, shape)
        self.emit("reshape2", {"X": x}, {"Out": out, "XShape": shape_record(x)}, shape=list(shape))
        return out

    def full(self, value: Any, data_type: VarType | None, shape: Shape = (1,), out: Value | None = None) -> Value:
        out = out or Value(data_type, shape)
        self.emit("fill_constant", {}, {"Out": out}, shape=shape, **fill_attrs(value, data_type))
        if out.is_final and len(shape) <= 1 and 0 <= math.prod(shape) <= 16:
            out.constant = [element(value, data_type)] * math.prod(shape)
        return out

    def shape_of(self, x: Value) -> Value:
        out = Value(VarType.INT32, (len(x.dims),))
        self.emit("shape", {"Input": x}, {"Out": out})
        return out

    def item(self, vector: Value, index: int, count: int = 1) -> Value:
        """Elements of a vector, as a vector."""
        out = Value(vector.data_type, (count,))
        bounds = {"axes": [0], "starts": [index], "ends": [index + count], "infer_flags": [1], "decrease_axis": []}
        self.emit("slice", {"Input": vector}, {"Out": out}, **bounds)
        return out

    def size(self, x: Value, axis: int, data_type: VarType | None) -> Value:
        """The size of an axis when the program runs, with shape [1]."""
        return self.cast(self.item(self.shape_of(x), range(len(x.dims))[axis]), data_type)

    def expand(self, x: Value, shape: Value, out: Value) -> Value:
        self.emit("expand_v2", {"X": x, "Shape": shape}, {"Out": out}, shape=[])
        return out

    def scalars(self, value: Value, count: int = -1) -> list[Value | int]:
        """The elements of a list of integers: numbers where they are known, and otherwise tensors."""
        value = unwrapped(value)
        if value.constant is not None:
            return [int(number) for number in value.constant]
        if (parts := pieces(value)) is not None:
            return [part if part.constant is None else int(part.constant[0]) for part in parts]
        count = count if -1 in value.dims else math.prod(value.dims)
        if not 0 <= count <= 64:
            raise Untranslatable("a list of integers whose length is not known")
        if count == 1 and len(value.dims) <= 1:
            return [value]
        flat = value.narrow or value if len(value.dims) == 1 else self.reshape(value, (count,))
        return [self.item(flat, index) for index in range(count)]

    def tensors(self, scalars: Sequence[Value | int], data_type: VarType = VarType.INT32) -> list[Value]:
        return [
            self.cast(scalar, data_type) if isinstance(scalar, Value) else self.full(clamped(scalar), data_type)
            for scalar in scalars
        ]


def unwrapped(value: Value) -> Value:
    """Where a list of integers is wanted, a vector of one tensor stands for all of that tensor's elements."""
    return value.items[0] if value.items and len(value.items) == 1 and value.items[0].shape else value


def pieces(value: Value) -> list[Value] | None:
    return value.parts if value.items is None else value.items


def constant_of(value: Value) -> list[Any] | None:
    """The elements of a constant, or of a vector of constant scalars."""
    if value.constant is not None or (parts := pieces(value)) is None:
        return value.constant
    if any(part.constant is None for part in parts):
        return None
    return [number for part in parts for number in part.constant or ()]


def shape_record(x: Value) -> Value:
    """The XShape output, which only training reads but every runtime demands."""
    return Value(x.data_type, (0, *x.dims))


def fill_attrs(value: Any, data_type: VarType | None) -> dict[str, Any]:
    """`value` is only a float32, so `str_value` carries the exact number."""
    number = element(value, data_type)
    text = repr(number + 0 if isinstance(number, bool) else number)
    return {"dtype": code(data_type), "value": single(number), "str_value": text, "force_cpu": False}
