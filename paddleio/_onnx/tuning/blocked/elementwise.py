"""Activations, residuals, gates and joins on blocked images."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ...._ir.primitives.value import Body, Node, Value
from ..matching import either_order, number_in
from .layout import DOMAIN, Blocker, Twin
from .windows import scaled_channels

# They keep the filling of a last block finite. Those with parameters here can end a convolution.
ACTIVATIONS = "Relu Sigmoid Tanh LeakyRelu HardSigmoid Clip Erf Elu Softplus Abs Neg"
_PARAMETERS: dict[str, dict[str, float]] = {
    "Relu": {},
    "Sigmoid": {},
    "Tanh": {},
    "LeakyRelu": {"alpha": 0.01},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
}
_HARD_SWISH = [1 / 6, 0.5]
_is_close = functools.partial(math.isclose, rel_tol=1e-6)
_SUM = 3  # the operand of a blocked Conv that is added to its result


def _open_conv(m: Blocker, x: Value, uses: int = 1) -> Node | None:
    """The convolution that makes `x`, if it has no activation yet and nothing else needs its result."""
    twin = m.twin(x)
    conv = m.maker(twin.value, DOMAIN + "Conv") if twin and m.uses[x.name] <= uses else None
    return conv if conv and "activation" not in conv.attrs else None


def _activated(m: Blocker, x: Value, conv: Node, activation: str, parameters: list[Any]) -> Value:
    attrs = {"activation_params": list(map(float, parameters))} if parameters else {}
    y = m.add("Conv", conv.inputs, m.shape_for(x), **conv.attrs, activation=activation, **attrs)
    return m.plain(y, x, m.twins[x.name].sizes)


def _parameters(node: Node) -> list[Any] | None:
    if node.type == "Clip":
        bounds = [each.items for each in node.inputs[1:] if each and each.entry]
        return [bound for each in bounds for bound in each or ()] if len(bounds) == 2 else None
    defaults = _PARAMETERS.get(node.type)
    return None if defaults is None else [node.attrs.get(name, default) for name, default in defaults.items()]


def activation(m: Blocker, node: Node) -> Value | None:
    x, *bounds = node.inputs
    if not x or not (twin := m.twin(x)) or not all(each is None or each.entry for each in bounds):
        return None
    if (conv := _open_conv(m, x)) and (parameters := _parameters(node)) is not None:
        return _activated(m, x, conv, node.type, parameters)
    return m.plain(m.g.node(node.type, twin.value, *bounds, **node.attrs)[0], x, twin.sizes)


def hard_swish(m: Blocker, node: Node) -> Value | None:
    for x, share in either_order(node):
        conv, twin = _open_conv(m, x, uses=2), m.twin(share)
        sigmoid = twin and m.maker(twin.value, "HardSigmoid")
        if not conv or not sigmoid or not (source := sigmoid.inputs[0]) or source.name != conv.outputs[0].name:
            continue
        if all(map(_is_close, _parameters(sigmoid) or [0], _HARD_SWISH)) and m.uses[share.name] == 1:
            return _activated(m, x, conv, "HardSwish", _parameters(sigmoid) or [])
    return None


def residual(m: Blocker, node: Node) -> Value | None:
    for x, other in either_order(node):
        conv, twin = _open_conv(m, x), m.twin(other)
        if (
            conv
            and twin
            and len(conv.inputs) <= _SUM
            and twin.sizes == m.twins[x.name].sizes
            and x.dims[1] == other.dims[1]
        ):
            operands = [*conv.inputs, None][:_SUM]
            return m.plain(m.add("Conv", [*operands, twin.value], m.shape_for(x), **conv.attrs), x, twin.sizes)
    return None


def _of_one_image(m: Blocker, x: Twin, factors: Twin) -> Value:
    return m.add("Conv", [x.value, m.g.Reshape(factors.value, [-1, 1, 1, 1])], x.value.dims, group=x.value.static(1))


def _of_any_batch(m: Blocker, x: Twin, factors: Twin) -> Value:
    """The factors are first repeated for a whole row, since broadcasting is slow in runs as short as a block."""
    row = m.g.Expand(m.spread(factors), m.g.ints([m.g.Shape(x.value, start=3), 1]))
    return m.g.Mul(m.spread(x), row)


def gate(m: Blocker, node: Node) -> Value | None:
    """For a single image, the factors are the weights of a depthwise convolution, which is several times as fast."""
    for image, pixel in either_order(node):
        x, factors = m.twin(image), m.twin(pixel)
        if not x or not factors or image.dims[1] != pixel.dims[1] or factors.sizes != (x.sizes[0], 1, 1):
            continue
        if isinstance(batch := x.sizes[0], int):
            y = _of_one_image(m, x, factors) if batch == 1 else m.gathered(_of_any_batch(m, x, factors))
            return m.plain(y, image, x.sizes)
        branches = {"then_branch": Body(), "else_branch": Body()}
        for body, way in zip(branches.values(), (_of_one_image, _of_any_batch), strict=True):
            with m.g.adding_to(body):
                body.outputs.append(way(m, x, factors))
        y = m.g.If(m.is_single(x), **branches)  # of either rank: at the end of a branch, a Reshape would copy
        return m.plain(m.g.Reshape(y, [0, x.value.static(1), 0, 0]), image, x.sizes)
    return None


def with_constant(m: Blocker, node: Node) -> Value | None:
    for x, constant in either_order(node):
        twin, is_first = m.twin(x), x is node.inputs[0]
        if not twin or not constant.entry or (node.type == "Div" and not is_first):
            continue
        if number_in(constant) is not None:
            operands = (twin.value, constant) if is_first else (constant, twin.value)
            return m.plain(m.g.node(node.type, *operands)[0], x, twin.sizes)
        if node.type in ("Add", "Mul") and constant.dims in ((x.dims[1], 1, 1), (1, x.dims[1], 1, 1)):
            vector = np.ravel(np.asarray(constant.const))
            pair = (vector, np.zeros_like(vector)) if node.type == "Mul" else (np.ones_like(vector), vector)
            return scaled_channels(m, x, *pair)
    return None


def of_two_images(m: Blocker, node: Node) -> Value | None:
    (a, b), y = map(m.twin, node.inputs), node.outputs[0]
    if not a or not b or len({each.dims[1] for each in node.inputs if each}) > 1:
        return None
    if a.sizes == b.sizes:
        return m.plain(m.g.node(node.type, a.value, b.value)[0], y, a.sizes)
    return m.plain(m.gathered(m.g.node(node.type, m.spread(a), m.spread(b))[0]), y)


def concat(m: Blocker, node: Node) -> Value | None:
    parts = [x for x in node.inputs if x]
    twins: list[Twin] = [twin for twin in map(m.twin, parts) if twin]
    if len(twins) < len(parts) or node.attrs["axis"] not in (1, -3) or any(x.static(1) % m.block for x in parts[:-1]):
        return None
    return m.plain(m.g.concat([twin.value for twin in twins], 1), node.outputs[0], twins[0].sizes)


def shape(m: Blocker, node: Node) -> Value | None:
    x = node.inputs[0]
    if not x or not (twin := m.twin(x)) or node.attrs:
        return None
    filling = twin.value.static(1) - x.static(1)
    return m.g.Sub(m.g.Shape(twin.value), [0, filling, 0, 0]) if filling else m.g.Shape(twin.value)
