"""Convolutions and fully connected layers, seen alike: a weight, a bias, and channels in and out."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._dtypes import Array, VarType
from ..._tensor.entry import SpareEntry
from ..editor import Editor
from ..graph import Graph, Op
from ..levels import ONE_STEP, Levels, dequantise, levels_of, store_levels, top_level
from ..names import only
from ..normal.lite_marks import CONVS, TRANSPOSED_CONVS
from .cleaning import is_plain

_PRODUCTS = ("mul", "matmul", "matmul_v2")
LAYERS = (*CONVS, *TRANSPOSED_CONVS, *_PRODUCTS, "fc")
_OF_FIXED_RANK = (*CONVS, *TRANSPOSED_CONVS, "fc", "mul", "reshape2", "shape", "transpose2")
_FLOATS = (VarType.FP32, VarType.FP64)  # folding into narrower weights would round them again


class Affine(NamedTuple):
    """x * factor + shift, each of which is one float64 or one for each channel."""

    factor: Any = 1.0
    shift: Any = 0.0

    def then(self, other: Affine) -> Affine:
        return Affine(self.factor * other.factor, self.shift * other.factor + other.shift)


IDENTITY = Affine()


@dataclass(eq=False, repr=False)
class Layer:
    """An operator that is linear in its input, with a constant weight."""

    e: Editor
    op: Op
    source: str
    weight: str
    rank: int  # of the result
    axis: int  # of the result's channels
    groups: int = 1
    inputs_first: bool = True  # whether the weight's first axis runs over input channels
    alpha: float = 1.0
    levels: Levels | None = None  # if the weight is stored as integers

    @property
    def is_conv(self) -> bool:
        return "Filter" in self.op.inputs

    @property
    def result(self) -> str:
        return only(self.op.outputs, "Output" if self.is_conv else "Out")

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32) if self.levels else self.e.graph.weights[self.weight].code.dtype

    @property
    def weight_axis(self) -> int:
        """That of the output channels."""
        return int(self.inputs_first)

    @property
    def channels(self) -> tuple[int, int]:
        """In and out."""
        first, second = self.e.graph.weights[self.weight].shape[:2]
        return (first, second * self.groups) if self.inputs_first else (second * self.groups, first)

    @property
    def sees_only_input(self) -> bool:
        """Whether each result uses the whole weight on the input, so that a shift of the input is a bias."""
        if self.op.type not in CONVS:
            return not self.is_conv
        algorithm = self.op.attrs["padding_algorithm"]
        return algorithm == "VALID" or (algorithm != "SAME" and not any(self.op.attrs["paddings"]))

    def folded(self, source: str, before: Affine = IDENTITY, after: Affine = IDENTITY) -> str | None:
        """Add the layer on `source`, with what is done on either side taken in. A product becomes `fc`."""
        is_flipped = not (self.is_conv or self.inputs_first)
        rescales = is_flipped or self.alpha != 1 or any(np.count_nonzero(x.factor != 1) for x in (before, after))
        is_shared = self.e.sole_use(self.weight) is not self.op
        if self.levels:
            return self._folded_into_steps(self.levels, source, after) if before is IDENTITY else None
        if rescales and is_shared and not self.e.afford(self.e.graph.weights[self.weight].nbytes):
            return None
        with np.errstate(all="ignore"):
            if not np.isfinite(bias := self._shifted_bias(before, after)).all():
                return None
            weight = self._scaled_weight(before, after, is_shared) if rescales else None
        if rescales and weight is None:
            return None
        weight_name = self.weight
        if weight is not None:
            # A checkpoint is matched by name, and a fold of plain numbers leaves no other sign that values changed.
            is_traceless = np.size(before.factor) == np.size(after.factor) == 1
            old, stem = ("", f"{self.weight}.scaled") if is_traceless else (self.weight, self.weight)
            weight_name = self._in_place_of(old, weight.T if is_flipped else weight, stem)
            if self.e.overwrites:
                self.e.graph.weights[weight_name] = SpareEntry(np.asarray(self.e.constant(weight_name)))
        return self._again(source, weight_name, bias)

    def _folded_into_steps(self, levels: Levels, source: str, after: Affine) -> str | None:
        """The levels stay, but for their signs."""
        e, stored, axis = self.e, np.asarray(self.e.constant(self.weight)), self.weight_axis
        factors, bias = np.ravel(self.alpha * after.factor), self._shifted_bias(IDENTITY, after)
        if not np.isfinite([*factors, *bias]).all() or levels.axis not in (-1, axis):
            return None
        if factors.size not in (1, stored.shape[axis]) or (
            factors.min() < 0 and stored.min() < -top_level(levels.bits)
        ):
            return None
        name, is_flipped = self.weight, not (self.is_conv or self.inputs_first)
        dequantiser = e.value(operand := only(self.op.inputs, _slots(self.op)[1])).producer
        if dequantiser and (is_flipped or factors.min() < 0):
            stored = stored * np.sign(Levels("", factors, axis).spread(stored.ndim)).astype(stored.dtype)
            reader = dequantiser if e.sole_use(operand) else self.op
            name = store_levels(e, name, stored.T if is_flipped else stored, reader, levels.bits)
        weight = dequantise(e, name, levels.steps * np.abs(factors), axis=axis + is_flipped, bits=levels.bits)
        if levels.axis < 0 and (folded := e.value(weight).producer):
            folded.notes[ONE_STEP] = "abs_max"
        return self._again(source, weight, bias)

    def _again(self, source: str, weight_name: str, bias: Array) -> str:
        bias_name = only(self.op.inputs, "Bias")
        if bias_name or bias.any():
            bias_name = self._in_place_of(bias_name, bias, f"{self.weight}.bias")
        if not self.is_conv:
            return self.e.add("fc", source, weight_name, bias_name or None, in_num_col_dims=self.rank - 1)
        conv = self.e.again(self.op, Input=source, Filter=weight_name, Bias=bias_name or None)
        conv.notes.pop(f"{self.weight}_quant_scale", None)
        return only(conv.outputs, "Output")

    def _in_place_of(self, name: str, array: Array, stem: str) -> str:
        """A new weight takes the name of the old one if nothing else needs that."""
        if not name or self.e.sole_use(name) is not self.op:
            return self.e.const(array, stem=stem)
        self.e.define(name, np.ascontiguousarray(array))
        return name

    def _grouped(self) -> Array:
        """The weight as [group, first, second, kernel]."""
        stored = np.asarray(self.e.constant(self.weight))
        return stored.reshape(self.groups, stored.shape[0] // self.groups, stored.shape[1], -1)

    def _along(self, values: Any, of_input: bool) -> Array:
        """Values for the input or output channels, to broadcast over the grouped weight."""
        if (array := np.asarray(values)).size == 1:
            return array.reshape(1, 1, 1, 1)
        return array.reshape((self.groups, -1, 1, 1) if of_input == self.inputs_first else (self.groups, 1, -1, 1))

    def _scaled_weight(self, before: Affine, after: Affine, is_shared: bool) -> Array | None:
        """None, with the weight as it was, unless all of the result is finite."""
        scale = (self.alpha * self._along(before.factor, True) * self._along(after.factor, False)).astype(self.dtype)
        grouped, entry = self._grouped(), self.e.graph.weights[self.weight]
        is_spare = self.e.overwrites and isinstance(entry, SpareEntry) and not is_shared
        if is_spare and np.isfinite(np.maximum(grouped.max(), -grouped.min()) * np.abs(scale).max()):
            grouped *= scale  # new pages would cost more than the product
            return grouped.reshape(entry.shape)
        scaled = _core.empty(entry.shape, self.dtype)  # in huge pages
        np.multiply(grouped, scale, out=scaled.reshape(grouped.shape))
        return None if _core.count_nonfinite(scaled, entry.code) else scaled

    def _shifted_bias(self, before: Affine, after: Affine) -> Array:
        bias = self.e.constant(only(self.op.inputs, "Bias"))
        total = np.zeros(self.channels[1]) if bias is None else bias.ravel().astype(np.float64)
        if np.count_nonzero(before.shift):
            shifts = np.full(self.channels[0], before.shift, np.float64).reshape(self.groups, -1)
            sums = np.einsum("giok,gi->go" if self.inputs_first else "goik,gi->go", self._grouped(), shifts)
            total += self.alpha * sums.ravel()
        return np.asarray(total * after.factor + after.shift, self.dtype)


def products_of_unsure_rank(graph: Graph) -> Iterator[Op]:
    """A squeeze skips an axis whose size is not 1, so the rank after it depends on the sizes that a run brings."""
    unsure: set[str] = set()
    for op in graph.main.ops:
        follows = bool(unsure) and not unsure.isdisjoint(op.needs())
        if follows and op.type in (*_PRODUCTS, "fc"):
            yield op
        squeezes = op.type == "squeeze2" or any(each.type == "squeeze2" for block in op.blocks for each in block.walk())
        if squeezes or (follows and op.type not in _OF_FIXED_RANK):
            unsure.update(op.writes())


def rank_of(e: Editor, name: str) -> int | None:
    """As inference has it. A declaration alone is not trusted."""
    shape = e.inference.type_of(name, functools.partial(_stated_rank, e.graph)).shape
    return None if shape is None else len(shape)


def _stated_rank(graph: Graph, op: Op) -> int | None:
    """That of its result, if the operand has no bearing on it. This saves lowering most of a network twice."""
    if op.obstacle or op.type not in _OF_FIXED_RANK:
        return None
    if weight := graph.weights.get(only(op.inputs, "Filter")):
        return len(weight.shape)
    if op.type == "reshape2" and "ShapeTensor" in op.inputs:
        return count if (count := len(op.inputs["ShapeTensor"])) > 1 else None
    listed = op.attrs.get("shape", op.attrs.get("axis"))
    return len(listed) if listed and len(op.reads()) == 1 else None


def _slots(op: Op) -> tuple[str, str]:
    return ("X", "Y") if op.type in _PRODUCTS else ("Input", "W" if op.type == "fc" else "Filter")


def layer_of(e: Editor, op: Op) -> Layer | None:
    slots = _slots(op)
    source, weight = (only(op.inputs, slot) for slot in slots)
    if levels := levels_of(e, weight):
        weight = levels.name
    entry = e.graph.weights[weight] if e.is_weight(weight) else None
    if not (entry and (levels or entry.code in _FLOATS) and entry.size and is_plain(e, op, *slots, "Bias")):
        return None
    layer = (_convolution if "Filter" in slots else _product)(e, op, source, weight)
    if layer:
        layer.levels = levels
    return layer if layer and layer.result and _has_plain_bias(layer) else None


def _convolution(e: Editor, op: Op, source: str, weight: str) -> Layer | None:
    shape, groups = e.graph.weights[weight].shape, op.attrs["groups"]
    if len(shape) < 4 or groups < 1 or shape[0] % groups:
        return None
    axis = len(shape) - 1 if op.attrs["data_format"].endswith("C") else 1
    return Layer(e, op, source, weight, len(shape), axis, groups, op.type in TRANSPOSED_CONVS)


def _product(e: Editor, op: Op, source: str, weight: str) -> Layer | None:
    attrs = op.attrs
    kept = attrs.get("x_num_col_dims") or attrs.get("in_num_col_dims") or (rank_of(e, source) or 0) - 1
    is_matrix = len(e.graph.weights[weight].shape) == 2 and attrs.get("y_num_col_dims", 1) == 1
    if not is_matrix or kept < 1 or attrs.get("transpose_X") or attrs.get("trans_x"):
        return None
    is_flipped = attrs.get("transpose_Y") or attrs.get("trans_y")
    return Layer(e, op, source, weight, kept + 1, kept, 1, not is_flipped, attrs.get("alpha", 1.0))


def _has_plain_bias(layer: Layer) -> bool:
    name = only(layer.op.inputs, "Bias")
    bias = layer.e.graph.weights[name] if name and layer.e.is_weight(name) else None
    return not name or bool(bias and bias.size == layer.channels[1] and bias.code.dtype == layer.dtype)
