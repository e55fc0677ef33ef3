"""What keeps the quantisers of a file from the faults of MNN, OpenVINO and OpenCV."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import Node, Value
from .codes import number


def as_plain_floats(g: TensorOps, x: Value | None) -> Value:
    """The same values, which no runtime traces to their quantiser. OpenCV 4 would get a Cast of the codes wrong."""
    return g.Mul(g.Add(x, x), 0.5)


def quantised_values(g: TensorOps) -> set[str]:
    return {x.name for node in g.main.nodes if node.type == "QuantizeLinear" and (x := node.inputs[0])}


def rounded_in_parts(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO crashes on two roundings in a row after a Concat, unless a Clip comes first."""
    g, (x, step, zero) = r.g, filter(None, node.inputs)
    relu = None if number(zero) else r.maker(x, "Relu")  # which the lowest code stands in for
    concat = r.maker(relu.inputs[0] if relu else x, "Concat")
    if not concat or (node.attrs["low"], node.attrs["high"]) != (0, 255):
        return None
    if any(part and part.entry for part in concat.inputs):
        return g.QuantizeLinear(as_plain_floats(g, x), step, zero, **node.attrs)
    return g.Concat(*(g.QuantizeLinear(part, step, zero, **node.attrs) for part in concat.inputs), **concat.attrs)


class _Shielder(Rewriter):
    def __init__(self, g: TensorOps) -> None:
        super().__init__(g)
        self.quantised = quantised_values(g)
        self.has_fixed_input = any(x.shape is None or None not in x.shape[1:] for x in g.main.inputs)


def _kept_by_mnn(r: _Shielder, node: Node) -> Value | None:
    """ONNX Runtime and OpenVINO remove all that is added here before they fuse.

    MNN drops a QuantizeLinear that a DequantizeLinear reads directly. Codes whose sizes it knows, for a batch of one,
    it takes for a weight: for signed ones unless they are cast, and with two axes to swap, which twice does no harm.
    """
    g, (codes, *scale) = r.g, filter(None, node.inputs)
    if not (maker := r.maker(codes, "QuantizeLinear", "Concat")):
        return None
    if maker.type == "QuantizeLinear" and codes.shape:
        codes = g.unfolded("Expand", codes, g.ints([1]), like=codes)
    if r.has_fixed_input:
        codes = g.QuantizeLinear(g.DequantizeLinear(codes, *scale), *scale)
        codes = g.unfolded("Cast", codes, like=codes, to=codes.dtype)
    return g.DequantizeLinear(codes, *scale)


def _hidden_from_opencv(r: _Shielder, node: Node) -> list[Value] | None:
    """OpenCV 5 takes a MaxPool for an integer one if first operands lead back to any QuantizeLinear."""
    if not r.quantised or node.outputs[0].name in r.quantised or not (x := node.inputs[0]):
        return None
    return r.g.node("MaxPool", r.g.Mul(1, x), results=len(node.outputs), **node.attrs)


def _biased_for_openvino(r: _Shielder, node: Node) -> Value | None:
    """At a free size, it misplaces the scale of an integer convolution that has no bias and several readers."""
    (x, weight, *bias), y = node.inputs, node.outputs[0]
    has_bias = any(each and (each.const is None or np.any(each.const)) for each in bias)
    if (
        has_bias
        or y.shape is None
        or not r.maker(x, "DequantizeLinear")
        or (y.name in r.quantised and r.uses[y.name] == 1)
    ):
        return None
    return r.g.Conv(x, weight, np.full(filters, 1e-20, np.float32), **node.attrs) if (filters := y.dims[1]) else None


def shield(g: TensorOps) -> None:
    rules = ("DequantizeLinear", _kept_by_mnn), ("MaxPool", _hidden_from_opencv), ("Conv", _biased_for_openvino)
    _Shielder(g).rewrite(rules, main_only=True)
    drop_unused(g.main)
