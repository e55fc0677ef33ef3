"""The table of lowerings, and what each one accepts. `ops/__init__.py` says how to add one."""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ..attributes import is_harmless
from ..graph import Op

_Function = TypeVar("_Function", bound=Callable[..., Any])


@functools.lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Paddle's spelling and a parameter's meet here: `ShapeTensor` and `shape_tensor`, `Scale` and `scale_`."""
    return name.replace("_", "").lower()


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    many: bool
    takes_values: bool


@dataclass
class Lowering:
    function: Callable[..., Any]
    outputs: list[str]
    accepted: frozenset[str]
    only: Mapping[str, Collection[Any]]
    keeps_lod: bool
    raw: bool

    @functools.cached_property
    def slots(self) -> dict[str, Parameter]:
        return {} if self.raw else self._parameters(inspect.Parameter.POSITIONAL_OR_KEYWORD)

    @functools.cached_property
    def attrs(self) -> dict[str, Parameter]:
        return self._parameters(inspect.Parameter.KEYWORD_ONLY)

    def _parameters(self, kind: Any) -> dict[str, Parameter]:
        found = {}
        for parameter in list(inspect.signature(self.function).parameters.values())[1:]:
            if parameter.kind is kind:
                annotation = str(parameter.annotation)
                many = any(word in annotation for word in ("list[", "Sequence[", "Ints"))
                takes_values = any(word in annotation for word in ("Value", "Ints", "Operand"))
                required = parameter.default is parameter.empty
                found[key(parameter.name)] = Parameter(parameter.name, required, many, takes_values)
        return found

    def objections(self, op: Op) -> Iterator[str]:
        for slot, names in op.inputs.items():
            if names and not self.raw and key(slot) not in self.slots and slot not in self.accepted:
                yield f"the input {slot}"
        for name, value in op.attrs.items():
            if name in self.only:
                if value not in self.only[name]:
                    yield f"{name}={value!r:.40}"
            elif not (name in self.accepted or key(name) in self.attrs or is_harmless(op, name)):
                yield f"the attribute {name}"


_LOWERINGS: dict[str, Lowering] = {}


def lowers(
    *op_types: str,
    outputs: str = "Out",
    ignores: str = "",
    reads: str = "",
    only: Mapping[str, Collection[Any]] | None = None,
    lod: bool = True,
    raw: bool = False,
) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        lowering = Lowering(function, outputs.split(), frozenset(f"{ignores} {reads}".split()), only or {}, lod, raw)
        for op_type in op_types:
            if _LOWERINGS.setdefault(op_type, lowering) is not lowering:
                raise RuntimeError(f"{op_type} is already lowered in {_LOWERINGS[op_type].function.__module__}")
        return function

    return register


@functools.cache
def lowerings() -> Mapping[str, Lowering]:
    """By operator type. The family of each is `function.__module__`."""
    package = importlib.import_module("..operators", __package__)
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f".{module.name}", package.__name__)
    return _LOWERINGS


def objections(op: Op) -> list[str]:
    """Why `op` cannot be lowered, as far as that shows without its operands."""
    if op.type in ("feed", "fetch"):
        return []
    if op.attrs.get("enable_int8") or "int8" in str(op.attrs.get("__@kernel_type_attr@__", "")):
        return [f"{op.type} with int8 arithmetic (a fully quantised Lite program)"]
    if op.type not in lowerings():
        return [op.type]
    return [f"{op.type} with {reason}" for reason in lowerings()[op.type].objections(op)]
