"""The `.info` pickle beside a Paddle 2 model, which gives the training names of its weights."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from ..._bytes.storage import MemoryStorage
from ..._errors import PaddleIOError, warn

MAX_INFO_BYTES = 64 << 20
_FIELDS = frozenset({"structured_name", "stop_gradient", "trainable"})


def is_info(root: Any) -> bool:
    if type(root) is not dict or not root:
        return False
    return all(type(details) is dict and details and details.keys() <= _FIELDS for details in root.values())


def frozen_names(data: bytes) -> set[str]:
    """The buffers, and the parameters that training left alone. A bad file names none."""
    from ..pickles.machine import DAMAGE, unpickle

    try:
        table = unpickle(MemoryStorage(data, "")).root
        return {name for name, details in table.items() if details.get("stop_gradient") is True}
    except (PaddleIOError, *DAMAGE):
        return set()


def structured_names(data: bytes, file: str, weights: Container[str]) -> dict[str, str]:
    """The weights do not depend on this file, so a bad one costs a warning and no more."""
    from ..pickles.machine import DAMAGE, unpickle  # most who open a model never ask
    from ..pickles.objects import fetched

    try:
        table = unpickle(MemoryStorage(data, file)).root
        names = {name: fetched(details.get("structured_name")) for name, details in table.items() if name in weights}
    except (PaddleIOError, *DAMAGE) as error:
        cause = error.problem if isinstance(error, PaddleIOError) else "it holds something else"
        warn(f"{file} is not a table of names ({cause}), so the training names are unknown")
        return {}
    return {name: structured for name, structured in names.items() if isinstance(structured, str)}
