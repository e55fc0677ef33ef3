"""Converting gigabytes: private memory, and time at two sizes. Linux only; needs 9 GiB of scratch space."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import numpy as np
from harness import Report, in_new_process

import paddleio

MOST_MIB = 128
MOST_SLOWDOWN = 1.5  # of the time for each byte, at four times the size

CONVERT = """
    import json, re, sys, threading, time
    import paddleio

    peak, done = 0, threading.Event()

    def watch():
        global peak
        while not done.wait(0.002):
            with open("/proc/self/status") as status:
                peak = max(peak, int(re.search(r"RssAnon:\\s*(\\d+)", status.read())[1]))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    convert, start = paddleio.convert, time.perf_counter()
    convert(sys.argv[1], sys.argv[2], durable=False, **json.loads(sys.argv[3]))
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    print(seconds, peak / 1024)
"""

JOBS = {
    "convert with a cast": {"dtype": "float16"},
    "the same, transposed": {"dtype": "float16", "layout": "torch", "transpose": "*"},
}


def write_checkpoint(path: Path, gib: int) -> None:
    """One matrix takes five eighths of the file, and 24 others share the rest."""
    row = np.random.default_rng(0).random(16384, np.float32)
    heights = {"large": gib * 10240, **{f"small_{i}": gib * 256 for i in range(24)}}
    paddleio.save(path, {name: np.broadcast_to(row, (height, row.size)) for name, height in heights.items()})


def main() -> None:
    report, seconds = Report(), {}
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.pdparams"), Path(folder, "out.safetensors")
        for gib in (1, 4):
            write_checkpoint(source, gib)
            for job, options in JOBS.items():
                took, mib = map(float, in_new_process(CONVERT, source, target, json.dumps(options)).split())
                target.unlink()
                seconds[job, gib] = took
                measured = f"{mib:.0f} MiB of private memory, {took:.1f} s"
                report.row(f"{job}, {gib} GiB", measured, f"{MOST_MIB} MiB", mib <= MOST_MIB)
            source.unlink()
    for job in JOBS:
        ratio = seconds[job, 4] / seconds[job, 1]
        measured = f"{ratio:.1f}x the time for 4x the size"
        report.row(f"{job}, growth", measured, f"at most {4 * MOST_SLOWDOWN:g}x", ratio <= 4 * MOST_SLOWDOWN)
    report.finish()


if __name__ == "__main__":
    main()
