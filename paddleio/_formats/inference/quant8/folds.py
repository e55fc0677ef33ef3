"""Working out the fold of 8-bit weights, which no file records, from the sizes of the records and their content."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...._bytes.storage import Storage
from ...._dtypes import VarType
from ...._errors import FormatError, TruncatedError
from ...._tensor.records import header_at
from .payload import BOUNDS, Quant8Entry, payload_bytes, step_of

MAX_WRONG_TURNS = 200_000  # a tensor of n elements can be cut in about 2 * sqrt(n) ways
_ANY_FOLD = 1 << 62
_SMALLEST_HIGH = 2.0**-126
_CHUNKS_TO_PROBE = 16
_LONGEST_PROBE = 1 << 16


class Fit(NamedTuple):
    folds: list[int]  # the smallest fold of each layout that fills the files exactly
    cut: tuple[int, Storage] | None  # the fold that gets furthest before a file ends too early, and that file


def _cuts(size: int, low: int, high: int) -> Iterator[tuple[int, int]]:
    """The folds from `low` to `high`, in ranges that cut `size` elements alike."""
    while low <= high:
        last = size // step_of(size, low)
        last = high if last >= size // 2 else min(last, high)
        yield low, last
        low = last + 1


def fitting_folds(files: Sequence[Storage], *, separate: bool) -> Fit:
    """Each record narrows the range of folds, since the next header or the file's end has to follow it."""
    folds: list[int] = []
    cut: tuple[int, int, int] | None = None  # the most records before a file ends too early, that fold and that file
    tries = most_records = 0
    pending = [(0, 0, 0, 1, _ANY_FOLD)]  # file, offset, records before it, lowest and highest fold
    while pending:
        number, offset, records, low, high = pending.pop()
        if number == len(files):
            folds.append(low)
            continue
        file, most_records = files[number], max(most_records, records)
        for end, first, last in _ends(file, offset, low, high):
            tries += 1
            if tries > MAX_WRONG_TURNS + 4 * most_records:
                return Fit([], None)
            if end > file.size:
                cut = max(cut or (-1, 0, 0), (records, first, number))
                break
            if end == file.size:
                pending.append((number + 1, 0, records + 1, first, last))
            elif not separate and not any(file.read(end, min(16, file.size - end))):  # two versions, and no LoD
                pending.append((number, end, records + 1, first, last))
    return Fit(sorted(folds), cut and (cut[1], files[cut[2]]))


def _ends(file: Storage, offset: int, low: int, high: int) -> Iterator[tuple[int, int, int]]:
    """Where the record at an offset ends, for each range of folds."""
    try:
        header = header_at(file, offset, None)
    except FormatError as error:
        if isinstance(error, TruncatedError):
            yield file.size + 1, low, high
        return
    if header.code is VarType.FP32 and not header.lod:
        size = math.prod(header.shape)
        for first, last in _cuts(size, low, high):
            yield offset + header.size + payload_bytes(size, step_of(size, first)), first, last


def looks_quantized(entry: Quant8Entry) -> bool:
    """Whether the first chunks and the last one are as the converter leaves them: both bounds belong to a value."""
    chunks = -(-entry.size // entry.step)
    for chunk in (*range(min(chunks - 1, _CHUNKS_TO_PROBE)), *([chunks - 1] if chunks else [])):
        length = min(entry.step, entry.size - chunk * entry.step)
        whole = length <= _LONGEST_PROBE
        data = bytes(entry.storage.read(entry.chunk_offset(chunk), BOUNDS.size + length * whole))
        (low, high), codes = BOUNDS.unpack_from(data), data[BOUNDS.size :]
        if not (-math.inf < low <= high < math.inf and high >= _SMALLEST_HIGH):
            return False
        if whole and (0 not in codes or not (255 in codes or high in (low, _SMALLEST_HIGH))):
            return False
    return True
