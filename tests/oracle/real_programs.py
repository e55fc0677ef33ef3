"""Running the real programs, each in its own environment and process, since they abort on many errors."""

import os
import subprocess
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def python_of(environment):
    """paddle1 (1.8.5, Lite 2.12), paddle2 (2.6.2) or paddle3 (3.3.1, PyTorch). `make oracle` makes them."""
    return ROOT / ".envs" / environment / "bin" / "python"


def run_in(environment, script, *arguments, cwd=None, timeout=600):
    """What the script printed."""
    command = [python_of(environment), "-c", textwrap.dedent(script), *map(str, arguments)]
    variables = {**os.environ, "CI": "true"}  # or importing OpenVINO sends telemetry
    result = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=timeout)
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stdout
