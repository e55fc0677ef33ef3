"""Whether two programs are one network: the same steps in order, whatever the values between them are called."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._converting.json_program import as_json
from .._converting.program_targets import as_protobuf, program_of
from .._dtypes import VarType
from .._errors import PaddleIOError
from .._formats.contents import Contents
from .._ir.attributes import is_harmless
from .._ir.graph import AttrType, Block, Graph, Op, VarRef
from .._program import read_graph
from .._program.declarations import Variable, declared_type
from .._tensor.entry import Entry

# Operators that do not name these ignore them, but they say how a model was quantised.
_QUANTISATION = ("bit_length", "enable_int8", "0_scale", "1_scale")
_DOUBLES = (AttrType.FLOAT64, AttrType.FLOAT64S, AttrType.SCALAR, AttrType.SCALARS)
_LISTING_SLOTS = ("X", "Out", "StepScopes", "Scope")

_Aliases = Mapping[str, str]


class _Step(NamedTuple):
    place: str  # for messages, like `what`
    what: str
    details: dict[str, Any]


def program_difference(a: Contents, b: Contents, aliases: tuple[_Aliases, _Aliases]) -> str | None:
    """The first difference in words, if there is one. `aliases` gives the names by which the weights were matched."""
    ours, theirs = (program_of(model, "a comparison") for model in (a, b))
    if ours.data and ours.data == theirs.data and not any(aliases):
        return None
    difference = _first_difference(a, b, aliases)
    if difference is None:
        return None
    # A conversion respells some operators, and gives the attributes that Paddle insists on.
    for forms in ((theirs.form, None), (None, ours.form), ("protobuf", "protobuf")):
        with contextlib.suppress(PaddleIOError):
            if _first_difference(_converted(a, forms[0]), _converted(b, forms[1]), aliases, (a, b)) is None:
                return None
    return difference


def _graph(model: Contents) -> Graph:
    return read_graph(program_of(model, "a comparison"), model.index)


def _converted(model: Contents, form: str | None) -> Contents:
    if form == "JSON":
        return as_json(model, _graph(model))
    return as_protobuf(model, _graph(model), keep_callstack=False) if form == "protobuf" else model


def _first_difference(
    a: Contents, b: Contents, aliases: tuple[_Aliases, _Aliases], originals: tuple[Contents, Contents] | None = None
) -> str | None:
    sides = (
        _Walk(_graph(model), {name: names.get(name, name) for name in (*original.index, *original.extras)}).steps()
        for model, original, names in zip((a, b), originals or (a, b), aliases, strict=True)
    )
    for ours, theirs in itertools.zip_longest(*sides, fillvalue=_Step("the end", "nothing", {})):
        if ours.what != theirs.what:
            return f"{ours.place} is {ours.what} against {theirs.what}"
        for key in ours.details | theirs.details:
            if (one := ours.details.get(key, "none")) != (other := theirs.details.get(key, "none")):
                return f"{ours.place} ({ours.what}) has {key} {one!s:.80} against {other!s:.80}"
    return None


class _Walk:
    """Inputs and stored weights go by name, a program's own constants by content, and the rest by first appearance."""

    def __init__(self, graph: Graph, stored: dict[str, str]) -> None:
        self._graph = graph
        self._names = stored | {name: name for name in graph.inputs}
        self._values = itertools.count(1)
        self._ops = itertools.count(1)

    def steps(self) -> Iterator[_Step]:
        graph, declared = self._graph, self._graph.variables()
        yield _Step("the list of inputs", str(graph.inputs), {})
        for name in filter(declared.__contains__, graph.inputs):
            var = declared[name]
            details = {"LoD levels": var.lod_level}
            yield _Step(f"the input {name}", declared_type(Variable(name, var.data_type, var.shape)), details)
        yield from self._block(graph.main)
        yield _Step("the list of outputs", str(list(map(self._name, graph.outputs))), {})
        yield _Step("the list of outputs", str(graph.outputs), {})

    def _name(self, name: str) -> str:
        if name not in self._names:
            entry = self._graph.weights.get(name)
            self._names[name] = f"value {next(self._values)}" if entry is None else _constant(name, entry)
        return self._names[name]

    def _block(self, block: Block) -> Iterator[_Step]:
        for op in block.ops:
            if op.type in ("feed", "fetch"):
                continue
            place = f"operator {next(self._ops)}"
            yield _Step(place, op.type, self._details(op))
            for inner in op.blocks:
                yield from self._block(inner)
                yield _Step(f"what follows the block of {place}", "the end of a block", {})

    def _details(self, op: Op) -> dict[str, Any]:
        details: dict[str, Any] = {"the setting": op.obstacle} if op.obstacle else {}
        for side, slots in (("input", op.inputs), ("output", op.outputs)):
            # The slots of a loop or a branch only list, in no fixed order, the names that its block uses.
            wanted = (slot for slot in sorted(slots) if slots[slot] and not (op.blocks and slot in _LISTING_SLOTS))
            details |= {f"the {side} {slot}": list(map(self._name, slots[slot])) for slot in wanted}
        for name in sorted(op.attrs):
            if name.endswith(_QUANTISATION) or not is_harmless(op, name):
                details[name] = self._value(op.attrs[name], op.attr_types.get(name) in _DOUBLES)
        return details

    def _value(self, value: Any, is_double: bool) -> Any:
        if isinstance(value, list | tuple):
            return [self._value(item, is_double) for item in value]
        if isinstance(value, VarRef):
            return self._name(value)
        if isinstance(value, float):
            with np.errstate(over="ignore"):
                return "NaN" if value != value else value if is_double else float(str(np.float32(value)))
        return "a block" if isinstance(value, Block) else int(value) if isinstance(value, VarType) else value


def _constant(name: str, entry: Entry) -> str:
    digest = hashlib.sha256(repr((entry.code, entry.shape)).encode())
    for piece in entry.pieces(name):
        digest.update(piece.view(np.uint8).data)
    return f"constant {digest.hexdigest()[:16]}"
