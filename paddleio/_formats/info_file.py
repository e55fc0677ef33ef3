"""The `.info` pickle beside a Paddle 2 model, which gives the training names of its weights."""

from __future__ import annotations

import io
import pickle
import pickletools
from collections.abc import Container
from typing import Any, NoReturn

from .._errors import warn

MAX_INFO_BYTES = 64 << 20
_OPCODES = frozenset(
    "PROTO FRAME STOP MARK EMPTY_DICT SETITEM SETITEMS BINPUT LONG_BINPUT BINGET LONG_BINGET MEMOIZE NONE NEWTRUE "
    "NEWFALSE BININT1 BINUNICODE SHORT_BINUNICODE BINSTRING SHORT_BINSTRING".split()
)


class _NoGlobals(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names the global {module}.{name}")


def _load(data: bytes) -> Any:
    # The unpickler allocates by the lengths and memo slots that it is given, so they are checked first.
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name not in _OPCODES or (isinstance(argument, int) and argument > max(len(data), 255)):
            raise pickle.UnpicklingError(f"it uses {opcode.name}, which a table of names has no need of")
    return _NoGlobals(io.BytesIO(data), encoding="utf-8").load()


def structured_names(data: bytes, file: str, weights: Container[str]) -> dict[str, str]:
    """The weights do not depend on this file, so a bad one costs a warning and no more."""
    try:
        names = {name: details.get("structured_name") for name, details in _load(data).items() if name in weights}
    except (pickle.UnpicklingError, ValueError, TypeError, AttributeError, EOFError) as error:
        warn(f"{file} is not a table of names ({error}), so the training names are unknown")
        return {}
    return {name: structured for name, structured in names.items() if isinstance(structured, str)}
