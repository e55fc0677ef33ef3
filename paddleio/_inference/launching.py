"""`python -m paddleio.inference`."""

from __future__ import annotations

import argparse
import os
import runpy
import sys

from .installing import install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m paddleio.inference",
        usage="%(prog)s (SCRIPT | -m MODULE) [ARGUMENT ...]",
        description="Run a Python program with paddleio in the place of paddle.inference.",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("give a script, or -m and a module")
    sys.argv[:] = arguments.command
    program = sys.argv[0]
    if not arguments.is_module and not os.path.exists(program):
        parser.error(f"there is no script {program}; for a module or its command, give -m first, as in -m paddleocr")
    install()
    if arguments.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(program))
    runpy.run_path(os.path.abspath(program), run_name="__main__")
