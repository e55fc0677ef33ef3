"""What several rules build with."""

from __future__ import annotations

from ..editor import LiteEditor

END = 2**31 - 1


def negated(e: LiteEditor, x: str) -> str:
    return e.add("scale", x, scale=-1.0)


def part(e: LiteEditor, x: str, axis: int, start: int, end: int = END) -> str:
    return e.add("slice", x, axes=[axis], starts=[start], ends=[end])


def size_of(e: LiteEditor, x: str, axis: int) -> str:
    """As an int32 of the shape [1]."""
    return part(e, e.add("shape", x), 0, axis, axis + 1)


def reshaped(e: LiteEditor, x: str, shape: list[int]) -> str:
    return e.add("reshape2", x, shape=shape)


def reshaped_like(e: LiteEditor, x: str, like: str) -> str:
    return e.add("reshape2", x, Shape=e.add("shape", like))
