"""Loading, opening, casting, saving and importing, against Paddle, safetensors, NumPy and PyTorch."""

from __future__ import annotations

import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np
import paddle
import safetensors.numpy
import torch
from harness import Report, compile_package, in_new_process, keep_heap, race
from workloads import bare_read, evict, open_and_list, plain_write, weights

import paddleio


def paddle_loader(path: Path, names: list[str]) -> Callable[[], object]:
    """Paddle's quickest way to read a combined file. Making its tensors, and arrays of them, is not even timed."""
    place, core = paddle.CPUPlace(), paddle.base.core
    tensors = [core.DenseTensor() for _ in names]
    placeholder = np.zeros(1, np.float32)
    for tensor in tensors:
        tensor.set(placeholder, place)  # it refuses tensors that hold nothing
    return lambda: core.load_combine_func(str(path), names, tensors, False, place)


def race_loads(folder: Path, tensors: dict[str, np.ndarray], rounds: int, fresh: bool = True) -> dict[str, float]:
    ours, theirs = folder / "weights.pdiparams", folder / "weights.safetensors"
    paddleio.save(ours, tensors)
    safetensors.numpy.save_file(tensors, theirs)
    os.sync()
    sizes, prepared = [array.nbytes for array in tensors.values()], []

    def prepare_paddle() -> None:
        prepared[:] = [paddle_loader(ours, list(tensors))]

    def safe_open_and_list() -> list[str]:
        with safetensors.safe_open(theirs, "numpy") as file:
            return file.keys()

    contestants = {
        "load": lambda: paddleio.load(ours),
        "paddle": lambda: prepared[0](),
        "safetensors": lambda: safetensors.numpy.load_file(theirs),
        "bare": lambda: bare_read(ours, sizes),
        "open": lambda: open_and_list(ours),
        "safe_open": safe_open_and_list,
    }
    return race(contestants, rounds, prepare_paddle, fresh)


def large_file(report: Report, folder: Path) -> None:
    tensors = weights(256, 4 << 20)
    seconds = race_loads(folder, tensors, 4)
    work = "load, 1 GiB in 256 tensors"
    report.speedup(work, seconds["load"], "Paddle", seconds["paddle"], 2.5)
    report.speedup(work, seconds["load"], "safetensors", seconds["safetensors"], 1.8)
    report.speedup(work, seconds["load"], "a bare two-thread read", seconds["bare"], 0.85)
    report.speedup("open and list that file", seconds["open"], "Paddle's load", seconds["paddle"], 200)

    script = """
        import re, sys, paddleio
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        before = peak()
        result = sum(array.nbytes for array in paddleio.load(sys.argv[1], dtype="float16").values())
        print(peak() - before - result)
    """
    extra = int(in_new_process(script, folder / "weights.pdiparams")) / 2**20
    report.row('load(dtype="float16")', f"peak memory is the result + {extra:.1f} MiB", "64 MiB", extra <= 64)

    target = folder / "saved.pdiparams"
    contestants = {
        "save": lambda: paddleio.save(target, tensors, durable=False),
        "write": lambda: plain_write(target, tensors),
    }
    seconds = race(contestants, 5, lambda: target.unlink(missing_ok=True))
    report.speedup("save, 1 GiB, durable=False", seconds["save"], "a plain write", seconds["write"], 1 / 1.1)


def cold_file(report: Report, folder: Path) -> None:
    path, names = folder / "weights.pdiparams", list(tensors := weights(256, 4 << 20))
    paddleio.save(path, tensors)
    prepared = []

    def prepare() -> None:
        prepared[:] = [paddle_loader(path, names)]
        evict(path)

    contestants = {
        "load": lambda: paddleio.load(path),
        "Paddle": lambda: prepared[0](),
        "a bare two-thread read": lambda: bare_read(path, [4 << 20] * 256),
    }
    seconds = race(contestants, 3, prepare)
    for rival in list(contestants)[1:]:
        report.speedup("load, 1 GiB, not in the page cache", seconds["load"], rival, seconds[rival], 1)


def recycled_memory(report: Report, folder: Path) -> None:
    """The rivals' best case: a repeated load, into pages that the process still has."""
    keep_heap()
    seconds = race_loads(folder, weights(256, 4 << 20), 3, fresh=False)
    work = "load, 1 GiB, into recycled memory"
    report.speedup(work, seconds["load"], "Paddle", seconds["paddle"])
    report.speedup(work, seconds["load"], "safetensors", seconds["safetensors"])
    report.speedup(work, seconds["load"], "a bare two-thread read", seconds["bare"], 0.85)


def small_tensors(report: Report, folder: Path) -> None:
    seconds = race_loads(folder, weights(20_000, 256), 10)
    work = "load, 20,000 tensors of 256 bytes"
    report.speedup(work, seconds["load"], "Paddle", seconds["paddle"], 1.5)
    report.speedup(work, seconds["load"], "safetensors", seconds["safetensors"], 5)
    report.speedup("open and list that file", seconds["open"], "safe_open + keys", seconds["safe_open"], 4)


def race_cast(values: np.ndarray, source: str, target: str) -> dict[str, float]:
    dtypes = {"float32": np.float32, "float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
    array, tensor = values.astype(dtypes[source]), torch.from_numpy(values).to(getattr(torch, source))
    return race(
        {
            "ours": lambda: paddleio.cast(array, target),
            "NumPy": lambda: array.astype(dtypes[target]),
            "PyTorch": lambda: tensor.to(getattr(torch, target)),
        }
    )


def casts(report: Report) -> None:
    torch.set_num_threads(paddleio.get_num_threads())  # importing Paddle lowers it to one
    values = np.random.default_rng(0).standard_normal(64 << 20, np.float32)
    ratios: dict[str, list[float]] = {"NumPy": [], "PyTorch": []}
    for half in ("float16", "bfloat16"):
        for source, target in (("float32", half), (half, "float32")):
            seconds = race_cast(values, source, target)
            for rival, found in ratios.items():
                report.speedup(f"cast, 64 M, {source} to {target}", seconds["ours"], rival, seconds[rival], 1)
                found.append(seconds[rival] / seconds["ours"])
    for rival, target_ratio in (("NumPy", 3), ("PyTorch", 1.5)):
        mean = statistics.geometric_mean(ratios[rival])
        report.row("cast, geometric mean", f"{mean:7.2f}x {rival}", f"{target_ratio}x", mean >= target_ratio)


def importing(report: Report) -> None:
    compile_package()
    script = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"
    samples = [[float(in_new_process(script.format(name))) for name in ("paddleio", "numpy")] for _ in range(21)]
    ours, theirs = map(min, zip(*samples, strict=True))
    measured = f"{ours / theirs:7.2f}x the time of import numpy ({ours * 1e3:.1f} ms against {theirs * 1e3:.1f})"
    report.row("import paddleio", measured, "at most 1.25x", ours / theirs <= 1.25)


def main() -> None:
    report = Report()
    print(f"{paddleio.get_num_threads()} threads, {paddleio.get_simd_level()} kernels")
    with tempfile.TemporaryDirectory() as folder:
        large_file(report, Path(folder))
        cold_file(report, Path(folder))
        small_tensors(report, Path(folder))
        casts(report)
        importing(report)
        recycled_memory(report, Path(folder))
    report.finish()


if __name__ == "__main__":
    main()
