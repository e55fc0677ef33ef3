"""The payload of paddle-mobile's 8-bit records: chunks of two float32 bounds and one code for each element."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from .... import _core
from ...._bytes.storage import PIECE_BYTES, Storage
from ...._dtypes import FLOATS, Array, Shape, VarType, type_name
from ...._errors import UnsupportedError
from ...._tensor.entry import DecodedEntry, Entry
from ...._tensor.records import encode_header
from ...._tensor.stream import write_all
from ...._tensor.threads import threads_for
from ...contents import WriteOptions

BOUNDS = struct.Struct("<ff")
_WRITE_ELEMENTS = PIECE_BYTES // 8
_READ_ELEMENTS = 64 << 20  # between two chances to notice Ctrl-C
_TOO_WIDE = "its values span more than float32 can hold, so they would decode as NaN or infinity"


def checked_fold(fold: Any, option: str, choices: str = "a positive whole number") -> int:
    if isinstance(fold, bool) or not hasattr(fold, "__index__") or fold < 1:
        raise ValueError(f"{option} must be {choices}; got {fold!r}")
    return operator.index(fold)


def fold_to_write(options: WriteOptions) -> int | None:
    if options.quantize_fold is None:
        return None
    if options.align is not None:
        raise ValueError("align does not apply with quantize_fold: 8-bit weights are decoded, never viewed")
    return checked_fold(options.quantize_fold, "quantize_fold")


def step_of(size: int, fold: int) -> int:
    """The elements in each chunk but the last. A remainder makes more chunks than the fold."""
    return max(size // min(fold, max(size // 2, 1)), 1)


def payload_bytes(size: int, step: int) -> int:
    return size + BOUNDS.size * -(-size // step)


class Quant8Entry(DecodedEntry):
    def __init__(self, shape: Shape, storage: Storage, offset: int, fold: int) -> None:
        super().__init__(VarType.FP32, shape)
        self.storage = storage
        self.offset = offset
        self.step = step_of(self.size, fold)
        self.end = offset + payload_bytes(self.size, self.step)

    @classmethod
    def ending_at(cls, shape: Shape, storage: Storage, end: int, fold: int) -> Quant8Entry:
        size = math.prod(shape)
        return cls(shape, storage, end - payload_bytes(size, step_of(size, fold)), fold)

    def chunk_offset(self, chunk: int) -> int:
        return self.offset + chunk * (self.step + BOUNDS.size)

    def _code_offset(self, element: int) -> int:
        return self.chunk_offset(element // self.step) + BOUNDS.size + element % self.step

    def decode(self, target: Array, first: int) -> None:
        lent = self.storage.lend()
        count = _READ_ELEMENTS if lent else _WRITE_ELEMENTS
        for done in range(0, target.size, count):
            piece, element = target[done : done + count], first + done
            bounds, codes = self.chunk_offset(element // self.step), self._code_offset(element)
            if lent:
                source, bounds, codes = lent[0], lent[1] + bounds, lent[1] + codes
            else:
                size = self._code_offset(element + piece.size - 1) + 1 - codes
                parts = self.storage.read(bounds, BOUNDS.size), self.storage.read(codes, size)
                source, bounds, codes = np.frombuffer(b"".join(parts), np.uint8), 0, BOUNDS.size
            try:
                threads = threads_for(piece.nbytes)
                _core.quant8_decode(source, bounds, codes, self.step, element % self.step, piece, threads)
            except (EOFError, OSError) as error:
                raise self.storage.failure(error) from None


def _refusal(reason: str, file: str, name: str) -> UnsupportedError:
    return UnsupportedError(f"{reason}; or leave out quantize_fold", file, name)


def _obstacle(value: object) -> str | None:
    if not isinstance(value, Entry):
        return "8-bit weights cannot hold a vocab; leave it out"
    if value.rows is not None or value.lod:
        return "8-bit weights cannot hold LoD or row indices; save plain arrays"
    if value.code is not VarType.FP32:
        fix = "give dtype='float32'" if value.code in FLOATS else "leave this tensor out"
        return f"8-bit weights stand for float32 only, and this is {type_name(value.code)}; {fix}"
    return None


def _finite_pieces(entry: Entry, count: int, file: str, name: str) -> Iterator[Array]:
    for piece in entry.pieces(name, count):
        if _core.count_nonfinite(piece, VarType.FP32):
            raise _refusal("8-bit weights cannot hold NaN or infinity; replace those values", file, name)
        yield piece


def _runs(pieces: Iterator[Array], step: int) -> Iterator[tuple[int, Array]]:
    """The pieces, cut where a chunk ends, each with the number of its first element."""
    first = 0
    for piece in pieces:
        while piece.size:
            run = piece[: step - first % step]
            yield first, run
            first, piece = first + run.size, piece[run.size :]


def _encoded(entry: Entry, step: int, file: str, name: str) -> Iterator[bytes]:
    if isinstance(entry, Quant8Entry) and entry.step == step:  # quantising twice could move a bound by a last bit
        for offset in range(entry.offset, entry.end, PIECE_BYTES):
            yield bytes(entry.storage.read(offset, min(PIECE_BYTES, entry.end - offset)))
    elif step <= _WRITE_ELEMENTS:
        for piece in _finite_pieces(entry, _WRITE_ELEMENTS // step * step, file, name):
            if (payload := _core.quant8_encode(piece, step, threads_for(piece.nbytes))) is None:
                raise _refusal(f"{_TOO_WIDE}; clip them", file, name)
            yield payload
    else:  # a chunk that is larger than the buffer is read twice
        bounds: dict[int, tuple[float, float]] = {}
        for first, run in _runs(_finite_pieces(entry, _WRITE_ELEMENTS, file, name), step):
            bounds[first // step] = _core.quant8_bounds(run, bounds.get(first // step))
        if not all(_core.quant8_fits(*each) for each in bounds.values()):
            raise _refusal(f"{_TOO_WIDE}; clip them", file, name)
        for first, run in _runs(entry.pieces(name, _WRITE_ELEMENTS), step):
            if first % step == 0:
                yield BOUNDS.pack(*bounds[first // step])
            yield _core.quant8_codes(run, *bounds[first // step])


def write_quantized(file: BinaryIO, target: str, name: str, value: object, fold: int) -> None:
    """One record, as paddle-mobile's converter writes it. What that would destroy is refused."""
    if obstacle := _obstacle(value):
        raise _refusal(obstacle, target, name)
    assert isinstance(value, Entry)
    write_all(file, encode_header(value, name))
    for part in _encoded(value, step_of(value.size, fold), target, name):
        write_all(file, part)
