"""Work for several threads. `concurrent.futures` is slow to import, and takes none once the main thread has ended."""

from __future__ import annotations

import contextlib
import functools
import gc
import operator
import threading
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from .._bytes.memory import is_collection_put_off
from .._tensor.threads import get_num_threads

T = TypeVar("T")
U = TypeVar("U")
Job: TypeAlias = Callable[[], None]
_PARSING_SECONDS = 0.005  # after parsing a model, the runtime needs the GIL once more


def _on_new_thread(job: Job) -> None:
    with contextlib.suppress(RuntimeError):  # none is to be had, as while Python ends, so the caller does the work
        threading.Thread(target=job, name="paddleio", daemon=True).start()


def alongside(own: Callable[[], T], other: Callable[[], object]) -> T:
    """This thread does `own`, and another one, if more are allowed, does `other`. One of them should drop the GIL."""
    result: T = shared_out(operator.call, (own, other), get_num_threads())[0]  # type: ignore[assignment]
    return result


def while_collecting(start_session: Callable[[], T]) -> T:
    """The collection that a pause has put off takes place while ONNX Runtime works without the GIL."""
    done = threading.Event()

    def own() -> T:
        try:
            return start_session()
        finally:
            done.set()

    return alongside(own, lambda: done.wait(_PARSING_SECONDS) or gc.collect(0)) if is_collection_put_off() else own()


def shared_out(
    function: Callable[[T], U], items: Sequence[T], threads: int, start: Callable[[Job], None] = _on_new_thread
) -> list[U]:
    """`function` of each item: the first on this thread, the others also on those that `start` finds.

    None is still at it afterwards.
    """
    results: dict[int, U] = {}
    errors: list[BaseException] = []
    waiting = list(reversed(range(1, len(items))))

    def work() -> None:
        while not errors:
            try:
                at = waiting.pop()
            except IndexError:
                return
            results[at] = function(items[at])

    def help_under(lock: threading.Lock) -> None:
        with lock:
            try:
                work()
            except BaseException as error:
                errors.append(error)

    def wait() -> None:
        waiting.clear()  # for a helper that comes later
        for lock in locks:
            with lock:
                pass

    locks = [threading.Lock() for _ in range(min(threads, len(items)) - 1)]
    try:
        for lock in locks:
            start(functools.partial(help_under, lock))
        if items:
            results[0] = function(items[0])
        work()
    finally:
        try:
            wait()
        finally:
            wait()  # Ctrl-C may have cut the first short, and Python aborts if it ends while a helper is in C++
    if errors:
        raise errors[0]
    return [results[at] for at in range(len(items))]
