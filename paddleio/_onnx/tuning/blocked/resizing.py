"""Enlarging and shrinking blocked images."""

from __future__ import annotations

from ...._ir.primitives.value import Body, Node, Value
from ..matching import NEAREST, is_image
from .layout import Blocker, Twin


def _mostly_full(m: Blocker, x: Value | None) -> Twin | None:
    """A few channels are quicker to resize than their whole block."""
    twin = m.twin(x)
    return twin if x and twin and twin.value.static(1) <= 2 * x.static(1) else None


def _enlarged(m: Blocker, x: Twin, resize: Node, factors: list[int]) -> Value:
    alignment = resize.attrs["coordinate_transformation_mode"].removeprefix("pytorch_")  # they differ only in shrinking
    attrs = {"scales": factors, "mode": resize.attrs["mode"], "coordinate_transformation_mode": alignment}
    return m.add("Upsample", [x.value], m.shape_for(resize.outputs[0]), **attrs)


def upsample(m: Blocker, node: Node) -> Value | None:
    """By whole factors."""
    x, _, scales, *sizes = node.inputs
    twin, y, factors = _mostly_full(m, x), node.outputs[0], (scales and scales.items) or [None]
    if not twin or sizes or factors[:2] != [1, 1] or not all(each and each == int(each) for each in factors):
        return None
    if node.attrs != NEAREST and node.attrs["mode"] != "linear":
        return None
    return m.plain(_enlarged(m, twin, node, list(map(int, factors))), y)


def linear_to_size(m: Blocker, node: Node) -> Value | None:
    """Doubling has a faster kernel. For any other size, each block is an image with its channels last."""
    g, (x, _, _, sizes) = m.g, (*node.inputs, None)[:4]
    twin, y = _mostly_full(m, x), node.outputs[0]
    if not twin or not sizes or node.attrs["mode"] != "linear" or not is_image(y) or twin.value.size == 0:
        return None
    given, image = g.Shape(twin.value, start=2), g.slice(sizes, 0, 2)
    doubled, other = Body(), Body()
    with g.adding_to(doubled):
        doubled.outputs.append(_enlarged(m, twin, node, [1, 1, 2, 2]))
    with g.adding_to(other):
        blocks = g.Reshape(twin.value, g.ints([-1, given, m.block]))
        wanted = g.ints([g.Shape(blocks, end=1), image, m.block])
        other.outputs.append(g.Resize(blocks, None, None, wanted, **node.attrs))
    is_double = g.And(*g.split(g.Equal(g.Mul(given, 2), image), 2, 0))
    resized = g.If(is_double, then_branch=doubled, else_branch=other)
    return m.plain(g.Reshape(resized, g.ints([-1, twin.value.static(1), image])), y)
