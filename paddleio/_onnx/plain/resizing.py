"""Resizing, which most runtimes know for images only."""

from __future__ import annotations

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.value import Node, Value
from .fencing import fenced


def as_images(r: Rewriter, node: Node) -> Value | None:
    """MNN and OpenCV interpolate no volume, and ncnn no line. First each layer, and then the columns through them."""
    g, (x, _, scales, sizes) = r.g, [*node.inputs, None][:4]
    if not x or len(x.shape or ()) not in (3, 5) or 0 in x.dims:
        return None
    if not _sides(x) and (x.rank == 3 or node.attrs["mode"] != "linear"):
        return None

    def resized(image: Value, *axes: int) -> Value:
        if scales:
            return g.Resize(image, None, g.Gather(scales, [0, 0, *axes, 0][:4]), **node.attrs)
        wanted = [g.shape(image, 0, 2), g.Gather(sizes, axes), g.shape(image, 2 + len(axes))]
        return g.Resize(image, None, None, g.ints(wanted), **node.attrs)

    if x.rank == 3:
        return g.squeeze(resized(g.unsqueeze(x, 3), 2), 3)
    images = resized(g.flatten(x, 1, 2), 3, 4)
    columns = resized(g.reshape(images, [g.shape(x, 0, 3), g.ReduceProd(g.shape(images, 2))]), 2)
    return g.reshape(columns, [g.shape(columns, 0, 3), g.shape(images, 2)])


def _sides(x: Value) -> list[int]:
    """Empty unless they are all fixed."""
    return [] if x.shape is None or None in x.shape[2:] else [x.static(axis) for axis in range(2, x.rank)]


def between_corners(r: Rewriter, node: Node) -> Value | None:
    """ncnn aligns centres or corners, but not origins. With one more pixel in both images, the corners align too."""
    g, x, attrs = r.g, node.inputs[0], node.attrs
    if not x or attrs["mode"] != "linear" or attrs.get("coordinate_transformation_mode") != "asymmetric":
        return None
    before, after = _sides(x), _sides(node.outputs[0])
    if not before or not after:
        return None
    if any(old != new and old * new > 2**24 * (old & -old) for old, new in zip(before, after, strict=True)):
        return fenced(g, node)  # a place times the old size would no longer be exact in float32
    more = [int(old != new) for old, new in zip(before, after, strict=True)]
    for axis, old in enumerate(before, 2):
        if more[axis - 2]:
            x = g.concat([x, g.slice(x, axis, old - 1, old)], axis)
    sizes = g.ints([g.shape(x, 0, 2), g.Add(g.ints(after), more)])
    y = g.Resize(x, None, None, sizes, mode="linear", coordinate_transformation_mode="align_corners")
    return g.slice(y, range(2, x.rank), [0] * len(after), after)
