"""What a row of the table says. The types of attributes are those of the operator's schema, in both forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

DTYPE_ATTRIBUTES = ("dtype", "out_dtype")  # a name in JSON, and a code in the IR


class Promoted(str):
    """A slot whose operand Paddle 3 casts to the type of the result."""


class Int32(str):
    """A slot that takes int32 alone, where Paddle 3 takes int64 too."""


class Attr(NamedTuple):
    """An operand that the IR has as an attribute if it is constant. With no slot, the attribute refers to it."""

    name: str
    tensor: str = ""  # the slot that takes it as one tensor
    scalars: str = ""  # the slot that takes it as a list of scalars


@dataclass
class Form:
    name: str  # in JSON; all other names are the IR's, unless marked
    operands: Sequence[str | Attr | None] = ("X",)  # in JSON's order; None does not matter
    results: Sequence[str | None] = ("Out",)  # None may not be read
    attrs: str = ""  # the names of those that both have
    _: KW_ONLY
    op: str = ""  # if it is not `name`
    renamed: Mapping[str, str] = field(default_factory=dict)  # further attributes that both have, by JSON name
    implied: Mapping[str, Any] = field(default_factory=dict)  # attributes that JSON lacks, with what it means by them
    required: Mapping[str, Any] = field(default_factory=dict)  # JSON's own, with the one value that the IR can say
    ignored: Mapping[str, Any] = field(default_factory=dict)  # JSON's own that do not matter, with a value to write
    spare: str = ""  # an output that JSON lacks
    written: bool = True  # False if Paddle 3.0 lacks it, or it is a relic that a plainer spelling serves better

    def __post_init__(self) -> None:
        self.op = self.op or self.name
        self.shared = {**{name: name for name in self.attrs.split()}, **self.renamed}


PROMOTED = [Promoted("X")]
BOTH_PROMOTED = [Promoted("X"), Promoted("Y")]
