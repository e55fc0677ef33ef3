"""Enlarging and shrinking blocked images."""

from __future__ import annotations

from ...._ir.primitives.value import Node, Value
from ..matching import NEAREST, is_image
from .layout import Blocker, Twin


def _mostly_full(m: Blocker, x: Value | None) -> Twin | None:
    """A few channels are quicker to resize than their whole block."""
    twin = m.twin(x)
    return twin if x and twin and twin.value.static(1) <= 2 * x.static(1) else None


def upsample(m: Blocker, node: Node) -> Value | None:
    """By whole factors."""
    x, _, scales, *sizes = node.inputs
    twin, y, factors = _mostly_full(m, x), node.outputs[0], (scales and scales.items) or [None]
    if not twin or sizes or factors[:2] != [1, 1] or not all(each and each == int(each) for each in factors):
        return None
    if node.attrs != NEAREST and node.attrs["mode"] != "linear":
        return None
    alignment = node.attrs["coordinate_transformation_mode"].removeprefix("pytorch_")  # they differ only in shrinking
    attrs = {"scales": list(map(int, factors)), "mode": node.attrs["mode"], "coordinate_transformation_mode": alignment}
    return m.plain(m.add("Upsample", [twin.value], m.shape_for(y), **attrs), y)


def linear_to_size(m: Blocker, node: Node) -> Value | None:
    """Each block is an image with its channels last."""
    g, (x, _, _, sizes) = m.g, (*node.inputs, None)[:4]
    twin, y = _mostly_full(m, x), node.outputs[0]
    if not twin or not sizes or node.attrs["mode"] != "linear" or not is_image(y) or twin.value.size == 0:
        return None
    blocks = g.Reshape(twin.value, g.ints([-1, g.Shape(twin.value, start=2), m.block]))
    image = g.slice(sizes, 0, 2)
    resized = g.Resize(blocks, None, None, g.ints([g.Shape(blocks, end=1), image, m.block]), **node.attrs)
    return m.plain(g.Reshape(resized, g.ints([-1, twin.value.static(1), image])), y)
