"""QuantizeLinear and DequantizeLinear for a file, where ONNX Runtime and OpenVINO make integer kernels of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._dtypes import VarType
from ..._errors import UnsupportedError
from ..._ir.levels import SIGNED
from ..._ir.lowering.builder import Builder
from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rewriter, bodies
from ..._ir.primitives.value import FLOAT32, INT32, Node, Value
from ..._tensor.scaled import ScaledEntry
from .codes import Codes, Weight, clip_of, codes_of, is_depthwise, number, weight_of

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
    zeros = np.full(len(steps), 128 * (stored.dtype == np.uint8), stored.dtype)
    if len(set(steps.tolist())) == 1:
        return g.DequantizeLinear(stored, steps[0], zeros[0])
    return g.DequantizeLinear(stored, steps, zeros, axis=axis)


def _cast_on_loading(g: Builder, levels: Value, dtype: Any) -> Value:
    result = g.unfolded("Cast", levels, like=levels.typed(levels.shape, dtype))
    g.main.nodes[-1].attrs["to"] = dtype
    return result


def _multiplied_out(g: Builder, levels: Value, steps: Value) -> Value:
    """OpenVINO would round the other operand of a matrix that is cast straight from 8 bits."""
    wide = _cast_on_loading(g, levels, INT32) if levels.rank == 2 else levels
    return g.Mul(_cast_on_loading(g, wide, FLOAT32), steps)


def _as_plain_floats(g: Builder, x: Value | None) -> Value:
    """The same values, which no runtime traces to their quantiser. OpenCV 4 would get a Cast of the codes wrong."""
    return g.Mul(g.Add(x, x), 0.5)


class _Placer(Rewriter):
    g: Builder

    def __init__(self, g: Builder) -> None:
        super().__init__(g)
        self.room = _MOST_DOUBLED * sum(entry.nbytes for entry in g.graph.weights.values())
        self.quantised = {x.name for node in g.main.nodes if node.type == "QuantizeLinear" and (x := node.inputs[0])}
        self.requantised = set(self.quantised)  # with the values that lead to those
        for node in reversed(g.main.nodes):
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
        codes = g.QuantizeLinear(g.Concat(source, source, axis=along), x.step, x.zero)
        return g.DequantizeLinear(codes, x.step, x.zero)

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
    if node.type != "MatMul" and node.outputs[0].name not in r.requantised:
        return None
    x, weight = r.source(source), None if node.type == "ConvTranspose" else weight_of(node)
    if not x or not weight or (g.opset < _PER_CHANNEL_OPSET and len(set(weight.steps.tolist())) > 1):
        if not (stored and stored.entry and codes_of(r, source)):
            return None
        # Behind a DequantizeLinear, ONNX Runtime would round the float weight itself.
        return g.node(node.type, _as_plain_floats(g, source), stored, *bias, **node.attrs)[0]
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
    if after_layer and clip and clip_of(clip) and high - offset == 127:  # this rounding is the one that follows
        signed = g.DequantizeLinear(g.QuantizeLinear(clip.inputs[0], step, np.uint8(128)), step, np.uint8(128))
        x = g.node(clip.type, signed, *clip.inputs[1:])[0]
    elif high < 255 or (low and not after_layer):
        x = g.Clip(x, (low - offset) * unit, (high - offset) * unit)
    elif not clip and (before := r.source(x)) and (number(before.step), number(before.zero)) != (unit, offset):
        x = _as_plain_floats(g, x)  # or ONNX Runtime makes one rounding of the two, with a step of its own
    return g.QuantizeLinear(x, step, zero)


def _hidden_from_mnn(r: Rewriter, node: Node) -> Value | None:
    """MNN takes any codes of four axes whose sizes it knows for a convolution's weight, and transposes them."""
    g, quantiser = r.g, r.maker(node.inputs[0], "QuantizeLinear", alone=True)
    x = quantiser and quantiser.inputs[0]
    if not quantiser or not x or len(x.shape or ()) != 4 or None in x.dims[1:]:
        return None
    codes = g.QuantizeLinear(g.unsqueeze(x, 0), *quantiser.inputs[1:])
    return g.squeeze(g.DequantizeLinear(codes, *node.inputs[1:]), 0)


def _hidden_from_opencv(r: _Placer, node: Node) -> list[Value] | None:
    """OpenCV 5 takes a MaxPool for an integer one if first operands lead back to any QuantizeLinear."""
    if not r.quantised or node.outputs[0].name in r.quantised or not (x := node.inputs[0]):
        return None
    return r.g.node("MaxPool", r.g.Mul(1, x), results=len(node.outputs), **node.attrs)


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
    _Placer(g).rewrite(
        [("Conv ConvTranspose MatMul", _layer), ("Gather", _rows), ("QuantizeLinear", _quantiser)], main_only=True
    )
    drop_unused(g.main)
    _restore_weights(g)
    # Hiding costs other runtimes their fusions, and a model that was calibrated, with unsigned levels, is for speed.
    if all(op.attrs.get("lowest", SIGNED) == SIGNED for op in g.graph.main.ops):
        Rewriter(g).rewrite([("DequantizeLinear", _hidden_from_mnn)], main_only=True)
    drop_unused(g.main)
    _Placer(g).rewrite([("MaxPool", _hidden_from_opencv)], main_only=True)
