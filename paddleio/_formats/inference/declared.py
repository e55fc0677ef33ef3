"""The weights that a program declares, read from a combined file or a folder and checked against it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ... import _core
from ..._bytes.folders import Folder, check_inside
from ..._bytes.sniff import Kind, kind_of, wrong_file
from ..._bytes.storage import Storage
from ..._dtypes import CODE_BY_NUMBER, HALVES, WIDTHS, Shape, VarType, describe
from ..._errors import FETCH_AGAIN, FormatError, MissingPartError, TruncatedError, advised, listing, plural
from ..._program import read_graph
from ..._program.declarations import ProgramFile, Variable, declared_type
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.records import entry_at, only_entry
from ..contents import ReadOptions
from .quant8 import read_weights
from .record_index import record_index, scan

_LEVELS = (VarType.INT8, VarType.INT16)
_SAME_EXPORT = "use the program and the weights of one export"


class Weights(NamedTuple):
    tensors: Index
    extras: dict[str, Any]
    quantisation: str = ""  # in words, if they are paddle-mobile's


def fits(variable: Variable, code: int, shape: Shape) -> bool:
    # Paddle's mixed-precision converter halves the weights and leaves their declarations alone.
    if variable.data_type not in (None, code) and not (variable.data_type is VarType.FP32 and code in HALVES):
        return False
    declared = variable.shape
    if declared is None or declared == shape or {declared, shape} == {(), (1,)}:
        return True
    if variable.kind is VarType.SELECTED_ROWS:
        declared = (-1, *declared[1:])
    return len(declared) == len(shape) and all(dim in (-1, size) for dim, size in zip(declared, shape, strict=True))


def fitting(program: ProgramFile) -> Callable[[Variable, int, Shape], bool]:
    """As `fits`, but knowing what Paddle's quantisers store under the declarations that they leave."""

    @functools.cache
    def loose() -> tuple[set[str], set[str]]:
        from ..._ir.normal.quantised import loosely_declared

        return loosely_declared(read_graph(program, {}))

    def check(variable: Variable, code: int, shape: Shape) -> bool:
        if fits(variable, code, shape):
            return True
        if code in _LEVELS and variable.data_type is VarType.FP32 and variable.name in loose()[0]:
            return fits(variable, VarType.FP32, shape)
        is_same_size = math.prod(shape) == math.prod(variable.shape or ())
        return is_same_size and fits(variable, code, variable.shape or ()) and variable.name in loose()[1]

    return check


def _mismatch(program: ProgramFile, held: int, difference: str, file: str, tensor: str | None) -> FormatError:
    counts = f"{program.name} declares {plural(len(program.weights), 'weight')} and there are {plural(held, 'record')}"
    error = FormatError(f"the weights do not match the program: {counts}", file, tensor)
    return advised(error, f"{difference}; {_SAME_EXPORT}")


def _differs(variable: Variable, code: int, shape: Shape) -> str:
    stored = describe(CODE_BY_NUMBER[code], shape)
    return f"the first to differ is {variable.name}, declared {declared_type(variable)} but stored as {stored}"


def _refuse_other_kinds(storage: Storage) -> None:
    kind = kind_of(storage)
    if kind not in (Kind.RECORDS, Kind.EMPTY, Kind.UNKNOWN):
        raise wrong_file(kind, storage.name, "weights") from None


def read_combined(program: ProgramFile, storage: Storage, options: ReadOptions) -> Weights:
    try:
        weights = read_weights(
            [storage],
            [variable.name for variable in program.weights],
            options,
            lambda: _read_combined(program, storage),
            lambda entries, form: _quantized(program, entries, form, [storage] * len(entries)),
        )
    except FormatError:
        _refuse_other_kinds(storage)
        raise
    if options.dequantize and program.is_from_lite:  # whose protobuf output is always combined
        from ..lite.scales import dequantized

        if scaled := dequantized(program, weights.tensors):
            return weights._replace(tensors=Index({**weights.tensors, **scaled}))
    return weights


def _quantized(program: ProgramFile, entries: Sequence[Entry], form: str, files: Sequence[Storage]) -> Weights:
    held = len(entries)
    for variable, entry, file in zip(program.weights, entries, files, strict=False):
        if not fits(variable, entry.code, entry.shape):
            raise _mismatch(program, held, _differs(variable, entry.code, entry.shape), file.name, variable.name)
    if held > len(program.weights):
        raise _mismatch(program, held, "the last of them have no name", files[-1].name, None)
    if held < len(program.weights):
        raise _ends_early(program, held, files[-1])
    return Weights(Index({each.name: entry for each, entry in zip(program.weights, entries, strict=True)}), {}, form)


