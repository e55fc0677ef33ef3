"""From a program to the plan of a session."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._dtypes import FROM_ML_DTYPES, Array
from .._ir.graph import Graph
from .._ir.primitives.rewriting import bodies
from .._ir.primitives.value import Body
from .._onnx.inputs import InputType
from .._onnx.lowering import lower
from .._onnx.messages import OnnxModel, element_type, parse_model
from .channel_block import channel_block
from .plan import OnnxInMemory, Plan, Ports
from .saturation import products_saturate

OPSET = 18  # later ones have slower pooling kernels, and fewer for CUDA
_READ_AS_GIVEN = ("Gather", "com.microsoft.nchwc:Conv")  # most other kernels repack their weights
_MOST_WASTE = 0.125


def plan_for(
    graph: Graph,
    inputs: Mapping[str, InputType],
    outputs: Sequence[str],
    *,
    on_cpu: bool = True,
    parallel: bool = False,
    named: bool = False,
) -> Plan:
    cpu: dict[str, Any] = {"block": channel_block(), "saturates": products_saturate} if on_cpu else {"simulating": True}
    main = lower(graph, inputs, outputs, OPSET, running=True, named=named, **cpu)
    whole, arrays = OnnxModel(main, OPSET), dict[str, tuple[Array, int]]()
    ports = Ports(
        whole.input_names,
        [len(value.lod) for value in main.outputs[: len(outputs)]],
        [name for name, given in inputs.items() if given.dtype and given.dtype.kind == "c"],
        [at for at, value in enumerate(main.outputs) if value.parts],
    )
    stages = []
    if parallel:
        from .parallel_branches import in_stages

        stages = in_stages(main)
    models = [(whole, main), *((OnnxModel(part, OPSET), part) for stage in stages for part in stage)]
    return Plan(ports, [_in_memory(*each, arrays, on_cpu) for each in models], list(map(len, stages)))


def _in_memory(model: OnnxModel, main: Body, arrays: dict[str, tuple[Array, int]], on_cpu: bool) -> OnnxInMemory:
    """`arrays` are shared between models. A session borrows all of them or none, so it does if it repacks few."""
    for name, entry in model.large.items():
        if name not in arrays:
            view = entry.view()
            array = np.ascontiguousarray(entry.read(name) if view is None else view)
            bits = array.view(f"u{array.itemsize}") if entry.code in FROM_ML_DTYPES else array
            arrays[name] = (bits, element_type(array.dtype))
        model.add_external(name, "memory", 0)
    nodes = [node for body in bodies(main) for node in body.nodes if node.type not in _READ_AS_GIVEN]
    sizes = {name: entry.nbytes for name, entry in model.large.items()}
    waste = sum(sizes.get(name, 0) for name in {value.name for node in nodes for value in node.inputs if value})
    lends = on_cpu and waste <= _MOST_WASTE * sum(sizes.values())
    return OnnxInMemory(model.message.SerializeToString(), {name: arrays[name] for name in model.large}, lends)


def fused_nodes(runtime: Any, options: Any, message: bytes) -> Sequence[Any]:
    """The nodes after the runtime's own fusions, which it only tells by saving the graph. That stays in memory."""
    compiler = runtime.ModelCompiler(
        options,
        message,
        graph_optimization_level=options.graph_optimization_level,
        get_initializer_location_func=lambda *_: runtime.OrtExternalInitializerInfo("nowhere", 0, 0),
    )
    nodes: Sequence[Any] = parse_model(compiler.compile_to_bytes()).graph.node
    unnamed: Counter[str] = Counter()
    for node in nodes:
        if not node.name:
            node.name = f"{node.op_type}{unnamed[node.op_type]}"  # as the runtime calls it
            unnamed[node.op_type] += 1
    return nodes
