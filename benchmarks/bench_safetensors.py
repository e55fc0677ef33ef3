"""Loading safetensors files, against the safetensors library. Warm cache."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
from harness import Report, race
from workloads import open_and_list, weights

import paddleio


def compare(report: Report, path: Path, count: int, nbytes: int, label: str, target: float | None = None) -> None:
    safetensors.numpy.save_file(weights(count, nbytes), path)
    os.sync()
    times = race({"ours": lambda: paddleio.load(path), "theirs": lambda: safetensors.numpy.load_file(path)}, rounds=5)
    report.speedup(f"load safetensors, {label}", times["ours"], "safetensors", times["theirs"], target)


def keys_of(path: Path) -> list[str]:
    with safetensors.safe_open(path, "numpy") as file:
        return file.keys()


def touched(tensors: dict) -> dict:
    """One value of each page is read, through NumPy, so that PyTorch's threads play no part."""
    for tensor in tensors.values():
        np.asarray(tensor).reshape(-1)[::1024].sum()
    return tensors


def to_torch(report: Report, path: Path) -> None:
    contestants = {
        "shared": lambda: touched(paddleio.load(path, framework="torch", copy=False)),
        "copied": lambda: touched(paddleio.load(path, framework="torch")),
        "numpy": lambda: touched(paddleio.load(path)),
        "theirs": lambda: touched(safetensors.torch.load_file(path)),
    }
    times = race(contestants, rounds=5)
    report.speedup("the same to PyTorch, copy=False, touched", times["shared"], "safetensors", times["theirs"], 1.2)
    report.speedup("the same to PyTorch, copied, touched", times["copied"], "our load to NumPy", times["numpy"], 0.9)


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "weights.safetensors")
        compare(report, path, 256, 4 << 20, "1 GiB", 1.8)
        to_torch(report, path)
        compare(report, path, 20_000, 1 << 10, "20,000 x 1 KiB", 4)
        times = race({"ours": lambda: open_and_list(path), "theirs": lambda: keys_of(path)}, rounds=10)
        report.speedup("open and list that file", times["ours"], "safe_open + keys", times["theirs"], 2)
    report.finish()


if __name__ == "__main__":
    main()
