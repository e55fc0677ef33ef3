"""What a Predictor's options do to a program before it is lowered."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .._ir.graph import Graph
    from .._ir.quantisation_report import QuantizationReport


class Rewriting:
    report: QuantizationReport | None = None
    _quantised: Graph | None = None

    def __init__(
        self, optimize: bool, quantize: str | None, calibration: Iterable[Any] | None, threads: int | None
    ) -> None:
        self._optimize, self._threads = bool(optimize), threads
        self.quantises, self._samples = quantize is not None or calibration is not None, []
        if self.quantises:
            from .calibrating import samples_of

            self._samples = samples_of(quantize, calibration)

    def description(self) -> object:
        """It differs if the result may."""
        return self._optimize, self.quantises, list(map(_described, self._samples))

    def __call__(self, graph: Graph) -> Graph:
        from .._ir import normal, passes

        if not self.quantises:
            return passes.optimize(graph, in_place=True) if self._optimize else normal.untyped_editor(graph).graph
        from .calibrating import quantised

        samples = self._samples  # before the check, since another thread may finish meanwhile
        if not self._quantised:
            graph, self.report = quantised(graph, samples, "predictor", self._threads)
            self._quantised = graph if self._optimize else replace(graph, optimised=False)
            self._samples = []
        return self._quantised

    def report_as_note(self) -> dict[str, Any] | None:
        return vars(self.report) if self.report else None

    def recall_report(self, note: dict[str, Any] | None) -> None:
        if note:
            from .._ir.quantisation_report import QuantizationReport

            self.report = QuantizationReport(**note)


def _described(sample: Any) -> object:
    from .cache import hashed

    if isinstance(sample, Mapping):
        return [(name, _described(each)) for name, each in sample.items()]
    array = np.asarray(sample)
    return str(array.dtype), array.shape, getattr(sample, "lod", ()), hashed(array.tobytes())
