"""The models of the benchmarks that run programs, and a contest of engines on one of them."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
SHARED, NETWORKS = Path(os.environ.get("SHARED", ROOT.parent / "shared")), ROOT / "build" / "nets"
OURS, PADDLE2, PADDLE3 = (ROOT / folder / "bin" / "python" for folder in (".venv", ".envs/paddle2", ".envs/paddle3"))
DET, REC, CLS, IMAGE, TOKENS = "1x3x640x640", "1x3x48x320", "1x3x48x192", "1x3x224x224", "1x128"
ROUNDS, TURN_SECONDS = 24, 0.15  # many short turns, since the speed of a shared machine changes within seconds
REST_SECONDS = 0.25  # for the last engine's threads to stop spinning


def program_of(model):
    """A published model, or one of the seeded networks, which Paddle 2.6 exports on first use."""
    folder = SHARED / "corpus" / "public" / model
    if not folder.exists():
        folder = NETWORKS / model
        if not (folder / "inference.pdiparams.info").exists():
            run_quietly(PADDLE2, "-B", SHARED / "make_nets.py", NETWORKS)
    return next(path for path in sorted(folder.iterdir()) if path.suffix == ".pdmodel" or path.name == "inference.json")


def run_quietly(*command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)


def engine_command(python, engine, model, shape, result):
    return [python, Path(__file__).with_name("engines.py"), engine, model, shape, result]


def paddle2onnx(program, target):
    weights = program.with_suffix(".pdiparams").name
    options = {"model_dir": program.parent, "model_filename": program.name, "params_filename": weights}
    arguments = [f"--{name}={value}" for name, value in {**options, "save_file": target}.items()]
    run_quietly(PADDLE2.with_name("paddle2onnx"), *arguments, "--opset_version=17")


def latencies(engines, shape, scratch, rounding=1e-5):
    """The best time of each (python, engine, model). They take turns, and their outputs have to agree."""
    with contextlib.ExitStack() as stack:
        workers, outputs = {}, []
        for name, engine in engines.items():
            command = engine_command(*engine, shape, scratch / "result.npy")
            log = stack.enter_context(tempfile.TemporaryFile("w+"))
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)
            stack.enter_context(worker)
            if not worker.stdout.readline():
                log.seek(0)
                print(f"{name} cannot run {engine[2]}: {' '.join(log.read().split())[-300:]}", flush=True)
                continue
            workers[name] = worker
            outputs.append(np.load(scratch / "result.npy"))
            allowed = rounding * np.abs(outputs[0]).max(initial=1)  # seeded networks give thousands
            np.testing.assert_allclose(outputs[-1], outputs[0], atol=max(2e-3, allowed), err_msg=name)
        best = dict.fromkeys(workers, float("inf"))
        for _ in range(ROUNDS):
            for name, worker in workers.items():
                time.sleep(REST_SECONDS)
                print(TURN_SECONDS, file=worker.stdin, flush=True)
                best[name] = min(best[name], float(worker.stdout.readline()))
    return best
