"""How an operator's JSON form differs from its schema. The rows are in `forms.py`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..._dtypes import VarType
from ..._ir.schemas import SCHEMAS

DTYPE_ATTRIBUTES = ("dtype", "out_dtype")  # a name in JSON, and a code in the IR


class Promoted(str):
    """A slot whose operand Paddle 3 casts to the type of the result."""


class Int32(str):
    """A slot that takes int32 alone, where Paddle 3 takes int64 too."""

    data_type = VarType.INT32


class Int64(str):
    """A slot that takes int64 alone, in both forms."""

    data_type = VarType.INT64


class Attr(NamedTuple):
    """An operand that the IR has as an attribute if it is constant. With no slot, the attribute refers to it."""

    name: str
    tensor: str = ""  # the slot that takes it as one tensor
    scalars: str = ""  # the slot that takes it as a list of scalars


@dataclass
class Form:
    """Unless it says otherwise, JSON has the schema's slots in their order, and the attributes of Paddle 2.6."""

    name: str  # in JSON; all other names are the IR's, unless marked
    takes: Sequence[str | Attr | None] | None = None  # None among them does not matter
    gives: Sequence[str | None] | None = None  # None among them may not be read
    _: KW_ONLY
    op: str
    also: str = ""  # further attributes that both have
    lacks: str = ""  # attributes that JSON lacks, and means the default by
    renamed: Mapping[str, str] = field(default_factory=dict)  # by JSON name
    implied: Mapping[str, Any] = field(default_factory=dict)  # attributes that JSON lacks, with what it means by them
    required: Mapping[str, Any] = field(default_factory=dict)  # JSON's own, with the one value that the IR can say
    ignored: Mapping[str, Any] = field(default_factory=dict)  # JSON's own that do not matter, with a value to write
    written: bool = True  # False if Paddle 3.0 lacks it, or it is a relic that a plainer spelling serves better

    @cached_property
    def operands(self) -> Sequence[str | Attr | None]:
        return list(SCHEMAS[self.op].inputs) if self.takes is None else self.takes

    @cached_property
    def results(self) -> Sequence[str | None]:
        return [slot for slot in SCHEMAS[self.op].outputs if slot != "XShape"] if self.gives is None else self.gives

    @cached_property
    def shared(self) -> dict[str, str]:
        """The attributes that both have, by JSON name."""
        moved = [operand.name for operand in self.operands if isinstance(operand, Attr)]
        others = {*moved, *self.lacks.split(), *self.renamed.values(), *self.implied}
        usual = [name for name, each in SCHEMAS[self.op].attrs.items() if not (each.beyond_paddle_2 or name in others)]
        return {**{name: name for name in (*usual, *self.also.split())}, **self.renamed}
