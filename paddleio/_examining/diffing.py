"""`diff`."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from .._bytes.sniff import Kind
from .._bytes.sources import Source
from .._errors import FormatError
from .._formats.contents import Contents
from .._formats.inference.existing_files import kind_at
from .._model import Model
from .._opening import Openable, opened
from .._tensor.names import Patterns
from .contents_diff import DiffResult, compare_contents
from .results import Progress
from .two_models import path_of

if TYPE_CHECKING:
    from .runs_diff import RunDiffResult


@overload
def diff(a: Openable, b: Openable, *, run: Literal[True], **options: Any) -> RunDiffResult: ...
@overload
def diff(a: Openable, b: Openable, *, run: Literal[False] = False, **options: Any) -> DiffResult: ...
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
    run: bool = False,
    inputs: Any = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    progress: Progress | None = None,
    **open_options: Any,
) -> DiffResult | RunDiffResult:
    """Compare the tensors of two files or `Model`s, and their programs if both have one. `ok` means equal.

    Values are equal if |a - b| <= atol + rtol * |b|. `include` takes globs, and then only those tensors are compared.
    `names="training"` matches an inference model with a checkpoint, by the name table of either or of `names_from`.
    `progress` is called with the bytes compared and their total. The other arguments are those of `open`.

    With `run=True` both models run, and the variables that they compute are compared; one may be an ONNX file. `inputs`
    are arrays in order or by name, or else random ones of `input_shapes` and `seed`. Unless `atol` or `rtol` is given,
    a variable may be off by `tolerance` of its largest magnitude, 5e-4 by default.
    """
    _check_options(names, names_from, (atol, rtol, tolerance))
    if not run and (inputs is not None or input_shapes or seed or tolerance is not None):
        raise ValueError("inputs, their shapes, seed and tolerance serve run=True (--run); give that too")
    if (run and names) or (tolerance is not None and (atol, rtol) != (None, None)):
        raise ValueError("run does not go with names, nor tolerance with atol or rtol")
    with contextlib.ExitStack() as stack:
        ours, theirs = open_side(a, params_a, open_options, stack), open_side(b, params_b, open_options, stack)
        if run:
            from .._verifying.parting import Allowance
            from .runs_diff import compare_runs

            allowance = Allowance(atol=atol, rtol=rtol) if tolerance is None else Allowance(tolerance)
            return compare_runs(ours, theirs, inputs, input_shapes, seed, allowance, include)
        if isinstance(ours, str) or isinstance(theirs, str):
            problem = "is an ONNX model, whose weights have been rearranged; run=True (--run) compares what it computes"
            raise FormatError(problem, ours if isinstance(ours, str) else str(theirs))
        reference = None if names_from is None else stack.enter_context(opened(names_from))
        return compare_contents(
            ours, theirs, include=include, atol=atol, rtol=rtol, names=names, reference=reference, progress=progress
        )


def _check_options(names: str | None, names_from: object, tolerances: Sequence[float | None]) -> None:
    if names not in (None, "training"):
        raise ValueError(f"names can only be 'training', not {names!r}; to choose tensors, use include")
    if names_from is not None and not names:
        raise ValueError("names_from (--names-from) serves names='training' (--names training); give that too")
    if not all(0 <= each < math.inf for each in tolerances if each is not None):
        raise ValueError("a tolerance must be a number that is not negative")


def open_side(
    source: Openable, params: Source | None, options: dict[str, Any], stack: contextlib.ExitStack
) -> Contents | str:
    """Or the path of an ONNX file. 8-bit weights are mostly compared with their original: the fold is for one side."""
    if os.path.isfile(path := path_of(source)) and kind_at(path) is Kind.ONNX:
        return path
    if isinstance(source, Model | Contents):
        return stack.enter_context(opened(source, params))
    if "quantization_fold" in options and not hasattr(source, "read"):
        with contextlib.suppress(FormatError):
            return stack.enter_context(opened(source, params, **options | {"quantization_fold": None}))
    return stack.enter_context(opened(source, params, **options))
