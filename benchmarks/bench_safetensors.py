"""Loading safetensors files, against the safetensors library."""

from __future__ import annotations

import tempfile
from pathlib import Path

import safetensors.numpy
from harness import Report
from loaders import cold, race_apart
from workloads import cache_in_small_pages, evict, weights

import paddleio


def race_mappers(report: Report, work: str, path: Path) -> None:
    times = race_apart(path, ["copy=False", "safetensors.torch"], runs=20)
    report.speedup(work, times["copy=False"], "safetensors.torch", times["safetensors.torch"], 1.2)


def large_file(report: Report, path: Path) -> None:
    safetensors.numpy.save_file(weights(256, 4 << 20), path)
    times = race_apart(path, ["load", "safetensors"])
    report.speedup("load safetensors, 1 GiB", times["load"], "safetensors", times["safetensors"], 1.8)
    # These two are level, so one streak each would measure little but the machine's noise.
    rounds = [race_apart(path, ["NumPy", "PyTorch"]) for _ in range(5)]
    to_numpy, to_torch = (min(times[name] for times in rounds) for name in ("NumPy", "PyTorch"))
    report.speedup("the same to PyTorch, touched", to_torch, "our load to NumPy", to_numpy, 0.95)

    # Both map the same pages, so the size of the pieces in which the system has cached them decides the time.
    race_mappers(report, "with copy=False, just after writing", path)
    cache_in_small_pages(path)
    race_mappers(report, "the same, cached in small pages", path)
    cold(report, "load it when it is not in the page cache", path)
    evict(path)
    paddleio.load(path)
    race_mappers(report, "with copy=False, cached in huge pages", path)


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
