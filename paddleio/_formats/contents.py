"""What every reader produces, and what every writer takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar, cast

from .._bytes.folders import OpenFiles
from .._program import ProgramFile
from .._tensor.entry import Entry
from .._tensor.index import Index
from .convention import PADDLES_OWN, Convention

StoredAs: TypeAlias = Literal["combined", "separate", "npz", "distributed", "training"] | None
_T = TypeVar("_T")


class Later(NamedTuple):
    """In place of a field's value that loading does not need: it is made when the field is first read."""

    make: Callable[[], Any]


class _MaybeLater(Generic[_T]):
    def __init__(self, default: Callable[[], _T]) -> None:
        self._default = Later(default)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, contents: Contents, value: _T | Later) -> None:
        vars(contents)[self._name] = value

    def __get__(self, contents: Contents | None, owner: type) -> _T:
        if contents is None:  # the dataclass asks for the default
            return cast(_T, self._default)
        if isinstance(value := vars(contents)[self._name], Later):
            value = vars(contents)[self._name] = value.make()
        return cast(_T, value)


@dataclass(eq=False, repr=False)
class Contents:
    """Inner code takes this where users give a `Model`. An edit is a `dataclasses.replace` of it."""

    format: str  # in words, as `inspect` shows it; no decision is made on it
    index: Index
    _: KW_ONLY
    # In place of the index, for a writer: they come in any order and once, and each is valid until the next is taken.
    stream: Iterable[tuple[str, Entry]] | None = None
    program: ProgramFile | None = None  # the one that names these tensors
    extras: dict[str, Any] = field(default_factory=dict)
    # The original containers, holding a Leaf for each value; None for a flat file.
    tree: _MaybeLater[Any] = _MaybeLater(lambda: None)
    structured_names: Callable[[], dict[str, str]] = dict  # may take time
    name_table: _MaybeLater[dict[str, str]] = _MaybeLater(dict)  # checkpoint keys to internal names, tied ones too
    info: bytes | None = None  # a model's .info file as it is stored: Paddle needs more of it than the names
    config: Callable[[], bytes | None] = lambda: None  # reads a model's inference.yml
    convention: Convention = PADDLES_OWN

    # Where it was read from.
    name: str = ""  # for messages
    files: OpenFiles = field(default_factory=lambda: OpenFiles(mmap=False))
    writer: str | None = None  # the program and version that wrote the file, if it says
    stored_as: StoredAs = None  # where the first bytes do not tell
    is_8_bit: bool = False  # paddle-mobile's weights
    shards: dict[str, list[str]] = field(default_factory=dict)  # the tensors of each shard, by its file's name
    notes: list[str] = field(default_factory=list)  # what `check` should mention
    unread: list[str] = field(default_factory=list)  # what the file holds beyond all this, and a rewrite would lose
    unpaired: str | None = None  # why a program that named these tensors is not taken for theirs, and what to do

    def tensors(self) -> Iterable[tuple[str, Entry]]:
        return self.index.items() if self.stream is None else self.stream

    def with_tensors(self, tensors: dict[str, Entry] | Iterable[tuple[str, Entry]], **changes: Any) -> Contents:
        index, stream = (tensors, None) if isinstance(tensors, dict) else ({}, tensors)
        return replace(self, index=Index(index), stream=stream, **changes)


@dataclass(eq=False, repr=False)
class ReadOptions:
    """The options of `open` that readers act on."""

    quantization_fold: int | Literal["auto"] | None = None
    dequantize: bool = True
    raw_bits: bool = False


class ProgramAlone(ReadOptions):
    """For a program whose weights are missing, and are about to be replaced."""


@dataclass(eq=False, repr=False)
class WriteOptions:
    """The options of `save` that writers act on. None means not given."""

    align: int | None = None
    quantize_fold: int | None = None
    max_shard_size: int | str | None = None
