"""`paddleio --completion`. The script is plain shell code, so pressing Tab starts no Python."""

from __future__ import annotations

import argparse
from typing import Any

SHELLS = ("bash", "zsh", "tcsh")


class PrintCompletion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: object, values: Any, *_: Any, **__: Any) -> None:
        import shtab

        _mark_files(parser, shtab.FILE)
        print(shtab.complete(parser, values))
        parser.exit()


def _mark_files(parser: argparse.ArgumentParser, mark: object) -> None:
    """Any free text may be a path."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _mark_files(command, mark)
        elif action.nargs != 0 and action.type is None and not action.choices:
            vars(action)["complete"] = mark
