"""Runs JSON programs in real Paddle 3: json_worker.py ENGINES FOLDER...

Each folder holds m.json and inputs.npz, and gets ENGINE.npz or ENGINE.log. The inputs are `names`, and `RUN_INDEX` for
each run; the outputs are `RUN_INDEX` too. Paddle aborts on many errors, and then a new process takes over.
"""

import itertools
import json
import multiprocessing
import os
import signal
import sys
import traceback
from pathlib import Path

import numpy as np
import paddle

STEP = 1e-4


def executor(names, runs):
    with paddle.static.scope_guard(paddle.static.Scope()):  # an earlier program may have used the same names
        return in_scope(names, runs)


def in_scope(names, runs):
    paddle.enable_static()
    runner = paddle.static.Executor(paddle.CPUPlace())
    program, found, fetches = paddle.static.load_inference_model("./m", runner)
    assert found == names, found
    feeds = [dict(zip(names, arrays, strict=True)) for arrays in runs]
    return [[np.array(y) for y in runner.run(program, feed, fetches, return_numpy=False)] for feed in feeds]


def with_a_weight():
    """The predictor of Paddle 3.0 loads no program that has none, whoever wrote it."""
    document = json.loads(Path("m.json").read_bytes())
    result = {"%": 1 << 30, "TT": {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [1], "NCHW", [], 0]}}
    weight = {"#": "p", "A": [0, 1, 1, "unused"], "DA": [], "O": result, "OA": [1, 1, 0], "QA": []}
    document["program"]["regions"][0]["blocks"][0]["ops"].insert(0, weight)
    Path("weighted.json").write_text(json.dumps(document))
    tensor = paddle.to_tensor(np.zeros(1, "f4"))
    paddle.save(tensor.get_tensor(), "weighted.pdiparams", use_binary_format=True)
    return "weighted.json", "weighted.pdiparams"


def predictor(names, runs):
    """With its defaults, which include the passes and oneDNN."""
    config = paddle.inference.Config(*(("m.json", "m.pdiparams") if os.path.exists("m.pdiparams") else with_a_weight()))
    runner = paddle.inference.create_predictor(config)
    assert runner.get_input_names() == names, runner.get_input_names()
    results = []
    for arrays in [runs[-1], *runs]:  # nothing may be left over from an earlier run
        for name, array in zip(names, arrays, strict=True):
            runner.get_input_handle(name).copy_from_cpu(array)
        runner.run()
        results.append([runner.get_output_handle(name).copy_to_cpu() for name in runner.get_output_names()])
    return results[1:]


def call(layer, arrays):
    outputs = layer(*map(paddle.to_tensor, arrays))
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def layer(names, runs):
    loaded = paddle.jit.load("./m")
    return [[y.numpy() for y in call(loaded, arrays)] for arrays in runs]


def training(names, runs):
    """One step. Gives the names of the weights, which are trainable, which changed, and the loss's two slopes.

    The first slope is what the gradient predicts for the step, and the second is what the step brings about.
    """
    loaded = paddle.jit.load("./m")
    loaded.train()
    weights = loaded.parameters()

    def loss():
        rng = np.random.default_rng(0)
        floats = [y.astype("float64") for y in call(loaded, runs[0]) if y.is_floating_point()]
        return sum((y * paddle.to_tensor(rng.normal(size=y.shape))).sum() for y in floats)

    before, first = [weight.numpy().copy() for weight in weights], loss()
    first.backward()
    slope = sum(float((weight.grad.numpy() ** 2).sum()) for weight in weights if weight.grad is not None)
    rate = STEP / max(slope**0.5, 1)
    paddle.optimizer.SGD(rate, weights).step()
    changed = [not np.array_equal(weight.numpy(), old) for weight, old in zip(weights, before, strict=True)]
    trainable = [not weight.stop_gradient for weight in weights]
    stored = [weight.name.rpartition("_")[0] for weight in weights]
    return [[stored, trainable, changed, [slope, float(first - loss()) / rate]]]


def run(engine):
    with np.load("inputs.npz") as stored:
        names = stored["names"].tolist()
        numbers = itertools.takewhile(lambda at: at == 0 or f"{at}_0" in stored, itertools.count())
        runs = [[stored[f"{at}_{index}"] for index in range(len(names))] for at in numbers]
    results = globals()[engine](names, runs)
    np.savez(f"{engine}.npz", **{f"{at}_{index}": y for at, ys in enumerate(results) for index, y in enumerate(ys)})


def serve(engine, folders, taken):
    for folder in folders[taken.value :]:
        taken.value += 1
        os.chdir(folder)
        with open(f"{engine}.log", "w") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        signal.alarm(45)
        try:
            run(engine)
        except Exception:
            traceback.print_exc()
            return
        if engine == "training":  # Paddle 3.0 crashes now and then if one process trains many, its own exports too
            return


forking = multiprocessing.get_context("fork")
for engine in sys.argv[1].split(","):
    folders, taken = sys.argv[2:], forking.Value("i")
    while taken.value < len(folders):
        child = forking.Process(target=serve, args=(engine, folders, taken))
        child.start()
        child.join()
