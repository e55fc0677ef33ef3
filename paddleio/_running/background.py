"""Work on a second thread. `concurrent.futures` is slow to import, and takes none once the main thread has ended."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Job(Generic[T]):
    """A call that one thread makes and another waits for."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work: Callable[[], T] | None = work
        self._error: BaseException | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def start(self) -> Job[T]:
        threading.Thread(target=self.run, name="paddleio", daemon=True).start()
        return self

    def run(self) -> None:
        work, self._work = self._work, None
        try:
            assert work
            self._value = work()
        except BaseException as error:
            self._error = error
        self._unfinished.release()

    def result(self) -> T:
        with self._unfinished:
            if self._error:
                raise self._error
            return self._value


def shared_out(
    function: Callable[[T], U], items: Sequence[T], threads: int, start: Callable[[Job[None]], object] = Job.start
) -> list[U]:
    """`function` of each item, on the calling thread and others that `start` finds."""
    results: dict[int, U] = {}
    waiting = list(reversed(range(len(items))))

    def work() -> None:
        while True:
            try:
                at = waiting.pop()
            except IndexError:
                return
            results[at] = function(items[at])

    helpers = [Job(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        for job in helpers:
            start(job)
        work()
        for job in helpers:
            job.result()
    finally:
        waiting.clear()
    return [results[at] for at in range(len(items))]
