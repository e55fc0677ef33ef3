"""Asking the disk for the next headers of a file, where each can only be found from the one before.

Layers repeat, and so do the distances between their headers. Pages that are asked for together come five times as fast.
"""

from __future__ import annotations

import contextlib
import itertools
import os

_SHORTEST_HOP = 32 << 10  # the system reads that far ahead by itself
_PATTERN = 6  # hops that have to repeat before there is a guess
_GUESSES = 16
_SLACK = 512  # names and shapes differ in length


class HeaderGuesser:
    """A wrong guess reads a page for nothing, so this is for a caller that goes on to read the whole file."""

    def __init__(self) -> None:
        self._hops: list[int] = []
        self._pattern: tuple[int, ...] = ()  # the last hops, roughly
        self._ends: dict[tuple[int, ...], int] = {}  # where in `_hops` each pattern last ended
        self._offset = self._last_guess = 0

    def before_read(self, descriptor: int, offset: int, size: int) -> None:
        if size > _SHORTEST_HOP or offset < self._offset + _SHORTEST_HOP:
            return
        self._hops.append(offset - self._offset)
        self._pattern = pattern = (*self._pattern[1 - _PATTERN :], round(self._hops[-1] / _SHORTEST_HOP))
        earlier, self._ends[pattern], self._offset = self._ends.get(pattern), len(self._hops), offset
        if earlier is None or offset < self._last_guess - _SLACK:
            return
        with contextlib.suppress(OSError):  # it is only a hint
            for hop in itertools.islice(itertools.cycle(self._hops[earlier : earlier + _GUESSES]), _GUESSES):
                self._last_guess = offset = offset + hop
                os.posix_fadvise(descriptor, offset - _SLACK, size + 2 * _SLACK, os.POSIX_FADV_WILLNEED)
