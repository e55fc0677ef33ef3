"""Telling a file of the wrong kind what it is."""

from .._errors import FormatError, TruncatedError
from .sniff import PROGRAMS, Kind

_SWAPPED = "give the program first and the weights second"
_CHECKPOINTS = frozenset({Kind.PICKLE, Kind.SAFETENSORS})
EXPORT_IT = "export an inference model with paddle.jit.save"


def wrong_file(kind: Kind, name: str, expected: str | None = None) -> FormatError:
    """`expected` is "a program" or "weights", if the file was given as one of the two."""
    problem = f"expected {expected}, but this file is {kind.value}" if expected else f"this file is {kind.value}"
    if expected and (kind is Kind.RECORDS or kind in PROGRAMS):
        problem += f"; {_SWAPPED}"
    elif expected and kind in _CHECKPOINTS:
        problem += f"; a training checkpoint is no part of an inference model, so open it by itself or {EXPORT_IT}"
    elif ";" not in problem:
        problem += "; open it by itself" if expected else ", which this version of paddleio does not read"
    return (TruncatedError if kind is Kind.EMPTY else FormatError)(problem, name)
