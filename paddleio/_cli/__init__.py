"""The `paddleio` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from .._addresses import shown, without_secrets
from .._errors import PaddleIOError, printable
from . import check, convert, diff, inspect, report, run
from .common import describe_error
from .completion import SHELLS, PrintCompletion

_COMMANDS = {"inspect": inspect, "check": check, "diff": diff, "convert": convert, "run": run, "report": report}
_INTERRUPTED = 130
_BROKEN_PIPE = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(shown(message))} (see {self.prog} --help)\n")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="paddleio", description="Work with PaddlePaddle files without PaddlePaddle.")
    parser.add_argument("--version", action="version", version=f"paddleio {__version__}")
    parser.add_argument(
        "--completion", action=PrintCompletion, choices=SHELLS, help="print a shell's completion script"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    arguments, rest = parser.parse_known_args(argv)
    if rest and argv[0] == arguments.command:  # optional files after an option, which need the subcommand's own parser
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:], argparse.Namespace(command=argv[0]))
    return parser.parse_args(argv) if rest else arguments


def _say(message: str) -> None:
    start = "\r" if sys.stderr.isatty() else ""  # over a progress bar
    print(f"{start}paddleio: {printable(without_secrets(message))}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 for success, 1 for a bad file or a difference, and 2 for wrong usage."""
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Chinese name on a Western console
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
        try:
            status: int = _COMMANDS[arguments.command].run(arguments)
            sys.stdout.flush()
            return status
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again on exit
            return _BROKEN_PIPE
        except (PaddleIOError, OSError, MemoryError, ImportError) as error:
            _say(describe_error(error))
            return 1
        except ValueError as error:  # the library's answer to an argument that makes no sense
            _say(str(error))
            return 2
        except KeyboardInterrupt:
            return _INTERRUPTED
