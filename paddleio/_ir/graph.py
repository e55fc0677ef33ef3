"""The one form that protobuf, JSON and Lite programs are read into.

Its operators, slots and attributes are those of protobuf programs, `feed` and `fetch` included. Operators run in the
order stored. A name may be assigned more than once, and a sub-block reads and assigns the names of the blocks around
it, which is how `while` and `conditional_block` pass values. An operator with no translation keeps its own type.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from .._dtypes import Shape, VarType
from .._errors import FETCH_AGAIN, FormatError
from .._tensor.entry import Entry

if TYPE_CHECKING:
    from .primitives.value import Value

MAX_BLOCK_DEPTH = 64
OWN_TYPES = frozenset({"if", "loop", "create_array", "undefined", "snapshot", "write_back", "atleast_1d"})  # in no file


class AttrType(IntEnum):
    INT = 0
    FLOAT = 1
    STRING = 2
    INTS = 3
    FLOATS = 4
    STRINGS = 5
    BOOLEAN = 6
    BOOLEANS = 7
    BLOCK = 8
    LONG = 9
    BLOCKS = 10
    LONGS = 11
    FLOAT64S = 12
    VAR = 13
    VARS = 14
    FLOAT64 = 15
    SCALAR = 16
    SCALARS = 17

    @property
    def is_list(self) -> bool:
        return self.name.endswith("S")


def no_uses() -> Counter[Op]:
    return Counter.__new__(Counter)  # its __init__ would take a twentieth of the time to make a Predictor


class VarRef(str):
    """The value of a VAR attribute: the name of the variable that supplies it at run time."""

    __slots__ = ()
    any_made = False  # most processes never meet one, and need not look for them

    def __new__(cls, name: object) -> VarRef:
        VarRef.any_made = True
        return super().__new__(cls, name)


@dataclass(slots=True, eq=False)
class Var:
    """As read, a declaration, whose sizes only an input can be trusted for. In the normal form, an inferred value."""

    name: str
    data_type: VarType | None = None
    shape: Shape | None = None
    kind: VarType = VarType.DENSE_TENSOR
    persistable: bool = False
    lod_level: int = 0
    stored: bytes = b""  # the VarDesc that it was read from, whose other fields a rewrite keeps
    declared_shape: Shape | None = None  # in the normal form, what the file said; a hint at most
    traced: Value | None = field(default=None, repr=False)  # all that inference knows, which may include the elements
    producer: Op | None = field(default=None, repr=False)  # an `Editor` keeps this and `uses`
    uses: Counter[Op] = field(default_factory=no_uses, repr=False)

    def copy(self) -> Var:
        fields = (self.data_type, self.shape, self.kind, self.persistable, self.lod_level, self.stored)
        return Var(self.name, *fields, self.declared_shape, self.traced)


@dataclass(slots=True, eq=False)
class Op:
    """One step of a program."""

    type: str
    inputs: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, list[str]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)  # numbers, strings, VarRefs, Blocks, and lists of them
    attr_types: dict[str, AttrType] = field(default_factory=dict)  # a writer infers those left out
    is_target: bool | None = None
    obstacle: str = ""  # what is not understood about an operator of a known type, as "ceil_mode=True"
    notes: dict[str, Any] = field(default_factory=dict)  # in the normal form, the attributes that do not matter
    fault: str = ""  # in the normal form, why its operands do not fit it at the inputs' declared sizes
    blocks: list[Block] = field(init=False, repr=False)  # those among the `attrs` that it was made with

    def __post_init__(self) -> None:
        self.blocks = self._attrs_of_type(Block)

    def _attrs_of_type(self, kind: Any) -> list[Any]:
        found = []
        for value in self.attrs.values():
            if (own := type(value)) is kind:
                found.append(value)
            elif own is list and value and type(value[0]) is kind:
                found += value
        return found

    def reads(self) -> list[str]:
        """The names in its input slots and attributes; not those that only its blocks use."""
        found = []
        for names in self.inputs.values():
            found += names
        if VarRef.any_made:
            found += map(str, self._attrs_of_type(VarRef))
        return found

    def writes(self) -> list[str]:
        found = []
        for names in self.outputs.values():
            found += names
        return found

    def walk(self) -> Iterator[Op]:
        """Itself and the operators of its blocks."""
        return Block([self]).walk() if self.blocks else iter((self,))

    def needs(self) -> list[str]:
        """In the normal form, all that it depends on: what it reads, and what its blocks take from outside."""
        return [*self.reads(), *(name for block in self.blocks for name in block.captures())]


@dataclass(slots=True, eq=False)
class Block:
    """Operators in order, and the variables that are declared there."""

    ops: list[Op] = field(default_factory=list)
    vars: dict[str, Var] = field(default_factory=dict)
    stored: bytes = b""  # the BlockDesc that it was read from, less its operators and variables
    arguments: list[str] = field(default_factory=list)  # in the normal form, what each round of a loop is given
    results: list[str] = field(default_factory=list)  # in the normal form, what it yields, outer names too

    def captures(self) -> list[str]:
        """In the normal form, the outer names that it reads or yields."""
        own = {*self.arguments, *(name for op in self.ops for name in op.writes())}
        needed = dict.fromkeys([*(name for op in self.ops for name in op.needs()), *self.results])
        return [name for name in needed if name not in own]

    def walk(self) -> Iterator[Op]:
        """Its operators and those of its sub-blocks, each before its own blocks."""
        for op in self.ops:
            yield op
            if op.blocks:
                for block in op.blocks:
                    yield from block.walk()


@dataclass(eq=False, repr=False)
class Graph:
    """A whole program."""

    name: str  # for messages
    main: Block
    weights: dict[str, Entry] = field(default_factory=dict)  # never written to: they may be mapped
    version: int = 0  # of the Paddle whose operator semantics apply, as 2006002 for 2.6.2; 0 if unknown
    stored: bytes = b""  # the ProgramDesc that it was read from, less its blocks
    trainable: frozenset[str] = frozenset()  # weights that may be given other values, and so are no constants
    is_normal: bool = False  # whether it is in the normal form
    is_declared: bool = False  # whether its declarations are sure to be right, as those that Paddle 3 verifies
    is_typed: bool = False  # whether the types of all its values have been inferred
    optimised: bool = False  # whether the passes made it, so that a writer may rearrange its arithmetic too

    def _ports(self, op_type: str) -> list[Op]:
        ops = [op for op in self.main.ops if op.type == op_type]
        if not all(isinstance(op.attrs.get("col", 0), int) for op in ops):
            raise FormatError(
                f"the program is damaged: the `col` of a {op_type} is no number; {FETCH_AGAIN}", self.name
            )
        return sorted(ops, key=lambda op: op.attrs.get("col", 0))

    @property
    def inputs(self) -> list[str]:
        return [name for op in self._ports("feed") for name in op.writes()]

    @property
    def outputs(self) -> list[str]:
        return [name for op in self._ports("fetch") for name in op.reads()]

    def blocks(self) -> list[Block]:
        nested = [inner for op in self.main.ops if op.blocks for inner in op.walk()]
        return [self.main, *(block for op in nested for block in op.blocks)]

    def variables(self) -> dict[str, Var]:
        """The declarations of all blocks. An outer one wins."""
        return {name: var for block in reversed(self.blocks()) for name, var in block.vars.items()}


# Each kind of value with its type alone and in a list. A bool is also an int, and a VarRef a str.
_ATTR_TYPES: tuple[tuple[Any, AttrType, AttrType], ...] = (
    (bool | np.bool_, AttrType.BOOLEAN, AttrType.BOOLEANS),
    (int | np.integer, AttrType.INT, AttrType.INTS),
    (int | float | np.integer | np.floating, AttrType.FLOAT, AttrType.FLOATS),
    (VarRef, AttrType.VAR, AttrType.VARS),
    (str, AttrType.STRING, AttrType.STRINGS),
    (Block, AttrType.BLOCK, AttrType.BLOCKS),
    (int | float | complex, AttrType.SCALAR, AttrType.SCALARS),
)


@functools.cache
def _attr_types_for(kinds: frozenset[type]) -> tuple[AttrType, AttrType] | None:
    return next((row[1:] for row in _ATTR_TYPES if all(issubclass(kind, row[0]) for kind in kinds)), None)


def attr_type_of(value: Any) -> AttrType:
    """The type that a value suggests. An empty list counts as INTS."""
    is_list = isinstance(value, list | tuple)
    items = value if is_list else [value]
    if not items:
        return AttrType.INTS
    if (types := _attr_types_for(frozenset(map(type, items)))) is None:
        raise TypeError(f"an attribute cannot hold {value!r}")
    if types[0] is AttrType.INT and not -(2**31) <= min(items) <= max(items) < 2**31:
        types = AttrType.LONG, AttrType.LONGS
    return types[is_list]
