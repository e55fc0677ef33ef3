"""Loading safetensors files, against the safetensors library."""

from __future__ import annotations

import tempfile
from pathlib import Path

import safetensors.numpy
from harness import Report
from loaders import race_apart
from workloads import evict, weights

import paddleio


def large_file(report: Report, path: Path) -> None:
    safetensors.numpy.save_file(weights(256, 4 << 20), path)
    times = race_apart(path, ["load", "safetensors", "NumPy", "PyTorch"])
    report.speedup("load safetensors, 1 GiB", times["load"], "safetensors", times["safetensors"], 1.8)
    report.speedup("the same to PyTorch, touched", times["PyTorch"], "our load to NumPy", times["NumPy"], 0.95)

    # All three map the same pages, so the size of the pieces in which the system has cached them decides the time.
    mappers = ["copy=False", "safetensors.torch", "a bare mapping"]
    times = race_apart(path, mappers, runs=20)
    for rival in mappers[1:]:
        report.speedup("with copy=False, just after writing", times["copy=False"], rival, times[rival])
    evict(path)
    paddleio.load(path)
    times = race_apart(path, mappers[:2], runs=20)
    report.speedup("the same, cached in huge pages", times["copy=False"], mappers[1], times[mappers[1]], 1.2)


def small_tensors(report: Report, path: Path) -> None:
    safetensors.numpy.save_file(weights(20_000, 1 << 10), path)
    times = race_apart(path, ["load", "safetensors", "open", "safe_open + keys"], runs=14)
    report.speedup("load safetensors, 20,000 x 1 KiB", times["load"], "safetensors", times["safetensors"], 4)
    report.speedup("open and list that file", times["open"], "safe_open + keys", times["safe_open + keys"], 2)


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        large_file(report, Path(folder, "weights.safetensors"))
        small_tensors(report, Path(folder, "weights.safetensors"))
    report.finish()


if __name__ == "__main__":
    main()
