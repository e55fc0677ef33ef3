"""All that the page shows. What cannot be had, as the time of a model that cannot run, becomes a finding."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import PaddleIOError, listing, plural
from .._examining.describing import describe
from .._examining.results import Progress, counting
from .._examining.runs_diff import compare_runs
from .._formats.contents import Contents
from .._measuring.steps import Listing, Step, attribute_text, operand_text, typed_text, walk
from .._measuring.timing import time_steps
from .._onnx.lowering import unsupported
from .._program import read_graph
from .._running.input_files import inputs_in_files
from .._running.predictor import Predictor
from .._running.samples import Inputs, first_run
from .._tensor.comparing import compare_entries
from .._verifying.parting import Allowance
from .weights import distribution

_TIMED_RUNS, _SECONDS = 10, 1.0


class Running(NamedTuple):
    inputs: Sequence[str]  # the arguments of `paddleio run`
    shapes: Mapping[str, Sequence[int]]
    seed: int = 0
    threads: int | None = None
    allowance: Allowance = Allowance()
    is_wanted: bool = True


class Figures:
    """`other` is a second model, or the path of an ONNX file."""

    def __init__(
        self, model: Contents, other: Contents | str | None, running: Running, progress: Progress | None
    ) -> None:
        self._model, self._running = model, running
        self.data: dict[str, Any] = {**describe(model), "findings": [], "operators": []}
        self._weights(progress)
        if other is not None:
            self.data["other"] = other if isinstance(other, str) else other.name
        inputs = self._program() if model.program else None
        if inputs is not None and other is not None and (isinstance(other, str) or other.program):
            with self._or_finding("The two could not be run side by side"):
                self._runs(other, inputs)
        if isinstance(other, Contents):
            self._other_weights(other)
        for note in filter(None, [*model.notes, model.unpaired]):
            self._find("note", note)

    def _find(self, level: str, text: str) -> None:
        self.data["findings"].append({"level": level, "text": text})

    @contextlib.contextmanager
    def _or_finding(self, what: str) -> Iterator[None]:
        try:
            yield
        except (PaddleIOError, ImportError) as error:
            self._find("warning", f"{what}: {getattr(error, 'problem', error)}")

    def _weights(self, progress: Progress | None) -> None:
        tensors, advance = self.data["tensors"], counting(progress, self.data["totals"]["nbytes"])
        for tensor in tensors:
            for key in ("lod", "rows"):
                tensor.pop(key, None)
            tensor |= distribution(tensor["name"], self._model.index[tensor["name"]])
            advance(tensor["nbytes"])
        if names := [each["name"] for each in tensors if each["nan"] or each["inf"]]:
            self._find("error", f"NaN or infinity in {plural(len(names), 'tensor')}: {listing(names, 5)}")
        if names := [each["name"] for each in tensors if each["overflow"]]:
            self._find("warning", f"Too large for float16 in {plural(len(names), 'tensor')}: {listing(names, 5)}")
        if tensors and not self.data["findings"]:
            self._find("good", "All weights are finite, and within the range of float16")

    def _program(self) -> Inputs | None:
        """Gives the inputs on which it ran."""
        graph, predictor, inputs, reasons = None, None, None, []
        with self._or_finding("The operators cannot be read"):
            assert self._model.program
            graph = read_graph(self._model.program, self._model.index)
            reasons = unsupported(graph)
        if graph is None:
            return None
        if reasons:
            self._find("warning", f"paddleio cannot run {listing(reasons)}")
        elif self._running.is_wanted:
            is_given = self._running.inputs or self._running.shapes  # then a failure is the caller's to mend
            with contextlib.nullcontext() if is_given else self._or_finding("It could not be run"):
                predictor = Predictor(self._model, threads=self._running.threads)
                inputs = self._run(predictor)
        found = Listing(graph, {name: x.shape for name, x in inputs.items()} if inputs else self._running.shapes)
        times = {}
        if predictor and inputs is not None:
            with self._or_finding("Its operators could not be timed"):
                times = time_steps(predictor, inputs, found)
        self.data["operators"] = [_operator(step, depth, times.get(step)) for step, depth in walk(found.steps)]
        self.data["cost"] = {key: getattr(found, key) for key in ("input_shapes", "multiply_adds", "uncounted")}
        return inputs

    def _run(self, predictor: Predictor) -> Inputs:
        given = inputs_in_files(self._running.inputs, predictor)
        inputs, outputs = first_run(predictor, given, self._running.shapes, self._running.seed)
        seconds: list[float] = []
        while len(seconds) < _TIMED_RUNS and sum(seconds) < _SECONDS:
            start = time.perf_counter()
            predictor.run(inputs)
            seconds.append(time.perf_counter() - start)
        self.data["run"] = {
            "ms": 1000 * min(seconds),
            "runs": len(seconds),
            "random": not given,
            "outputs": {name: list(y.shape) for name, y in zip(predictor.output_names, outputs, strict=True)},
        }
        return inputs

    def _runs(self, other: Contents | str, inputs: Inputs) -> None:
        result = compare_runs(self._model, other, inputs, allowance=self._running.allowance)
        self.data["variables"] = list(map(dataclasses.asdict, result.variables))
        self.data["tolerance"] = self._running.allowance.of_scale
        if result.unpaired_outputs:
            self._find("error", f"Only one of the two has the outputs {listing(result.unpaired_outputs)}")
        if any(gap.is_output and gap.difference for gap in result.variables):
            self._find("error", f"The outputs differ. The two first part at {result.first}")
        elif result.first:
            self._find("warning", f"The outputs agree, but the two part at {result.first}")
        else:
            self._find("good", f"The two agree at all {plural(len(result.variables), 'variable')} that both compute")

    def _other_weights(self, other: Contents) -> None:
        """An optimised copy has other weights by design, so this is a finding only where the two have not run."""
        ours, theirs = self._model.index, other.index
        shared = [tensor for tensor in self.data["tensors"] if tensor["name"] in theirs]
        for tensor in shared:
            found = compare_entries(name := tensor["name"], ours[name], theirs[name])
            scale = max(abs(tensor["min"] or 0), abs(tensor["max"] or 0)) or 1
            tensor["error"] = None if "shape" in found.reasons else min(found.max_abs_error / scale, 1e300)
            tensor["difference"] = ", ".join(found.reasons) + " (NaN or infinite)" * bool(found.nonfinite)
        if "variables" not in self.data:
            count = sum(bool(tensor["difference"]) for tensor in shared)
            text = f"Of {plural(len(shared), 'tensor')} that both have, {count:,} differ"
            self._find("warning" if count or not shared else "good", text)
            for one, another in ((self._model, other), (other, self._model)):
                if names := [name for name in one.index if name not in another.index]:
                    self._find("warning", f"Only in {one.name}: {listing(names, 5)}")


def _operator(step: Step, depth: int, ms: float | None) -> dict[str, Any]:
    return {
        "type": step.type,
        "name": step.name,
        "depth": depth,
        "result": ", ".join(filter(None, map(typed_text, step.results))),
        "detail": ", ".join([*map(operand_text, step.operands), *attribute_text(step.attributes)]),
        "parameters": step.parameters,
        "multiply_adds": step.multiply_adds,
        "ms": ms,
    }
