"""Decoding paddle-mobile's 8-bit weights, against the same arithmetic in NumPy. Both start from bytes in memory."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
from harness import Report, race

import paddleio

ELEMENTS = 1 << 25


def numpy_decode(record: bytes, fold: int, *, in_place: bool) -> np.ndarray:
    """All chunks at once, which needs a fold that divides the size."""
    chunks = np.frombuffer(record, np.uint8)[-(ELEMENTS + 8 * fold) :].reshape(fold, -1)
    low, high = chunks[:, :8].copy().view(np.float32).T[:, :, None]
    unit = (high - low) / np.float32(255)
    if not in_place:
        return (chunks[:, 8:].astype(np.float32) * unit + low).ravel()
    values = chunks[:, 8:].astype(np.float32)
    values *= unit
    values += low
    return values.ravel()


def measure(report: Report, values: np.ndarray, fold: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "weight")
        paddleio.save(path, {"0": values}, quantize_fold=fold, durable=False)
        record = path.read_bytes()
    contestants = {
        "paddleio": lambda: paddleio.load(record, quantization_fold=fold)["0"],
        "NumPy": lambda: numpy_decode(record, fold, in_place=False),
        "in place": lambda: numpy_decode(record, fold, in_place=True),
    }
    assert np.array_equal(contestants["paddleio"](), contestants["NumPy"]())
    times = race(contestants)
    report.speedup(f"8-bit decoding, 128 MiB, fold {fold}", times["paddleio"], "NumPy", times["NumPy"], 4)
    report.speedup("", times["paddleio"], "NumPy tuned to work in place", times["in place"])


def main() -> None:
    report = Report()
    values = np.random.default_rng(0).standard_normal(ELEMENTS, np.float32)
    for fold in (1, 1 << 10, 1 << 18):
        measure(report, values, fold)
    report.finish()


if __name__ == "__main__":
    main()
