"""Tables by type of operator. A row may be for several types, separated by spaces."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Row = TypeVar("_Row")


def by_type(rows: Mapping[str, _Row]) -> dict[str, _Row]:
    return {op_type: row for op_types, row in rows.items() for op_type in op_types.split()}


class Registering:
    """A decorator that enters functions into a table: `@registering("relu tanh")`."""

    def __init__(self, table: dict[str, Any]) -> None:
        self._table = table

    def __call__(self, op_types: str) -> Callable[[_Row], _Row]:
        def register(row: _Row) -> _Row:
            self._table.update(by_type({op_types: row}))
            return row

        return register
