"""Which weights fine-tuning may change."""

from __future__ import annotations

import re
from collections.abc import Collection

from ...._dtypes import FLOATS
from ...._ir.graph import Graph, Op
from ...._ir.names import only

# What Paddle calls the buffers and plain tensors of a layer, and the state of its optimisers and observers.
_NAMES_OF_CONSTANTS = re.compile(r"generated_tensor_\d|eager_tmp_\d|_generated_var_\d|^constant_\d|^(tmp|assign)_\d")
_STATISTICS = {"batch_norm": ("Mean", "Variance"), "sync_batch_norm": ("Mean", "Variance"), "spectral_norm": ("U", "V")}
_LAYER_SLOTS = ("Filter", "W", "Bias", "Scale", "Alpha", "WeightList")
_PRODUCTS = ("conv", "depthwise_conv", "matmul", "mul", "fc")


def trainable_weights(source: Graph, graph: Graph, stored: Collection[str], frozen: Collection[str]) -> set[str]:
    """Of those that the optimiser made, only a layer's count: the others are constants that it worked out."""
    ops = [*source.main.walk(), *graph.main.walk()]  # the normal form has dropped some, and unpacked others
    products = {name for op in ops if op.type.startswith(_PRODUCTS) for name in op.writes()}
    learnt = {name for op in ops for name in _parameters(op, products) if name not in stored}
    learnt.update(name for name in stored if not _NAMES_OF_CONSTANTS.search(name))
    learnt.difference_update(frozen, *map(_statistics, ops))
    return {name for name, entry in (source.weights | graph.weights).items() if name in learnt and entry.code in FLOATS}


def _parameters(op: Op, products: Collection[str]) -> list[str]:
    is_bias = op.type == "elementwise_add" and only(op.inputs, "X") in products
    slots = ("Y",) if is_bias or op.type in ("matmul", "matmul_v2", "mul") else _LAYER_SLOTS
    return [name for slot in slots for name in op.inputs.get(slot, ())]


def _statistics(op: Op) -> list[str]:
    if "quantize" in op.type or op.type == "moving_average_abs_max_scale":
        slots = [slot for slot in {**op.inputs, **op.outputs} if slot != "X"]
    else:
        slots = list(_STATISTICS.get(op.type, ()))
    return [name for slot in slots for name in (op.outputs | op.inputs).get(slot, ())]
