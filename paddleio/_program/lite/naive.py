"""The "naive buffer" of Lite up to 2.6 (meta version 0): every field of every record, in order, without tags."""

from __future__ import annotations

import struct
from collections.abc import Container
from typing import Any

from ..._bytes.allowance import charge
from ..._bytes.cursor import Cursor
from ..._bytes.storage import Storage
from ..._dtypes import CODE_BY_NUMBER, Shape, VarType
from ..._errors import FETCH_AGAIN, FormatError
from ..._ir.graph import AttrType, Block, Op, Var
from .common import declare, describe_var, known_attr_type
from .tables import ATTR_VALUES

# It numbers the types in the order of their declaration, not as Paddle does.
_TYPES = {number: CODE_BY_NUMBER[code] for number, code in enumerate((*range(7), 19, 20, 21, *range(7, 16), 17, 18))}
_ATTR_VALUES = [(attr_type, *ATTR_VALUES[attr_type][1:]) for attr_type in AttrType if attr_type <= AttrType.LONGS]
# The twelve values of an attribute whose string and lists are empty. Most attributes are like that.
_NUMBERS_ONLY = struct.Struct("<if32s?8siq16s")
_NUMBER_TYPES = {AttrType.INT: 0, AttrType.FLOAT: 1, AttrType.BOOLEAN: 3, AttrType.BLOCK: 5, AttrType.LONG: 6}


class NaiveCursor(Cursor):
    def __init__(self, storage: Storage, position: int, what: str) -> None:
        super().__init__(storage, position)
        self._what = what

    def value(self, code: str) -> Any:
        if code == "s":
            return self.take(self.count(), self._what).decode(errors="surrogateescape")
        return self.unpack("<" + code, self._what)[0]

    def count(self, least_width: int = 1) -> int:
        count = self.integer(8, self._what)
        if count:
            self.require(min(count * least_width, 2**63), self._what)
            charge(self.storage, count, self.position)
        return count

    def values(self, code: str) -> list[Any]:
        if code == "s":
            return [self.value(code) for _ in range(self.count(8))]
        count = self.count(struct.calcsize(code))
        return list(self.unpack(f"<{count}{code}", self._what)) if count else []

    def desc(self) -> tuple[VarType | None, Shape]:
        return _TYPES.get(self.value("i")), tuple(self.values("q"))

    def finish(self) -> None:
        if self.remaining:
            problem = f"{self.remaining} bytes follow the end of {self._what}; {FETCH_AGAIN}"
            raise FormatError(problem, self.storage.name, offset=self.position)


def read_blocks(storage: Storage, start: int, op_types: Container[str] | None) -> tuple[list[Block], int]:
    """The blocks, with sub-blocks still as numbers, and Paddle's version. Only `op_types` are kept, if given."""
    cursor = NaiveCursor(storage, start, "the program")
    blocks = []
    for _ in range(cursor.count()):
        block = Block()
        cursor.value("q")  # its number and its parent's
        for _ in range(cursor.count()):
            declare(block, _var(cursor))
        ops = (_op(cursor) for _ in range(cursor.count()))
        block.ops = [op for op in ops if op_types is None or op.type in op_types]
        cursor.value("i")  # its forward block
        blocks.append(block)
    version = cursor.value("q")
    cursor.finish()
    return blocks, version


def _var(cursor: NaiveCursor) -> Var:
    var = Var(cursor.value("s"), kind=_TYPES.get(cursor.value("i"), VarType.RAW))
    for kind in (VarType.SELECTED_ROWS, VarType.DENSE_TENSOR, VarType.DENSE_TENSOR_ARRAY):
        desc, lod_level = cursor.desc(), 0 if kind is VarType.SELECTED_ROWS else cursor.value("i")
        if kind is var.kind:
            describe_var(var, *desc)
            var.lod_level = lod_level
    for _ in range(cursor.count()):  # a reader's tensors
        cursor.desc()
        cursor.value("i")
    cursor.values("i")  # a tuple's types
    var.persistable = cursor.value("?")
    return var


def _op(cursor: NaiveCursor) -> Op:
    op = Op(cursor.value("s"))
    for side in (op.inputs, op.outputs):
        side.update((cursor.value("s"), cursor.values("s")) for _ in range(cursor.count()))
    for _ in range(cursor.count()):
        name = cursor.value("s")
        op.attr_types[name] = attr_type = known_attr_type(cursor.value("i"), name, op, cursor.storage.name)
        op.attrs[name] = _value(cursor, attr_type)
    op.is_target = cursor.value("?") or None
    return op


def _value(cursor: NaiveCursor, wanted: AttrType) -> Any:
    if wanted in _NUMBER_TYPES:
        values = _NUMBERS_ONLY.unpack(cursor.take(_NUMBERS_ONLY.size, "the program"))
        if not any(values[2] + values[4] + values[7]):
            return values[_NUMBER_TYPES[wanted]]
        cursor.position -= _NUMBERS_ONLY.size
    every = {key: cursor.values(code) if is_list else cursor.value(code) for key, code, is_list in _ATTR_VALUES}
    if wanted not in every:
        raise FormatError(
            f"the program is damaged: it has a {wanted.name} attribute; {FETCH_AGAIN}", cursor.storage.name
        )
    return every[wanted]
