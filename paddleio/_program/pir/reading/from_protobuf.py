"""Paddle 3 can write protobuf programs too. This translates those of their operators that Paddle 2.6 would misread.

What takes their place means the same to both, so the program keeps its version.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from ...._dtypes import FLOATS, VarType
from ...._ir.graph import Graph, Op, Var
from .builder import Builder
from .creation import VALUE_LISTS
from .document import Node, Value
from .rules import RULES

_Operands: TypeAlias = Callable[[str], Value]
_Translation: TypeAlias = Callable[[Builder, Op, _Operands], None]


def needs_translation(graph: Graph) -> bool:
    declared = graph.variables()
    return any(_translation_of(graph, op, declared) for op in graph.main.walk())


def translate(graph: Graph) -> None:
    """Changes `graph` in place."""
    declared = graph.variables()
    # The JSON format's version rose with each release, and says which rounding applies.
    b = Builder({*declared, *graph.weights}, 1 + graph.version % 1_000_000 // 1_000, lambda *_: None)

    def value_of(name: str) -> Value:
        value = Value(declared[name].data_type, declared[name].shape or ())
        value.name, value.home, value.last_reader = name, graph.main, Node("", [], [], {})
        return value

    for b.block in graph.blocks():
        ops, b.block.ops = b.block.ops, []
        for op in ops:
            if translation := _translation_of(graph, op, declared):
                b.stem = op.type
                translation(b, op, value_of)
            else:
                b.block.ops.append(op)


def _translation_of(graph: Graph, op: Op, declared: dict[str, Var]) -> _Translation | None:
    get, names = op.attrs.get, [*op.reads(), *op.writes()]
    if graph.version < 3_000_000 or not all(name in declared for name in names):
        return None
    is_float = bool(names) and declared[names[0]].data_type in FLOATS
    match op.type:
        case "assign_value" if get("values") and get("dtype") in VALUE_LISTS:
            return None if get(VALUE_LISTS[op.attrs["dtype"]][0]) else _assign_value
        case "quantize_linear" | "dequantize_linear" if "qmax" in op.attrs and get("bit_length") != _bits(op):
            return _linear_quantisation
        case "strided_slice" if len(op.reads()) == 1 and min(get("strides") or [1]) < 0:
            return _strided_slice
        case "argsort" if get("stable"):
            return _by_rule("argsort", "X", "Out Indices", "axis descending stable")
        case "equal" | "not_equal" if is_float and graph.version >= 3_001_000 and get("axis", -1) == -1:
            return _by_rule(op.type, "X Y", "Out", "")
        case "round" if is_float and graph.version >= 3_001_000:
            return _by_rule("round", "X", "Out", "decimals")
        case "grid_sampler" if get("mode") == "nearest" and graph.version >= 3_002_000:
            return _by_rule("grid_sample", "X Grid", "Output", "mode padding_mode align_corners")
    return None


def _by_rule(json_name: str, operands: str, results: str, attributes: str) -> _Translation:
    def translation(b: Builder, op: Op, value_of: _Operands) -> None:
        inputs = [value_of(op.inputs[slot][0]) for slot in operands.split()]
        outputs = [value_of(op.outputs[slot][0]) for slot in results.split()]
        attrs = {name: op.attrs[name] for name in attributes.split() if name in op.attrs}
        RULES[f"pd_op.{json_name}"].translate(b, Node(f"pd_op.{json_name}", inputs, outputs, attrs))

    return translation


def _assign_value(b: Builder, op: Op, value_of: _Operands) -> None:
    """Each Paddle finds the elements in the list that it knows."""
    name, op.attr_types[name] = VALUE_LISTS[op.attrs["dtype"]]
    op.attrs[name] = list(op.attrs["values"])
    b.block.ops.append(op)


def _bits(op: Op) -> int:
    """Paddle 3 takes the range from `qmax`, and Paddle 2 from the number of bits."""
    return int(op.attrs["qmax"]).bit_length() + 1


def _linear_quantisation(b: Builder, op: Op, value_of: _Operands) -> None:
    op.attrs["bit_length"] = _bits(op)
    b.block.ops.append(op)


def _strided_slice(b: Builder, op: Op, value_of: _Operands) -> None:
    bounds = [Value(VarType.INT64, (len(op.attrs["axes"]),)) for _ in range(3)]
    for bound, name in zip(bounds, ("starts", "ends", "strides"), strict=True):
        bound.constant = op.attrs[name]
    x, out = value_of(op.reads()[0]), value_of(op.writes()[0])
    RULES["pd_op.strided_slice"].translate(
        b, Node("pd_op.strided_slice", [x, *bounds], [out], {"axes": op.attrs["axes"]})
    )
    b.block.ops[-1].attrs |= {name: op.attrs[name] for name in ("decrease_axis", "infer_flags") if name in op.attrs}
