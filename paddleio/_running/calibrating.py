"""`quantize="int8"`: finding the ranges of activations, and the layers that lose too much, by running the model."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from .._dtypes import Array, Shape
from .._errors import FormatError
from .._ir.graph import Graph
from .._ir.levels import Levels, has_quantisers
from .._ir.passes import optimize
from .._ir.quantisation_report import QuantizationReport
from .._ir.quantising.floats import Quantiser, Scheme, Site, report_of, rounded, sites_of
from .._ir.quantising.gains import gaining

MOST_ERROR = 0.035  # at the outputs and the last layers, relative to their spread
_MOST_WEIGHT_ERROR = 0.03  # of a weight itself, where there are no inputs to try it on
_TRIALS, _RANKING_TRIALS = 16, 4  # the inputs that errors are measured on
_MOST_GROUPS = 48  # of layers that are tried one at a time
_LOSES = "loses too much"

_Error = Callable[[Sequence[Site]], float]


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


def _run(graph: Graph, names: Sequence[str], samples: Sequence[Any], threads: int | None) -> Iterable[list[Array]]:
    from .runner import runner_of

    runner = runner_of(graph, names, threads)
    for number, sample in enumerate(samples, 1):
        try:
            yield runner.run(sample)
        except FormatError as error:
            raise FormatError(f"calibration sample {number:,}: {error.problem}", error.file) from None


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


def _last_results(graph: Graph, sites: Sequence[Site]) -> list[str]:
    """Of the layers that no other follows. They show errors that a softmax, an argmax or a threshold hides."""
    results, followed = {site.result for site in sites}, set[str]()
    for op in reversed(graph.main.ops):
        if not (results.isdisjoint(op.writes()) and followed.isdisjoint(op.writes())):
            followed.update(op.needs())
    return [site.end for site in sites if site.result not in followed]


class _Trials:
    def __init__(self, graph: Graph, sites: Sequence[Site], samples: Sequence[Any], threads: int | None) -> None:
        self.names = list(dict.fromkeys([*graph.outputs, *_last_results(graph, sites)]))
        self._samples, self._threads = samples[:: -(-len(samples) // _TRIALS)], threads
        self._expected = list(_run(graph, self.names, self._samples, threads))

    def errors(self, graph: Graph, count: int = _TRIALS) -> dict[str, float]:
        sums: dict[str, Array] = {}
        runs = _run(graph, self.names, self._samples[:count], self._threads)
        for found, expected in zip(runs, self._expected, strict=False):
            for name, got, want in zip(self.names, found, expected, strict=True):
                if want.dtype.kind == "f" and got.shape == want.shape and (finite := np.isfinite(want)).any():
                    got, want = got[finite], want[finite].astype(np.float64)
                    moments = [np.square(got - want).sum(), np.square(want).sum(), want.sum(), want.size]
                    sums[name] = sums.get(name, 0) + np.array(moments)
        return {name: _relative(*moments) for name, moments in sums.items()}


def _relative(error: float, squares: float, total: float, count: float) -> float:
    spread = max(squares - total**2 / count, 0.01 * squares, 1e-30)  # a constant is judged by its size
    return math.sqrt(error / spread) if math.isfinite(error) else math.inf


def _within(sites: Sequence[Site], budget: float, together: _Error, alone: _Error) -> list[Site]:
    """All of them, or else those that add the least error, as far as the budget allows."""
    if not sites or together(sites) <= budget:
        return list(sites)
    size = -(-len(sites) // _MOST_GROUPS)
    groups = [sites[at : at + size] for at in range(0, len(sites), size)]
    groups.sort(key=lambda group: alone(group) / sum(site.size for site in group) ** 0.5)  # large ones gain more

    def first(count: int) -> list[Site]:
        return [site for group in groups[:count] for site in group]

    return first(bisect.bisect(range(1, len(groups)), False, key=lambda count: together(first(count)) > budget))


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
    sites, quantiser, shapes = sites_of(graph), Quantiser(graph, scheme), dict[str, Shape]()
    unknown = "meets only zeros, or an infinity or a NaN" if samples else "has no calibration"
    if samples and not _vary(samples):
        list(_run(graph, graph.outputs, samples, threads))  # which refuses those that do not fit
        samples, unknown = (), "has only blank calibration"
    weights = _roundable(graph, sites, is_untried=not samples)
    whole = [site for site in weights if site.kind != "other"]
    reasons = {site: "has no integer kernel" for site in weights if site.kind == "other"}

    def narrow(kept: Sequence[Site], reason: str) -> list[Site]:
        reasons.update(dict.fromkeys(set(whole) - set(kept), reason))
        return list(kept)

    if names := list(dict.fromkeys(name for site in whole for name in (site.source, site.end) if samples)):
        images = {site.source for site in whole if site.kind != "product"}
        shapes = _observe(scheme, _run(graph, names, samples, threads), names, images)
    known = [site for site in whole if scheme.is_dynamic(site) or {site.source, site.end} <= scheme.ranges.keys()]
    whole = narrow(known, unknown)
    if target == "predictor":
        whole = narrow(gaining(graph, whole, shapes, may_saturate=scheme.may_saturate), "gains no speed")
        weights = whole or weights  # beside layers that gain, rounding the others would only add error
    errors = {}
    if samples:
        trials = _Trials(graph, sites, samples, threads)

        def error(weights: Sequence[Site], whole: Sequence[Site], count: int = _TRIALS) -> float:
            return max(trials.errors(quantiser.quantised(weights, whole, trials.names), count).values(), default=0)

        def alone(some: Sequence[Site]) -> float:
            return error((), some, _RANKING_TRIALS)

        if target == "predictor" and whole:
            weights = whole = narrow(_within(whole, MOST_ERROR, lambda some: error((), some), alone), _LOSES)
        elif error(weights, whole) > MOST_ERROR:
            budget = MOST_ERROR * 0.9  # which leaves some to the activations
            weights = _within(
                weights, budget, lambda some: error(some, ()), lambda some: error(some, (), _RANKING_TRIALS)
            )
            reasons.update(dict.fromkeys(set(sites) - set(weights), _LOSES))
            whole = [site for site in whole if site in weights]
            whole = narrow(_within(whole, MOST_ERROR, lambda some: error(weights, some), alone), _LOSES)
        errors = trials.errors(quantiser.quantised(weights, whole, trials.names))
    report = QuantizationReport(
        [site.name for site in sites if site in whole],
        {site.name: reasons[site] for site in sites if site in weights and site not in whole},
        {site.name: reasons.get(site, _LOSES) for site in sites if site not in weights},
        {name: errors[name] for name in graph.outputs if name in errors},
    )
    return quantiser.quantised(weights, whole), report
