"""`diff`."""

from __future__ import annotations

import contextlib
import math
from typing import Any

from .._bytes.sources import Source
from .._errors import FormatError
from .._formats.contents import Contents
from .._model import Model
from .._opening import Openable, opened
from .._tensor.names import Patterns
from .contents_diff import DiffResult, compare_contents
from .results import Progress


def diff(
    a: Openable,
    b: Openable,
    *,
    params_a: Source | None = None,
    params_b: Source | None = None,
    include: Patterns | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    names: str | None = None,
    names_from: Openable | None = None,
    progress: Progress | None = None,
    **open_options: Any,
) -> DiffResult:
    """Compare the tensors of two files or `Model`s, and their programs if both have one. `ok` means equal.

    Values are equal if |a - b| <= atol + rtol * |b|. `include` takes globs, and then only those tensors are compared.
    `names="training"` matches an inference model with a checkpoint, by the name table of either or of `names_from`.
    `progress` is called with the bytes compared and their total. The other arguments are those of `open`.
    """
    if names not in (None, "training"):
        raise ValueError(f"names can only be 'training', not {names!r}; to choose tensors, use include")
    if names_from is not None and not names:
        raise ValueError("names_from (--names-from) serves names='training' (--names training); give that too")
    if not all(0 <= each < math.inf for each in (atol, rtol) if each is not None):
        raise ValueError("a tolerance must be a number that is not negative")
    with contextlib.ExitStack() as stack:
        ours, theirs = open_side(a, params_a, open_options, stack), open_side(b, params_b, open_options, stack)
        reference = None if names_from is None else stack.enter_context(opened(names_from))
        return compare_contents(
            ours, theirs, include=include, atol=atol, rtol=rtol, names=names, reference=reference, progress=progress
        )


def open_side(
    source: Openable, params: Source | None, options: dict[str, Any], stack: contextlib.ExitStack
) -> Contents:
    """8-bit weights are mostly compared with their original, so the fold is for the side that needs it."""
    if isinstance(source, Model | Contents):
        return stack.enter_context(opened(source, params))
    if "quantization_fold" in options and not hasattr(source, "read"):
        with contextlib.suppress(FormatError):
            return stack.enter_context(opened(source, params, **options | {"quantization_fold": None}))
    return stack.enter_context(opened(source, params, **options))
