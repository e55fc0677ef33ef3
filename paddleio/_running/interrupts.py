"""Ctrl-C for a native call, during which Python runs no signal handlers."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_STOPPING = {signal.SIGINT, signal.SIGTERM}


class SignalWatch:
    """During a `call` in the main thread, Ctrl-C makes another thread call `stop`.

    Python writes each signal's number to its wake-up descriptor at once, so a call needs no thread of its own.
    """

    def __init__(self, stop: Callable[[], object]) -> None:
        self._stop = stop
        (self._receiver, self._own), self._previous = os.pipe(), -1  # `socket` is slow to import
        if os.name != "nt":
            os.set_blocking(self._own, False)
        threading.Thread(target=self._watch, name="paddleio-signals", daemon=True).start()

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            previous = signal.set_wakeup_fd(self._own)
        except ValueError:  # Python handles no signals here, as in a sub-interpreter
            return function(*arguments)
        if previous != self._own:
            self._previous = previous
        try:
            return function(*arguments)
        finally:
            signal.set_wakeup_fd(self._previous)  # not in a method: entering one would raise KeyboardInterrupt first

    def close(self) -> None:
        """For a forked process, which has lost the thread and must not signal its parent's."""
        self.call(lambda: None)  # puts the previous descriptor back, if the fork came during a call
        os.close(self._own)
        os.close(self._receiver)

    def _watch(self) -> None:
        with contextlib.suppress(OSError):  # closed
            while numbers := os.read(self._receiver, 64):
                if self._previous != -1:
                    with contextlib.suppress(OSError):
                        os.write(self._previous, numbers)  # an event loop learns of its signals this way
                if _STOPPING.intersection(numbers):
                    self._stop()
