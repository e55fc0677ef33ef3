"""From a program to the plan of a session."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from .._dtypes import FROM_ML_DTYPES, Array
from .._ir.graph import Graph
from .._ir.primitives.rewriting import bodies
from .._ir.primitives.value import FLOAT32, Body, Node, Value
from .._onnx.inputs import InputType
from .._onnx.lowering import lower
from .._onnx.messages import MODEL, OnnxModel, element_type, value_info
from .._tensor.entry import ArrayEntry, Entry
from .._tensor.threads import threads_for
from .background import shared_out
from .plan import OnnxInMemory, Plan, Ports
from .probing import channel_block, products_saturate

OPSET = 18  # later ones have slower pooling kernels, and fewer for CUDA
_READ_AS_GIVEN = ("Gather", "com.microsoft.nchwc:Conv")  # most other kernels repack their weights
_MOST_WASTE = 0.125
_SMALL_WASTE = 5 << 20  # copying the rest would leave about as much behind in the heap
_LARGE_TABLE = 4 << 20


def lowered(
    graph: Graph, inputs: Mapping[str, InputType], outputs: Sequence[str], *, on_cpu: bool = True, named: bool = False
) -> Body:
    lowering = functools.partial(lower, graph, inputs, outputs, OPSET, running=True, named=named)
    if on_cpu:
        return lowering(block=channel_block(), saturates=products_saturate)
    return lowering(simulating=True, on_cuda=True)


def plan_of(
    main: Body,
    inputs: Mapping[str, InputType],
    outputs: Sequence[str],
    *,
    on_cpu: bool = True,
    parallel: bool = False,
    feeds_tables: bool = False,
) -> Plan:
    """It uses `main` up, so that each weight that is laid out anew can take the memory of the one before."""
    bfloat16_outputs = _widen_bfloat16_outputs(main)
    whole = OnnxModel(main, OPSET)
    ports = Ports(
        whole.input_names,
        [len(value.lod) for value in main.outputs[: len(outputs)]],
        [name for name, given in inputs.items() if given.dtype and given.dtype.kind == "c"],
        [at for at, value in enumerate(main.outputs) if value.parts],
        [(value.name, element_type(value.dtype)) for value in main.inputs if value.dtype.name == "bfloat16"],
        bfloat16_outputs,
    )
    stages = []
    if parallel and not ports.bfloat16_inputs:  # the parts are given arrays
        from .parallel_branches import in_stages

        stages = in_stages(main)
    models = [whole, *(OnnxModel(part, OPSET) for stage in stages for part in stage)]
    lends, not_tables = on_cpu and _repacks_little(whole, main), _read_by_others(main, "Gather")
    main.nodes = []
    arrays = _arrays_of(whole.large)
    tables = _as_inputs(whole, not_tables, arrays) if feeds_tables and on_cpu and not lends and not stages else {}
    return Plan(ports, [_in_memory(model, arrays, lends) for model in models], list(map(len, stages)), tables)


def _widen_bfloat16_outputs(main: Body) -> list[int]:
    """Their places."""
    narrow = {at: value for at, value in enumerate(main.outputs) if value.dtype.name == "bfloat16"}
    for at, value in narrow.items():
        main.outputs[at] = wide = Value(f"{value.name}/{at}/float32", FLOAT32, value.shape, lod=value.lod)
        main.nodes.append(Node("Cast", [value], [wide], {"to": FLOAT32}))
    return list(narrow)


def _arrays_of(entries: dict[str, Entry]) -> dict[str, Array]:
    def array_of(name: str) -> Array:
        view = entries[name].view()
        entries[name] = ArrayEntry(array := np.ascontiguousarray(entries[name].read(name) if view is None else view))
        return array

    threads = threads_for(sum(entry.nbytes for entry in entries.values()))
    return dict(zip(entries, shared_out(array_of, list(entries), threads), strict=True))


def _read_by_others(main: Body, *types: str) -> set[str]:
    nodes = (node for body in bodies(main) for node in body.nodes if node.type not in types)
    return {value.name for node in nodes for value in node.inputs if value}


def _repacks_little(model: OnnxModel, main: Body) -> bool:
    """A session borrows all its weights or copies all. What it borrows has to stay, even if it is repacked."""
    repacked = _read_by_others(main, *_READ_AS_GIVEN)
    waste = sum(entry.nbytes for name, entry in model.large.items() if name in repacked)
    total = sum(entry.nbytes for entry in model.large.values())
    return waste <= _MOST_WASTE * total or waste <= min(total // 2, _SMALL_WASTE)


def _as_inputs(model: OnnxModel, others: Container[str], arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Makes inputs of the large tables of embeddings, since the runtime copies no input."""
    tables = {}
    for name, entry in list(model.large.items()):
        if name not in others and entry.nbytes >= _LARGE_TABLE and entry.code not in FROM_ML_DTYPES:
            model.graph["input"].append(value_info(name, entry.code.dtype, model.large.pop(name).shape))
            tables[name] = arrays[name]
    return tables


def _in_memory(model: OnnxModel, arrays: Mapping[str, Array], lends: bool) -> OnnxInMemory:
    weights = {}
    for name, entry in model.large.items():
        array = arrays[name]
        bits = array.view(f"u{array.itemsize}") if entry.code in FROM_ML_DTYPES else array
        weights[name] = (bits, element_type(array.dtype))
        model.add_external(name, "memory", 0)
    return OnnxInMemory(model.encode(), weights, lends)


def fused_nodes(runtime: Any, options: Any, message: bytes) -> Sequence[Any]:
    """The nodes after the runtime's own fusions, which it only tells by saving the graph. That stays in memory."""
    compiler = runtime.ModelCompiler(
        options,
        message,
        graph_optimization_level=options.graph_optimization_level,
        get_initializer_location_func=lambda *_: runtime.OrtExternalInitializerInfo("nowhere", 0, 0),
    )
    nodes: Sequence[Any] = MODEL.decode(compiler.compile_to_bytes()).graph.node
    unnamed: Counter[str] = Counter()
    for node in nodes:
        if not node.name:
            node.name = f"{node.op_type}{unnamed[node.op_type]}"  # as the runtime calls it
            unnamed[node.op_type] += 1
    return nodes
