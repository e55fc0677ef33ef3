"""paddle-mobile's 8-bit weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...._bytes.storage import Storage
from ...._errors import FormatError
from ...._tensor.entry import Entry
from ...contents import ReadOptions

Result = TypeVar("Result")


def read_weights(
    files: Sequence[Storage],
    names: Sequence[str],
    options: ReadOptions,
    plain: Callable[[], Result],
    quantized: Callable[[Sequence[Entry], str], Result],
    *,
    separate: bool = False,
) -> Result:
    """`plain()`, or `quantized(entries, description)` if the options ask for 8-bit weights."""
    if options.quantization_fold is not None:
        from .reader import Records, asked_entries

        if found := asked_entries(Records(files, names, separate), options):
            return quantized(*found)
    try:
        return plain()
    except FormatError as error:
        from .reader import Records, explain_failure

        explain_failure(Records(files, names, separate), options, error)
        raise
