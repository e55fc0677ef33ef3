"""QuantizeLinear and DequantizeLinear for a file, where ONNX Runtime and OpenVINO make integer kernels of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._dtypes import VarType
from ..._errors import UnsupportedError
from ..._ir.lowering.builder import Builder
from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rewriter, bodies
from ..._ir.primitives.value import FLOAT32, INT32, Node, Value
from ..._tensor.scaled import ScaledEntry
from .codes import Codes, Weight, clip_of, codes_of, is_depthwise, number, weight_of
from .shields import as_plain_floats, quantised_values, rounded_in_parts, shield

_PER_CHANNEL_OPSET = 13
_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_MOST_DOUBLED = 1 / 8  # of the weights
# ONNX Runtime moves quantisers across these.
_TRANSPARENT = frozenset("Clip Flatten MaxPool Relu Reshape Resize Slice Squeeze Transpose Unsqueeze".split())


def _is_scaled(value: Value | None) -> bool:
    return value is not None and isinstance(value.entry, ScaledEntry)


def _dequantised(g: Builder, levels: Any, steps: Any, axis: int) -> Value:
    """Unsigned levels have the zero point 128."""
    stored = levels if isinstance(levels, Value) else g.const(levels)
    zero = np.array(128 * (stored.dtype == np.uint8), stored.dtype)
    if len(set(steps.tolist())) == 1 and (stored.rank != 4 or zero):
        return g.DequantizeLinear(stored, steps[0], zero)
    if g.opset < _PER_CHANNEL_OPSET:  # MNN reads a step for each signed filter, however few there are
        return _dequantised(g, Weight(np.asarray(stored.const), steps, axis).unsigned(), steps, axis)
    steps = np.resize(steps, stored.dims[axis] or 1)
    return g.DequantizeLinear(stored, steps, np.full(len(steps), zero), axis=axis)


def _cast_on_loading(g: Builder, levels: Value, dtype: Any) -> Value:
    result = g.unfolded("Cast", levels, like=levels.typed(levels.shape, dtype))
    g.main.nodes[-1].attrs["to"] = dtype
    return result


def _multiplied_out(g: Builder, levels: Value, steps: Value) -> Value:
    """OpenVINO would round the other operand of a matrix that is cast straight from 8 bits."""
    wide = _cast_on_loading(g, levels, INT32) if levels.rank == 2 else levels
    return g.Mul(_cast_on_loading(g, wide, FLOAT32), steps)


class _Placer(Rewriter):
    g: Builder

    def __init__(self, g: Builder) -> None:
        super().__init__(g)
        self.room = _MOST_DOUBLED * sum(entry.nbytes for entry in g.graph.weights.values())
        self.requantised = quantised_values(g)  # with the values that lead to those
        self.summed = set[str]()  # the values that lead to a residual sum, with no layer between
        for node in reversed(g.main.nodes):
            operands = [x.name for x in node.inputs if x and not x.entry]
            is_sum = node.type == "Add" and len(operands) == 2
            if is_sum or (node.type not in _LAYERS and node.outputs[0].name in self.summed):
                self.summed.update(operands)
            if node.type in _TRANSPARENT and node.outputs[0].name in self.requantised and node.inputs[0]:
                self.requantised.add(node.inputs[0].name)

    def source(self, value: Value | None) -> Codes | None:
        """The codes of a layer's input, which ONNX Runtime also finds behind a change of shape."""
        while node := self.maker(value, *_TRANSPARENT):
            value = node.inputs[0]
        return codes_of(self, value)


def _unsaturated(r: _Placer, node: Node, x: Codes, weight: Weight) -> tuple[Value | None, Value]:
    """The operands of a layer, spelt so that no two products overflow 16 bits."""
    g, source, (levels, steps, axis) = r.g, node.inputs[0], weight
    if is_depthwise(weight, node) or not weight.saturates(x.high):
        return source, _dequantised(g, levels, steps, axis)

    def twice(along: int) -> Value:
        """The input, to meet half of each level."""
        codes = g.QuantizeLinear(source, x.step, x.zero)
        return g.DequantizeLinear(g.Concat(codes, codes, axis=along), x.step, x.zero)

    if axis:  # beside an unsigned matrix, OpenVINO would round the input anew
        whole = _cast_on_loading(g, g.const(levels), INT32)
        half = g.Div(whole, 2)
        return twice(-1), _dequantised(g, g.cast(g.Concat(half, g.Sub(whole, half), axis=0), levels.dtype), steps, 1)
    if levels.size <= r.room and node.attrs["group"] == 1:
        r.room -= levels.size
        return twice(1), _dequantised(g, np.concatenate([levels >> 1, levels - (levels >> 1)], 1), steps, 0)
    last = _dequantised(g, np.moveaxis(weight.unsigned(), 0, 3).copy(), steps, 3)  # where MNN takes the steps to be
    return source, g.Transpose(last, perm=[3, 0, 1, 2])


def _layer(r: _Placer, node: Node) -> Value | None:
    """One that ONNX Runtime has a kernel for: a product, or a convolution whose result is quantised."""
    g, (source, stored, *bias) = r.g, node.inputs
    if node.type != "MatMul" and _is_scaled(stored) and node.outputs[0].name not in r.requantised:
        return None
    x, weight = r.source(source), None if node.type == "ConvTranspose" else weight_of(node)
    if not x or not weight or (g.opset < _PER_CHANNEL_OPSET and len(set(weight.steps.tolist())) > 1):
        if not (x and stored and (stored.entry or node.type != "MatMul")):
            return None
        # Behind a DequantizeLinear, ONNX Runtime would round the float weight itself.
        return g.node(node.type, as_plain_floats(g, source), stored, *bias, **node.attrs)[0]
    if bias:  # it stays float, since ONNX Runtime may change the input's step before it rounds the bias
        weight, _ = weight.with_bias(bias[0], x)
    return g.node(node.type, *_unsaturated(r, node, x, weight), *bias, **node.attrs)[0]


