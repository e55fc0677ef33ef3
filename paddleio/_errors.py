"""The errors and warnings of the package, and the wording they share."""

import contextlib
import importlib
import os
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any, TypeVar

from ._addresses import shown, without_secrets

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


def printable(text: str) -> str:
    """`text` with control codes spelt out, so that a name from a file cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def listing(names: Sequence[str], most: int = 8) -> str:
    first = ", ".join(names[:most])
    return first if len(names) <= most else f"{first} and {len(names) - most:,} more"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


class PaddleIOError(Exception):
    """Base of all errors about a file. `file`, `tensor` and `offset` say where, when that is known."""

    def __init__(
        self, problem: str, file: str | None = None, tensor: str | None = None, offset: int | None = None
    ) -> None:
        self.problem = self._finding = without_secrets(problem)
        super().__init__(self.problem)
        self.file = file and shown(file)
        self.tensor = tensor
        self.offset = offset

    def __str__(self) -> str:
        places = [
            self.file,
            None if self.tensor is None else f"tensor {self.tensor}",
            None if self.offset is None else f"byte {self.offset}",
        ]
        where = ", ".join(filter(None, places))
        return printable(f"{where}: {self.problem}" if where else self.problem)


class FormatError(PaddleIOError, ValueError):
    """The bytes are not what they should be."""


class TruncatedError(FormatError):
    """The file ends too early."""


class UnsupportedError(PaddleIOError, NotImplementedError):
    """The input is valid, but paddleio or the target format cannot express it."""


class ShapeNeededError(UnsupportedError):
    """The lowering needs a rank or a size that is unknown. A Predictor tries again with those of the real inputs."""


class LodNeededError(UnsupportedError):
    """A sequence operator got a value with no LoD."""


class MissingPartError(FormatError, FileNotFoundError):
    """A model or checkpoint lacks one of its files."""


class PaddleIOWarning(UserWarning):
    """Something in the source does not reach the result."""


_Error = TypeVar("_Error", bound=PaddleIOError)
FETCH_AGAIN = "download or copy it again"


def advised(error: _Error, advice: str) -> _Error:
    """The error with advice after what was found. A caller that knows more may give other advice in its place."""
    error.problem = f"{error._finding}; {advice}"
    error.args = (error.problem,)
    return error


def cut_short(what: str, needed: int, remaining: int, file: str, tensor: str | None, offset: int) -> TruncatedError:
    finding = f"{what} needs {needed} bytes but {remaining} remain, so {needed - remaining} are missing"
    return advised(TruncatedError(finding, file, tensor, offset), f"the file is cut short: {FETCH_AGAIN}")


def warn(message: str) -> None:
    """Warn at the line that called into the package."""
    import inspect

    level = 1
    frame: FrameType | None = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith((_PACKAGE_FOLDER, contextlib.__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(without_secrets(message)), PaddleIOWarning, stacklevel=level)


def require_extra(module: str, extra: str, job: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{job} needs {error.name}; install it with: pip install 'paddleio[{extra}]'", name=error.name
        ) from None
