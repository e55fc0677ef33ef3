"""Timing rivals against each other in one run, and reporting ratios against targets."""

from __future__ import annotations

import compileall
import ctypes
import gc
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Mapping
from pathlib import Path

os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true")  # or ONNX Runtime and OpenVINO report to their makers


def compile_package() -> None:
    """Write paddleio's bytecode, as pip did for the rivals."""
    compileall.compile_dir(Path(__file__).parent.parent / "paddleio", quiet=1)


def release_heap() -> None:
    """Otherwise glibc keeps freed pages in some runs, by chance, and a load into them skips most of its cost."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def keep_heap() -> None:
    """From now on glibc keeps the pages that are freed, until `release_heap`."""
    trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_threshold, 32 << 20)


def race(
    contestants: Mapping[str, Callable[[], object]],
    rounds: int = 4,
    between: Callable[[], object] = lambda: None,
    fresh_memory: bool = True,
) -> dict[str, float]:
    """The best time of each, in seconds. They take turns, so that noise hits all alike.

    A turn is two runs. Virtual machines hand idle memory back to their host, and whoever touches it next pays seconds
    per gigabyte; the second run reuses the memory of the first.
    """
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, work in (item for item in contestants.items() for _ in range(2)):
            between()
            gc.collect()
            if fresh_memory:
                release_heap()
            start = time.perf_counter()
            result = work()
            times[name].append(time.perf_counter() - start)
            del result  # freed outside the timed part
    return {name: min(samples) for name, samples in times.items()}


def in_new_process(script: str, *arguments: object) -> str:
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Report:
    """Prints each row as it comes, and remembers whether any missed its target."""

    def __init__(self) -> None:
        self.missed: list[str] = []

    def row(self, work: str, measured: str, target: str = "", met: bool = True) -> None:
        verdict = "" if not target else f"target {target}: {'ok' if met else 'MISSED'}"
        print(f"{work:<44} {measured:<60} {verdict}".rstrip(), flush=True)
        if not met:
            self.missed.append(work)

    def speedup(self, work: str, ours: float, rival: str, theirs: float, target: float | None = None) -> None:
        measured = f"{theirs / ours:7.2f}x {rival} ({ours * 1e3:.2f} ms against {theirs * 1e3:.2f})"
        self.row(work, measured, f"{target:.3g}x" if target else "", theirs / ours >= (target or 0))

    def finish(self) -> None:
        sys.exit(f"missed: {', '.join(self.missed)}" if self.missed else 0)


def run_parts(parts: Mapping[str, Callable[[Report, Path], None]]) -> None:
    """Those that the command's arguments name, or all. Each gets the report and a scratch folder."""
    report = Report()
    compile_package()
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](report, Path(scratch))
    report.finish()
