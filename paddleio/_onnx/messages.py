"""ONNX's messages, made without the onnx package, which is slow to import."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._core import message_types
from .._dtypes import Array
from .._errors import UnsupportedError
from .._ir.primitives.pruning import drop_unused
from .._ir.primitives.value import Body, Node, Value
from .._tensor.entry import Entry

_MESSAGES = {
    "Model": "1 ir_version int64, 2 producer_name string, 7 graph Graph, 8 opset_import Opset*,14 metadata_props Pair*",
    "Opset": "1 domain string, 2 version int64",
    "Graph": "1 node Node*, 2 name string, 5 initializer Tensor*, 11 input ValueInfo*, 12 output ValueInfo*,"
    "13 value_info ValueInfo*",
    "Node": "1 input string*, 2 output string*, 3 name string, 4 op_type string, 5 attribute Attribute*,"
    "7 domain string",
    "Attribute": "1 name string, 2 f float, 3 i int64, 4 s text, 5 t Tensor, 6 g Graph, 7 floats float*,"
    "8 ints int64*, 9 strings text*, 20 type int32",
    "Tensor": "1 dims int64*, 2 data_type int32, 8 name string, 9 raw_data bytes, 13 external_data Pair*,"
    "14 data_location int32",
    "Pair": "1 key string, 2 value string",
    "ValueInfo": "1 name string, 2 type Type",
    "Type": "1 tensor_type TensorType, 4 sequence_type SequenceType",
    "SequenceType": "1 elem_type Type",
    "TensorType": "1 elem_type int32, 2 shape Shape",
    "Shape": "1 dim Dim*",
    "Dim": "1 dim_value int64, 2 dim_param string",
}
_TYPES = message_types(_MESSAGES)
MODEL, GRAPH, TENSOR = (_TYPES[name] for name in ("Model", "Graph", "Tensor"))
_ELEMENT_TYPES = """- float32 uint8 int8 uint16 int16 int32 int64 - bool float16 float64 uint32 uint64 complex64
complex128 bfloat16 float8_e4m3fn - float8_e5m2""".split()
_FLOAT, _INT, _STRING, _TENSOR, _GRAPH, _FLOATS, _INTS, _STRINGS = range(1, 9)
_FLOAT_ATTRIBUTES = frozenset("alpha beta bias clip epsilon gamma high lambd low mean scale spatial_scale".split())
_FIRST_OPSET_OF_IR = {6: 11, 7: 12, 8: 15, 9: 19, 10: 21}
INLINE_BYTES = 1024  # shape inference has to see small operands
_INTEGERS = (int, np.integer)
Message: TypeAlias = dict[str, Any]


@functools.cache
def element_type(dtype: Any) -> int:
    name = np.dtype(dtype).name
    if name not in _ELEMENT_TYPES:
        raise UnsupportedError(f"ONNX has no type for {name}")
    return _ELEMENT_TYPES.index(name)


def _tensor(array: Array, name: str | None = None) -> Message:
    return {"name": name, "dims": array.shape, "data_type": element_type(array.dtype), "raw_data": array.tobytes()}


def value_info(name: str, dtype: Any, dims: Sequence[int | str | None] | None, *, sequence: bool = False) -> Message:
    tensor: Message = {"elem_type": element_type(dtype)}
    if sequence:
        return {"name": name, "type": {"sequence_type": {"elem_type": {"tensor_type": tensor}}}}
    if dims is not None:
        tensor["shape"] = {"dim": [{"dim_param" if isinstance(dim, str) else "dim_value": dim} for dim in dims]}
    return {"name": name, "type": {"tensor_type": tensor}}


def _port(value: Value) -> Message:
    dims = value.shape and [f"{value.name}_{axis}" if dim is None else dim for axis, dim in enumerate(value.shape)]
    return value_info(value.name, value.dtype, dims, sequence=value.sequence)


class OnnxModel:
    """A graph, which is pruned. `message` holds the small constants; the `large` ones are the caller's to place."""

    def __init__(self, main: Body, opset: int) -> None:
        live = drop_unused(main)
        inputs = [*main.inputs, *(level for value in main.inputs for level in value.lod if level.name in live)]
        self.input_names = [value.name for value in inputs]
        self.large: dict[str, Entry] = {}
        self.graph = graph = _graph(main, "graph")
        graph |= {"input": list(map(_port, inputs)), "output": list(map(_port, main.outputs))}
        graph |= {"value_info": [], "initializer": []}
        for name, value in live.items():
            if name in main.symbolic_shapes:
                graph["value_info"].append(value_info(name, np.float32, main.symbolic_shapes[name]))
            if value.entry and value.entry.nbytes > INLINE_BYTES:
                self.large[name] = value.entry
            elif value.entry and (array := value.const) is not None:
                graph["initializer"].append(_tensor(array, name))
        domains = ["", *sorted({node["domain"] for node in graph["node"]} - {None})]
        self.message: Message = {
            "ir_version": max(version for version, first in _FIRST_OPSET_OF_IR.items() if first <= opset),
            "producer_name": "paddleio",
            "opset_import": [{"domain": domain, "version": 1 if domain else opset} for domain in domains],
            "graph": graph,
        }

    def encode(self) -> bytes:
        return MODEL.encode(self.message)

    def header(self, name: str) -> Message:
        """A Tensor message for a large constant, with no elements."""
        entry = self.large[name]
        return {"name": name, "dims": entry.shape, "data_type": element_type(entry.code.dtype)}

    def add_external(self, name: str, location: str, offset: int) -> None:
        place = {"location": location, "offset": offset, "length": self.large[name].nbytes}
        pairs = [{"key": key, "value": str(value)} for key, value in place.items()]
        self.graph["initializer"].append(self.header(name) | {"data_location": 1, "external_data": pairs})


def _graph(body: Body, name: str) -> Message:
    return {"name": name, "node": list(map(_node, body.nodes))}


def _node(node: Node) -> Message:
    inputs, outputs = [x.name if x else "" for x in node.inputs], [y.name if y else "" for y in node.outputs]
    domain, _, op_type = node.type.rpartition(":")
    attrs = [_attribute(key, value, outputs[0]) for key, value in node.attrs.items()]
    message = {"name": outputs[0], "op_type": op_type, "domain": domain or None}
    return message | {"input": inputs, "output": outputs, "attribute": attrs}


def _attribute(name: str, value: Any, node_name: str) -> Message:
    if name in ("to", "dtype"):
        return {"name": name, "type": _INT, "i": element_type(value)}
    if isinstance(value, _INTEGERS) and name not in _FLOAT_ATTRIBUTES:
        return {"name": name, "type": _INT, "i": value}
    if isinstance(value, str):
        return {"name": name, "type": _STRING, "s": value}
    if isinstance(value, list | tuple | range):
        if all(isinstance(item, _INTEGERS) for item in value):
            return {"name": name, "type": _INTS, "ints": value}
        kind, field = (_STRINGS, "strings") if isinstance(value[0], str) else (_FLOATS, "floats")
        return {"name": name, "type": kind, field: value}
    if isinstance(value, np.ndarray):
        return {"name": name, "type": _TENSOR, "t": _tensor(value)}
    if isinstance(value, Body):
        graph = _graph(value, f"{node_name}.{name}")  # MNN finds a sub-graph by its name
        graph["input"] = [value_info(x.name, x.dtype, x.shape, sequence=x.sequence) for x in value.inputs]
        graph["output"] = [value_info(y.name, y.dtype, None, sequence=y.sequence) for y in value.outputs]
        return {"name": name, "type": _GRAPH, "g": graph}
    return {"name": name, "type": _FLOAT, "f": value}
