"""Knowing a model by the bytes of its two files. To open it would take a third of a cached start."""

from __future__ import annotations

import contextlib
import io
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import xxhash

from .. import _core
from .._bytes.storage import FileStorage, MemoryStorage
from .._errors import TruncatedError
from .._tensor.entry import StoredEntry
from .._tensor.threads import get_num_threads
from .background import shared_out
from .owning import OVERWRITTEN, PIECE_BYTES, WeightsLostError, is_worth_holding
from .recipe import Original

if TYPE_CHECKING:
    from .._formats.contents import Contents

_PROGRAMS, _WEIGHTS = (".pdmodel", ".json"), ".pdiparams"
_MOST_PROGRAM_BYTES = 64 << 20


class UsualFiles:
    """A guess at what `open` takes. It may stand for `open` once that has agreed, given the same `choices`."""

    def __init__(self, program: FileStorage, weights: FileStorage, choices: list[str]) -> None:
        self.name, self._program = program.name, bytes(program.read_all())
        self._identities = weights.identities()
        self._weights = weights if is_worth_holding(weights.size) else MemoryStorage(weights.read_all(), weights.name)
        self._source, _ = self._weights.lend()
        self._digest = self._hash_weights()
        self.description = (xxhash.xxh3_128_digest(self._program), self._digest)
        self.choices = choices  # that `open` would have in a folder

    def _hash_weights(self) -> bytes:
        file, size = self._weights, self._weights.size

        def digest(at: int) -> bytes:
            return xxhash.xxh3_128_digest(file.read(at, min(PIECE_BYTES, size - at)))

        return xxhash.xxh3_128_digest(b"".join(shared_out(digest, range(0, size, PIECE_BYTES), get_num_threads())))

    def are_those_of(self, contents: Contents) -> bool:
        stored = (entry.storage for entry in contents.index.values() if isinstance(entry, StoredEntry))
        is_same = bool(contents.program and contents.program.data == self._program)
        return is_same and (first := next(stored, None)) is not None and first.identities() == self._identities

    def open(self, outputs: list[str] | None) -> Original:
        from .opening import opened_to_run, original_of, runnable_program

        weights: Any = self._source
        if isinstance(weights, _core.Descriptor):
            weights = io.FileIO(weights.number, closefd=False)
            weights.name = self._weights.name
        try:
            with opened_to_run(self._program, weights, {}) as contents:
                original = original_of(replace(runnable_program(contents), name=self.name), contents, outputs)
                original.weights.description()
        finally:
            self._confirm()
        return original

    def _confirm(self) -> None:
        with contextlib.suppress(OSError, TruncatedError):
            if self._hash_weights() == self._digest:
                return
        raise WeightsLostError(OVERWRITTEN, self._weights.name)


def usual_files(source: object, params: object) -> UsualFiles | None:
    """If these are the paths of a program and its weights, or of a folder with one such pair."""
    if not isinstance(source, str | os.PathLike) or not isinstance(params, str | os.PathLike | None):
        return None
    program, choices = os.fsdecode(source), []
    with contextlib.suppress(OSError, ValueError):  # `open` will say what is wrong
        if os.path.isdir(program):
            choices = sorted(name for name in os.listdir(program) if not name.endswith(".cache") and name[0] != ".")
            stems = {name.removesuffix(_WEIGHTS) for name in choices if name.endswith(_WEIGHTS)}
            (name,) = {stem + suffix for stem in stems for suffix in _PROGRAMS}.intersection(choices)
            program = os.path.join(program, name)
        weights = os.path.splitext(program)[0] + _WEIGHTS if params is None else os.fsdecode(params)
        if program.endswith(_PROGRAMS) and os.path.isfile(program) and os.path.isfile(weights):
            first, second = (FileStorage.open(path, mmap=False) for path in (program, weights))
            return UsualFiles(first, second, choices) if first.size <= _MOST_PROGRAM_BYTES else None
    return None
