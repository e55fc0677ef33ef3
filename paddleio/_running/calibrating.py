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
    sites, quantiser, shapes = (
        sites_of(graph, by_columns=target == "lite"),
        Quantiser(graph, scheme),
        dict[str, Shape](),
    )
    unknown = "meets only zeros, or an infinity or a NaN" if samples else "has no calibration"
    if samples and not _vary(samples):
        list(outputs_for(graph, graph.outputs, samples, threads))  # which refuses those that do not fit
        samples, unknown = (), "has only blank calibration"
    weights = _roundable(graph, [site for site in sites if scheme.can_store(site)], is_untried=not samples)
    reasons = {site: "has no integer kernel" for site in weights if site.kind in ("table", "other")}
    whole = [site for site in weights if site not in reasons]
    reasons |= {site: "Paddle-Lite cannot restore it" for site in sites if not scheme.can_store(site)}

    def narrow(kept: Sequence[Site], reason: str) -> list[Site]:
        reasons.update(dict.fromkeys(set(whole) - set(kept), reason))
        return list(kept)

    if names := list(dict.fromkeys(name for site in whole for name in (site.source, site.end) if samples)):
        images = {site.source for site in whole if site.kind != "product"}
        shapes = _observe(scheme, outputs_for(graph, names, samples, threads), names, images)
    known = [site for site in whole if scheme.is_dynamic(site) or {site.source, site.end} <= scheme.ranges.keys()]
    whole = narrow(known, unknown)
    if target == "predictor":
        whole = narrow(gaining(graph, whole, shapes, may_saturate=scheme.may_saturate), "gains no speed")
        weights = whole or weights  # beside layers that gain, rounding the others would only add error
    errors = {}
    if trials := _trials(graph, sites, samples, threads):
        budget = MOST_ERROR
        if not samples and (names := list(dict.fromkeys(site.source for site in weights if site.kind == "conv"))):
            _observe(scheme, outputs_for(trials.sure_to_end(graph), names, trials.guides, threads), names, names)
            budget = _MOST_ERROR_ON_DRAWINGS

        def with_weights(some: Sequence[Site]) -> Graph:
            return quantiser.quantised(some, (), trials.names)

        def with_arithmetic(some: Sequence[Site], rounded: Sequence[Site] = ()) -> Graph:
            return quantiser.quantised(rounded, some, trials.names)

        errors = trials.errors(with_arithmetic(whole, weights))
        if max(errors.values(), default=0) > budget:
            if target == "predictor" and whole:
                weights = whole = narrow(trials.within(budget, whole, with_arithmetic, with_arithmetic), _LOSES)
            else:  # the weights leave some of the budget to any activations
                tried = weights
                weights = trials.within(budget * (0.9 if whole else 1), tried, with_weights, with_weights)
                reasons.update(dict.fromkeys(set(tried) - set(weights), _LOSES))
                whole = [site for site in whole if site in weights]
                together = functools.partial(with_arithmetic, rounded=weights)
                whole = narrow(trials.within(budget, whole, together, with_arithmetic), _LOSES)
            errors = trials.errors(with_arithmetic(whole, weights))
    report = QuantizationReport(
        [site.name for site in sites if site in whole],
        {site.name: reasons[site] for site in sites if site in weights and site not in whole},
        {site.name: reasons.get(site, _LOSES) for site in sites if site not in weights},
        {name: errors[name] for name in graph.outputs if name in errors},
    )
    return quantiser.quantised(weights, whole), report
