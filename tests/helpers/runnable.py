"""Runnable models with what Paddle computed for them, for the tests of the program writers."""

import json

import numpy as np
from differential import difference

import paddleio


class Runnable:
    def __init__(self, folder):
        expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
        self.name = "/".join(folder.parts[-3:])
        self.paths, self.options = [folder / name for name in expected["open"]], expected["options"]
        self.lods = expected["run"].get("input_lod", {})
        with np.load(folder / expected["run"]["file"]) as stored:
            self.inputs = {name: stored[f"in_{i}"] for i, name in enumerate(expected["run"]["inputs"])}
            self.outputs = [stored[f"out_{i}"] for i in range(expected["run"]["n_outputs"])]

    def __repr__(self):
        return self.name

    def open(self):
        return paddleio.open(*self.paths, **self.options)

    def convert(self, target, **options):
        with self.open() as model:
            paddleio.convert(model, target, durable=False, **options)
        return target

    def run(self, path):
        """With our own predictor."""
        predictor = paddleio.Predictor(path, threads=1, optimize=False)
        given = {name: self.inputs[name] for name in predictor.input_names}
        if str(path).endswith(".nb"):
            given = {name: np.atleast_1d(x) for name, x in given.items()}
        return predictor.run({name: paddleio.DenseTensor(x, self.lods.get(name, ())) for name, x in given.items()})

    def faults(self, found, chosen=None):
        """Lite has no 0-d tensors, and gives them the shape [1]."""
        chosen = range(len(self.outputs)) if chosen is None else chosen
        pairs = zip(chosen, found, strict=True)
        faults = {i: difference(np.atleast_1d(array), np.atleast_1d(self.outputs[i])) for i, array in pairs}
        return {i: fault for i, fault in faults.items() if fault}


def runnable(root, pattern):
    files = sorted(root.glob(f"{pattern}/expected.json"))
    return [Runnable(path.parent) for path in files if "run" in json.loads(path.read_text(encoding="utf-8"))]
