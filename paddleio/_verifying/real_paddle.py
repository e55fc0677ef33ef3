"""A model's outputs from real Paddle, in a process of its own, since Paddle aborts on many errors."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
import sys

import numpy as np

from .._converting import convert
from .._dtypes import Array
from .._lower.registry import objections
from .._model import Model
from .._passes.from_lite import is_from_lite
from .._program.ir import Graph
from .._samples import Inputs, flattened
from .._saving import save

_WORKER = os.path.join(os.path.dirname(__file__), "paddle_worker.py")
_TIMEOUT_SECONDS = 600


class NoPaddleError(Exception):
    """Why Paddle cannot be the reference."""


def run_in_paddle(model: Model, graph: Graph, inputs: Inputs, scratch: str) -> tuple[str, list[Array]]:
    """Paddle's version and outputs. It gets the program as it is stored, whatever the source came in."""
    file = model._contents.program
    assert file is not None
    if importlib.util.find_spec("paddle") is None:
        raise NoPaddleError("Paddle is not installed")
    if file.form == "Lite" or is_from_lite(graph):
        raise NoPaddleError("Paddle does not run Paddle-Lite's programs")
    if file.form == "rewritten":
        raise NoPaddleError("Paddle runs only the whole program, and this is a part")
    # Paddle also runs operators that feed no output, and some of its operators write files or call code.
    if unknown := [reason for op in graph.main.walk() for reason in objections(op)]:
        raise NoPaddleError(f"the program is not given to Paddle, since it has {unknown[0]}")
    names = ("source.json" if file.form == "JSON" else "source.pdmodel", "source.pdiparams", "in.npz", "out.npz")
    program, params, fed, fetched = (os.path.join(scratch, name) for name in names)
    convert(model, params, durable=False)
    save(fed, flattened(inputs), durable=False)
    command = [sys.executable, "-P", _WORKER, program, params, fed, fetched]
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NoPaddleError(f"Paddle did not finish in {_TIMEOUT_SECONDS} seconds") from None
    if result.returncode:
        errors = re.findall(r"^\s*([\w.]*Error:.*)", result.stderr, re.MULTILINE) or [f"status {result.returncode}"]
        raise NoPaddleError(f"Paddle cannot run this source: {errors[-1]:.200}")
    with np.load(fetched) as stored:
        return result.stdout.split()[-1], [stored[f"arr_{at}"] for at in range(len(stored))]
