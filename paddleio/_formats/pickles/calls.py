"""What the calls in a pickle stand for. Known ones are matched by exact name; the others become an Instance."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..._bytes.storage import Storage
from ..._core import Dtype, NdArray, Span
from ..._dtypes import Shape, VarType
from ..._errors import FormatError
from . import arrays
from .objects import Global, Instance, checked_shape, fetched

_MAX_KEY_PARTS = 64
_MAX_NAME_LENGTH = 1024
_OLD_NAMES = re.compile(r"^(__builtin__\.|numpy\._core\.)")
_NEW_NAMES = {"__builtin__.": "builtins.", "numpy._core.": "numpy.core."}


class Builder:
    # The core takes the usual calls of these itself. It knows them by identity, in this order.
    USUAL = (
        Global("numpy.core.multiarray._reconstruct"),
        Global("numpy.core.numeric._frombuffer"),
        *map(Global, ("numpy.dtype", "collections.OrderedDict", "builtins.tuple", "_codecs.encode")),
    )
    persistent: Callable[[Any], Any] | None = None  # what a reference to data outside the pickle stands for

    def __init__(self, storage: Storage, raw_bits: bool) -> None:
        self.unknown: dict[str, None] = {}  # the names that were called in vain
        self.tensor_count = 0
        self.codes = arrays.CODES if raw_bits else arrays.CODES | {"u2": VarType.BF16}
        self._storage = storage
        self._allowance = (1 << 20) + 4 * storage.size

    def _spend(self, work: int) -> None:
        """Through the memo, a few bytes can ask for one large value to be copied again and again."""
        self._allowance -= work
        if self._allowance < 0:
            raise FormatError("the pickle repeats its values far more often than any checkpoint", self._storage.name)

    def key(self, key: Any, depth: int = 0) -> Any:
        """A key or a member of a set, once it is known that hashing it is quick."""
        if type(key) is str:
            return key
        if isinstance(key, tuple | frozenset):
            self._spend(len(key))
            if depth > 3 or len(key) > _MAX_KEY_PARTS:
                raise ValueError(f"a key has more than 4 levels or {_MAX_KEY_PARTS} parts")
            return type(key)(self.key(part, depth + 1) for part in key)
        if type(key) is int and key.bit_length() > 64:
            raise ValueError("a key has more than 64 bits")
        if type(key) is Span:
            self._spend(key.size // 64)
        return fetched(key)

    def set_items(self, target: Any, items: list[Any]) -> None:
        if type(target) is Instance:
            target.items = target = {} if target.items is None else target.items
        if type(target) is not dict or len(items) % 2:
            raise ValueError("keys are set on something that is no dict")
        target.update(zip(map(self.key, items[::2]), items[1::2], strict=True))

    def append(self, target: Any, items: list[Any]) -> None:
        if type(target) is Instance:
            target.items = target = [] if target.items is None else target.items
        target.extend(items)

    def named(self, module: Any, name: Any) -> Global:
        if type(module) is not str or type(name) is not str or len(module) + len(name) > _MAX_NAME_LENGTH:
            raise ValueError("the name of a class is not a short string")
        name = _OLD_NAMES.sub(lambda old: _NEW_NAMES[old[0]], f"{module}.{name}")
        return next((each for each in self.USUAL if each.name == name), Global(name))

    def instance(self, function: Any) -> Instance:
        if not isinstance(function, Global | Instance):
            raise ValueError("it calls something that is no class or function")
        self.unknown[function.name] = None
        return Instance(function.name)

    def call(self, function: Any, arguments: Any) -> Any:
        if type(function) is not Global or type(arguments) is not tuple:
            return self.instance(function)
        match function.name, arguments:
            case "numpy.core.multiarray._reconstruct", _:
                return NdArray(None)
            case "_codecs.encode", [str() as text, "latin1" | "latin-1"]:
                return text.encode("latin1")
            case "_codecs.encode", [Span(kind="text") as text, "latin1" | "latin-1"]:
                return Span(text.storage, text.offset, text.size, "latin1")
            case "numpy.dtype", [str() as name, *_] | [Global(name=name), *_]:
                return Dtype(name)
            case "numpy.core.multiarray.scalar", [Dtype() as dtype, data]:
                self._spend(_size_of(data))
                return arrays.scalar(dtype, data)
            case "numpy.core.numeric._frombuffer", [data, Dtype() as dtype, dims, "C" | "F" as order, *_]:
                return NdArray(self._array(dtype, *_stored_layout(dims, order == "F"), data))
            case "numpy.core.numeric._frombuffer", [data, Dtype() as dtype, dims, "K", order]:
                shape, axes = checked_shape(dims), checked_shape(order)
                if sorted(axes) != list(range(len(shape))):
                    raise ValueError("the order of an array's axes does not fit its shape")
                return NdArray(self._array(dtype, shape, axes, data))
            case "builtins.eval", ["data", {"data": NdArray() as array}]:  # how Paddle pickles a bare DenseTensor
                return array
            case "builtins.getattr", [Global(name=owner), str() as name]:  # a nested class, before protocol 4
                return self.named(owner, name)
        return self._builtin(function, arguments)

    def _builtin(self, function: Global, arguments: tuple[Any, ...]) -> Any:
        match function.name, arguments:
            case ("collections.OrderedDict" | "builtins.dict", []) | ("collections.defaultdict", [] | [_]):
                return {}
            case "collections.OrderedDict", [list() as pairs]:  # Python 2
                self._spend(len(pairs))
                return {self.key(key): value for key, value in pairs}
            case "collections.Counter", [dict() as counts]:
                return counts
            case "builtins.set" | "builtins.frozenset" as name, [list() as members]:
                self._spend(len(members))
                return (set if name == "builtins.set" else frozenset)(map(self.key, members))
            case "builtins.bytes" | "builtins.bytearray", []:
                return b""
            case "builtins.bytearray", [bytes() | Span(kind="bytes" | "latin1") as data]:
                return data
            case "builtins.complex", [float() as real, float() as imaginary]:
                return complex(real, imaginary)
        return self.instance(function)

    def build(self, target: Any, state: Any) -> None:
        if type(target) is NdArray:
            dims, dtype, fortran, data = state[-4:]
            target.value = self._array(dtype, *_stored_layout(dims, bool(fortran)), data)
        elif type(target) is Instance:
            target.state = state
        elif type(target) is not dict:  # an OrderedDict can have attributes, which are no part of its values
            raise ValueError("it gives a state to a plain value")

    def _array(self, dtype: Dtype, shape: Shape, axes: Shape | None, data: Any) -> Any:
        code = self.codes.get(dtype.name)
        if code is None:
            self._spend(_size_of(data))
            return arrays.other_array(dtype, shape, axes, data)
        self.tensor_count += 1
        return arrays.tensor_entry(code, dtype.big_endian, shape, axes, data)


def _size_of(data: Any) -> int:
    return data.size if type(data) is Span else len(data)


def _stored_layout(dims: Any, fortran: bool) -> tuple[Shape, Shape | None]:
    shape = checked_shape(dims)
    return (shape[::-1], tuple(reversed(range(len(shape))))) if fortran else (shape, None)