def _read_combined(program: ProgramFile, storage: Storage) -> Weights:
    table, position = _core.RecordTable(), 0
    tensors: list[Variable] = []
    vocabs: dict[str, Any] = {}
    for is_vocab, run in itertools.groupby(program.weights, lambda variable: variable.kind is VarType.VOCAB):
        if is_vocab and len(table) == len(tensors):
            from .vocab import read_vocab

            for variable in run:
                vocabs[variable.name], position = read_vocab(storage, position, variable.name)
        elif len(table) == len(tensors):
            tensors += run
            position = scan(table, storage, position, len(tensors) - len(table))
    if len(table) == len(tensors):
        position = scan(table, storage, position)

    held, fits_program = len(table) + len(vocabs), fitting(program)
    for row, variable in enumerate(tensors[: len(table)]):
        _, code, shape, _, _ = table.header(row)
        if not fits_program(variable, code, shape):
            raise _mismatch(program, held, _differs(variable, code, shape), storage.name, variable.name)
    if len(table) > len(tensors):
        _, code, shape, _, _ = table.header(len(tensors))
        last = f" after {tensors[-1].name}" if tensors else ""
        extra = f"the first without a name is the {describe(CODE_BY_NUMBER[code], shape)}{last}"
        raise _mismatch(program, held, extra, storage.name, None)
    if len(table) < len(tensors):
        if position < storage.size:
            entry_at(storage, position, tensors[len(table)].name)  # explains why the scan stopped
        raise _ends_early(program, held, storage)
    if position < storage.size:
        problem = f"{storage.size - position} bytes follow the last of {plural(held, 'weight')}"
        raise advised(FormatError(problem, storage.name, offset=position), FETCH_AGAIN)
    return Weights(record_index(storage, table, [variable.name for variable in tensors]), vocabs)


def _payload_bytes(variables: Iterable[Variable]) -> int:
    return sum(
        abs(math.prod(variable.shape)) * WIDTHS[variable.data_type]
        for variable in variables
        if variable.shape is not None and variable.data_type in WIDTHS
    )


def _ends_early(program: ProgramFile, held: int, storage: Storage) -> TruncatedError:
    missing = program.weights[held:]
    finding = (
        f"the file {'ends' if storage.size else 'is empty: it ends'} after {held:,} of the {len(program.weights):,} "
        f"weights that {program.name} declares, so this one and {_payload_bytes(missing)} bytes of values in all are "
        "missing"
    )
    error = TruncatedError(finding, storage.name, missing[0].name, storage.size)
    return advised(error, f"it is cut short or belongs to another model: {FETCH_AGAIN}")


def read_separate(program: ProgramFile, folder: Folder, options: ReadOptions) -> Weights:
    missing = [weight.name for weight in program.weights if not folder.has(check_inside(weight.name, program.name))]
    if missing:
        held = len(program.weights) - len(missing)
        advice = "copy the whole folder again"
        if not any(name.isascii() for name in missing):
            advice = (
                "their names may have been garbled by an archive that does not record its encoding; pack it as UTF-8"
            )
        raise MissingPartError(
            f"{program.name} declares {plural(len(program.weights), 'weight')} and the folder has {held:,} of them; "
            f"it lacks {listing(missing)}; {advice}",
            folder.name,
            missing[0],
        )
    names = [variable.name for variable in program.weights]
    files = list(map(folder.open, names))
    return read_weights(
        files,
        names,
        options,
        lambda: _read_separate(program, files),
        lambda entries, form: _quantized(program, entries, form, files),
        separate=True,
    )


def _read_separate(program: ProgramFile, files: list[Storage]) -> Weights:
    held, fits_program = len(files), fitting(program)
    entries: dict[str, Entry] = {}
    vocabs: dict[str, Any] = {}
    for variable, storage in zip(program.weights, files, strict=True):
        try:
            if variable.kind is VarType.VOCAB:
                from .vocab import read_vocab

                vocabs[variable.name], _ = read_vocab(storage, 0, variable.name)
                continue
            entries[variable.name] = entry = only_entry(storage, variable.name)
        except FormatError:
            _refuse_other_kinds(storage)
            raise
        if not fits_program(variable, entry.code, entry.shape):
            raise _mismatch(program, held, _differs(variable, entry.code, entry.shape), storage.name, variable.name)
    return Weights(Index(entries), vocabs)
