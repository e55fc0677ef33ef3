"""Running an ONNX file as a runtime would that really holds its float16 values in float16."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

_HALF, _FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT


def half_nodes(model):
    """Those of the main graph that give float16."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    halves = {info.name for info in (*graph.value_info, *graph.output) if info.type.tensor_type.elem_type == _HALF}
    return [node for node in model.graph.node if node.output[0] in halves]


def _rounded(source, target):
    """A runtime drops two Casts that follow each other, but not with an Expand between them."""
    return [
        helper.make_node("Cast", [source], [f"{target}/half"], to=_HALF),
        helper.make_node("Shape", [source], [f"{target}/shape"]),
        helper.make_node("Expand", [f"{target}/half", f"{target}/shape"], [f"{target}/kept"]),
        helper.make_node("Cast", [f"{target}/kept"], [target], to=_FLOAT),
    ]


def run_rounded(path, feeds):
    """ONNX Runtime widens float16 on a CPU, so this computes in float32 and rounds the result of each such node."""
    model = onnx.load(path)
    halves = {node.output[0] for node in half_nodes(model)}
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        if node.output[0] in halves:
            if node.op_type == "Cast":
                node.attribute[0].i = _FLOAT
            for at, name in enumerate(node.output[: 1 if node.op_type == "MaxPool" else None]):
                node.output[at] = f"{name}/exact"
                nodes += _rounded(f"{name}/exact", name)
    weights = [
        numpy_helper.from_array(numpy_helper.to_array(each).astype(np.float32), each.name)
        if each.data_type == _HALF
        else each
        for each in model.graph.initializer
    ]
    model.graph.CopyFrom(helper.make_graph(nodes, "rounded", model.graph.input, model.graph.output, weights))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
