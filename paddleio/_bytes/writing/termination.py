"""Tidying up when the process is told to end, which by default it does without unwinding."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_duties: dict[Callable[[], None], int] = {}  # with the process that has each, since a fork inherits them


def _terminate(number: int, _: object) -> None:
    for duty, process in reversed(list(_duties.items())):
        if process == os.getpid():
            with contextlib.suppress(Exception):
                duty()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container outlives the default


def call_on_termination(duty: Callable[[], None]) -> Callable[[], None]:
    """Until the function that is returned is called. A handler of the program's own stays in charge."""
    handled: list[int] = []

    def cancel() -> None:
        _duties.pop(duty, None)
        while handled:
            if signal.getsignal(number := handled.pop()) is _terminate:
                signal.signal(number, signal.SIG_DFL)

    _duties[duty] = os.getpid()
    with contextlib.suppress(ValueError):  # only the main thread may set a handler
        for number in _SIGNALS:
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, _terminate)
                handled.append(number)
    return cancel
