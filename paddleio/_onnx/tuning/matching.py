"""Looking back from a node at those that made its operands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._dtypes import Array
from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT32, Dims, Node, Operand, Value

BLOCK = 16  # channels that CPU runtimes keep together, at most
NEAREST = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
_MAX_WEIGHT = 1 << 22  # elements of a weight that is worth rearranging


def blocked(channels: int) -> int:
    return -(-channels // BLOCK) * BLOCK


def is_image(value: Value | None) -> bool:
    """Whether it is float32 NCHW with a known number of channels."""
    if value is None or value.shape is None or value.sequence or value.entry:
        return False
    return value.dtype == FLOAT32 and len(value.shape) == 4 and bool(value.shape[1])


class Conv(NamedTuple):
    """A float32 Conv or ConvTranspose on images, with constant weights, one group and no dilation."""

    x: Value
    weight: Array
    bias: Array
    strides: list[int]
    pads: list[int]

    @property
    def is_pointwise(self) -> bool:
        return self.weight.shape[2:] == (1, 1) and self.strides == [1, 1] and not any(self.pads)


def _is_ordinary(node: Node) -> bool:
    get = node.attrs.get
    is_dense = get("group", 1) == 1 and set(get("dilations", [1])) == {1}
    return is_dense and not any(get("output_padding", ())) and not get("auto_pad")


def conv_of(node: Node | None, op_type: str = "Conv") -> Conv | None:
    if node is None or node.type != op_type or not (x := node.inputs[0]) or not is_image(x) or not _is_ordinary(node):
        return None
    get, operands = node.attrs.get, [value for value in node.inputs[1:] if value]
    if not all(value.entry and 0 < value.entry.size <= _MAX_WEIGHT for value in operands) or operands[0].rank != 4:
        return None
    weight, *bias = (np.asarray(value.const) for value in operands)
    inputs, outputs = weight.shape[:2] if op_type == "ConvTranspose" else weight.shape[1::-1]
    if inputs != x.dims[1] or (bias and bias[0].shape != (outputs,)):
        return None
    strides, pads = list(get("strides", [1, 1])), list(get("pads", [0] * 4))
    return Conv(x, weight, bias[0] if bias else np.zeros(outputs, FLOAT32), strides, pads)


class Tuner(Rewriter):
    def __init__(self, g: TensorOps) -> None:
        super().__init__(g)
        self.widened: dict[str, tuple[Value, Value]] = {}  # a narrow image, and a matrix [batch, wide, narrow]

    def sole_maker(self, value: Value | None, *types: str) -> Node | None:
        return self.maker(value, *types, alone=True)

    def own(self, op_type: str, inputs: Sequence[Operand | None], shape: Dims, **attrs: Any) -> Value:
        """The float32 result of one of ONNX Runtime's own operators, called "domain:type"."""
        operands = [None if each is None else self.g.const(each) for each in inputs]
        return self.g.unfolded(op_type, *operands, like=Value("", FLOAT32, shape), **attrs)

    def conv(self, x: Value, weight: Any, bias: Any = None, **attrs: Any) -> Value:
        operands = [np.ascontiguousarray(array, FLOAT32) for array in (weight, bias) if array is not None]
        return self.g.Conv(x, *operands, **attrs)


def number_in(value: Value | None) -> float | None:
    """A constant of one element, which leaves an image's shape as it is."""
    is_number = value and value.entry and value.size == 1 and value.rank <= 4
    return np.asarray(value.const).item() if value and is_number else None


def either_order(node: Node) -> Iterator[tuple[Value, Value]]:
    a, b = node.inputs
    if a and b:
        yield from ((a, b), (b, a))
