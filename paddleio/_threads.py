"""How many threads the core uses."""

import functools
import math
import operator
import os

# Starting a thread costs as much as copying a few hundred kilobytes.
_BYTES_PER_THREAD = 2 << 20

_chosen: int | None = None


def set_num_threads(count: int | None) -> None:
    """Use at most `count` threads for copying and converting. None restores the default."""
    global _chosen
    if count is not None and operator.index(count) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    _chosen = count


def get_num_threads() -> int:
    """The number set, else PADDLEIO_NUM_THREADS, else the CPUs that affinity and container quota allow."""
    if _chosen is not None:
        return _chosen
    if text := os.environ.get("PADDLEIO_NUM_THREADS"):
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"PADDLEIO_NUM_THREADS must be a positive whole number, not {text!r}")
        return int(text)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cpus, _container_quota() or cpus)


@functools.cache
def _container_quota() -> int | None:
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:
            quota, period = file.read().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):  # no cgroup, or a quota of "max"
        return None


def threads_for(nbytes: int) -> int:
    worthwhile = nbytes // _BYTES_PER_THREAD
    return min(worthwhile, get_num_threads()) if worthwhile > 1 else 1
