"""ONNX's messages, made without the onnx package, which is slow to import."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._dtypes import Array
from .._errors import UnsupportedError
from .._ir.primitives.pruning import drop_unused
from .._ir.primitives.value import Body, Value
from .._program.messages import message_class
from .._tensor.entry import Entry

_MESSAGES = {
    "Model": "1 ir_version int64, 2 producer_name string, 7 graph Graph, 8 opset_import Opset*,14 metadata_props Pair*",
    "Opset": "1 domain string, 2 version int64",
    "Graph": "1 node Node*, 2 name string, 5 initializer Tensor*, 11 input ValueInfo*, 12 output ValueInfo*,"
    "13 value_info ValueInfo*",
    "Node": "1 input string*, 2 output string*, 3 name string, 4 op_type string, 5 attribute Attribute*,"
    "7 domain string",
    "Attribute": "1 name string, 2 f float, 3 i int64, 4 s bytes, 5 t Tensor, 6 g Graph, 7 floats float*,"
    "8 ints int64*, 9 strings bytes*, 20 type int32",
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
_Model = message_class(_MESSAGES, "Model")
_ELEMENT_TYPES = """- float32 uint8 int8 uint16 int16 int32 int64 - bool float16 float64 uint32 uint64 complex64
complex128 bfloat16 float8_e4m3fn - float8_e5m2""".split()
_FLOAT, _INT, _STRING, _TENSOR, _GRAPH, _FLOATS, _INTS, _STRINGS = range(1, 9)
_FLOAT_ATTRIBUTES = frozenset("alpha beta bias clip epsilon gamma high lambd low mean scale spatial_scale".split())
_FIRST_OPSET_OF_IR = {6: 11, 7: 12, 8: 15, 9: 19, 10: 21}
INLINE_BYTES = 1024  # shape inference has to see small operands


def parse_model(data: bytes) -> Any:
    return _Model.FromString(data)


def element_type(dtype: Any) -> int:
    name = np.dtype(dtype).name
    if name not in _ELEMENT_TYPES:
        raise UnsupportedError(f"ONNX has no type for {name}")
    return _ELEMENT_TYPES.index(name)


def _fill_tensor(tensor: Any, array: Array) -> None:
    tensor.dims.extend(array.shape)
    tensor.data_type, tensor.raw_data = element_type(array.dtype), array.tobytes()


def _describe(info: Any, value: Value, *, shaped: bool, symbols: bool = False) -> None:
    info.name = value.name
    tensor = (info.type.sequence_type.elem_type if value.sequence else info.type).tensor_type
    tensor.elem_type = element_type(value.dtype)
    if shaped and value.shape is not None and not value.sequence:
        tensor.shape.SetInParent()
        for axis, dim in enumerate(value.shape):
            tensor.shape.dim.add(dim_value=dim, dim_param=f"{value.name}_{axis}" if symbols and dim is None else None)


def _describe_symbols(info: Any, shape: Sequence[int | str]) -> None:
    info.type.tensor_type.elem_type = element_type(np.float32)
    for dim in shape:
        info.type.tensor_type.shape.dim.add(**{"dim_param" if isinstance(dim, str) else "dim_value": dim})


class OnnxModel:
    """A graph, which is pruned. `message` holds the small constants; the `large` ones are the caller's to place."""

    def __init__(self, main: Body, opset: int) -> None:
        ir_version = max(version for version, first in _FIRST_OPSET_OF_IR.items() if first <= opset)
        self.message = _Model(ir_version=ir_version, producer_name="paddleio")
        self.message.opset_import.add(domain="", version=opset)
        self.large: dict[str, Entry] = {}
        live, graph = drop_unused(main), self.message.graph
        self._fill_graph(graph, main, "graph")
        inputs = [*main.inputs, *(level for value in main.inputs for level in value.lod if level.name in live)]
        self.input_names = [value.name for value in inputs]
        for side, values in ((graph.input, inputs), (graph.output, main.outputs)):
            for value in values:
                _describe(side.add(), value, shaped=True, symbols=True)
        for domain in sorted({node.domain for node in graph.node} - {""}):
            self.message.opset_import.add(domain=domain, version=1)
        for name, value in live.items():
            if name in main.symbolic_shapes:
                _describe_symbols(graph.value_info.add(name=name), main.symbolic_shapes[name])
            if value.entry and value.entry.nbytes > INLINE_BYTES:
                self.large[name] = value.entry
            elif (array := value.const) is not None:
                _fill_tensor(graph.initializer.add(name=name), array)

    def header(self, name: str) -> Any:
        """A Tensor message for a large constant, with no elements."""
        entry, tensor = self.large[name], _Model().graph.initializer.add(name=name)
        tensor.dims.extend(entry.shape)
        tensor.data_type = element_type(entry.code.dtype)
        return tensor

    def add_external(self, name: str, location: str, offset: int) -> None:
        tensor = self.header(name)
        tensor.data_location = 1
        for field, value in (("location", location), ("offset", offset), ("length", self.large[name].nbytes)):
            tensor.external_data.add(key=field, value=str(value))
        self.message.graph.initializer.append(tensor)

    def _fill_graph(self, graph: Any, body: Body, name: str) -> None:
        graph.name = name
        for node in body.nodes:
            inputs, outputs = ([x.name if x else "" for x in side] for side in (node.inputs, node.outputs))
            domain, _, op_type = node.type.rpartition(":")
            message = graph.node.add(
                op_type=op_type, domain=domain or None, name=outputs[0], input=inputs, output=outputs
            )
            for key, value in node.attrs.items():
                self._fill_attribute(message.attribute.add(name=key), value, message.name)

    def _fill_attribute(self, attr: Any, value: Any, node_name: str) -> None:
        if attr.name in ("to", "dtype"):
            attr.type, attr.i = _INT, element_type(value)
        elif isinstance(value, Body):
            attr.type = _GRAPH
            self._fill_graph(attr.g, value, f"{node_name}.{attr.name}")  # MNN finds a sub-graph by its name
            for port in value.inputs:
                _describe(attr.g.input.add(), port, shaped=True)
            for port in value.outputs:
                _describe(attr.g.output.add(), port, shaped=False)
        elif isinstance(value, np.ndarray):
            attr.type = _TENSOR
            _fill_tensor(attr.t, value)
        elif isinstance(value, str):
            attr.type, attr.s = _STRING, value.encode()
        elif isinstance(value, Sequence):
            if all(isinstance(item, numbers.Integral) for item in value):
                attr.type, attr.ints[:] = _INTS, map(int, value)
            elif isinstance(value[0], str):
                attr.type, attr.strings[:] = _STRINGS, [item.encode() for item in value]
            else:
                attr.type, attr.floats[:] = _FLOATS, value
        elif isinstance(value, numbers.Integral) and attr.name not in _FLOAT_ATTRIBUTES:
            attr.type, attr.i = _INT, int(value)
        else:
            attr.type, attr.f = _FLOAT, value
