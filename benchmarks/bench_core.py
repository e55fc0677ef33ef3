"""Loading, opening, casting, saving and importing, against Paddle, safetensors, NumPy and PyTorch."""

from __future__ import annotations

import statistics
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy
import torch
from harness import Report, compile_package, in_new_process, race
from loaders import race_apart
from workloads import plain_write, weights

import paddleio


def save_both(folder: Path, tensors: dict[str, np.ndarray]) -> tuple[Path, Path]:
    ours, theirs = folder / "weights.pdiparams", folder / "weights.safetensors"
    paddleio.save(ours, tensors)
    safetensors.numpy.save_file(tensors, theirs)
    return ours, theirs


def loading(report: Report, ours: Path, theirs: Path) -> None:
    seconds = race_apart(ours, ["load", "Paddle", "a bare read", "open"]) | race_apart(theirs, ["safetensors"])
    for rival, target in (("Paddle", 2.5), ("safetensors", 1.8), ("a bare read", 0.85)):
        report.speedup("load, 1 GiB in 256 tensors", seconds["load"], rival, seconds[rival], target)
    report.speedup("open and list that file", seconds["open"], "Paddle's load", seconds["Paddle"], 200)

    # The rivals' best case: a repeated load, into pages that the process still has.
    seconds = race_apart(ours, ["load", "Paddle", "a bare read"], "recycled")
    seconds |= race_apart(theirs, ["safetensors"], "recycled")
    for rival, target in (("Paddle", None), ("safetensors", None), ("a bare read", 0.85)):
        report.speedup("load it into recycled memory", seconds["load"], rival, seconds[rival], target)

    seconds = race_apart(ours, ["load", "Paddle", "a bare read", "a read of two halves"], "cold")
    for rival, target in (("Paddle", 1), ("a bare read", 1), ("a read of two halves", None)):
        report.speedup("load it when it is not in the page cache", seconds["load"], rival, seconds[rival], target)


def large_file(report: Report, folder: Path) -> None:
    tensors = weights(256, 4 << 20)
    loading(report, *save_both(folder, tensors))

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


def small_tensors(report: Report, folder: Path) -> None:
    ours, theirs = save_both(folder, weights(20_000, 256))
    seconds = race_apart(ours, ["load", "Paddle", "open"], runs=20)
    seconds |= race_apart(theirs, ["safetensors", "safe_open + keys"], runs=10)
    for rival, target in (("Paddle", 1.5), ("safetensors", 5)):
        report.speedup("load, 20,000 tensors of 256 bytes", seconds["load"], rival, seconds[rival], target)
    report.speedup("open and list that file", seconds["open"], "safe_open + keys", seconds["safe_open + keys"], 4)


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
    torch.set_num_threads(paddleio.get_num_threads())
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
        small_tensors(report, Path(folder))
        casts(report)
        importing(report)
    report.finish()


if __name__ == "__main__":
    main()
