"""The table of lowerings. `operators/__init__.py` says how to write one."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from ..schema import Schema
from ..schemas import SCHEMAS

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Lowering(NamedTuple):
    function: Callable[..., Any]
    schema: Schema
    keeps_lod: bool
    raw: bool
    slots: dict[str, str]  # each input slot's parameter
    attrs: dict[str, str]  # each attribute's parameter
    results: list[str]


_REGISTERED: dict[str, tuple[Callable[..., Any], bool, bool]] = {}


def lowers(*op_types: str, lod: bool = True, raw: bool = False) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for op_type in op_types:
            if _REGISTERED.setdefault(op_type, (function, lod, raw))[0] is not function:
                raise RuntimeError(f"{op_type} has two lowerings")
        return function

    return register


def _paired(names: Iterable[str], parameters: Iterable[str]) -> dict[str, str]:
    """Paddle's spelling and Python's meet here: `ShapeTensor` and `shape_tensor`, `Scale` and `scale_`."""

    def letters(name: str) -> str:
        return name.replace("_", "").lower()

    found = {letters(parameter): parameter for parameter in parameters}
    return {name: found[letters(name)] for name in names if letters(name) in found}


@functools.cache
def lowering_of(op_type: str) -> Lowering:
    """A family is imported when a program first uses it."""
    schema = SCHEMAS[op_type]
    importlib.import_module(f"..operators.{schema.family}", __package__)
    function, keeps_lod, raw = _REGISTERED[op_type]
    code = function.__code__
    positional = code.co_varnames[1 : code.co_argcount]
    keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    slots = {} if raw else _paired(schema.inputs, positional)
    return Lowering(function, schema, keeps_lod, raw, slots, _paired(schema.attrs, keywords), schema.results)
