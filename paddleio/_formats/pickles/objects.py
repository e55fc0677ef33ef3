"""Inert stand-ins for what a pickle would build. Those that every tensor has are the core's."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Any

from ..._bytes.allowance import TEXT_BYTES_PER_PART, charge
from ..._core import Span
from ..._dtypes import MAX_AXES, MAX_ELEMENTS, Shape


@dataclass(frozen=True)
class Placeholder:
    """Stands in `extras` for an object that only its own class could build."""

    name: str

    def __repr__(self) -> str:
        return f"<placeholder for {self.name!r}>"


@dataclass(eq=False, slots=True)
class Global:
    name: str


@dataclass(eq=False, slots=True)
class Instance:
    """The result of a call that was not made. `items` is what a subclass of dict or list was filled with."""

    name: str
    state: Any = None
    items: dict[Any, Any] | list[Any] | None = None


def fetched(value: Any) -> Any:
    """A Span as its string, and anything else as it is."""
    if type(value) is not Span:
        return value
    if value.value is None:
        charge(value.storage, value.size // TEXT_BYTES_PER_PART, value.offset)
        data = bytes(value.storage.read(value.offset, value.size))
        if value.kind == "bytes":
            value.value = data
        elif value.kind == "latin1":
            value.value = data.decode().encode("latin1")
        else:
            value.value = data.decode("utf-8", "surrogatepass" if value.kind == "text" else "surrogateescape")
    return value.value


def checked_shape(dims: Any) -> Shape:
    if not isinstance(dims, tuple | list) or len(dims) > MAX_AXES:
        raise ValueError(f"a shape is not a list of at most {MAX_AXES} sizes")
    shape = tuple(map(operator.index, dims))
    if shape and (min(shape) < 0 or math.prod(filter(None, shape)) > MAX_ELEMENTS):
        raise ValueError("a shape has a negative or impossibly large size")
    return shape
