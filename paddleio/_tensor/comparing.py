"""How two tensors differ, found a piece at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._dtypes import FLOATS, Array, VarType
from .cast import cast
from .entry import Entry

_PIECE_VALUES = 1 << 18
_INEXACT = FLOATS | {VarType.COMPLEX64, VarType.COMPLEX128}


@dataclass
class Comparison:
    """A value differs if |a - b| > atol + rtol * |b|. NaN equals NaN, and an infinity equals itself."""

    reasons: list[str] = field(default_factory=list)  # among dtype, shape, lod, rows and values
    mismatched: int = 0
    nonfinite: int = 0  # mismatches in which either value is NaN or infinite
    max_abs_error: float = 0.0  # among the finite values
    max_rel_error: float = 0.0  # among those where b is not 0

    @property
    def differs(self) -> bool:
        return bool(self.reasons)


def compare_entries(
    name: str,
    a: Entry,
    b: Entry,
    atol: float | None = None,
    rtol: float | None = None,
    advance: Callable[[int], object] = int,
) -> Comparison:
    """With a tolerance, two floating dtypes count as the same. `rtol` does not apply between integers."""
    result = Comparison()
    tolerant = (atol, rtol) != (None, None) and {a.code, b.code} <= _INEXACT
    rows_a, rows_b = (None if each.rows is None else (each.height, each.rows.tobytes()) for each in (a, b))
    checks = {
        "dtype": a.code == b.code or tolerant,
        "shape": a.shape == b.shape,
        "lod": a.lod == b.lod,
        "rows": rows_a == rows_b,
    }
    if checks["shape"]:
        relative = rtol if rtol and {a.code, b.code} & _INEXACT else 0.0
        for ours, theirs in zip(a.pieces(name, _PIECE_VALUES), b.pieces(name, _PIECE_VALUES), strict=True):
            if a.code != b.code or not np.array_equal(ours.view(np.uint8), theirs.view(np.uint8)):
                with np.errstate(all="ignore"):
                    _add_piece(result, ours, theirs, atol or 0.0, relative)
            advance(ours.nbytes)
    result.reasons = [reason for reason, same in {**checks, "values": not result.mismatched}.items() if not same]
    return result


def _widened(piece: Array) -> tuple[Array, Array | float]:
    """Two floating parts whose sum is exact: a 64-bit integer does not fit in one."""
    if piece.dtype.kind in "iu" and piece.itemsize == 8:
        low = piece & piece.dtype.type(0xFFF)
        return (piece - low).astype(np.float64), low.astype(np.float64)
    return cast(piece, np.complex128 if piece.dtype.kind == "c" else np.float64), 0.0


def _add_piece(result: Comparison, ours: Array, theirs: Array, atol: float, rtol: float) -> None:
    (a, a_low), (b, b_low) = _widened(ours), _widened(theirs)
    error, size = np.abs((a - b) + (a_low - b_low)), np.abs(b + b_low)
    finite = np.isfinite(a) & np.isfinite(b)
    if not finite.all():
        nonfinite = int(np.count_nonzero(~(finite | (a == b) | (np.isnan(a) & np.isnan(b)))))
        result.nonfinite += nonfinite
        result.mismatched += nonfinite
        error, size = error[finite], size[finite]
    result.mismatched += int(np.count_nonzero(error > atol + rtol * size))
    result.max_abs_error = max(result.max_abs_error, float(error.max(initial=0)))
    result.max_rel_error = max(result.max_rel_error, float(np.max(error / size, where=size > 0, initial=0)))
