"""Fuzzes the parsers: `python fuzz/run.py [--scale 0.01] [TARGET ...]`, in an environment that has atheris.

The C harnesses need clang with libFuzzer. Corpora, logs and findings are kept in build/fuzz/TARGET.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
WORK = ROOT / "build" / "fuzz"
sys.path.insert(0, str(ROOT))

import seeds  # noqa: E402
from targets import TARGETS  # noqa: E402

C_RUNS = {"record": 30_000_000, "safetensors_header": 10_000_000, "quant8": 10_000_000, "transfer": 10_000_000}
C_FLAGS = "-std=c11 -O2 -g -Wall -Wextra -ffp-contract=off -fsanitize=address,undefined -fno-sanitize-recover=all"
HARNESS_FLAGS = "-fsanitize=fuzzer -DPIO_HUGE_PAGE=64"  # so that small inputs span many tasks


def compiled(name):
    sources = [path for path in (ROOT / "csrc").glob("*.c") if path.name != "system.c"]
    program = WORK / name / "harness"
    flags = [*C_FLAGS.split(), *HARNESS_FLAGS.split(), f"-I{ROOT / 'csrc'}"]
    subprocess.run(["clang", *flags, HERE / f"{name}.c", *sources, "-lm", "-o", program], check=True)
    return program


def sanitized_core():
    """Builds a copy of the package whose core guides the search and is checked. Returns the variables that use it."""
    import atheris

    copy = WORK / "sanitized"
    for part in ("paddleio", "csrc"):
        shutil.copytree(ROOT / part, copy / part, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.so"))
    flags = {"CC": "clang", "LDSHARED": "clang -shared", "CFLAGS": f"{C_FLAGS} -fsanitize=fuzzer-no-link"}
    command = [sys.executable, ROOT / "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=copy, env=os.environ | flags, check=True)
    return {
        "PYTHONPATH": os.pathsep.join([str(copy), os.environ.get("PYTHONPATH", "")]),
        "PYTHONMALLOC": "malloc",
        "LD_PRELOAD": str(Path(atheris.path(), "asan_with_fuzzer.so")),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=32",
    }


def fuzz(name, scale, seconds, python_variables):
    """Whether the target came through without a finding."""
    folder = WORK / name
    shutil.rmtree(folder / "findings", ignore_errors=True)
    for part in ("corpus", "findings"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    starts = getattr(seeds, name)()
    for number, data in enumerate(starts):
        (folder / "corpus" / f"seed{number}").write_bytes(data)
    command = [compiled(name)] if name in C_RUNS else [sys.executable, HERE / "harness.py", name]
    options = {
        "runs": max(1, round(scale * (C_RUNS.get(name) or TARGETS[name].runs))),
        "max_total_time": seconds,
        "max_len": max(map(len, starts)) + 128,
        "entropic_scale_per_exec_time": 1,
        "print_final_stats": 1,
        "artifact_prefix": "findings/",
    }
    command += ["corpus", *(f"-{option}={value}" for option, value in options.items())]
    with (folder / "log").open("w") as log:
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
        environment |= {} if name in C_RUNS else python_variables
        status = subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log).returncode
    counted = re.search(r"number_of_executed_units: (\d+)", (folder / "log").read_text(errors="replace"))
    findings = sorted((folder / "findings").iterdir())
    print(f"{name}: {int(counted[1]) if counted else 0:,} inputs, {len(findings)} findings", *findings, sep="\n  ")
    if status:
        print(f"  exit status {status}; see {folder / 'log'}")
    sys.stdout.flush()
    return not status and not findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join([*C_RUNS, *TARGETS]))
    parser.add_argument("--scale", type=float, default=1, help="the share of the full number of inputs to run")
    parser.add_argument("--seconds", type=int, default=3600, help="the longest that one target may take")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--sanitize", action="store_true", help="run the Python targets on a core with ASan and UBSan")
    given = parser.parse_args()
    names, variables = given.targets or [*C_RUNS, *TARGETS], sanitized_core() if given.sanitize else {}
    with ThreadPoolExecutor(given.jobs) as pool:
        passed = pool.map(lambda name: fuzz(name, given.scale, given.seconds, variables), names)
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
