"""The runtimes that people take ONNX files to, and how a case fares in one."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from differential import difference
from real_programs import python_of

import paddleio

RUNTIMES = ("onnxruntime1.15", "openvino", "mnn", "opencv4", "opencv5", "ncnn")
_FIXED_SHAPES = ("opencv", "ncnn")


class Runtime:
    """A worker in the environment of this name, which `make runtimes` installs."""

    def __init__(self, name):
        self.name, self.kind = name, name.rstrip("0123456789.")
        command = [python_of(name), "-B", Path(__file__).with_name("onnx_worker.py"), self.kind]
        quiet = {"CI": "true", "ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._worker = subprocess.Popen(command, env={**os.environ, **quiet}, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._worker.communicate()

    def run(self, folder, feeds, outputs):
        """The results of `folder`/m.onnx, or the end of the log if there are none."""
        results = folder / "results.npz"
        for earlier in set(folder.iterdir()) - {folder / "m.onnx"}:  # a converter that fails leaves its old file
            earlier.unlink()
        np.savez(folder / "job.npz", *feeds.values(), inputs=np.array([*feeds], str), outputs=np.array(outputs, str))
        print(folder, file=self._worker.stdin, flush=True)
        status = int(self._worker.stdout.readline())
        if status or not results.exists():
            return f"{' '.join((folder / 'log').read_text(errors='replace').split())[-400:]} (status {status})"
        with np.load(results) as stored:
            return list(stored.values())

    def outcomes(self, case, folder, **options):
        """For each output "equal", "refused", "rejected" or "wrong", with the reason. One failure hides no other."""
        with case.open() as model:
            every = range(len(case.outputs))
            found = self._attempt(case, model, every, folder, options)
            if len(every) > 1 and found[0][0] in ("refused", "rejected"):
                return [self._attempt(case, model, [at], folder, options)[0] for at in every]
            return found

    def _attempt(self, case, model, chosen, folder, options):
        names = [model.program.outputs[at].name for at in chosen]
        if len(chosen) < len(case.outputs):
            options = {**options, "outputs": names, "inputs": [port.name for port in model.program.inputs]}
        if self.kind in _FIXED_SHAPES or not all(_fits(port, case.inputs[port.name]) for port in model.program.inputs):
            options = {**options, "input_shapes": {name: array.shape for name, array in case.inputs.items()}}
        try:
            paddleio.convert(model, folder / "m.onnx", durable=False, **options)
        except paddleio.UnsupportedError as error:
            return [("refused", error.problem)] * len(chosen)
        inputs, outputs = _ports(folder / "m.onnx")
        results = self.run(folder, {name: case.inputs[name] for name in inputs}, outputs)
        if isinstance(results, str):
            return [("rejected", results)] * len(chosen)
        faults = [_difference(result, case.outputs[at]) for at, result in zip(chosen, results, strict=True)]
        return [("wrong", fault) if fault else ("equal", "") for fault in faults]


def _fits(port, array):
    return all(dim in (-1, size) for dim, size in zip(port.shape or (), array.shape, strict=False))


def _reads(graph):
    yield from (port.name for port in graph.output)
    for node in graph.node:
        yield from node.input
        yield from (name for attribute in node.attribute for name in _reads(attribute.g))


def _ports(path):
    """The names of the inputs and the outputs. Inputs that a cut has left unread go, since OpenCV 4 fails on them."""
    model = onnx.load(path)
    read = set(_reads(model.graph))
    for port in [port for port in model.graph.input if port.name not in read]:
        model.graph.input.remove(port)
    onnx.save(model, path)
    return [port.name for port in model.graph.input], [port.name for port in model.graph.output]


def _difference(found, expected):
    """Some runtimes have no int64, no bool, no batch axis or no 0-d tensors."""
    if found.squeeze().shape == expected.squeeze().shape or found.size == expected.size == 0:
        with np.errstate(all="ignore"):
            found = found.reshape(expected.shape).astype(expected.dtype)
    return difference(found, expected)
