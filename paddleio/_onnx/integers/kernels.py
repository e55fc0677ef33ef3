"""ONNX Runtime's integer kernels for the layers that have one. The others stay float, with constant weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT32, Node, Value
from .codes import Codes, Weight, clip_of, codes_of, is_depthwise, number, weight_of
from .layout import channels_first, channels_last, keep_channels_last

_UINT8 = np.dtype(np.uint8)
_FEWEST_CHANNELS = 4  # on the three of a picture, the float kernel is faster


class _Chooser(Rewriter):
    def __init__(self, g: TensorOps, saturating: bool) -> None:
        super().__init__(g)
        self.saturating = saturating

    def operands(self, weight: Weight, x: Codes, node: Node) -> tuple[Any, Any, Any]:
        """The levels, steps and zero point of a weight, unsigned where the fast kernel could saturate."""
        if self.saturating and not is_depthwise(weight, node) and weight.saturates(x.high):
            return weight.unsigned(), weight.steps, np.uint8(128)
        return weight.levels, weight.steps, np.int8(0)

    def kernel(self, op_type: str, like: Value, dtype: Any, *operands: Any, **attrs: Any) -> Value:
        """The node keeps the types that are given to its result, which no rule can tell."""
        y = self.g.node(f"com.microsoft:{op_type}", *operands, **attrs)[0]
        y.dtype, y.shape = dtype, like.shape
        return y


def _last(like: Value) -> Value:
    return like.typed([like.dims[axis] for axis in (0, 2, 3, 1)])


def _convolved(r: _Chooser, conv: Node, step: Value, zero: Value) -> Value | None:
    x, weight = codes_of(r, conv.inputs[0]), weight_of(conv)
    if not x or not weight or conv.outputs[0].shape is None:
        return None
    if weight.levels.shape[1] < _FEWEST_CHANNELS and not is_depthwise(weight, conv):
        return None
    weight, bias = weight.with_bias([*conv.inputs, None][2], x)
    operands = channels_last(r, x.codes), x.step, x.zero, *r.operands(weight, x, conv), step, zero, bias
    y = r.kernel("QLinearConv", _last(conv.outputs[0]), _UINT8, *operands, channels_last=1, **conv.attrs)
    return channels_first(r, y)


def _added(r: _Chooser, add: Node, step: Value, zero: Value) -> Value | None:
    a, b = (codes_of(r, value) for value in add.inputs)
    return r.kernel("QLinearAdd", add.outputs[0], _UINT8, *a.operands, *b.operands, step, zero) if a and b else None


def _pooled(r: _Chooser, pool: Node, step: Value, zero: Value) -> Value | None:
    x, y = codes_of(r, pool.inputs[0]), pool.outputs[0]
    if not x or (x.step.items, x.zero.items) != (step.items, zero.items) or len(y.shape or ()) != 4:
        return None
    return channels_first(r, r.kernel("NhwcMaxPool", _last(y), _UINT8, channels_last(r, x.codes), **pool.attrs))


_GIVE_CODES = {"Conv": _convolved, "Add": _added, "MaxPool": _pooled}


def _quantiser(r: _Chooser, node: Node) -> Value:
    """It takes in a ReLU before it, and then the layer or the sum before that."""
    x, step, zero = filter(None, node.inputs)
    low, high = node.attrs["low"], node.attrs["high"]
    clip = r.maker(x, "Relu", "Clip", alone=True)
    if clip and (bounds := clip_of(clip)) and bounds[0] <= bounds[1]:
        low, high = np.clip(np.rint(np.divide(bounds, number(step))) + number(zero), low, high)
        x = clip.inputs[0] or x
    maker = r.maker(x, *_GIVE_CODES, alone=True)
    codes = maker and len(maker.outputs) == 1 and _GIVE_CODES[maker.type](r, maker, step, zero)
    codes = codes or r.g.QuantizeLinear(x, step, zero)
    if (low, high) == (0, 255):
        return codes
    return r.g.unfolded("Clip", codes, r.g.const(low, _UINT8), r.g.const(high, _UINT8), like=codes)


def _multiplied(r: _Chooser, x: Codes, weight: Weight, node: Node, bias: Value | None, like: Value) -> Value:
    levels, steps, zero = r.operands(weight, x, node)
    operands = x.codes, levels, x.step, steps, x.zero, zero, bias
    return r.kernel("MatMulIntegerToFloat", like, FLOAT32, *operands)


def _product(r: _Chooser, node: Node) -> Value | None:
    source, weight = node.inputs[0], weight_of(node)
    reshape = r.maker(source, "Reshape", "Flatten")
    x = codes_of(r, reshape.inputs[0] if reshape else source)
    if not x or not weight or not source or len(source.shape or ()) < 2:
        return None
    if reshape:
        x = x._replace(codes=r.g.node(reshape.type, x.codes, *reshape.inputs[1:], **reshape.attrs)[0])
    return _multiplied(r, x, weight, node, None, node.outputs[0])


def _pointwise(r: _Chooser, node: Node) -> Value | None:
    """With the channels last it is a product, and that has a kernel with a float result."""
    x, weight, attrs = codes_of(r, node.inputs[0]), weight_of(node), node.attrs
    if not x or not weight or weight.levels.shape[2:] != (1, 1) or node.outputs[0].shape is None:
        return None
    if attrs["group"] != 1 or any(attrs["pads"]) or set(attrs["strides"]) != {1}:
        return None
    matrix = Weight(np.ascontiguousarray(weight.levels[:, :, 0, 0].T), weight.steps, 1)
    x, as_product = x._replace(codes=channels_last(r, x.codes)), Node("MatMul", [], [], {})
    return channels_first(r, _multiplied(r, x, matrix, as_product, [*node.inputs, None][2], _last(node.outputs[0])))


def _rounded_early(r: _Chooser, node: Node) -> Value | None:
    """For a float convolution of enlarged images, which `tuning` makes cheap if it can see them."""
    g, x = r.g, codes_of(r, node.inputs[0])
    clip = x and r.maker(x.codes, "Clip", alone=True)
    quantiser = x and r.maker(clip.inputs[0] if clip else x.codes, "QuantizeLinear", alone=True)
    concat = quantiser and r.maker(quantiser.inputs[0], "Concat", alone=True)
    if not (x and quantiser and concat):
        return None

    def rounded(part: Value | None) -> Value:
        if (resize := r.maker(part, "Resize")) and resize.attrs.get("mode") == "nearest":
            return g.Resize(rounded(resize.inputs[0]), *resize.inputs[1:], **resize.attrs)
        codes = g.QuantizeLinear(part, *quantiser.inputs[1:])
        codes = g.unfolded("Clip", codes, *filter(None, clip.inputs[1:]), like=codes) if clip else codes
        return g.DequantizeLinear(codes, x.step, x.zero)

    return g.Conv(g.Concat(*map(rounded, concat.inputs), **concat.attrs), *node.inputs[1:], **node.attrs)


def _biased(r: _Chooser, node: Node) -> Value | None:
    y, bias = node.inputs
    product = r.maker(y, "com.microsoft:MatMulIntegerToFloat", alone=True)
    if not (y and product and bias and bias.entry and len(product.inputs) < 7 and bias.shape == y.dims[-1:]):
        return None
    return r.kernel("MatMulIntegerToFloat", y, FLOAT32, *product.inputs, bias)


def use_integer_kernels(g: TensorOps, *, saturating: bool) -> None:
    """`saturating` says whether the runtime's products of uint8 and int8 can."""
    later = ("Conv", _pointwise), ("Conv", _rounded_early), ("MatMul", _product), ("Add", _biased)
    for rules in ([("QuantizeLinear", _quantiser)], later):
        drop_unused(g.main)
        _Chooser(g, saturating).rewrite(rules, main_only=True)
    for node in g.main.nodes:
        if node.type == "DequantizeLinear":
            node.attrs.clear()
    keep_channels_last(g)
