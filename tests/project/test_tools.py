"""The fuzzers reach into the package, and nothing else in `make test` would notice a moved module."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_fuzz_target_finds_its_functions_and_takes_its_first_seed():
    script = """
import contextlib, warnings, paddleio, seeds
from targets import TARGETS
warnings.simplefilter("ignore")
for name, target in TARGETS.items():
    assert list(target.functions()), name
    with contextlib.suppress(paddleio.PaddleIOError):
        target.run(getattr(seeds, name)()[0])
"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:0] = ['fuzz', '.']{script}"], cwd=ROOT, check=True)
