"""Products with a large constant matrix."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.value import FLOAT32, Node, Value
from ..._tensor.entry import ArrayEntry
from ..._tensor.merged import concatenated
from .matching import Tuner, either_order

_MIN_WEIGHT = 1 << 16  # elements; a small weight is quick to pack
_MIN_WIDENING = 16


def bias_as_weight(m: Tuner, node: Node) -> Value | None:
    """A classifier's bias becomes the weight of a further input of ones, which saves a pass over its wide result.

    The Pad also keeps ONNX Runtime from merging a Transpose into the product, which then packs the weight in every run.
    """
    for product, bias in either_order(node):
        x, weight = matmul.inputs if (matmul := m.sole_maker(product, "MatMul")) else (None, None)
        if not x or not x.shape or x.dtype != FLOAT32 or not weight or not weight.entry or weight.rank != 2:
            continue
        inputs, outputs = weight.entry.shape
        is_worth_it = outputs >= _MIN_WIDENING * inputs or m.sole_maker(x, "Transpose")
        if is_worth_it and weight.entry.size >= _MIN_WEIGHT and bias.entry and bias.shape == (outputs,):
            longer = m.g.weight(weight.name, concatenated([weight.entry, ArrayEntry(np.asarray(bias.const)[None])], 0))
            return m.g.MatMul(m.g.Pad(x, [0] * (2 * x.rank - 1) + [1], np.float32(1)), longer)
    return None
