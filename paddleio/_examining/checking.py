"""Whether a file is whole, and which of its weights are NaN or infinite."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._addresses import shown
from .._bytes.sniff import Kind, kind_of
from .._bytes.sources import Source
from .._dtypes import FLOATS, VarType
from .._errors import PaddleIOError
from .._formats.contents import Contents
from .._opening import Openable, opened
from .._tensor.entry import Entry
from .results import Progress, _Result, counting
from .two_models import path_of, refuse_two_models

_COMPLEX_PARTS = {VarType.COMPLEX64: VarType.FP32, VarType.COMPLEX128: VarType.FP64}


@dataclass(frozen=True)
class CheckResult(_Result):
    """If the file is not `whole`, `error` is what opening or reading it raised."""

    source: str
    whole: bool
    format: str | None = None
    tensors: int = 0
    nbytes: int = 0
    nonfinite: list[dict[str, Any]] = field(default_factory=list)  # each with `name`, and the counts `nan` and `inf`
    notes: list[str] = field(default_factory=list)
    error: PaddleIOError | OSError | None = None


def check(
    source: Openable,
    params: Source | None = None,
    *,
    allow_nonfinite: bool = False,
    progress: Progress | None = None,
    **open_options: Any,
) -> CheckResult:
    """Read every value. The result is `ok` if the file is whole and, unless they are allowed, has no NaN or infinity.

    A damaged or missing file is a result, not an exception. `progress` is called with the bytes read and their total.
    The other arguments are those of `open`, and `source` may also be a `Model`.
    """
    try:
        refuse_two_models(source, params)
        with opened(source, params, **open_options) as model:
            _verify_checksums(model)
            index = model.index
            nbytes = sum(entry.nbytes for entry in index.values())
            advance = counting(progress, nbytes)
            counts = {name: _count_nonfinite(name, entry, advance) for name, entry in index.items()}
    except (PaddleIOError, OSError) as error:
        return CheckResult(False, shown(path_of(source)) or getattr(error, "file", None) or "", False, error=error)
    nonfinite = [{"name": name, "nan": nan, "inf": inf} for name, (nan, inf) in counts.items() if nan or inf]
    notes = [*model.notes, *filter(None, [model.unpaired])]
    ok = allow_nonfinite or not nonfinite
    return CheckResult(ok, model.name, True, model.format, len(counts), nbytes, nonfinite, notes)


def _count_nonfinite(name: str, entry: Entry, advance: Callable[[int], object]) -> tuple[int, int]:
    """Reads every tensor, floating or not, so that a fault in any stored value shows."""
    code = _COMPLEX_PARTS.get(entry.code, entry.code)
    nans = infinities = 0
    for piece in entry.pieces(name):
        if code in FLOATS and _core.count_nonfinite(piece.view(code.dtype), code):
            with np.errstate(invalid="ignore"):
                nans += int(np.isnan(piece).sum())
                infinities += int(np.isinf(piece).sum())
        advance(piece.nbytes)
    return nans, infinities


def _verify_checksums(model: Contents) -> None:
    for storage in model.files.storages:
        if kind_of(storage) is Kind.ZIP:
            from .._bytes.archives.members import verify_stored_members

            verify_stored_members(storage)
