"""Waits that Ctrl-C ends. A signal wakes only the thread that gets it, and on Windows none."""

from __future__ import annotations

import math
import time

STEP_SECONDS = 0.2  # the longest that the main thread may wait without returning to Python


def steps_in(seconds: float) -> range:
    return range(math.ceil(seconds / STEP_SECONDS))


def pause(seconds: float) -> None:
    for _ in (steps := steps_in(seconds)):
        time.sleep(seconds / len(steps))
