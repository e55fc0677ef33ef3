"""How many threads the core uses."""

import contextlib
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
def _container_quota(groups: str = "/proc/self/cgroup", mount: str = "/sys/fs/cgroup") -> int | None:
    """The tightest quota of this process's control groups and their parents, in CPUs, under version 2 or 1."""
    folders = {mount, f"{mount}/cpu"}  # a container may see its own group as the root
    for line in _text(groups).strip().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            parts = [mount, controllers, *path.split("/")]
            folders.update("/".join(filter(None, parts[:depth])) for depth in range(2, len(parts) + 1))
    quotas = []
    for folder in folders:
        limit = _text(f"{folder}/cpu.max") or _text(f"{folder}/cpu.cfs_quota_us") + _text(f"{folder}/cpu.cfs_period_us")
        with contextlib.suppress(ValueError):  # no such files, or a quota of "max"
            quota, period = map(int, limit.split())
            quotas += [math.ceil(quota / period)] if quota > 0 else []
    return min(quotas, default=None)


def _text(path: str) -> str:
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read().strip() + " "
    except OSError:
        return ""


def threads_for(nbytes: int) -> int:
    worthwhile = nbytes // _BYTES_PER_THREAD
    return min(worthwhile, get_num_threads()) if worthwhile > 1 else 1
