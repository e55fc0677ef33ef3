"""What the results of `check` and `diff` share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

Progress: TypeAlias = Callable[[int, int], object]


@dataclass(frozen=True)
class _Result:
    ok: bool

    def __bool__(self) -> bool:
        """Or `assert paddleio.check(path)` could never fail."""
        return self.ok


def counting(progress: Progress | None, total: int) -> Callable[[int], None]:
    """A function that takes the bytes of each step, and tells `progress` the sum."""
    done = 0

    def advance(nbytes: int) -> None:
        nonlocal done
        done += nbytes
        if progress:
            progress(done, total)

    return advance
