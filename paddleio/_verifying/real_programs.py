"""Real Paddle and Paddle-Lite, each in a process of its own, since they abort on many errors."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._bytes.waiting import STEP_SECONDS, steps_in
from .._dtypes import Array
from .._errors import FormatError, UnsupportedError
from .._running.samples import Inputs
from . import worker

PADDLE, LITE = "paddle", "paddlelite"
_TITLES = {PADDLE: "Paddle", LITE: "Paddle-Lite"}
_WORKER = worker.__file__
_TIMEOUT_SECONDS = 600
_LAST_WORDS = re.compile(r"^\s*([\w.]*Error:.*)|\] (Check failed.*)|^\[F .*?\] (.*)", re.MULTILINE)


class UnavailableError(Exception):
    """Why a real program cannot be asked."""


@dataclass(frozen=True)
class Interpreter:
    path: str
    is_named: bool  # by the user, who then counts on it
    installed: dict[str, str]

    @property
    def processor(self) -> str:
        return "arm" if self.installed["machine"].lower().startswith(("arm", "aarch")) else "x86"

    def version(self, module: str) -> str:
        """Empty for one that was not installed as a package."""
        if module not in self.installed:
            raise UnavailableError(f"{_TITLES[module]} is not installed")
        return self.installed[module]

    def title(self, module: str) -> str:
        return f"{_TITLES[module]} {self.version(module)}".strip()

    def run(self, module: str, files: list[str], runs: Sequence[Inputs], count: int, scratch: str) -> list[list[Array]]:
        """The outputs of each run. `files` are what the program's config takes, and `count` is that of the outputs."""
        job = os.path.join(scratch, "job")
        described = [[(name, tensor.lod) for name, tensor in inputs.items()] for inputs in runs]
        with open(job, "w", encoding="utf-8") as file:
            json.dump({"module": module, "files": files, "runs": described, "outputs": count}, file)
        np.savez(f"{job}.in.npz", *(tensor.data for inputs in runs for tensor in inputs.values()))
        try:
            _call(self.path, job, folder=scratch)
        except FormatError as error:
            raise FormatError(f"{self.title(module)} cannot run it: {error.problem}") from None
        with np.load(f"{job}.out.npz") as stored:
            arrays = [stored[f"arr_{at}"] for at in range(len(stored))]
        os.remove(f"{job}.out.npz")
        each = len(arrays) // len(runs)
        return [arrays[at * each : (at + 1) * each] for at in range(len(runs))]


def find_interpreter(named: str | None) -> Interpreter:
    if named is None:
        return Interpreter(sys.executable, False, worker.installed())
    if (path := shutil.which(named)) is None:
        raise UnsupportedError("is no program; --verify-python takes an interpreter, such as venv/bin/python", named)
    try:
        return Interpreter(os.path.abspath(path), True, dict(json.loads(_call(path).splitlines()[-1])))
    except (FormatError, ValueError, IndexError, TypeError) as error:
        reason = error.problem if isinstance(error, FormatError) else "it does not answer as one"
        raise UnsupportedError(f"--verify-python needs Python 3.7 or later with NumPy: {reason}", named) from None


def _call(python: str, *arguments: str, folder: str | None = None) -> str:
    """What the worker printed."""
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([python, _WORKER, *arguments], cwd=folder, text=True, errors="replace", **pipes) as process:
        try:
            printed, complaints = _outputs_of(process)
        finally:
            process.kill()
    if status := process.returncode:
        said = ["".join(groups) for groups in _LAST_WORDS.findall(complaints)]
        ending = f"signal {-status}" if status < 0 else f"status {status}"
        raise FormatError(f"{said[-1]:.200}" if said else f"it ended with {ending}")
    return printed


def _outputs_of(process: subprocess.Popen[str]) -> tuple[str, str]:
    for _ in steps_in(_TIMEOUT_SECONDS):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=STEP_SECONDS)
    raise FormatError(f"it did not finish in {_TIMEOUT_SECONDS} seconds")
