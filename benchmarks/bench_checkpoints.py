"""Loading and listing .pdparams, against paddle.load and pickle.load."""

import collections
import tempfile
from pathlib import Path

import numpy as np
import paddle
from harness import Report
from loaders import cold, race_apart, race_in_turns
from workloads import weights


def state_dict(layers):
    """Transformer layers of 48 MiB and 16 tensors each."""
    random = np.random.default_rng(0)
    shapes = [*[(1024, 1024)] * 4, (1024, 4096), (4096, 1024), (4096,), *[(1024,)] * 9]
    values = [random.standard_normal(shape, np.float32) for shape in shapes]
    return {f"layers.{n}.part_{m}": paddle.to_tensor(value) for n in range(layers) for m, value in enumerate(values)}


def large_files(report, path):
    paddle.save(state_dict(22), str(path))
    times = race_apart(path, ["load", "paddle.load", "open"])
    report.speedup("load, 1 GiB .pdparams", times["load"], "paddle.load", times["paddle.load"], 2)
    report.speedup("open and list, 1 GiB .pdparams", times["open"], "paddle.load", times["paddle.load"], 50)
    cold(report, "load it when it is not in the page cache", path)
    paddle.save(state_dict(2), str(path), protocol=2)
    times = race_apart(path, ["load", "paddle.load"], runs=4)
    report.speedup("load, 96 MiB .pdparams of protocol 2", times["load"], "paddle.load", times["paddle.load"])


def small_arrays(report, path):
    state = {name: paddle.to_tensor(array) for name, array in weights(20_000, 1 << 10).items()}
    halves = {name: tensor.astype("bfloat16") for name, tensor in state.items()}
    tensors = list(state.values())
    moments = {at: {"m": tensors[at], "v": tensors[at + 1], "step": 1} for at in range(0, len(tensors), 2)}
    nested = {"model": collections.OrderedDict(state), "epoch": 1}
    forms = [
        ("load, .pdparams of 20,000 x 1 KiB", state, 4),
        ("the same with protocol 3", state, 3),
        ("the same with protocol 2", state, 2),
        ("the same as bfloat16", halves, 4),
        ("the same inside another dict", nested, 4),
        ("inside another dict, with protocol 2", nested, 2),
        ("the same in 10,000 dicts", moments, 4),
    ]
    for work, value, protocol in forms:
        paddle.save(value, str(path), protocol=protocol)
        times = race_in_turns(path, ["load", "pickle.load"])
        report.speedup(work, times["load"], "pickle.load", times["pickle.load"], 1.2)


def main():
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        large_files(report, Path(folder, "model.pdparams"))
        small_arrays(report, Path(folder, "model.pdparams"))
    report.finish()


if __name__ == "__main__":
    main()
