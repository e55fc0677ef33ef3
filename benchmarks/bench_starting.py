"""From a new process to the first result, and parallel branches. Arguments choose among `start` and `branches`.

Private memory is the process's anonymous pages, which no other process can share and only swap can take from it.
"""

import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
from contests import DET, IMAGE, OURS, PADDLE2, PADDLE3, REC, TOKENS, engine_command, latencies, paddle2onnx, program_of
from harness import run_parts
from programs import recurrent_towers, saved, towers

import paddleio

# The shape, and the targets with a cache for time and for memory.
STARTS = {"resnet50": (IMAGE, 1.8, 4), "ernie": (TOKENS, 1.8, 4), "ppocr_v4_rec": (REC, 1.1, None)}
ROUNDS, STREAK = 7, 2


def first_result(engine, shape, scratch):
    """Seconds, and then private bytes."""
    command = engine_command(*engine, shape, scratch / "result.npy")
    variables = {**os.environ, "MODEL_CACHE": str(scratch / "cache")}
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=variables
    ) as process:
        assert process.stdout.readline(), f"{engine} failed"
        seconds = time.perf_counter() - started
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    return seconds, int(re.search(r"RssAnon:\s*(\d+)", status)[1]) << 10


def first_results(engines, shape, scratch):
    """The best time and the median memory. They take turns, and in a streak a run reuses the last one's pages."""
    seconds, memory, outputs, runs = {}, {}, [], {name: [] for name in engines}
    for name, engine in [*engines.items()] * ROUNDS:
        runs[name] += [first_result(engine, shape, scratch) for _ in range(STREAK)]
        times, sizes = zip(*runs[name], strict=True)
        seconds[name], memory[name] = min(times), int(np.median(sizes))
        outputs.append(np.load(scratch / "result.npy"))
        np.testing.assert_allclose(outputs[-1], outputs[0], atol=2e-3 + 1e-5 * np.abs(outputs[0]).max(), err_msg=name)
    return seconds, memory


def memory_row(report, work, ours, rival, theirs, target):
    measured = f"{theirs / ours:7.2f}x {rival} ({ours >> 20} MiB against {theirs >> 20})"
    report.row(work, measured, f"{target:.3g}x" if target else "", theirs / ours >= (target or 0))


def our_engines(program):
    return {"ours": (OURS, "paddleio_predictor", program), "cached": (OURS, "paddleio_cached", program)}


def start(report, scratch):
    for model, (shape, *targets) in STARTS.items():
        if model not in os.environ.get("MODELS", model):
            continue
        paddle2onnx(program := program_of(model), scratch / "theirs.onnx")
        rivals = {
            "Paddle": (PADDLE3, "paddle_predictor", program),
            "paddle2onnx": (OURS, "onnx_runtime", scratch / "theirs.onnx"),
            "OpenVINO": (PADDLE2, "openvino_model", program),
        }
        seconds, memory = first_results(our_engines(program) | rivals, shape, scratch)
        fastest, smallest = min(rivals, key=seconds.get), min(rivals, key=memory.get)
        for name, work, (speed, size) in (("ours", model, (1, 1)), ("cached", f"{model}, cached", targets)):
            report.speedup(f"{work}, first result", seconds[name], fastest, seconds[fastest], speed)
            memory_row(report, f"{work}, private memory", memory[name], smallest, memory[smallest], size)
        report.speedup(f"{model}, first result", seconds["ours"], "Paddle", seconds["Paddle"])


def in_parallel(report, scratch, name, program, shape, target):
    engines = {engine: (OURS, engine, program) for engine in ("paddleio_predictor", "paddleio_parallel")}
    in_order, parallel = latencies(engines, shape, scratch).values()
    report.speedup(f"parallel branches, {name}", parallel, "in order", in_order, target)


def branches(report, scratch):
    targets = {4000: 1.3, 500: 1.3, 4: 0.95}  # short runs only have to lose nothing
    cases = {f"GRUs, {n} steps": (program_of("branches"), f"1x{n}x64", target) for n, target in targets.items()}
    cases["convolutions"] = (*saved(towers(4, 16, 16, 8), scratch / "towers.pdmodel"), 0.95)
    cases["ppocr_v4_det"] = (program_of("ppocr_v4_det"), DET, 0.95)
    for name, case in cases.items():
        in_parallel(report, scratch, name, *case)


def guards(report, scratch):
    """For regression.py: against paddleio itself, on programs that are made here."""
    graph = towers(1, 48, 256, 4)
    program, shape = saved(graph, scratch / "deep.pdmodel")
    seconds, memory = first_results(our_engines(program), shape, scratch)
    weights = sum(entry.nbytes for entry in graph.weights.values())
    report.speedup("first result from a cache", seconds["cached"], "none", seconds["ours"], 1.2)
    for name, work, floor in (("ours", "private memory of a Predictor", 0.55), ("cached", "the same from a cache", 2)):
        memory_row(report, work, memory[name], "its weights", weights, floor)
    if paddleio.get_num_threads() > 1:
        in_parallel(report, scratch, "GRUs", *saved(recurrent_towers(4, 64, 4000), scratch / "grus.pdmodel"), 1.15)


if __name__ == "__main__":
    run_parts({"start": start, "branches": branches})
