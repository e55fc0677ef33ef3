"""Writing a program as an ONNX file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import BinaryIO

from .._bytes.memory import collection_paused
from .._bytes.writing.staging import Stage
from .._dtypes import VarType, type_name
from .._ir.graph import Graph
from .._ir.passes.guessing import input_shape
from .._ir.primitives.value import LodNeededError
from .._tensor.records import varint
from .._tensor.stream import write_payload
from .halving import halve
from .lowering import InputType, declared_inputs, lower, refusal, unsupported
from .messages import GRAPH, MODEL, TENSOR, OnnxModel
from .opsets import DEFAULT_OPSET, OPSETS

MAX_FILE_BYTES = 2**31 - 2**20  # protobuf's limit, less some room
_ALIGNMENT = 4096  # lets a runtime map external data
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9


@collection_paused()
def export(
    stage: Stage,
    path: str,
    graph: Graph,
    *,
    opset: int | None = None,
    dtype: VarType | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Weights that protobuf cannot hold go to `path` + ".data"."""
    opset = DEFAULT_OPSET if opset is None else opset
    if opset not in OPSETS:
        raise ValueError(f"opset must be from {OPSETS[0]} to {OPSETS[-1]}; got {opset!r}")
    if dtype not in (None, VarType.FP16):
        raise ValueError(f"an ONNX file takes dtype='float16' or none; got {type_name(dtype)}")
    names, inputs = graph.outputs, _input_types(graph)
    try:
        main = lower(graph, inputs, names, opset, running=False, simulating=dtype is not None)
    except LodNeededError:  # Lite files need not declare it
        inputs = {name: given._replace(lod_level=given.lod_level or 1) for name, given in inputs.items()}
        main = lower(graph, inputs, names, opset, running=False, simulating=dtype is not None)
    for at, name in enumerate(names):
        if main.outputs[at].shape is None and (var := graph.main.vars.get(name)) and var.shape is not None:
            main.outputs[at] = main.outputs[at].typed([None] * len(var.shape))  # the checker insists on a rank
    if dtype is VarType.FP16:
        halve(main, opset)
    model = OnnxModel(main, opset)
    model.message["metadata_props"] = [{"key": key, "value": text} for key, text in (metadata or {}).items()]
    inline_bytes = sum(
        entry.nbytes + len(TENSOR.encode(model.header(name))) + 32 for name, entry in model.large.items()
    )
    if len(model.encode()) + inline_bytes > MAX_FILE_BYTES:
        with stage.create(f"{path}.data") as file:
            for name, entry in model.large.items():
                file.write(bytes(-file.tell() % _ALIGNMENT))
                model.add_external(name, f"{os.path.basename(path)}.data", file.tell())
                write_payload(file, entry, name)
        model.large = {}
    with stage.create(path) as file:
        _write_model(file, model)


def _input_types(graph: Graph) -> dict[str, InputType]:
    types = declared_inputs(graph)
    for name in [name for name, declared in types.items() if declared.shape is None]:
        if reasons := unsupported(graph):  # no shape would help
            raise refusal(graph, reasons)
        types[name] = types[name]._replace(shape=(None,) * len(input_shape(graph, name)))
    return types


def _field_head(number: int, length: int) -> bytes:
    return bytes([number << 3 | 2]) + varint(length)


def _write_model(file: BinaryIO, model: OnnxModel) -> None:
    """Frames the large constants by hand, so that they stream instead of being copied into the message."""
    heads = {}
    for name, entry in model.large.items():
        head = TENSOR.encode(model.header(name)) + _field_head(_RAW_DATA, entry.nbytes)
        heads[name] = _field_head(_INITIALIZER, len(head) + entry.nbytes) + head
    graph = GRAPH.encode(model.graph)
    length = len(graph) + sum(len(heads[name]) + entry.nbytes for name, entry in model.large.items())
    file.write(MODEL.encode(model.message | {"graph": None}) + _field_head(_GRAPH, length) + graph)
    for name, entry in model.large.items():
        file.write(heads[name])
        write_payload(file, entry, name)
