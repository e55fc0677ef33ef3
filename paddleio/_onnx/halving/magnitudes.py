"""Estimating from the weights alone how large each value is, for inputs of about 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._dtypes import Array
from ..._ir.primitives.value import Body, Node, Value

PRODUCTS = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")
RECURRENT = ("GRU", "LSTM", "RNN")
GATES = ("Erf", "HardSigmoid", "Sigmoid", "Softmax", "Tanh")
MOVES = """AveragePool Concat DepthToSpace Expand Flatten Gather GlobalAveragePool GlobalMaxPool Identity MaxPool Pad
Reshape Resize Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze""".split()
_NO_LARGER = {
    *MOVES,
    *"""Abs Ceil Celu Compress Elu Floor GatherElements GatherND LogSoftmax LRN Max MaxRoiPool Min Neg ReduceMax
    ReduceMean ReduceMin Round ScatterElements ScatterND Selu Softplus TopK Trilu Where""".split(),
}
_TAIL = 16  # the largest value of a channel, over its typical one
_RECTIFIED = 0.6  # what a rectifier leaves of a typical value
_LONG = 1024  # an axis of unknown size
_LONGEST_NORM = 10  # nodes
_LARGEST, _SMALLEST = 2.0**15, 2.0**-10  # float16 ends at 2^16, and loses bits below 2^-14


class Magnitude(NamedTuple):
    typical: float
    peak: float


_ORDINARY, _BOUNDED, _UNKNOWN = Magnitude(1, _TAIL), Magnitude(0.5, 1), Magnitude(math.inf, math.inf)


def rounding_error(constant: Value) -> float:
    """What float16 does to it, relative to its size."""
    assert constant.entry
    error = total = 0.0
    with np.errstate(all="ignore"):
        for piece in constant.entry.pieces(constant.name):
            error += float(np.square(piece.astype(np.float16) - piece, dtype=np.float64).sum())
            total += float(np.square(piece, dtype=np.float64).sum())
    return math.sqrt(error / total) if 0 < error < math.inf else math.inf if error else 0


def _of_array(array: Array) -> Magnitude:
    sizes = np.abs(array.astype(np.float32, copy=False))
    return Magnitude(float(sizes.mean()), float(sizes.max())) if array.size else Magnitude(0, 0)


def _sum(parts: list[Magnitude]) -> Magnitude:
    return Magnitude(math.hypot(*(part.typical for part in parts)), math.hypot(*(part.peak for part in parts)))


def _rows(node: Node, at: int, weight: Array) -> Array:
    """The weight with one row for each channel of the result."""
    if node.type == "ConvTranspose" or (at == 1 and node.type != "Conv" and not node.attrs.get("transB")):
        weight = np.moveaxis(np.atleast_2d(weight.T).T, 1 if node.type == "ConvTranspose" else -1, 0)
    return weight.reshape(max(weight.shape[:1], default=1) or 1, -1)


class Magnitudes:
    """Of the values of a main graph. That of an operator with no rule is unknown, until something bounds it."""

    def __init__(self, main: Body, constant: Callable[[Value], Value | None]) -> None:
        self._constant = constant
        self._found = dict.fromkeys((value.name for value in main.inputs), _ORDINARY)
        self._makers = {value.name: node for node in main.nodes for value in node.outputs}
        with np.errstate(all="ignore"):
            for node in main.nodes:
                if node.outputs[0].dtype.kind == "f":
                    self._found.update(dict.fromkeys((y.name for y in node.outputs), self._of_result(node)))

    def fits(self, value: Value) -> bool:
        typical, peak = self._of(value)
        return typical >= _SMALLEST and peak <= _LARGEST

    def magnifies(self, node: Node) -> bool:
        """Whether it multiplies some channel by so much that what underflowed before it would show."""
        data = [x for x in node.inputs if x and x.dtype.kind == "f"]
        with np.errstate(all="ignore"):
            if node.type == "BatchNormalization" and (variance := data[4].const) is not None:
                factor = self._of(data[1]).peak / np.sqrt(variance + node.attrs.get("epsilon", 1e-5)).min()
            elif node.type == "Div" and data and (divisor := data[1].const) is not None:
                factor = _of_array(1 / divisor).peak
            else:
                factors = (self._constant(x) for x in data[:2] if node.type in ("Mul", *PRODUCTS))
                factor = max((self._of(x).peak for x in factors if x), default=0)
        return bool(factor > 1 / _SMALLEST)

    def _of(self, x: Value) -> Magnitude:
        if x.name not in self._found and (array := x.const) is not None:
            self._found[x.name] = _of_array(array)
        return self._found.get(x.name, _UNKNOWN)

    def _of_result(self, node: Node) -> Magnitude:
        data = [x for x in node.inputs[: 1 if node.type == "Resize" else None] if x and x.dtype.kind == "f"]
        if node.type in (*GATES, *RECURRENT, "Cos", "Sign", "Sin", "Softsign"):
            return _BOUNDED
        if node.type == "Cast":
            return self._of_cast(node)
        if not data:
            return _UNKNOWN
        if node.type in PRODUCTS:
            return self._of_product(node, data)
        return self._of_arithmetic(node, data) or self._of_layer(node, data)

    def _of_arithmetic(self, node: Node, data: list[Value]) -> Magnitude | None:
        parts = list(map(self._of, data))
        first = parts[0]
        match node.type:
            case "Add" | "Sub" | "Sum":
                return _sum(parts)
            case "Mul" | "Div" if self._is_normalisation(node, *data):
                return _ORDINARY
            case "Mul":
                return Magnitude(first.typical * parts[1].typical, first.peak * parts[1].peak)
            case "Div" if (divisor := data[1].const) is not None:
                inverse = _of_array(1 / divisor)
                return Magnitude(first.typical * inverse.typical, first.peak * inverse.peak)
            case "Pow" if (exponent := data[-1].const) is not None and exponent.size == 1 and exponent > 0:
                return Magnitude(*np.power(np.array(first), exponent.item()).tolist())
        return None

    def _of_layer(self, node: Node, data: list[Value]) -> Magnitude:
        parts = list(map(self._of, data))
        first = parts[0]
        match node.type:
            case "Clip" if len(parts) == 3:
                bound = max(parts[1].peak, parts[2].peak)
                return Magnitude(min(bound, first.typical), min(bound, first.peak))
            case "BatchNormalization" | "InstanceNormalization" | "LayerNormalization":
                return _sum([Magnitude(parts[1].typical, parts[1].peak * _TAIL), *parts[2:3]])
            case "Gelu" | "HardSwish" | "LeakyRelu" | "Mish" | "PRelu" | "Relu":
                return Magnitude(first.typical * _RECTIFIED, first.peak)
            case "GridSample" | "RoiAlign" | "Clip":
                return first
            case "ReduceSum":
                before, after = data[0].size, node.outputs[0].size
                count = before / after if before and after else _LONG
                return Magnitude(first.typical * math.sqrt(count), first.peak * count)
        if node.type in _NO_LARGER:
            return Magnitude(max(part.typical for part in parts), max(part.peak for part in parts))
        return _UNKNOWN

    def _of_cast(self, node: Node) -> Magnitude:
        """Wide integers are sizes, indices and coordinates."""
        (x,) = filter(None, node.inputs)
        if x.dtype.kind == "f" or x.entry:
            return self._of(x)
        return _BOUNDED if x.dtype.kind == "b" else Magnitude(128, 255) if x.dtype.itemsize == 1 else _UNKNOWN

    def _is_normalisation(self, node: Node, x: Value, factor: Value) -> bool:
        """Whether it divides a value by a root of that value's own squares."""
        types = [node.type]
        while factor.name != x.name and len(types) < _LONGEST_NORM and (maker := self._makers.get(factor.name)):
            types.append(maker.type)
            factor = next((each for each in maker.inputs if each and not each.entry), factor)
        divides = types.count("Div") + types.count("Reciprocal") == 1
        return factor.name == x.name and divides and ("Sqrt" in types or "ReduceL2" in types)

    def _of_product(self, node: Node, data: list[Value]) -> Magnitude:
        if len(data) < 2 or (node.type == "Einsum" and len(data) > 2):
            return _UNKNOWN
        at = 0 if self._constant(data[0]) else 1
        x, bias = self._of(data[1 - at]), list(map(self._of, data[2:]))
        if node.type != "Einsum" and (weight := data[at].const) is not None:
            rows = _rows(node, at, weight)
            gains = np.sqrt(np.einsum("ij,ij->i", rows, rows))
            typical, largest = float(np.median(gains)), float(gains.max())
        else:
            maker = self._makers.get(data[0].name)
            if maker and maker.type == "Softmax":  # a weighted mean
                return self._of(data[1])
            shape = data[1].shape or (None,)
            terms = math.prod(dim or _LONG for dim in (shape[1:] if node.type == "Conv" else shape[-2:][:1]))
            typical = self._of(data[at]).typical * math.sqrt(terms)
            largest = self._of(data[at]).typical * (typical and math.sqrt(terms) if self._constant(data[at]) else terms)
        return _sum([Magnitude(x.typical * typical, x.typical * largest * _TAIL), *bias])
