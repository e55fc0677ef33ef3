"""`quantize="int8"`: finding the ranges of activations, and the layers that lose too much, by running the model."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from .._dtypes import Array, Shape
from .._errors import PaddleIOError, advised, warn
from .._ir.graph import Graph
from .._ir.levels import Levels, has_quantisers
from .._ir.passes import optimize
from .._ir.quantisation_report import QuantizationReport
from .._ir.quantising.floats import Quantiser, Scheme, Site, report_of, rounded, sites_of
from .._ir.quantising.gains import gaining
from .trials import Trials, outputs_for

MOST_ERROR = 0.035  # at the outputs and the last layers, relative to their spread
_MOST_ERROR_ON_DRAWINGS = 0.02  # for convolutions, which may lose more on real pictures
_MOST_WEIGHT_ERROR = 0.03  # of a weight itself, where there are no inputs to try it on
_LOSES = "loses too much"


def samples_of(quantize: str | None, calibration: Iterable[Any] | None) -> list[Any]:
    """Checks both arguments."""
    if quantize != "int8":
        raise ValueError(
            f"quantize must be 'int8'{'' if calibration is None else ' with calibration'}; got {quantize!r}"
        )
    if isinstance(calibration, Mapping | str | bytes):
        raise TypeError("calibration must be a list or another iterable of inputs, each an array or a mapping")
    # A generator may fill one buffer again and again.
    samples = [_copied(sample) for sample in (() if calibration is None else calibration)]
    if calibration is not None and not samples:
        raise ValueError("calibration is empty; give some inputs like those that the model will meet")
    return samples


def _copied(sample: Any) -> Any:
    if isinstance(sample, Mapping):
        return {name: _copied(each) for name, each in sample.items()}
    return sample.copy() if isinstance(sample, np.ndarray) else sample


def _vary(samples: Sequence[Any]) -> bool:
    """Whether any input has two finite values. Blank ones show nothing of the ranges that real ones reach."""
    first: dict[object, Any] = {}
    for sample in samples:
        for name, given in sample.items() if isinstance(sample, Mapping) else [(None, sample)]:
            array = np.asarray(given)
            values = array[np.isfinite(array)] if array.dtype.kind == "f" else array.ravel()
            if values.size and (values != first.setdefault(name, values[0])).any():
                return True
    return False


def _observe(
    scheme: Scheme, runs: Iterable[list[Array]], names: Sequence[str], images: Collection[str]
) -> dict[str, Shape]:
    """Gives the shapes in the last run. A value that is always 0, or not always finite, gets no range."""
    bounds, arrays, means = np.zeros((len(names), 2)), [], dict[str, list[Array]]()
    for arrays in runs:
        bounds = np.maximum(bounds, [(-x.min(initial=0), x.max(initial=0)) for x in arrays])
        for name, x in zip(names, arrays, strict=True):
            if name in images and x.size:
                means.setdefault(name, []).append(x.mean((0, 2, 3)))
    ranges = {name: (-low, high) for name, (low, high) in zip(names, bounds.tolist(), strict=True)}
    scheme.ranges = {name: each for name, each in ranges.items() if math.isfinite(sum(each)) and any(each)}
    scheme.means = {name: np.mean(each, 0) for name, each in means.items() if name in scheme.ranges}
    return {name: x.shape for name, x in zip(names, arrays, strict=True)}


def _weight_error(graph: Graph, site: Site) -> float:
    levels, steps = rounded(graph, site._replace(kind="other"))  # to the nearest
    floats = graph.weights[site.weight].read(site.weight)
    size = np.linalg.norm(floats)
    levels *= Levels("", steps, site.axis).spread(floats.ndim)
    return float(np.linalg.norm(np.subtract(levels, floats, out=levels)) / size) if size else 0.0


def _roundable(graph: Graph, sites: Sequence[Site], *, is_untried: bool) -> list[Site]:
    """With no inputs to try them on, weights are judged alone, and more strictly where float32 costs little."""
    total = sum(site.size for site in sites)

    def most_error(site: Site) -> float:
        if site.kind == "depthwise":  # they hold few of the weights and cause much of the error
            return 0
        return _MOST_WEIGHT_ERROR if site.size > total / 20 else _MOST_WEIGHT_ERROR / 2

    with np.errstate(all="ignore"):
        return [site for site in sites if _weight_error(graph, site) < (most_error(site) if is_untried else math.inf)]


def _trials(graph: Graph, sites: Sequence[Site], samples: Sequence[Any], threads: int | None) -> Trials | None:
    try:
        return Trials(graph, sites, samples, threads) if sites else None
    except (PaddleIOError, ModuleNotFoundError) as error:
        if samples:
            raise
        if isinstance(error, PaddleIOError):
            advised(error, "give real ones as calibration (--calibration)")
        warn(f"{graph.name}: what int8 costs at the outputs is not checked, since made-up inputs did not run: {error}")
        return None


def quantised(
    graph: Graph,
    samples: Sequence[Any],
    target: Literal["onnx", "lite", "predictor"],
    threads: int | None = None,
) -> tuple[Graph, QuantizationReport]:
    graph = graph if graph.optimised else optimize(graph)
    if has_quantisers(graph):
        return graph, report_of(graph)
    if target == "predictor":
        from .probing import products_saturate
    scheme = Scheme(target, products_saturate() if target == "predictor" else target == "onnx")
    choice = _Choice(graph, scheme, samples, threads)
    choice.keep_calibrated()
    errors = choice.keep_accurate()
    return choice.quantiser.quantised(choice.weights, choice.whole), choice.report(errors)


class _Choice:
    """The sites whose `weights` are rounded, and those that are int8 as a `whole`. Each step leaves fewer."""

    def __init__(self, graph: Graph, scheme: Scheme, samples: Sequence[Any], threads: int | None) -> None:
        self.graph, self.scheme, self.samples, self.threads = graph, scheme, samples, threads
        self.sites, self.quantiser = sites_of(graph, by_columns=scheme.target == "lite"), Quantiser(graph, scheme)
        self._unknown = "meets only zeros, or an infinity or a NaN" if samples else "has no calibration"
        if samples and not _vary(samples):
            list(outputs_for(graph, graph.outputs, samples, threads))  # which refuses those that do not fit
            self.samples, self._unknown = (), "has only blank calibration"
        self._reasons = {site: "Paddle-Lite cannot restore it" for site in self.sites if not scheme.can_store(site)}
        self.weights = self.whole = _roundable(
            graph, [*filter(scheme.can_store, self.sites)], is_untried=not self.samples
        )
        self._narrow([site for site in self.whole if site.kind not in ("table", "other")], "has no integer kernel")

    def _narrow(self, kept: list[Site], reason: str) -> None:
        self._reasons |= dict.fromkeys(set(self.whole) - set(kept), reason)
        self.whole = kept

    def keep_calibrated(self) -> None:
        """And in a Predictor, only the layers that gain speed."""
        graph, scheme, shapes = self.graph, self.scheme, dict[str, Shape]()
        if self.samples and (names := list(dict.fromkeys(n for site in self.whole for n in (site.source, site.end)))):
            images = {site.source for site in self.whole if site.kind != "product"}
            shapes = _observe(scheme, outputs_for(graph, names, self.samples, self.threads), names, images)
        known = [x for x in self.whole if scheme.is_dynamic(x) or {x.source, x.end} <= scheme.ranges.keys()]
        self._narrow(known, self._unknown)
        if scheme.target == "predictor":
            self._narrow(gaining(graph, known, shapes, may_saturate=scheme.may_saturate), "gains no speed")
            self.weights = self.whole or self.weights  # beside layers that gain, rounding others would only add error

    def keep_accurate(self) -> dict[str, float]:
        """Gives the errors that remain."""
        if not (trials := _trials(self.graph, self.sites, self.samples, self.threads)):
            return {}
        budget, names = MOST_ERROR, list(dict.fromkeys(site.source for site in self.weights if site.kind == "conv"))
        if names and not self.samples:
            runs = outputs_for(trials.sure_to_end(self.graph), names, trials.guides, self.threads)
            _observe(self.scheme, runs, names, names)
            budget = _MOST_ERROR_ON_DRAWINGS
        errors = trials.errors(self.quantiser.quantised(self.weights, self.whole, trials.names))
        if max(errors.values(), default=0) > budget:
            self._narrow_to(budget, trials)
            errors = trials.errors(self.quantiser.quantised(self.weights, self.whole, trials.names))
        return errors

    def _narrow_to(self, budget: float, trials: Trials) -> None:
        def with_weights(some: Sequence[Site]) -> Graph:
            return self.quantiser.quantised(some, (), trials.names)

        def with_arithmetic(some: Sequence[Site], rounded: Sequence[Site] = ()) -> Graph:
            return self.quantiser.quantised(rounded, some, trials.names)

        if self.scheme.target == "predictor" and self.whole:
            self._narrow(trials.within(budget, self.whole, with_arithmetic, with_arithmetic), _LOSES)
            self.weights = self.whole
            return
        tried, share = self.weights, 0.9 if self.whole else 1  # they leave some of the budget to any activations
        self.weights = trials.within(budget * share, tried, with_weights, with_weights)
        self._reasons |= dict.fromkeys(set(tried) - set(self.weights), _LOSES)
        self.whole = [site for site in self.whole if site in self.weights]
        together = functools.partial(with_arithmetic, rounded=self.weights)
        self._narrow(trials.within(budget, self.whole, together, with_arithmetic), _LOSES)

    def report(self, errors: Mapping[str, float]) -> QuantizationReport:
        sites, weights, whole = self.sites, self.weights, self.whole
        return QuantizationReport(
            [site.name for site in sites if site in whole],
            {site.name: self._reasons[site] for site in sites if site in weights and site not in whole},
            {site.name: self._reasons.get(site, _LOSES) for site in sites if site not in weights},
            {name: errors[name] for name in self.graph.outputs if name in errors},
        )
