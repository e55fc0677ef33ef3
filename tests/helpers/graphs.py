"""Building small programs with seeded weights, and running them."""

from collections import Counter

import numpy as np

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._onnx.lowering import InputType
from paddleio._program.protobuf.writer import encode_program
from paddleio._running.failures import failed_run
from paddleio._running.planning import lowered, plan_of
from paddleio._running.session import Session
from paddleio._tensor.entry import ArrayEntry
from paddleio._tensor.values import DenseTensor


class Net:
    """Each method adds an operator and gives the name of its result. Weights are read-only, as mapped ones are."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.graph = Graph("net", Block(), version=2006002)
        self.feeds = {}

    def _declare(self, name=None, **fields):
        name = name or f"v{len(self.graph.main.vars)}"
        self.graph.main.vars[name] = Var(name, **{"data_type": VarType.FP32, **fields})
        return name

    def input(self, *shape, lod=()):
        declared = tuple(size if axis == 1 else -1 for axis, size in enumerate(shape))
        name = self._declare(shape=declared, lod_level=len(lod))
        self.graph.main.ops.append(Op("feed", {"X": ["feed"]}, {"Out": [name]}, {"col": len(self.feeds)}))
        self.feeds[name] = DenseTensor(self.rng.standard_normal(shape, np.float32), lod)
        return name

    def given(self, array, shape):
        """An input with these elements and this declared shape."""
        name = self.input(*array.shape)
        self.graph.main.vars[name].shape, self.graph.main.vars[name].data_type = shape, ArrayEntry(array).code
        self.feeds[name] = DenseTensor(array)
        return name

    def weight(self, *shape, values=None):
        if values is None:
            values = (self.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)
        values.flags.writeable = False
        entry = ArrayEntry(values)
        name = self._declare(data_type=entry.code, shape=entry.shape, persistable=True)
        self.graph.weights[name] = entry
        return name

    def op(self, op_type, out=None, slot="Out", **given):
        """Capitalised arguments are inputs, and the others attributes."""
        inputs = {key: [name] if isinstance(name, str) else name for key, name in given.items() if key[0].isupper()}
        attrs = {key: value for key, value in given.items() if key not in inputs}
        self.graph.main.ops.append(Op(op_type, inputs, {slot: [out := out or self._declare()]}, attrs))
        return out

    def conv(self, x, inputs, outputs, size=3, pad=0, groups=1, op_type="conv2d", **attrs):
        first, second = (inputs, outputs) if "transpose" in op_type else (outputs, inputs)
        attrs = {"Filter": None, "strides": [1, 1], "dilations": [1, 1], "paddings": [pad, pad], **attrs}
        attrs["Filter"] = attrs["Filter"] or self.weight(first, second // groups, size, size)
        return self.op(op_type, slot="Output", Input=x, groups=groups, **attrs)

    def arithmetic(self, kind, x, y, axis=-1):
        return self.op(f"elementwise_{kind}", X=x, Y=y, axis=axis)

    def batch_norm(self, x, channels, layout="NCHW"):
        vectors = {slot: self.weight(channels) for slot in ("Mean", "Scale", "Bias")}
        variance = self.weight(values=self.rng.uniform(0.5, 2, channels).astype(np.float32))
        attrs = {"epsilon": 1e-3, "data_layout": layout, "is_test": True}
        y = self.op("batch_norm", slot="Y", X=x, Variance=variance, **vectors, **attrs)
        saved = {slot: [self._declare()] for slot in ("SavedMean", "SavedVariance")}
        self.graph.main.ops[-1].outputs |= {"MeanOut": [vectors["Mean"]], "VarianceOut": [variance], **saved}
        return y

    def enlarge(self, x, factor):
        attrs = {"scale": [float(factor)] * 2, "align_corners": False, "interp_method": "nearest"}
        return self.op("nearest_interp_v2", X=x, **attrs)

    def fetch(self, *names):
        for col, name in enumerate(names):
            self.graph.main.ops.append(Op("fetch", {"X": [name]}, {"Out": ["fetch"]}, {"col": col}))
        return self.graph

    def save(self, folder):
        paddleio.save(folder / "net.pdiparams", {name: entry.array for name, entry in self.graph.weights.items()})
        (folder / "net.pdmodel").write_bytes(encode_program(self.graph))
        return folder / "net.pdmodel"

    def run(self, graph, outputs=None):
        types = {
            name: InputType(x.dtype, graph.main.vars[name].shape and _open(graph.main.vars[name].shape), len(x.lod))
            for name, x in self.feeds.items()
        }
        return session_of(graph, types, outputs or graph.outputs).run(self.feeds)

    def assert_same(self, graph, outputs=None):
        """Checks `graph` against the program as it was built."""
        for found, expected in zip(self.run(graph, outputs), self.run(self.graph, outputs), strict=True):
            assert (found.dtype, found.shape, found.lod) == (expected.dtype, expected.shape, expected.lod)
            scale = np.abs(expected.data[np.isfinite(expected.data)]).max(initial=1)
            np.testing.assert_allclose(found.data, expected.data, rtol=0, atol=2e-5 * scale)


def session_of(graph, types, outputs):
    """For `graph` as it is, and for just these types of input."""

    def explain(shapes, report):
        return failed_run(graph, {name: types[name]._replace(shape=shapes[name]) for name in types}, outputs, report)

    plan = plan_of(lowered(graph, types, outputs), types, outputs)
    return Session(plan, ["CPUExecutionProvider"], 1, graph.name, explain)


def _open(shape):
    return tuple(None if size < 0 else size for size in shape)


def types_of(graph):
    return Counter(op.type for op in graph.main.ops if op.type not in ("feed", "fetch"))


def constant(net, value):
    return net.weight(values=np.array([value], "f4"))


def compare(net, kind, x, value, out=None):
    return net.op(kind, out or net._declare(data_type=VarType.BOOL), X=x, Y=constant(net, value), axis=-1)


def nest(net, start, op_type, inputs, outputs, **attrs):
    """Moves the operators from `start` on into the block of a new one."""
    ops = net.graph.main.ops
    block = Block()
    block.ops = ops[start:]
    ops[start:] = [Op(op_type, inputs, outputs, {"sub_block": block, **attrs})]
