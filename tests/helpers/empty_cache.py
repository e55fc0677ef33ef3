"""A loop that rearranges a cache which starts with no steps, as the beam search of Paddle 2's decoders does."""

import json

import numpy as np
from graphs import Net, compare, constant, nest
from runnable import Runnable

ROUNDS = 3


def with_empty_cache(folder):
    (folder := folder / "empty_cache").mkdir()
    net = Net()
    x = net.given(step := np.arange(6, dtype="f4").reshape(2, 1, 3), (2, 1, 3))
    cache = net.op("fill_constant", shape=[2, 0, 3], dtype=5, value=0.0)
    count = net.op("assign", X=constant(net, 0))
    going, start = compare(net, "less_than", count, ROUNDS), len(net.graph.main.ops)
    halved = net.op("scale", X=net.op("transpose2", X=cache, axis=[1, 0, 2]), scale=0.5)
    net.op("concat", cache, X=[net.op("transpose2", X=halved, axis=[1, 0, 2]), x], axis=1)
    compare(net, "less_than", net.op("increment", count, X=count, step=1.0), ROUNDS, going)
    nest(net, start, "while", {"Condition": [going]}, {"Out": [cache, count]})
    net.fetch(cache)
    np.savez(folder / "run.npz", in_0=step, out_0=np.concatenate([step / 4, step / 2, step], 1))
    run = {"file": "run.npz", "inputs": [x], "n_outputs": 1}
    (folder / "expected.json").write_text(json.dumps({"open": [net.save(folder).name], "options": {}, "run": run}))
    return Runnable(folder)
