"""Integer kernels and weights in one form: float operators between `quantize_linear` and `dequantize_linear`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._dtypes import Array, VarType
from ..editor import Editor
from ..graph import Graph, Op
from ..levels import QUANTISED_LAYERS, dequantise
from ..names import only
from ..rewriting import Declined, Replacement, rewrite

_SCALES_OF_WEIGHT = "_quant_scale"  # follows the weight's name
_BITS = {VarType.INT8: 8, VarType.INT16: 16}


def settle_quantisation(e: Editor) -> None:
    # Paddle rounds a shared weight again for each later layer, which therefore gets the scale 1.
    ops = [op for op in e.graph.main.walk() if "quantize_weight_bits" in op.attrs]
    first_layers = {name: op for op in reversed(ops) for name in scaled_weights(e.graph, op).values()}
    if first_layers or any("enable_int8" in op.attrs for op in e.graph.main.walk()):
        rewrite(e, lambda e, op: _plain(e, op, first_layers))


def loosely_declared(graph: Graph) -> tuple[set[str], set[str]]:
    """Paddle's quantisers leave declarations alone: the weights that may be integers, and the scales of any shape."""
    integers, scales = set[str](), set[str]()
    for op in graph.main.walk():
        integers.update(name for name in op.reads() if name + _SCALES_OF_WEIGHT in op.attrs)
        if "quantize" in op.type:
            integers.update(op.inputs.get("X", ()) if "dequantize" in op.type else ())
            scales.update(name for slot, names in op.inputs.items() if slot != "X" for name in names)
    return integers, scales


def _plain(e: Editor, op: Op, first_layers: Mapping[str, Op]) -> Replacement | None:
    if op.attrs.get("enable_int8"):
        raise Declined("int8 arithmetic")
    return _with_float_weights(e, op, first_layers) if first_layers else None


def stated_steps(op: Op, name: str, old_name: str = "") -> Array:
    """The value of one level, for each channel or for all."""
    steps: Any = op.attrs.get(name, op.attrs.get(old_name))
    steps = steps if isinstance(steps, list) else [steps]
    if not steps or not all(isinstance(step, float) for step in steps):
        raise Declined(f"int8 arithmetic without {name}")
    return np.array(steps, np.float32)


def _dequantised(e: Editor, x: str, steps: Any, axis: int) -> str:
    entry = e.graph.weights.get(x)
    bits = _BITS.get(entry.code, 8) if entry else 8
    if len(set(steps.tolist())) == 1:
        return dequantise(e, x, steps[:1], bits=bits)
    if not entry or entry.shape[axis : axis + 1] != (len(steps),):
        raise Declined(f"{len(steps):,} scales for {x}")
    return dequantise(e, x, steps, axis=axis, bits=bits)


def scaled_weights(graph: Graph, op: Op) -> dict[str, str]:
    """By slot, the integer weights whose scales it has among its attributes. Only Paddle-Lite applies those."""
    stored = {slot: name for slot in op.inputs if (name := only(op.inputs, slot)) in graph.weights}
    integers = {slot: name for slot, name in stored.items() if graph.weights[name].code in _BITS}
    return {slot: name for slot, name in integers.items() if name + _SCALES_OF_WEIGHT in op.attrs}


def _with_float_weights(e: Editor, op: Op, first_layers: Mapping[str, Op]) -> Replacement | None:
    """Only the weights were quantised, to make the file smaller."""
    scaled = {slot: name for slot in op.inputs if (name := only(op.inputs, slot)) in first_layers}
    if not scaled or op.blocks:
        return None

    def restored(name: str) -> str:
        layer = first_layers[name]
        axis = QUANTISED_LAYERS[layer.type][3] if layer.type in QUANTISED_LAYERS else 1
        return _dequantised(e, name, stated_steps(layer, name + _SCALES_OF_WEIGHT), axis)

    floats = {slot: restored(name) for slot, name in scaled.items()}
    marks = ["quantize_weight_bits", "quantization_type", *(name + _SCALES_OF_WEIGHT for name in scaled.values())]
    return e.again(op, **floats, **dict.fromkeys(marks))
