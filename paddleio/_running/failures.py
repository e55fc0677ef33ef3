"""Why a run failed, in the model's terms."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from .._errors import FormatError, UnsupportedError
from .._ir.graph import Graph
from .._ir.lowering.assertions import FAILURE_MARK
from .._onnx.lowering import InputType, declared_inputs, lower
from .._onnx.tuning.cuda import BAD_INDEX_MARK
from .planning import OPSET
from .session import UnexplainedError

# What ONNX Runtime puts before its reason: a code, its own node, and the place and condition in its C++ source.
_PREAMBLE = re.compile(r"(?s).*Status Message: (?:.* was false\. (?=\S))?")
_BAD_INDEX = re.compile(r"out of (data )?(bounds|range)|invalid ind(ex|ice)", re.IGNORECASE)


def failed_run(graph: Graph, inputs: Mapping[str, InputType], outputs: Sequence[str], report: str) -> FormatError:
    """`inputs` have the sizes that were given, and `report` is ONNX Runtime's."""
    kind, reason = FormatError, _reason_in(report)
    if FAILURE_MARK in report:
        causes = ["one of its asserts does not hold"]
    elif BAD_INDEX_MARK in report:
        causes = ["an index is out of range", *_departures(graph, inputs)]
    elif _BAD_INDEX.search(report):  # a matter of values; a misfit might lie in a branch that was not taken
        causes = [reason, *_departures(graph, inputs)]
    else:
        misfit = _misfit(graph, inputs, outputs)
        kind, causes = kind if misfit else UnexplainedError, [misfit or reason, *_departures(graph, inputs)]
    return kind(_problem(inputs, causes), graph.name)


def failed_plainly(file: str, inputs: Mapping[str, InputType], report: str) -> FormatError:
    """Where the program is not at hand."""
    return FormatError(_problem(inputs, [_reason_in(report)]), file)


def _reason_in(report: str) -> str:
    return _PREAMBLE.sub("", report).strip().rstrip(".")


def _problem(inputs: Mapping[str, InputType], causes: Sequence[str]) -> str:
    given = ", ".join(f"{name} {list(each.shape or ())}" for name, each in inputs.items()) or "no input"
    return f"the program failed on {given}: {'; '.join(causes)}"


def _misfit(graph: Graph, inputs: Mapping[str, InputType], outputs: Sequence[str]) -> str | None:
    """The first operator that cannot take what these sizes make of its operands."""
    try:
        lower(graph, inputs, outputs, OPSET, running=True)
    except FormatError as error:
        return error.problem
    except UnsupportedError:
        pass
    return None


def _departures(graph: Graph, inputs: Mapping[str, InputType]) -> list[str]:
    """Declared sizes are not binding, but a run that fails on others most likely needs them."""
    return [
        f"{name} was exported as {[-1 if size is None else size for size in declared.shape]}"
        for name, declared in declared_inputs(graph).items()
        if declared.shape and name in inputs
        if any(size not in (None, given) for size, given in zip(declared.shape, inputs[name].shape or (), strict=False))
    ]