def _rows(r: _Placer, node: Node) -> Value | None:
    """Of an embedding, only the rows that are looked up become floats."""
    g, (table, ids) = r.g, node.inputs
    if not table or not isinstance(entry := table.entry, ScaledEntry) or node.attrs.get("axis", 0) or table.rank != 2:
        return None
    rows = g.cast(g.Gather(g.weight(table.name, entry.stored), ids), FLOAT32)
    return g.Mul(rows, g.Gather(entry.steps[:, None], ids) if len(entry.steps) > 1 and not entry.axis else entry.steps)


def _quantiser(r: _Placer, node: Node) -> Value:
    """Codes that stop short of 0 or 255 need a Clip, which must not come between a layer and its QuantizeLinear."""
    g, (x, step, zero) = r.g, filter(None, node.inputs)
    unit, offset, low, high = number(step), number(zero), node.attrs["low"], node.attrs["high"]
    clip = r.maker(x, "Relu", "Clip", alone=True)
    after_layer = r.maker(clip.inputs[0] if clip else x, "Conv", "MatMul", alone=True)

    def signed(y: Value | None) -> Value:
        """The same rounding as the one that follows."""
        return g.DequantizeLinear(g.QuantizeLinear(y, step, np.uint8(128)), step, np.uint8(128))

    if after_layer and clip and (bounds := clip_of(clip)) and high - offset == 127:
        # ONNX Runtime 1.15 would drop a Relu or a wider Clip, and then make one finer rounding of the two.
        y, narrow = signed(clip.inputs[0]), np.clip(bounds, (low - offset) * unit, 127 * unit).tolist()
        x = g.LeakyRelu(y, alpha=0.0) if clip.type == "Relu" else g.Clip(y, *narrow)
    elif offset == 128 and node.outputs[0].name in r.summed and r.maker(x, "Conv", alone=True):
        x = g.LeakyRelu(signed(x), alpha=1.0)  # OpenVINO skips a convolution's first rounding if a sum follows
    elif high < 255 or (low and not after_layer):
        x = g.Clip(x, (low - offset) * unit, (high - offset) * unit)
    elif (before := r.source(x)) and (number(before.step), number(before.zero)) != (unit, offset):
        x = as_plain_floats(g, x)  # or ONNX Runtime makes one rounding of the two, with a step of its own
    return g.QuantizeLinear(x, step, zero)


def _restored(g: Builder, value: Value, *, at_once: bool) -> Value:
    """ONNX Runtime multiplies out a Cast and a Mul when it loads a file.

    It runs a DequantizeLinear each time, and before a MatMul takes it as leave to round the other operand too.
    """
    entry = value.entry
    assert isinstance(entry, ScaledEntry)
    levels = g.weight(value.name, entry.stored)
    if at_once or entry.stored.code is not VarType.INT8 or (g.opset < _PER_CHANNEL_OPSET and len(entry.steps) > 1):
        steps = entry.steps.reshape([-1 if axis == entry.axis else 1 for axis in range(value.rank)])
        return _multiplied_out(g, levels, g.const(steps))
    return _dequantised(g, levels, entry.steps, entry.axis)


def _restore_weights(g: Builder) -> None:
    """Those that are left, ahead of all nodes."""
    nodes = [node for body in bodies(g.main) for node in body.nodes]
    quantised = {node.outputs[0].name for node in nodes if node.type == "DequantizeLinear"}
    later, g.main.nodes, restored = g.main.nodes, [], dict[str, Value]()
    for node in nodes:
        on_codes = node.type == "Conv" and (x := node.inputs[0]) and x.name in quantised and len(x.shape or ()) == 4
        for at, value in enumerate(node.inputs):
            if value and _is_scaled(value):
                if value.name not in restored:
                    restored[value.name] = _restored(g, value, at_once=not on_codes)
                node.inputs[at] = restored[value.name]
        if node.type == "DequantizeLinear":
            node.attrs.pop("high", None)
    g.main.nodes += later


def _check_opset(g: Builder) -> None:
    entries = [x.entry for node in g.main.nodes if node.type in _LAYERS for x in node.inputs if x]
    if g.opset < _PER_CHANNEL_OPSET and any(type(each) is ScaledEntry and len(each.steps) > 1 for each in entries):
        problem = (
            f"opset {g.opset} cannot express weights with a scale for each channel; give opset={_PER_CHANNEL_OPSET} or "
            "later, or optimize=False to simulate a quantised model in float32"
        )
        raise UnsupportedError(problem, g.graph.name)


def place_quantisers(g: Builder) -> None:
    drop_unused(g.main)
    _check_opset(g)
    while Rewriter(g).rewrite([("QuantizeLinear", rounded_in_parts)], main_only=True):
        drop_unused(g.main)
    _Placer(g).rewrite(
        [("Conv ConvTranspose MatMul", _layer), ("Gather", _rows), ("QuantizeLinear", _quantiser)], main_only=True
    )
    drop_unused(g.main)
    _restore_weights(g)
    shield(g)
