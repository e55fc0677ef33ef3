"""The contestants of the loading benchmarks. Each runs a streak in a new process, and its best time counts."""

from __future__ import annotations

import functools
import mmap
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module  # only its own process imports a rival, in the first run of its streak
from pathlib import Path
from typing import Literal

import numpy as np
from harness import Report, in_new_process, keep_heap, race
from workloads import bare_read, evict, open_and_list, unpickled

import paddleio

State = Literal["cached", "cold", "recycled"]
_IN_TURNS = """
    import functools, pathlib, sys
    sys.path.insert(0, sys.argv[1])
    from loaders import LOADERS, race
    loads = {name: functools.partial(LOADERS[name], pathlib.Path(sys.argv[2])) for name in sys.argv[3:]}
    print(*race(loads, 3).values())
"""


def touched(tensors: dict) -> dict:
    """One value of each page is read, through NumPy, so that PyTorch's threads play no part."""
    for tensor in tensors.values():
        np.asarray(tensor).reshape(-1)[::1024].sum()
    return tensors


def arrived(tensors: dict) -> dict:
    import_module("torch").cuda.synchronize()
    return tensors


def paddle_combined(path: Path) -> Callable[[], object]:
    """Paddle's quickest way to read a combined file. Making its tensors, and arrays of them, is not even timed."""
    paddle, names = import_module("paddle"), list(sizes_in(path))
    place, core = paddle.CPUPlace(), paddle.base.core
    tensors = [core.DenseTensor() for _ in names]
    placeholder = np.zeros(1, np.float32)
    for tensor in tensors:
        tensor.set(placeholder, place)  # it refuses tensors that hold nothing
    return lambda: core.load_combine_func(str(path), names, tensors, False, place)


@functools.cache
def sizes_in(path: Path) -> dict[str, int]:
    with paddleio.open(path) as model:
        return {name: model.info(name).nbytes for name in model}


def read_halves(path: Path) -> np.ndarray:
    """Two threads, one call each, into a single array: all that the disk and the page cache can give."""
    data = np.empty(path.stat().st_size, np.uint8)
    halves = {0: data[: data.size // 2], data.size // 2: data[data.size // 2 :]}
    with path.open("rb") as file, ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda at: os.preadv(file.fileno(), [halves[at]], at), halves))
    return data


def bare_mapping(path: Path) -> dict:
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return touched({"all": np.frombuffer(mapping, np.float32)})


def safe_open_and_list(path: Path) -> list[str]:
    with import_module("safetensors").safe_open(path, "numpy") as file:
        return file.keys()


LOADERS: dict[str, Callable[[Path], object]] = {
    "load": paddleio.load,
    "open": open_and_list,
    "NumPy": lambda path: touched(paddleio.load(path)),
    "PyTorch": lambda path: touched(paddleio.load(path, framework="torch")),
    "copy=False": lambda path: touched(paddleio.load(path, framework="torch", copy=False)),
    "CUDA": lambda path: arrived(paddleio.load(path, framework="torch", device="cuda")),
    "safetensors to CUDA": lambda path: arrived(import_module("safetensors.torch").load_file(path, device="cuda")),
    "paddle.load": lambda path: import_module("paddle").load(str(path), return_numpy=True),
    "pickle.load": unpickled,
    "safetensors": lambda path: import_module("safetensors.numpy").load_file(path),
    "safetensors.torch": lambda path: touched(import_module("safetensors.torch").load_file(path)),
    "safe_open + keys": safe_open_and_list,
    "a bare read": lambda path: bare_read(path, list(sizes_in(path).values())),
    "a read of two halves": read_halves,
}


def streak(name: str, path: Path, state: State, runs: int) -> float:
    prepared: list[Callable[[], object]] = []

    def prepare() -> None:
        prepared.clear()
        prepared.append(paddle_combined(path) if name == "Paddle" else functools.partial(LOADERS[name], path))
        if state == "cold":
            evict(path)

    if state == "recycled":
        keep_heap()
    return race({name: lambda: prepared[0]()}, runs // 2, prepare, state != "recycled")[name]


def race_apart(path: Path, names: Iterable[str], state: State = "cached", runs: int = 6) -> dict[str, float]:
    """The best time of each, in seconds."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
    commands = {name: [sys.executable, __file__, name, path, state, str(runs)] for name in names}
    return {name: float(subprocess.check_output(command)) for name, command in commands.items()}


def race_in_turns(path: Path, names: list[str]) -> dict[str, float]:
    """In one new process, for work so short that a change of the machine's speed would fall on one side alone."""
    seconds = in_new_process(_IN_TURNS, Path(__file__).parent, path, *names).split()
    return dict(zip(names, map(float, seconds), strict=True))


def cold(report: Report, work: str, path: Path) -> None:
    seconds = race_apart(path, ["load", "a read of two halves"], "cold")
    report.speedup(work, seconds["load"], "a read of two halves", seconds["a read of two halves"])


if __name__ == "__main__":
    print(streak(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4])))
