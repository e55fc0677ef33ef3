"""`diff --run`: two models on the same inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._errors import FormatError, listing
from .._formats.contents import Contents
from .._running.input_files import inputs_in_files
from .._running.predictor import Predictor
from .._running.samples import Inputs
from .._tensor.names import Patterns, matching
from .._tensor.values import DenseTensor
from .._verifying.parting import Allowance, Gap, gaps_between, inputs_for
from .._verifying.tracing import OnnxTracer, PaddleTracer
from .results import _Result
from .two_models import path_of


@dataclass(frozen=True)
class RunDiffResult(_Result):
    """`first` is the first of the `variables` that differs."""

    a: str
    b: str
    inputs: list[dict[str, Any]]  # each with `name`, `dtype`, `shape` and `random`
    first: Gap | None
    variables: list[Gap] = field(repr=False)
    unpaired_outputs: list[str] = field(default_factory=list)  # of the model that has more


def compare_runs(
    a: Contents | str,
    b: Contents | str,
    inputs: Any = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    allowance: Allowance | None = None,
    include: Patterns | None = None,
) -> RunDiffResult:
    """A string is the path of an ONNX file. The inputs are made for the first model that is not one."""
    tracers = [OnnxTracer(side) if isinstance(side, str) else PaddleTracer(side) for side in (a, b)]
    is_swapped = isinstance(a, str)
    leader, follower = reversed(tracers) if is_swapped else tracers
    if not isinstance(leader, PaddleTracer):
        raise ValueError("both are ONNX files; compare each with the Paddle model that it was made from")
    given = _given(inputs, leader.predictor)
    fed, led = leader.first_run(given, input_shapes or {}, seed)
    followed = follower.run(inputs_for(follower.input_names, fed, follower.name))
    ours, theirs = (followed, led) if is_swapped else (led, followed)
    gaps = gaps_between(ours, theirs, allowance or Allowance())
    unpaired = [*ours.outputs[len(theirs.outputs) :], *theirs.outputs[len(ours.outputs) :]]
    if include is not None:
        wanted = matching(include, [gap.name for gap in gaps], "include", "variable that both have")
        gaps, unpaired = [gap for gap in gaps if gap.name in wanted], []
    first = next((gap for gap in gaps if gap.difference), None)
    described = [
        {"name": name, "dtype": x.dtype.name, "shape": list(x.shape), "random": name not in given}
        for name, x in fed.items()
    ]
    return RunDiffResult(not (first or unpaired), ours.name, theirs.name, described, first, gaps, unpaired)


def _given(inputs: Any, predictor: Predictor) -> Inputs:
    """A mapping, or arrays in order, or the files that `paddleio run` takes."""
    if not isinstance(inputs, Mapping):
        names = predictor.input_names
        listed = [] if inputs is None else list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        if all(map(path_of, listed)):
            return inputs_in_files(list(map(path_of, listed)), predictor)
        if len(listed) > len(names):
            raise FormatError(f"there are more arrays than inputs; the model takes {listing(names) or 'none'}")
        inputs = dict(zip(names, listed, strict=False))
    return {name: x if isinstance(x, DenseTensor) else DenseTensor(np.asarray(x)) for name, x in inputs.items()}
