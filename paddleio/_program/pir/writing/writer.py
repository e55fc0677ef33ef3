"""The JSON document as it grows: values, operators, blocks and constants."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...._dtypes import FLOATS, Array, VarType
from ...._errors import FormatError, UnsupportedError
from ...._ir.editor import Editor
from ...._ir.graph import AttrType, Block, Op
from ...._ir.tables import Registering
from ...._tensor.entry import Entry
from ..declarations import ELEMENT_TYPES
from .encoding import ANY_PLACE, ON_HOST, Json, attribute, attributes, int_array, longs, tensor_type

Writing: TypeAlias = Callable[["Writer", Op], None]
WRITINGS: dict[str, Writing] = {}  # of the operators that need more than a form
writes = Registering(WRITINGS)

_EXACT_IN_DOUBLE = 2**53
_LISTED_TYPES = (VarType.BOOL, VarType.INT32, VarType.INT64, VarType.FP32, VarType.FP64)
_WITH_GRADIENTS = (*FLOATS, VarType.COMPLEX64, VarType.COMPLEX128)


class Value(NamedTuple):
    number: int
    type: Json
    learns: bool  # whether training needs its gradient
    origin: int = 0  # the same for results of equal operators on equal operands


ABSENT = Value(0, {}, False)


class Writer:
    def __init__(self, e: Editor, write: Writing) -> None:
        self.e = e
        self.ops: list[Json] = []  # of the present block
        self._write = write
        self._values: dict[str, Value] = {}
        self._origins: dict[str, int] = {}
        self._results = self._arguments = self._blocks = 0

    def write_ops(self, block: Block) -> None:
        for op in block.ops:
            self._write(self, op)

    def bind(self, name: str, value: Value) -> None:
        self._values[name] = value

    def bind_all(self, names: Sequence[str], result: Value) -> None:
        """A vector is split even if nothing reads it, or Paddle could not give it a gradient."""
        is_vector = result.type["#"] == "0.t_vec" and result.type["D"]
        values = self.emit("0.split", [result], result.type["D"]) if is_vector else [result]
        self._values.update(zip(names, values, strict=False))

    def read(self, name: str) -> Value:
        """A weight that is no parameter is spelt out where it is used."""
        if name not in self._values and name not in self.e.graph.weights:
            raise FormatError(f"{name} is read, but is no input, no weight and no earlier result", self.e.graph.name)
        return self._values.get(name) or self.listed(self.e.graph.weights[name].read(name))

    def is_parameter(self, name: str) -> bool:
        return name in self.e.graph.weights and name in self._values

    def parameter(self, name: str, entry: Entry, learns: bool) -> None:
        value = self._values[name] = self._result(tensor_type(entry.code, entry.shape), learns, name)
        flags = [1, int(not value.learns), int(value.learns)]  # persistable, stop_gradient, trainable
        result = {"%": value.number, "TT": value.type}
        self.ops.append({"#": "p", "A": [0, 1, 1, name], "DA": [], "O": result, "OA": flags, "QA": []})
        if name in self.e.values:  # it may be stored with less precision than it is used in
            self.bind(name, self.cast(value, self.data_type(name)))

    def data_type(self, name: str) -> VarType:
        if (data_type := self.e.value(name).data_type) is None:
            raise UnsupportedError(f"JSON must state the type of {name}, which is not known", self.e.graph.name)
        return data_type

    def type_of(self, name: str) -> Json:
        return tensor_type(self.data_type(name), self.e.value(name).shape)

    def _result(self, value_type: Json, learns: bool, recipe: str) -> Value:
        self._results += 1
        origin = self._origins.setdefault(recipe, self._results)
        return Value(self._results, value_type, learns and _has_gradient(value_type), origin)

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        types: Sequence[Json],
        /,
        *,
        learns: bool | None = None,
        blocks: Sequence[Json] = (),
        **attrs: Any,
    ) -> list[Value]:
        """One of Paddle's operators, or with a prefix such as `2.yield`, of another dialect."""
        if learns is None:
            learns = any(operand.learns for operand in operands)
        recipe = repr((name, [operand.origin for operand in operands], attrs))
        results = [self._result(value_type, learns, f"{at}{recipe}") for at, value_type in enumerate(types)]
        op = {
            "#": name if "." in name else f"1.{name}",
            "A": attributes(attrs),
            "I": [{"%": operand.number} for operand in operands],
            "O": [{"%": result.number, "TT": result.type} for result in results],
            "OA": attributes({"stop_gradient": [not result.learns for result in results]}),
        }
        if blocks:
            op["regions"] = list(map(region, blocks))
        self.ops.append(op)
        return results

    def define(self, result: str, name: str, operands: Sequence[Value], /, **attrs: Any) -> None:
        """An operator whose one result is the IR's `result`."""
        self.bind(result, self.emit(name, operands, [self.type_of(result)], **attrs)[0])

    @contextlib.contextmanager
    def block(self, types: Sequence[Json] = (), *, learns: bool = True) -> Iterator[tuple[Json, list[Value]]]:
        """A block, to give to `emit` once it is closed, and its arguments."""
        numbers = range(-self._arguments - 1, -self._arguments - 1 - len(types), -1)
        arguments = [Value(at, each, learns and _has_gradient(each)) for at, each in zip(numbers, types, strict=True)]
        outer, self.ops = self.ops, []
        declared = [{"#": argument.number, "TT": argument.type} for argument in arguments]
        block = {"#": f"block_{self._blocks}", "args": declared, "ops": self.ops}
        self._arguments, self._blocks = self._arguments + len(types), self._blocks + 1
        yield block, arguments
        self.ops = outer

    def combine(self, items: Sequence[Value]) -> Value:
        return self.emit("0.combine", items, [vector_type([item.type for item in items])])[0]

    def cast(self, value: Value, data_type: VarType) -> Value:
        wanted = tensor_type(data_type, value.type["D"][1])
        return value if wanted == value.type else self.emit("cast", [value], [wanted], dtype=data_type)[0]

    def full(self, number: float, data_type: VarType, shape: Sequence[int] = (1,), place: Json = ANY_PLACE) -> Value:
        attrs: Json = {"shape": int_array(shape), "value": attribute(number, AttrType.FLOAT64), "dtype": data_type}
        return self.emit("full", [], [tensor_type(data_type, shape)], **attrs, place=place)[0]

    def ints(self, numbers: Sequence[int]) -> Value:
        made = tensor_type(VarType.INT64, [len(numbers)])
        return self.emit("full_int_array", [], [made], value=longs(numbers), dtype=VarType.INT64, place=ON_HOST)[0]

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        element, dims, *rest = value.type["D"]
        if dims == list(shape):
            return value
        return self.emit("reshape", [value, self.ints(shape)], [value.type | {"D": [element, list(shape), *rest]}])[0]

    def listed(self, array: Array) -> Value:
        """A constant within the program."""
        code = VarType.from_dtype(array.dtype)
        if code is VarType.INT64 and np.any(np.abs(array.astype(np.float64)) >= _EXACT_IN_DOUBLE):
            return self.reshape(self.ints(array.ravel().tolist()), array.shape)
        numbers = array.astype(np.float64).ravel().tolist()
        if len(set(map(float.hex, numbers))) <= 1:
            return self.full(numbers[0] if numbers else 0, code, array.shape)
        made = code if code in _LISTED_TYPES else VarType.FP64
        attrs: Json = {"shape": list(array.shape), "dtype": made, "values": attribute(numbers, AttrType.FLOAT64S)}
        return self.cast(
            self.emit("assign_value", [], [tensor_type(made, array.shape)], **attrs, place=ANY_PLACE)[0], code
        )


def region(block: Json) -> Json:
    return {"#": block["#"].replace("block", "region"), "blocks": [block]}


def vector_type(types: Sequence[Json]) -> Json:
    return {"#": "0.t_vec", "D": list(types)}


def _has_gradient(value_type: Json) -> bool:
    if value_type["#"] == "0.t_vec":
        return any(map(_has_gradient, value_type["D"]))
    return "D" in value_type and ELEMENT_TYPES.get(value_type["D"][0]["#"]) in _WITH_GRADIENTS
