"""Loading and listing .pdparams, against paddle.load and pickle.load."""

import tempfile
from pathlib import Path

import numpy as np
import paddle
from harness import Report, race
from workloads import unpickled, weights, write_state_dict

import paddleio


def state_dict(layers):
    """Transformer layers of 48 MiB and 16 tensors each."""
    random = np.random.default_rng(0)
    shapes = [*[(1024, 1024)] * 4, (1024, 4096), (4096, 1024), (4096,), *[(1024,)] * 9]
    values = [random.standard_normal(shape, np.float32) for shape in shapes]
    return {f"layers.{n}.part_{m}": paddle.to_tensor(value) for n in range(layers) for m, value in enumerate(values)}


def open_and_list(path):
    with paddleio.open(path) as model:
        return [model.info(name) for name in model]


def compare(path, rounds):
    contestants = {
        "paddle": lambda: paddle.load(path, return_numpy=True),
        "load": lambda: paddleio.load(path),
        "open": lambda: open_and_list(path),
    }
    return race(contestants, rounds)


def main():
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.pdparams"))
        paddle.save(state_dict(22), path)
        times = compare(path, 5)
        report.speedup("load, 1 GiB .pdparams", times["load"], "paddle.load", times["paddle"], 2)
        report.speedup("open and list, 1 GiB .pdparams", times["open"], "paddle.load", times["paddle"], 50)
        paddle.save(state_dict(2), path, protocol=2)
        times = compare(path, 3)
        report.speedup("load, 96 MiB .pdparams of protocol 2", times["load"], "paddle.load", times["paddle"])
        small = Path(folder, "small.pdparams")
        write_state_dict(small, weights(20_000, 1 << 10))
        times = race({"load": lambda: paddleio.load(small), "pickle": lambda: unpickled(small)}, 10)
        report.speedup("load, .pdparams of 20,000 x 1 KiB", times["load"], "pickle.load", times["pickle"], 1.2)
    report.finish()


if __name__ == "__main__":
    main()
