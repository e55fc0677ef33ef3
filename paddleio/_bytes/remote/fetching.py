"""Many reads of a distant storage as few requests, several at a time."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..storage import Storage
from ..waiting import STEP_SECONDS

REQUEST_BYTES = 4 << 20
_LARGEST_GAP = 32 << 10  # cheaper to fetch and drop than to ask again


class Range(NamedTuple):
    offset: int
    size: int  # at most REQUEST_BYTES
    deliver: Callable[[memoryview], object]  # called on any thread


def _merged(ranges: Iterable[Range]) -> Iterator[list[Range]]:
    group: list[Range] = []
    for part in sorted(ranges, key=lambda part: part.offset):
        if group and (
            part.offset - group[-1].offset - group[-1].size > _LARGEST_GAP
            or part.offset + part.size - group[0].offset > REQUEST_BYTES
        ):
            yield group
            group = []
        group.append(part)
    if group:
        yield group


def fetch(wanted: dict[Storage, list[Range]]) -> None:
    """The threads are daemons and are not waited for after a failure or Ctrl-C, since a request may have stalled."""
    import queue
    import threading

    pending = deque((storage, group) for storage in wanted for group in _merged(wanted[storage]))
    outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def work() -> None:
        try:
            while request := _next_of(pending):
                _serve(*request)
            outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)

    working = min(len(pending), max(storage.parallel_reads for storage in wanted))
    try:
        for _ in range(working):
            threading.Thread(target=work, name="paddleio-fetch", daemon=True).start()
        while working:
            with contextlib.suppress(queue.Empty):
                if error := outcomes.get(timeout=STEP_SECONDS):
                    raise error
                working -= 1
    finally:
        pending.clear()
    for storage in wanted:
        storage.confirm()


def _next_of(pending: deque[tuple[Storage, list[Range]]]) -> tuple[Storage, list[Range]] | None:
    try:
        return pending.popleft()
    except IndexError:
        return None


def _serve(storage: Storage, group: list[Range]) -> None:
    start = group[0].offset
    data = memoryview(storage.read(start, max(part.offset + part.size for part in group) - start))
    for part in group:
        part.deliver(data[part.offset - start :][: part.size])
