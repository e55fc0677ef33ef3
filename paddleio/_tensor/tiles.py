"""Runs of elements in C order, as rectangular parts of their tensor."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from .._dtypes import Shape


class Tile(NamedTuple):
    start: Shape
    extent: Shape
    first: int  # the position of its first element in the run


def strides_of(shape: Shape) -> Shape:
    """In elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def tiles_of_run(shape: Shape, first: int, count: int) -> Iterator[Tile]:
    """At most two for each axis, in order. Each is one element thick up to some axis, and whole after it."""
    if count and not shape:
        yield Tile((), (), 0)
        return
    strides, done = strides_of(shape), 0
    while done < count:
        at, left = first + done, count - done
        start = tuple(at // stride % dim for stride, dim in zip(strides, shape, strict=True))
        axis = next(axis for axis, stride in enumerate(strides) if at % stride == 0 and stride <= left)
        steps = min(left // strides[axis], shape[axis] - start[axis])
        yield Tile(start, (*[1] * axis, steps, *shape[axis + 1 :]), done)
        done += steps * strides[axis]
