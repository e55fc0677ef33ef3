"""Programs with seeded weights that the benchmarks build for themselves."""

import numpy as np

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._program.protobuf.writer import encode_program
from paddleio._tensor.entry import ArrayEntry


def saved(graph, program):
    """The path, and the input's shape as engines.py takes it."""
    program.write_bytes(encode_program(graph))
    paddleio.save(program.with_suffix(".pdiparams"), {name: entry.array for name, entry in graph.weights.items()})
    return program, "x".join(map(str, graph.main.vars["x"].shape))


def joined(ops, ends, weights, shape):
    ops.append(Op("concat", {"X": ends}, {"Out": ["y"]}, {"axis": 1}))
    ops.append(Op("fetch", {"X": ["y"]}, {"Out": ["fetch"]}, {"col": 0}))
    block = Block(ops, {"x": Var("x", VarType.FP32, shape)})
    return Graph("towers", block, {name: ArrayEntry(array) for name, array in weights.items()}, 2006002)


def towers(count, depth, channels, size):
    """A graph that joins `count` chains of `depth` convolutions, each with a bias and a relu."""
    rng, ops = np.random.default_rng(0), [Op("feed", {"X": ["feed"]}, {"Out": ["x"]}, {"col": 0})]
    weights, ends = {}, []
    for tower in range(count):
        x = "x"
        for name in (f"{tower}.{level}" for level in range(depth)):
            weights[f"w{name}"] = rng.standard_normal((channels, channels, 3, 3), np.float32) / (3 * channels**0.5)
            weights[f"b{name}"] = rng.standard_normal(channels, np.float32)
            ops += [
                Op("conv2d", {"Input": [x], "Filter": [f"w{name}"]}, {"Output": [f"c{name}"]}, {"paddings": [1, 1]}),
                Op("elementwise_add", {"X": [f"c{name}"], "Y": [f"b{name}"]}, {"Out": [f"a{name}"]}, {"axis": 1}),
                Op("relu", {"X": [f"a{name}"]}, {"Out": [x := f"r{name}"]}),
            ]
        ends.append(x)
    return joined(ops, ends, weights, (1, channels, size, size))


def recurrent_towers(count, width, steps):
    """A graph that joins the results of `count` GRUs on one sequence. Each uses one thread."""
    rng, ops = np.random.default_rng(0), [Op("feed", {"X": ["feed"]}, {"Out": ["x"]}, {"col": 0})]
    weights = {"start": np.zeros((1, 1, width), np.float32)}
    attrs = {"mode": "GRU", "input_size": width, "hidden_size": width, "num_layers": 1, "is_test": True}
    for tower in range(count):
        shapes = [(3 * width, width)] * 2 + [(3 * width,)] * 2
        own = {f"w{tower}.{at}": rng.standard_normal(shape, np.float32) / width for at, shape in enumerate(shapes)}
        weights |= own
        inputs = {"Input": ["x"], "PreState": ["start"], "WeightList": list(own)}
        ops.append(Op("rnn", inputs, {"Out": [f"r{tower}"], "State": [f"s{tower}"]}, dict(attrs)))
    return joined(ops, [f"r{tower}" for tower in range(count)], weights, (steps, 1, width))
