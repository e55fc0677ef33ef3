"""The builder that translations are given. It takes values for names, and has the expressions that many share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...._dtypes import FLOATS, Shape, VarType
from ...._ir.builder import GraphBuilder, slots_for
from ...._ir.graph import AttrType, Block, Graph, Op, Var, VarRef
from ...._ir.rewriting import Declined
from ...._ir.schemas import SCHEMAS
from .document import Document, Node
from .values import Value, element, flattened, like, single, unwrapped

INT32_MAX = 2**31 - 1


def clamped(number: int) -> int:
    return max(-INT32_MAX, min(number, INT32_MAX))


def _int32(number: int) -> int:
    if not -INT32_MAX - 1 <= number <= INT32_MAX:
        raise Declined(f"the integer {number}, which needs more than 32 bits")
    return int(number)


_ELEMENTS: dict[str, Callable[[Any], Any]] = {
    "BOOLEAN": bool,
    "INT": _int32,
    "LONG": int,
    "FLOAT": single,
    "STRING": str,
}
_CONVERSIONS = {
    each: (_ELEMENTS.get(each.name.removesuffix("S"), lambda item: item), each.is_list) for each in AttrType
}
# No schema types the first. The others are declared as LONGS, but Paddle takes INTS and Paddle-Lite needs them.
_STATED_TYPES = {("assert", "summarize"): AttrType.LONG}
_STATED_TYPES |= {(f"reduce_{kind}", "dim"): AttrType.INTS for kind in ("all", "any", "amax", "amin")}


def code(data_type: VarType | None) -> int:
    if data_type is None:
        raise Declined("an element type that protobuf programs lack")
    return int(data_type)


class Translator(GraphBuilder):
    def __init__(self, graph: Graph, document: Document, translate: Callable[[Translator, Node], None]) -> None:
        super().__init__(graph)
        self.json_version = document.version
        self.stem = "tmp"  # of new names
        self._taken, self._count, self._translate = document.names, 0, translate

    def translate(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._translate(self, node)

    def new_name(self, wanted: str = "") -> str:
        while not wanted or wanted in self._taken:
            self._count += 1
            wanted = f"{self.stem}_{self._count}.tmp"
        self._taken.add(wanted)
        return wanted

    def declare(self, value: Value, block: Block | None = None) -> str:
        if value.home is None:
            value.name, value.home = value.name or self.new_name(), block or self.block
            value.home.vars[value.name] = Var(value.name, value.data_type, value.shape, value.kind, value.persistable)
        return value.name

    def _names_of(self, operand: Any, others: Iterable[Any]) -> list[str]:
        return list(map(self.declare, flattened(operand)))

    def _stored(self, op_type: str, name: str, value: Any) -> tuple[AttrType, Any]:
        attr_type, _ = super()._stored(op_type, name, value)
        if attr_type not in (AttrType.VAR, AttrType.VARS):
            attr_type = _STATED_TYPES.get((op_type, name), attr_type)
        convert, is_list = _CONVERSIONS[attr_type]
        return attr_type, list(map(convert, value)) if is_list else convert(value)

    def emit(self, op_type: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], /, **attrs: Any) -> Op:
        if "XShape" in getattr(SCHEMAS.get(op_type), "outputs", ()) and "X" in inputs:  # every runtime demands it
            outputs = {**outputs, "XShape": Value(inputs["X"].data_type, (0, *inputs["X"].dims))}
        op = super().emit(op_type, inputs, outputs, **attrs)
        operands = [value for given in inputs.values() for value in flattened(given)]
        for given in outputs.values():
            for result in flattened(given):
                result.producer, result.operands = op, operands
        return op

    def make(self, op_type: str, /, *operands: Any, out: Value | None = None, **settings: Any) -> Value:
        """As `add`, of an operator whose one result is `out`, or else is declared like its first operand."""
        out = out or like(operands[0])
        self.emit(op_type, slots_for(SCHEMAS[op_type], operands, settings), {"Out": out}, **settings)
        return out

    def binary(self, op_type: str, x: Value, y: Value | float, out: Value | None = None) -> Value:
        """Arithmetic or a comparison."""
        if not isinstance(y, Value):
            y = self.full(y, x.data_type, () if x.shape == () else (1,))
        out = out or like(x, None if op_type.startswith("elementwise_") else VarType.BOOL)
        is_exact = op_type in ("equal", "not_equal") and x.data_type in FLOATS
        return self.make(op_type, x, y, out=out, axis=-1, **({"exact": True} if is_exact else {}))

    def scale(self, x: Value, factor: float, bias: float = 0, out: Value | None = None) -> Value:
        return self.make("scale", x, out=out, scale=factor, bias=bias, bias_after_scale=True)

    def cast(self, x: Value, data_type: VarType | None, out: Value | None = None) -> Value:
        """`x` itself where that will do."""
        if out is x or (out is None and x.data_type is data_type):
            return x
        if out is None and data_type is VarType.INT32 and (narrow := x.narrow):
            return narrow
        return self.make(
            "cast", x, out=out or like(x, data_type), in_dtype=code(x.data_type), out_dtype=code(data_type)
        )

    def reshape(self, x: Value, shape: Shape) -> Value:
        return self.make("reshape2", x, out=Value(x.data_type, shape), shape=list(shape))

    def full(self, number: Any, data_type: VarType | None, shape: Shape = (1,), out: Value | None = None) -> Value:
        return self.make(
            "fill_constant", out=out or Value(data_type, shape), shape=shape, **fill_attrs(number, data_type)
        )

    def shape_of(self, x: Value) -> Value:
        return self.make("shape", x, out=Value(VarType.INT32, (len(x.dims),)))

    def items(self, x: Value, start: int, end: int, out: Value | None = None) -> Value:
        """A part of a vector or of a tensor array."""
        bounds = {"axes": [0], "starts": [start], "ends": [end], "infer_flags": [1], "decrease_axis": []}
        return self.make("slice", x, out=out or Value(x.data_type, (end - start,)), **bounds)

    def reference(self, value: Value, is_list: bool) -> VarRef | list[VarRef]:
        """The value of an attribute that a variable supplies."""
        if is_list and value.pieces is not None:
            return [VarRef(self.declare(tensor)) for tensor in self.tensors(self.scalars(value))]
        return VarRef(self.declare(self.reshape(value, (-1,)) if len(value.dims) > 1 else value))

    def scalars(self, value: Value, count: int = -1) -> list[Value | int]:
        """The elements of a list of integers: numbers where they are known, and otherwise tensors."""
        value = unwrapped(value)
        if (pieces := value.pieces) is not None:
            return [int(known[0]) if (known := piece.constant) else piece for piece in pieces]
        if (known := value.constant) is not None:
            return list(map(int, known))
        count = count if -1 in value.dims else math.prod(value.dims)
        if not 0 <= count <= 64:
            raise Declined("a list of integers whose length is not known")
        if count == 1 and len(value.dims) <= 1:
            return [value]
        flat = value.narrow or value if len(value.dims) == 1 else self.reshape(value, (count,))
        return [self.items(flat, index, index + 1) for index in range(count)]

    def tensors(self, scalars: Sequence[Value | int], data_type: VarType = VarType.INT32) -> list[Value]:
        return [
            self.cast(scalar, data_type) if isinstance(scalar, Value) else self.full(clamped(scalar), data_type)
            for scalar in scalars
        ]


def fill_attrs(number: Any, data_type: VarType | None) -> dict[str, Any]:
    """`value` is only a float32, so `str_value` carries the exact number."""
    number = element(number, data_type)
    text = repr(int(number) if isinstance(number, bool) else number)
    return {"dtype": code(data_type), "value": single(number), "str_value": text, "force_cpu": False}
