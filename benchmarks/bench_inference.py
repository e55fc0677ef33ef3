"""Running and exporting models, against Paddle, paddle2onnx and OpenVINO.

Arguments choose among the parts: start, export, latency, lowering and branches. The models are in $SHARED.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from contests import (
    CLS,
    DET,
    OURS,
    PADDLE2,
    PADDLE3,
    REC,
    engine_command,
    latencies,
    paddle2onnx,
    program_of,
    run_quietly,
)
from harness import Report, compile_package, race

import paddleio
from paddleio._bytes.writing.staging import Stage
from paddleio._dtypes import VarType
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._ir.passes import optimize
from paddleio._onnx.exporting import export
from paddleio._program.protobuf.writer import encode_program
from paddleio._tensor.entry import ArrayEntry

# The shape, then the targets against Paddle, paddle2onnx and OpenVINO. The last two cannot read a JSON program.
LATENCY = {
    "ppocr_v4_det": (DET, 1.3, 1.3, 1.0),
    "ppocr_v4_rec": (REC, 1.3, 1.3, 1.0),
    "ppocr_cls": (CLS, 1.3, 1.0, 1.0),
    "ppocr_v5_det": (DET, None, None, None),
    "ppocr_v5_rec": (REC, None, None, None),
}
RIVALS = ("Paddle with oneDNN", "paddle2onnx", "OpenVINO", "OpenVINO, fixed shape")


def start(report, scratch):
    def first_result(python, engine):
        command = engine_command(python, engine, program_of("ppocr_v4_rec"), REC, scratch / "result.npy")
        started = time.perf_counter()
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as p:
            assert p.stdout.readline(), f"{engine} failed"
            return time.perf_counter() - started

    rounds = [(first_result(OURS, "paddleio_predictor"), first_result(PADDLE3, "paddle_predictor")) for _ in range(8)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    report.speedup("ppocr_v4_rec, new process to first result", ours, "Paddle", theirs, 3)


def exporting(report, scratch):
    program = program_of("ppocr_v4_rec")
    script = "import sys, paddleio; paddleio.convert(*sys.argv[1:])"
    times = race(
        {
            "ours": lambda: run_quietly(OURS, "-c", script, program, scratch / "ours.onnx"),
            "theirs": lambda: paddle2onnx(program, scratch / "theirs.onnx"),
        }
    )
    report.speedup("ppocr_v4_rec to ONNX, whole process", times["ours"], "paddle2onnx", times["theirs"], 1)


def latency(report, scratch):
    for model, (shape, *targets) in LATENCY.items():
        if model not in os.environ.get("MODELS", model):
            continue
        program = program_of(model)
        paddleio.convert(program, scratch / "ours.onnx")
        engines = {
            "ours": (OURS, "paddleio_predictor", program),
            "our export": (OURS, "onnx_runtime", scratch / "ours.onnx"),
            "Paddle with oneDNN": (PADDLE3, "paddle_onednn", program),
        }
        if program.suffix == ".pdmodel":
            paddle2onnx(program, scratch / "theirs.onnx")
            engines["paddle2onnx"] = (OURS, "onnx_runtime", scratch / "theirs.onnx")
            engines["OpenVINO"] = (PADDLE2, "openvino_model", program)
            engines["OpenVINO, fixed shape"] = (PADDLE2, "openvino_fixed", program)
            engines["our export in OpenVINO"] = (PADDLE2, "openvino_model", scratch / "ours.onnx")
        times = latencies(engines, shape, scratch)
        for rival, target in zip(RIVALS, (*targets, targets[-1]), strict=True):
            if rival in times:
                report.speedup(f"{model} {shape}", times["ours"], rival, times[rival], target)
            elif target:
                report.row(f"{model} {shape}", f"no time for {rival}", f"{target}x", met=False)
        report.speedup(f"{model}, the exported file", times["our export"], "Predictor", times["ours"])
        if "OpenVINO" in times:
            report.speedup(f"{model}, the exported file", times["our export"], "paddle2onnx", times["paddle2onnx"])
            work, target = f"{model}, the export in OpenVINO", 1.0 if model.endswith("det") else None
            report.speedup(work, times["our export in OpenVINO"], "its source", times["OpenVINO"], target)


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


def lowering(report, scratch):
    def write(graph):
        with Stage(durable=False) as stage:
            export(stage, str(scratch / "long.onnx"), graph)

    small, large = towers(1, 333, 4, 8), towers(1, 3333, 4, 8)
    for work, run in (("lowering", write), ("passes and lowering", lambda graph: write(optimize(graph)))):
        times = race({"small": lambda run=run: run(small), "large": lambda run=run: run(large)}, rounds=2)
        growth = times["large"] / times["small"]
        measured = f"{growth:7.2f}x the time of 1,000 ({times['large'] * 1e3:.0f} ms)"
        report.row(f"{work}, 10,000 operators", measured, "at most 13x", growth <= 13)


def branches(report, scratch):
    models = {"ppocr_v4_det": (program_of("ppocr_v4_det"), DET)}
    graphs = {
        "small convolutions": towers(4, 16, 16, 8),
        "large convolutions": towers(4, 16, 64, 56),
        "GRUs": recurrent_towers(4, 64, 8000),
    }
    for name, graph in graphs.items():
        program = scratch / f"{name}.pdmodel"
        program.write_bytes(encode_program(graph))
        paddleio.save(program.with_suffix(".pdiparams"), {name: entry.array for name, entry in graph.weights.items()})
        models[name] = (program, "x".join(map(str, graph.main.vars["x"].shape)))
    for name, (program, shape) in models.items():
        engines = {engine: (OURS, engine, program) for engine in ("paddleio_predictor", "paddleio_parallel")}
        times = latencies(engines, shape, scratch)
        report.speedup(
            f"parallel branches, {name}", times["paddleio_parallel"], "in order", times["paddleio_predictor"]
        )


def main():
    parts = {"start": start, "export": exporting, "latency": latency, "lowering": lowering, "branches": branches}
    report = Report()
    compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](report, Path(scratch))
    report.finish()


if __name__ == "__main__":
    main()
