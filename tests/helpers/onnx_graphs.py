"""Building small ONNX graphs, and running them."""

import numpy as np
import onnx
import onnxruntime

from paddleio import VarType
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._ir.lowering.builder import Builder
from paddleio._ir.primitives.value import FLOAT32
from paddleio._onnx.messages import OnnxModel
from paddleio._onnx.opsets import compose, respell

X = np.random.default_rng(0).standard_normal((2, 4, 5, 7)).astype("f4")


def chain(*steps):
    """A program that assigns x over and over."""
    ops = [Op(op_type, {"X": ["x"]}, {"Out": ["x"]}, attrs) for op_type, attrs in steps]
    ops = [Op("feed", outputs={"Out": ["x"]}), *ops, Op("fetch", {"X": ["x"]})]
    return Graph("chain", Block(ops, {"x": Var("x", VarType.FP32, (-1, 4, -1, -1))}))


def built(make, opset=17, shape=(None, 4, None, None)):
    """The results of some nodes for X, after checking what the builder claims about them."""
    g = Builder(chain(), opset, ())
    results = make(g, g.parameter(FLOAT32, shape))
    g.main.outputs = [g.named(value, f"out{at}") for at, value in enumerate(results)]
    compose(g)
    respell(g)
    model = OnnxModel(g.main, opset)
    for name, entry in model.large.items():
        model.graph["initializer"].append(model.header(name) | {"raw_data": entry.read(name).tobytes()})
    data = model.encode()
    onnx.checker.check_model(data, full_check=True)
    arrays = onnxruntime.InferenceSession(data).run(None, {model.input_names[0]: X})
    for value, array in zip(results, arrays, strict=True):
        assert value.dtype == array.dtype
        assert all(dim in (None, size) for dim, size in zip(value.shape, array.shape, strict=True))
    return arrays
