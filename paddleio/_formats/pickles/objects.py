"""Inert stand-ins for what a pickle would build."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Any, Literal

from ..._bytes.allowance import TEXT_BYTES_PER_PART, charge
from ..._bytes.storage import Storage
from ..._dtypes import MAX_AXES, MAX_ELEMENTS, Shape


@dataclass(frozen=True)
class Placeholder:
    """Stands in `extras` for an object that only its own class could build."""

    name: str

    def __repr__(self) -> str:
        return f"<placeholder for {self.name!r}>"


@dataclass(eq=False, slots=True)
class Span:
    """A string that is still in the file. "latin1" is bytes stored as text, and "python2" may be either."""

    storage: Storage
    offset: int
    size: int
    kind: Literal["bytes", "text", "latin1", "python2"]
    _value: str | bytes | None = None

    def value(self) -> str | bytes:
        if self._value is None:
            charge(self.storage, self.size // TEXT_BYTES_PER_PART, self.offset)
            data = bytes(self.storage.read(self.offset, self.size))
            if self.kind == "bytes":
                self._value = data
            elif self.kind == "latin1":
                self._value = data.decode().encode("latin1")
            else:
                self._value = data.decode("utf-8", "surrogatepass" if self.kind == "text" else "surrogateescape")
        return self._value


@dataclass(eq=False, slots=True)
class Global:
    name: str


@dataclass(eq=False, slots=True)
class Instance:
    """The result of a call that was not made. `items` is what a subclass of dict or list was filled with."""

    name: str
    state: Any = None
    items: dict[Any, Any] | list[Any] | None = None


@dataclass(eq=False, slots=True)
class Dtype:
    name: str  # such as "f4" or "U12", or a type of ml_dtypes
    big_endian: bool = False


@dataclass(eq=False, slots=True)
class NdArray:
    """`value` is an Entry for a tensor, or else what takes the array's place."""

    value: Any = None


def fetched(value: Any) -> Any:
    return value.value() if type(value) is Span else value


def checked_shape(dims: Any) -> Shape:
    if not isinstance(dims, tuple | list) or len(dims) > MAX_AXES:
        raise ValueError(f"a shape is not a list of at most {MAX_AXES} sizes")
    shape = tuple(map(operator.index, dims))
    if shape and (min(shape) < 0 or math.prod(filter(None, shape)) > MAX_ELEMENTS):
        raise ValueError("a shape has a negative or impossibly large size")
    return shape
