"""A JSON program as operators and values, with vectors and in-place results traced to what they stand for."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, field
from typing import Any

from ...._dtypes import CODE_BY_NAME, VarType
from ...._ir.graph import MAX_BLOCK_DEPTH
from ..declarations import is_stored, variable_of
from .values import Value, vector

_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op", "4": "pd_dist"}
_NON_FINITE = {"INF": math.inf, "-INF": -math.inf, "NAN": math.nan}
_BOOKKEEPING = frozenset(
    "struct_name stop_gradient persistable place force_cpu op_callstack op_role op_role_var op_namescope op_device "
    "op_dist_attr chunk_id origin_id is_inplace sym_shape_str with_quant_attr use_cudnn use_mkldnn use_onednn "
    "use_quantizer mkldnn_data_type onednn_data_type".split()
)
# In-place operators change their first operand and give it as their first result, except these.
_CHANGED_OPERAND = {"assign_out_": 1, "where_": 1, "array_pop": 0} | dict.fromkeys(
    "batch_norm_ sync_batch_norm_ rnn_ quantize_linear_ dequantize_linear_ moving_average_abs_max_scale_ "
    "fake_quantize_dequantize_moving_average_abs_max_ fake_quantize_moving_average_abs_max_ "
    "fake_quantize_range_abs_max_".split()
)


@dataclass(eq=False)
class Body:
    arguments: list[Value]
    nodes: list[Node]


@dataclass(eq=False)
class Node:
    type: str  # as "pd_op.add"
    inputs: list[Any]  # Values; None stands for an optional one that is left out
    outputs: list[Value]
    attrs: dict[str, Any]
    bodies: list[Body] = field(default_factory=list)
    changed: Value | None = None  # the operand that it changes in place
    stored: Any = None  # the operator as the file has it

    @property
    def name(self) -> str:
        """The type without Paddle's dialect, and without the mark of an in-place variant."""
        return self.type.removeprefix("pd_op.").rstrip("_")


def _attribute(attribute: Any) -> Any:
    if "VD" in attribute:
        return _NON_FINITE[attribute["VD"].upper()]
    tag, value = attribute["#"], attribute.get("D")
    if tag == "0.a_array":
        return [_attribute(item) for item in value]
    if tag == "1.a_scalar":
        return complex(*value[1:]) if len(value) > 2 else value[1]
    if tag in ("0.a_c64", "0.a_c128"):
        return complex(*value)
    return float(value) if tag in ("0.a_f32", "0.a_f64") else value


def type_code(name: str) -> int:
    """A dtype attribute as protobuf programs spell it."""
    if name.startswith("Undefined"):
        return -1
    if name not in CODE_BY_NAME:
        raise ValueError(f"no dtype is called {name!r:.40}")
    return int(CODE_BY_NAME[name])


def _value(value_type: Any) -> Value:
    declared = variable_of("", value_type)
    value = Value(declared.data_type, declared.shape, VarType.DENSE_TENSOR if declared.shape is None else declared.kind)
    if value_type["#"] == "0.t_vec":
        value.items = [_value(item) for item in value_type["D"]]
    return value


class Document:
    def __init__(self, document: Any) -> None:
        self.version = operator.index(document["base_code"]["version"])
        self.names: set[str] = set()  # those that the model chose
        self._values: dict[int, Value | None] = {0: None}
        self._depth = 0
        self.main = self._body(document["program"]["regions"][0]["blocks"][0])

    def _define(self, number: int, value: Value) -> Value:
        if number:
            if number in self._values:
                raise ValueError(f"value {number} is defined twice")
            self._values[number] = value
        return value

    def _body(self, block: Any) -> Body:
        if self._depth >= MAX_BLOCK_DEPTH:
            raise ValueError(f"blocks may be nested {MAX_BLOCK_DEPTH} deep, and these go deeper")
        self._depth += 1
        known = len(self._values)
        arguments = [self._define(argument["#"], _value(argument["TT"])) for argument in block.get("args", ())]
        nodes = [node for op in block["ops"] if (node := self._node(op))]
        while len(self._values) > known:  # they are out of scope from here on
            self._values.popitem()
        self._depth -= 1
        return Body(arguments, nodes)

    def _operand(self, operand: Any) -> Value | None:
        if operand["%"] not in self._values:
            raise ValueError(f"value {operand['%']} is used where it is not defined")
        return self._values[operand["%"]]

    def _named(self, value: Value, name: str, op: Any) -> None:
        value.name, value.persistable = self._reserved(name), is_stored(op)

    def _reserved(self, name: str) -> str:
        if not name.encode():
            raise ValueError("a name is empty")
        self.names.add(name)
        return name

    def _node(self, op: Any) -> Node | None:
        if op["#"] == "p":
            value = self._define(op["O"]["%"], _value(op["O"]["TT"]))
            self._named(value, op["A"][3], op)
            return Node("builtin.parameter", [], [value], {})
        dialect, _, name = op["#"].partition(".")
        inputs = [self._operand(operand) for operand in op.get("I", ())]
        attrs = {item["N"]: _attribute(item["AT"]) for item in op.get("A", ()) if item["N"] not in _BOOKKEEPING}
        if not all(map(str.isprintable, attrs)):
            raise ValueError("an attribute has no proper name")
        node = Node(f"{_DIALECTS.get(dialect, dialect)}.{name}", inputs, [], attrs, stored=op)
        results = op.get("O", ())
        if (packed := _regrouped(node)) is not None:
            for result, value in zip(results, packed, strict=True):
                self._define(result["%"], value)
            return None
        for operand in filter(None, inputs):
            for value in operand.items or [operand]:
                value.root.last_reader = node
        node.bodies = [self._body(block) for region in op.get("regions", ()) for block in region["blocks"]]
        node.outputs = [self._define(result["%"], _value(result["TT"])) for result in results]
        self._note_port(node)
        if dialect == "1" and inputs and node.outputs:
            _trace_change(node, name)
        return node

    def _note_port(self, node: Node) -> None:
        if node.type in ("pd_op.data", "pd_op.feed"):
            self._named(node.outputs[0], node.attrs["name"], node.stored if node.name == "data" else {"#": "1.feed"})
        elif node.type == "pd_op.fetch":
            self._reserved(node.attrs["name"])
            if not (
                isinstance(node.attrs["col"], int) and len(node.inputs) == len(node.outputs) == 1 and node.inputs[0]
            ):
                raise ValueError("a fetch takes one value and a column")


def _trace_change(node: Node, name: str) -> None:
    position = _CHANGED_OPERAND.get(name, 0 if name.endswith("_") else None)
    if position is not None and (changed := node.inputs[position]):
        node.changed = node.outputs[0].root = changed.root
        changed.root.changes += 1


def _regrouped(node: Node) -> list[Value] | None:
    """The results of an operator that only packs or unpacks a vector."""
    if node.type == "builtin.combine":
        if any(item.items is not None for item in node.inputs):
            raise TypeError("a vector holds a vector")
        return [vector(node.inputs)]
    if node.type == "builtin.split":
        return list(node.inputs[0].items)
    return [node.inputs[0].items[node.attrs["index"]]] if node.type == "builtin.slice" else None
