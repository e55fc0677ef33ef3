"""Many reads of a distant storage as few requests, several at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ._storage import Storage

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
    from concurrent.futures import ThreadPoolExecutor

    def serve(storage: Storage, group: list[Range]) -> None:
        start = group[0].offset
        data = memoryview(storage.read(start, max(part.offset + part.size for part in group) - start))
        for part in group:
            part.deliver(data[part.offset - start :][: part.size])

    pool = ThreadPoolExecutor(max(storage.parallel_reads for storage in wanted))
    try:
        requests = [pool.submit(serve, storage, group) for storage in wanted for group in _merged(wanted[storage])]
        for pending in requests:
            pending.result()
    finally:
        pool.shutdown(cancel_futures=True)
