"""Exports the differential cases with real Paddle, skipping those that are up to date."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
ENVIRONMENTS = {"1.8": "paddle1", "2.6": "paddle2", "3.3": "paddle3"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help="FAMILY or FAMILY/CASE, with wildcards in CASE; default: all")
parser.add_argument("--version", action="append", choices=ENVIRONMENTS, help="repeatable; default: all")
arguments = parser.parse_args()

variables = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
workers = []
for version in arguments.version or ENVIRONMENTS:
    python = ROOT / ".envs" / ENVIRONMENTS[version] / "bin" / "python"
    command = [python, "-B", "-W", "ignore", HERE / "worker.py", ROOT / "build" / "differential", *arguments.names]
    workers.append(subprocess.Popen(command, env=variables))
statuses = [worker.wait() for worker in workers]
sys.exit(any(statuses))
