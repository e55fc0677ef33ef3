"""Giving the layers of an optimised float program int8 weights, and int8 activations."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ..._dtypes import Array, VarType
from ..editor import Editor
from ..graph import Graph, Op
from ..levels import QUANTISED_LAYERS, Levels, dequantise, levels_of, quantise, store_levels
from ..names import copy_of, only
from ..normal.sweeping import drop_unused
from ..passes.layers import layer_of
from ..quantisation_report import QuantizationReport
from ..rewriting import Replacement, results_of, rewrite

_EMBEDDINGS = ("lookup_table", "lookup_table_v2")
_CLIPS = ("relu", "relu6", "clip")
_Kind = Literal["conv", "depthwise", "product", "table", "other"]  # the last two have no integer kernel
_SAFE_TOP = 64  # two such levels times 255 fit 16 bits


class Site(NamedTuple):
    """A layer or an embedding that could be quantised."""

    weight: str
    kind: _Kind
    axis: int  # of the weight, along which each index gets a step
    source: str
    result: str
    end: str  # the result, after any ReLU that alone reads it
    size: int

    @property
    def name(self) -> str:
        """That of the weight in the file, before anything was folded into it."""
        return self.weight.partition(".scaled")[0]


@dataclass
class Scheme:
    """`ranges` has the least and greatest value of each activation, and `means` the mean of each channel."""

    target: Literal["onnx", "lite", "predictor"]
    may_saturate: bool  # whether the CPU may add two products in 16 bits
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    means: Mapping[str, Array] = field(default_factory=dict)

    def can_store(self, site: Site) -> bool:
        return self.target != "lite" or site.kind != "other"

    def is_dynamic(self, site: Site) -> bool:
        """Whether each row of its input takes a step of its own in each run, which loses less than a stored step."""
        return self.target == "predictor" and site.kind == "product"


def sites_of(graph: Graph, *, by_columns: bool = False) -> list[Site]:
    """An embedding gets a step for each row, unless `by_columns`, as Paddle-Lite has it."""
    e = Editor(copy_of(graph))
    return [site for op in e.graph.main.ops if (site := _site(e, op, by_columns))]


def _site(e: Editor, op: Op, by_columns: bool) -> Site | None:
    kind: _Kind = "other"
    if op.type in _EMBEDDINGS and not op.obstacle and e.is_weight(weight := only(op.inputs, "W")):
        kind, source, axis = "table", only(op.inputs, "Ids"), int(by_columns)
    elif op.type in QUANTISED_LAYERS and (layer := layer_of(e, op)):
        source, weight, axis = layer.source, layer.weight, layer.weight_axis
        if not layer.is_conv:
            kind = "product" if layer.inputs_first and layer.alpha == 1 else "other"
        elif not layer.inputs_first and layer.axis == 1:
            kind = "depthwise" if layer.channels == (layer.groups,) * 2 and layer.groups > 1 else "conv"
    else:
        return None
    entry, result = e.graph.weights[weight], results_of(op)[0]
    if entry.code is not VarType.FP32 or not entry.size or e.value(weight).data_type not in (None, VarType.FP32):
        return None
    reader = e.sole_use(result)
    end = results_of(reader)[0] if reader and reader.type in _CLIPS and len(reader.reads()) == 1 else result
    return Site(weight, kind, axis, source, result, end, entry.size)


def report_of(graph: Graph) -> QuantizationReport:
    """Of a program that came quantised."""
    e, report, reason = Editor(copy_of(graph)), QuantizationReport([], {}, {}, {}), "as its file has it"
    for op in e.graph.main.ops:
        if op.type in QUANTISED_LAYERS and (layer := layer_of(e, op)):
            if layer.levels and levels_of(e, layer.source):
                report.int8.append(layer.weight)
            else:
                (report.weights_only if layer.levels else report.kept_float)[layer.weight] = reason
    return report


def rounded(graph: Graph, site: Site, top: int = 127) -> tuple[Array, Array]:
    """The levels of its weight, as floats, and their steps."""
    floats = graph.weights[site.weight].elements(site.weight)
    others = tuple(axis for axis in range(floats.ndim) if axis != site.axis)
    largest = np.maximum(floats.max(others), -floats.min(others))
    steps = np.where(largest > 1e-30, largest, 1e-30).astype(np.float32) / np.float32(top)
    levels = floats / Levels("", steps, site.axis).spread(floats.ndim)
    if site.kind in ("conv", "depthwise"):
        return _balanced(levels, top), steps
    return np.rint(levels, out=levels), steps


def _balanced(exact: Array, top: int) -> Array:
    """Rounded so that the errors of each kernel, and then of each filter, add up to less than a level.

    Neighbouring pixels are alike and activations are seldom centred, so such a sum is what reaches the result.
    """
    levels = np.rint(exact)
    for width in sorted({exact[0, 0].size, exact[0].size} - {1}):
        rows = levels.reshape(-1, width)
        errors = rows - exact.reshape(-1, width)
        excess = np.rint(errors.sum(1, keepdims=True))
        order = np.argsort(errors * -np.sign(excess), 1)  # those that were nearest to the other level come first
        moves = np.zeros_like(rows)
        np.put_along_axis(moves, order, np.sign(excess) * (np.arange(width) < np.abs(excess)), 1)
        levels = np.clip(rows - moves, -top, top).reshape(exact.shape)
    return levels


class Quantiser:
    """Makes copies of one program, with one or another choice of layers quantised."""

    def __init__(self, graph: Graph, scheme: Scheme) -> None:
        self._graph, self._scheme = graph, scheme
        self._levels: dict[tuple[str, int, int], tuple[Array, Array]] = {}

    def levels(self, site: Site, *, is_whole: bool) -> tuple[Array, Array]:
        top = _SAFE_TOP if is_whole and self._scheme.may_saturate and site.kind != "depthwise" else 127
        if (key := (site.weight, site.axis, top)) not in self._levels:
            levels, steps = rounded(self._graph, site, top)
            self._levels[key] = levels.astype(np.int8), steps
        return self._levels[key]

    def quantised(self, weights: Collection[Site], whole: Collection[Site], keep: Collection[str] = ()) -> Graph:
        """The sites in `whole` have their activations quantised too."""
        e = Editor(copy_of(self._graph), keep)
        e.graph.is_typed = False
        sites = {site.result: site for site in (*weights, *whole)}
        points, made = self._points(e, whole), dict[object, tuple[str, str]]()

        def rule(e: Editor, op: Op) -> Replacement | None:
            result = "" if op.type in ("feed", "fetch") else next(iter(results_of(op)), "")
            if site := sites.get(result):
                y = self._layer(e, op, site, made, is_whole=site in whole)
            elif result in points:
                y = results_of(e.again(op))[0]
            else:
                return None
            return self._pair(e, y, result) if result in points else y

        rewrite(e, rule, nested=False)
        drop_unused(e.graph, keep)
        return e.graph

    def _points(self, e: Editor, whole: Collection[Site]) -> set[str]:
        """The values that all readers get quantised: ONNX's integer convolutions, sums and pools give only such."""
        convs = [site for site in whole if site.kind != "product" and self._scheme.target != "lite"]
        points = {site.end for site in convs}
        for site in convs:
            maker = e.value(site.source).producer
            maker = e.value(only(maker.inputs, "X")).producer if maker and maker.type in _CLIPS else maker
            if maker and maker.type == "elementwise_add":
                points.add(site.source)
        return points - {*e.graph.inputs, *e.graph.outputs}

    def _pair(self, e: Editor, x: str, name: str) -> str:
        low, high = self._scheme.ranges[name]
        if (reader := e.sole_use(name)) and reader.type == "hard_swish":
            low = max(low, -reader.attrs["offset"])  # below which it gives 0
        low, high = min(low, 0), max(high, 1e-20)
        if self._scheme.target == "lite":
            step, lowest = max(-low, high) / 127, -128
        else:
            step = (high - low) / 255
            lowest = round(low / step)
        return dequantise(e, quantise(e, x, step, lowest=lowest), step)

    def _corrected_bias(self, e: Editor, op: Op, site: Site, levels: Array, steps: Array) -> Array:
        """It takes back what rounding the weight adds on average."""
        errors = levels.sum((2, 3)) * steps[:, None] - self._graph.weights[site.weight].read(site.weight).sum((2, 3))
        means = self._scheme.means[site.source].reshape(-1, 1, levels.shape[1])
        added = (errors.reshape(len(means), -1, levels.shape[1]) * means).sum(2).ravel()
        bias = e.constant(only(op.inputs, "Bias"))
        return np.asarray((0 if bias is None else bias.ravel()) - added, np.float32)

    def _layer(self, e: Editor, op: Op, site: Site, made: dict[object, tuple[str, str]], *, is_whole: bool) -> str:
        """`made` has the weights and inputs that several layers may share."""
        source, weight = QUANTISED_LAYERS.get(op.type, ("Ids", "W"))[:2]
        levels, steps = self.levels(site, is_whole=is_whole)
        if id(levels) not in made:
            made[id(levels)] = dequantise(e, store_levels(e, site.weight, levels, op), steps, axis=site.axis), ""
        operands, x = {weight: made[id(levels)][0]}, only(op.inputs, source)
        if site.kind in ("conv", "depthwise") and site.source in self._scheme.means:
            operands["Bias"] = e.const(self._corrected_bias(e, op, site, levels, steps), stem=f"{site.weight}.bias")
        if not is_whole or (levels_of(e, x) and not self._scheme.is_dynamic(site)):
            return results_of(e.again(op, **operands))[0]
        if not self._scheme.is_dynamic(site):
            made[x] = made.get(x) or (self._pair(e, x, site.source), "")
            return results_of(e.again(op, **operands, **{source: made[x][0]}))[0]
        kept = op.attrs.get("x_num_col_dims") or op.attrs.get("in_num_col_dims")
        rows, largest = made[x, kept] = made.get((x, kept)) or _by_rows(e, x, kept)
        product = e.add("matmul_v2", rows, operands[weight])
        y = e.add("elementwise_mul", product, largest)
        return e.add("elementwise_add", y, bias) if (bias := only(op.inputs, "Bias")) else y


def _by_rows(e: Editor, x: str, kept: int | None) -> tuple[str, str]:
    """Each row over its largest magnitude, quantised, and those magnitudes."""
    rows = e.add("flatten_contiguous_range", x, start_axis=kept, stop_axis=-1) if kept else x
    largest = e.add("reduce_max", e.add("abs", rows), dim=[-1], keep_dim=True)
    largest = e.add("elementwise_max", largest, e.const([1e-30], VarType.FP32))
    return dequantise(e, quantise(e, e.add("elementwise_div", rows, largest), 1 / 127), 1 / 127), largest
