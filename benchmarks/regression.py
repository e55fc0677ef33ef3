"""The performance regression test. It needs no rivals: each figure is a ratio to NumPy or plain I/O in the same run.

Each floor lies well below what docs/benchmarks.md records. With PADDLEIO_SIMD=scalar the cast rows must fail.
"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
from bench_starting import guards as starting
from harness import Report, race
from loaders import bare_mapping, touched
from workloads import (
    bare_read,
    cache_in_small_pages,
    evict,
    open_and_list,
    plain_write,
    unpickled,
    weights,
    write_nested,
    write_state_dict,
)

import paddleio

CAST_FLOORS = [
    (np.float32, np.float16, 8.0),
    (np.float16, np.float32, 5.0),
    (np.float32, ml_dtypes.bfloat16, 2.8),
    (np.float32, ml_dtypes.float8_e4m3fn, 5.0),
]


def race_cast(source: np.ndarray, target: type) -> dict[str, float]:
    out = np.empty(source.shape, target)
    contestants = {
        "ours": lambda: [paddleio.cast(source, target, out=out) for _ in range(50)],
        "NumPy": lambda: [np.copyto(out, source, casting="unsafe") for _ in range(50)],
    }
    return race(contestants)


def kernels(report: Report) -> None:
    """Small enough for one thread and the cache, so that only the kernel counts."""
    values = np.random.default_rng(0).standard_normal(1 << 17, np.float32)
    for source, target, floor in CAST_FLOORS:
        seconds = race_cast(values.astype(source), target)
        work = f"cast, {np.dtype(source)} to {np.dtype(target)}"
        report.speedup(work, seconds["ours"], "NumPy", seconds["NumPy"], floor)
    transposed = values.repeat(32).reshape(2048, 2048).T
    seconds = race({"ours": lambda: paddleio.cast(transposed, "float32"), "NumPy": lambda: transposed.copy()})
    report.speedup("gather a transposed matrix", seconds["ours"], "NumPy", seconds["NumPy"], 3)


def large_file(report: Report, path: Path) -> None:
    tensors = weights(64, 4 << 20)
    contestants = {
        "write": lambda: plain_write(path, tensors),
        "save": lambda: paddleio.save(path, tensors, align=64, durable=False),
    }
    seconds = race(contestants, between=lambda: path.unlink(missing_ok=True))
    report.speedup("save, 256 MiB", seconds["save"], "a plain write", seconds["write"], 0.75)
    contestants = {
        "load": lambda: paddleio.load(path),
        "half": lambda: paddleio.load(path, dtype="float16"),
        "open": lambda: open_and_list(path),
        "share": lambda: paddleio.load(path, copy=False),
        "bare": lambda: bare_read(path, [4 << 20] * 64),
    }
    seconds = race(contestants)
    rows = [("load", "load", 0.85), ("load as float16", "half", 0.85), ("open and list", "open", 50)]
    for work, key, floor in [*rows, ("load with copy=False", "share", 15)]:
        report.speedup(f"{work}, 256 MiB", seconds[key], "a bare two-thread read", seconds["bare"], floor)
    with path.open("rb") as file:
        os.fsync(file.fileno())
    seconds = race({key: contestants[key] for key in ("load", "bare")}, between=lambda: evict(path))
    report.speedup("load, not in the page cache", seconds["load"], "a bare two-thread read", seconds["bare"], 1.2)
    if paddleio.get_num_threads() > 1:
        cache_in_small_pages(path)
        seconds = race({"ours": lambda: touched(contestants["share"]()), "bare": lambda: bare_mapping(path)}, 10)
        report.speedup(
            "touch it with copy=False, in small pages", seconds["ours"], "a bare mapping", seconds["bare"], 1.1
        )


def small_tensors(report: Report, path: Path) -> None:
    tensors = weights(20_000, 256)
    paddleio.save(path, tensors, durable=False)
    contestants = {
        "load": lambda: paddleio.load(path),
        "open": lambda: open_and_list(path),
        "copy": lambda: {name: array.copy() for name, array in tensors.items()},
    }
    seconds = race(contestants, 10)
    for work, key, floor in (("load", "load", 0.35), ("open and list", "open", 0.8)):
        report.speedup(f"{work}, 20,000 tensors", seconds[key], "copying them in NumPy", seconds["copy"], floor)


def small_checkpoints(report: Report, folder: Path) -> None:
    tensors, pickled, packed = weights(20_000, 1 << 10), folder / "small.pdparams", folder / "small.safetensors"
    write_state_dict(pickled, tensors)
    paddleio.save(packed, tensors, durable=False)
    contestants = {
        ".pdparams": lambda: paddleio.load(pickled),
        "safetensors": lambda: paddleio.load(packed),
        "open": lambda: open_and_list(packed),
        "pickle": lambda: unpickled(pickled),
    }
    seconds = race(contestants, 10)
    for key, floor in ((".pdparams", 1.2), ("safetensors", 2)):
        report.speedup(f"load, {key} of 20,000 tensors", seconds[key], "pickle.load", seconds["pickle"], floor)
    report.speedup("open and list that safetensors file", seconds["open"], "pickle.load", seconds["pickle"], 3.5)
    for protocol, floor in ((4, 0.9), (2, 1.3)):
        write_nested(pickled, tensors, protocol)
        seconds = race({key: contestants[key] for key in (".pdparams", "pickle")}, 5)
        work = f"load them nested, with protocol {protocol}"
        report.speedup(work, seconds[".pdparams"], "pickle.load", seconds["pickle"], floor)


def main() -> None:
    report = Report()
    print(f"{paddleio.get_num_threads()} threads, {paddleio.get_simd_level()} kernels")
    kernels(report)
    with tempfile.TemporaryDirectory() as folder:
        large_file(report, Path(folder, "large.pdiparams"))
        small_tensors(report, Path(folder, "small.pdiparams"))
        small_checkpoints(report, Path(folder))
        starting(report, Path(folder))
    report.finish()


if __name__ == "__main__":
    main()
