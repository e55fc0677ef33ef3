"""Cutting a signal into overlapping frames, and adding them up again."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import Value


def _places(g: Builder, count: Value, length: Value | int, hop: int, axis: int) -> Value:
    """Where each element of each frame lies in the signal. The frames go along the outermost of the two axes."""
    starts, steps = g.Mul(g.arange(count), hop), g.arange(length)
    return g.Add(g.unsqueeze(starts, 1), steps) if axis == 0 else g.Add(g.unsqueeze(steps, 1), starts)


@lowers("frame", lod=False)
def frame(g: Builder, x: Value, *, frame_length: int, hop_length: int, axis: int) -> Value:
    count = g.Add(g.Div(g.Sub(g.dim(x, axis), frame_length), hop_length), 1)
    return g.Gather(x, _places(g, count, frame_length, hop_length, axis), axis=axis)


@lowers("overlap_add", lod=False)
def overlap_add(g: Builder, x: Value, *, hop_length: int, axis: int) -> Value:
    count, length = g.dim(x, axis), g.dim(x, 1 if axis == 0 else -2)
    flat = g.flatten(x, 0, 1) if axis == 0 else g.flatten(x, -2)
    sizes = g.elements(g.shape(flat))
    sizes[axis] = g.Add(g.Mul(g.Sub(count, 1), hop_length), length)
    indices = g.Expand(g.along(_places(g, count, length, hop_length, axis), axis, flat.rank), g.shape(flat))
    return g.ScatterElements(g.full(sizes, 0, x.dtype), indices, flat, axis=axis, reduction="add")
