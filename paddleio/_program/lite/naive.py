"""The "naive buffer" of Lite up to 2.6 (meta version 0): every field of every record, in order, without tags."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any

from ..._bytes.allowance import charge
from ..._bytes.cursor import Cursor
from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError
from ..._ir.graph import AttrType
from .tables import SCALARS, TABLES, Field

# It numbers the types in the order of their declaration, not as Paddle does.
_TYPES = dict(enumerate((*range(7), 19, 20, 21, *range(7, 16), 17, 18)))
_TYPE_FIELDS = {"VarType": "kind", "Tensor": "data_type"}
_ATTR_VALUES = list(TABLES["Attr"].items())[2:14]
# The twelve values of an attribute whose string and lists are empty. Most attributes are like that.
_NUMBERS_ONLY = struct.Struct("<if32s?8siq16s")
_NUMBER_TYPES = {AttrType.INT: 0, AttrType.FLOAT: 1, AttrType.BOOLEAN: 3, AttrType.BLOCK: 5, AttrType.LONG: 6}


class NaiveCursor(Cursor):
    def __init__(self, storage: Storage, position: int, what: str) -> None:
        super().__init__(storage, position)
        self._what = what

    def value(self, kind: str) -> Any:
        """A table is a dict."""
        if layout := SCALARS.get(kind):
            return layout.unpack(self.take(layout.size, self._what))[0]
        if kind == "s":
            return self.take(self.count(), self._what).decode(errors="surrogateescape")
        table = self._attribute() if kind == "Attr" else self._fields(TABLES[kind].items())
        if name := _TYPE_FIELDS.get(kind):
            table[name] = _TYPES.get(table[name], -1)
        return table

    def _fields(self, fields: Iterable[tuple[str, Field]]) -> dict[str, Any]:
        return {name: self.values(kind) if is_list else self.value(kind) for name, (_, kind, is_list) in fields}

    def _attribute(self) -> dict[str, Any]:
        name, number = self.value("s"), self.value("i")
        values = _NUMBERS_ONLY.unpack(self.take(_NUMBERS_ONLY.size, self._what))
        if number in _NUMBER_TYPES and not any(values[2] + values[4] + values[7]):
            return {"name": name, "type": number, _ATTR_VALUES[number][0]: values[_NUMBER_TYPES[number]]}
        self.position -= _NUMBERS_ONLY.size
        if number in (AttrType.FLOAT64, AttrType.FLOAT64S):
            problem = f"the program is damaged: it has a {AttrType(number).name} attribute; {FETCH_AGAIN}"
            raise FormatError(problem, self.storage.name)
        return {"name": name, "type": number, **self._fields(_ATTR_VALUES)}

    def count(self, least_width: int = 1) -> int:
        count = int.from_bytes(self.take(8, self._what), "little")
        if count:
            self.require(min(count * least_width, 2**63), self._what)
            charge(self.storage, count, self.position)
        return count

    def values(self, kind: str) -> list[Any]:
        layout = SCALARS.get(kind)
        if not (count := self.count(layout.size if layout else 8)):
            return []
        return list(self.unpack(f"<{count}{kind}", self._what)) if layout else [self.value(kind) for _ in range(count)]

    def finish(self) -> None:
        if self.remaining:
            problem = f"{self.remaining} bytes follow the end of {self._what}; {FETCH_AGAIN}"
            raise FormatError(problem, self.storage.name, offset=self.position)


def read_program(storage: Storage, start: int) -> dict[str, Any]:
    cursor = NaiveCursor(storage, start, "the program")
    program: dict[str, Any] = cursor.value("Program")
    cursor.finish()
    return program
