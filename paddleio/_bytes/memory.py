"""Preparing a model makes many objects and large arrays, of which few stay."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import sys
from collections.abc import Iterator

_pauses: list[None] = []


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """Python's collector would look through those objects again and again."""
    if not gc.isenabled():
        yield
        return
    gc.collect(0)  # so that no garbage of the caller's is left, whose finalisers may need this thread or its locks
    _pauses.append(None)
    gc.disable()
    try:
        yield
    finally:
        _resume()


def is_collection_put_off() -> bool:
    """By a pause, and not by a program that keeps the collector off."""
    return bool(_pauses)


def _resume() -> None:
    if _pauses:
        _pauses.clear()
        gc.enable()


def return_freed_memory() -> None:
    """Otherwise glibc keeps it."""
    gc.collect(0)  # all that was made during the pause
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume)
