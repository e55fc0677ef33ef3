"""Exports cases with the Paddle that runs this script. Each gets its own process, since Paddle aborts on errors."""

import fnmatch
import hashlib
import importlib
import inspect
import os
import shutil
import signal
import sys
import traceback
import zlib
from pathlib import Path

import building
import saving

HERE = Path(__file__).resolve().parent
FAMILIES = sorted(path.stem for path in (HERE / "families").glob("*.py"))
SECONDS_PER_CASE = 300


def fingerprints(family):
    """For each case, a digest of the source that it depends on: all but the family's other cases."""
    common = inspect.getsource(importlib.import_module(family))
    cases = {name: case for name, case in building.CASES.items() if name.startswith(family + "/")}
    sources = {name: inspect.getsource(case.build) for name, case in cases.items() if building.VERSION in case.versions}
    common = "".join(part for part in common.split("\n\n\n") if not part.startswith("@"))
    common += inspect.getsource(building) + inspect.getsource(saving)
    return {name: hashlib.sha256((common + source).encode()).hexdigest()[:16] for name, source in sources.items()}


def export_alone(name, folder, fingerprint):
    """Whether it worked. If not, the folder holds only error.log."""
    scratch = folder.parents[3] / f"exporting-{os.getpid()}"
    scratch.mkdir(parents=True)
    log = scratch.with_suffix(".log")
    child = os.fork()
    if child == 0:
        try:
            os.chdir(scratch)
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT, 0o666), 2)
            os.dup2(2, 1)
            signal.alarm(SECONDS_PER_CASE)
            building.rng.seed(zlib.crc32(name.encode()))
            saving.export(building.CASES[name], fingerprint)
            os._exit(0)
        finally:
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)
    worked = os.waitpid(child, 0)[1] == 0
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if worked:
        scratch.rename(folder)
        log.unlink()
    else:
        shutil.rmtree(scratch)
        folder.mkdir()
        log.rename(folder / "error.log")
    return worked


def main(target, *patterns):
    sys.path.insert(0, str(HERE / "families"))
    root = Path(target).absolute() / building.VERSION  # each export changes directory
    failed = False
    for pattern in patterns or FAMILIES:
        family, _, wanted = pattern.partition("/")
        cases = fingerprints(family)
        for folder in (root / family).glob("*"):
            if f"{family}/{folder.name}" not in cases:
                shutil.rmtree(folder)
        for name in fnmatch.filter(cases, f"{family}/{wanted or '*'}"):
            expected = root / name / "expected.json"
            is_current = expected.exists() and cases[name] in expected.read_text()
            if not is_current and not export_alone(name, root / name, cases[name]):
                print(f"Paddle failed: see {root / name / 'error.log'}", flush=True)
                failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
