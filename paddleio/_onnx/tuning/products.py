"""Products with a large constant matrix."""

from __future__ import annotations

from ..._ir.primitives.value import FLOAT32, Node, Value
from .matching import Tuner, either_order

_MIN_WEIGHT = 1 << 16  # elements; a small weight is quick to pack


def classifier_as_gemm(m: Tuner, node: Node) -> Value | None:
    """ONNX Runtime merges a Transpose into the MatMul after it, and then packs the weight anew in every run."""
    g = m.g
    for product, bias in either_order(node):
        if not (matmul := m.sole_maker(product, "MatMul")):
            continue
        x, weight = matmul.inputs
        if not x or not weight or not weight.entry or x.dtype != FLOAT32 or not m.sole_maker(x, "Transpose"):
            continue
        if weight.rank == 2 and weight.entry.size >= _MIN_WEIGHT and bias.shape == weight.dims[1:] and x.shape:
            y = g.Gemm(g.Flatten(x, axis=-1), weight, bias)
            return g.reshape(y, [g.shape(x, 0, -1), weight.static(1)], allowzero=True)
    return None
