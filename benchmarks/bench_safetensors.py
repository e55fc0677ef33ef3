"""Loading safetensors files, against the safetensors library. Warm cache."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import safetensors.numpy
from harness import Report, race
from workloads import weights

import paddleio


def compare(report: Report, path: Path, count: int, nbytes: int, label: str, target: float | None = None) -> None:
    safetensors.numpy.save_file(weights(count, nbytes), path)
    os.sync()
    times = race({"ours": lambda: paddleio.load(path), "theirs": lambda: safetensors.numpy.load_file(path)}, rounds=5)
    report.speedup(f"load safetensors, {label}", times["ours"], "safetensors", times["theirs"], target)


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "weights.safetensors")
        compare(report, path, 256, 4 << 20, "1 GiB", 1.8)
        compare(report, path, 20_000, 1 << 10, "20,000 x 1 KiB")
    report.finish()


if __name__ == "__main__":
    main()
