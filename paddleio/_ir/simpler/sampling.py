"""Reading images between their pixels, and drawing random numbers."""

from __future__ import annotations

import math

from ..lowering.builder import Builder
from ..operators.sampling import gathered
from ..primitives.shorthands import TensorOps
from ..primitives.value import FLOAT32, INT64, Node, Value
from .rules import simplifies


@simplifies("GridSample")
def grid_sample(g: Builder, x: Value, grid: Value, *, node: Node) -> Value:
    """Lowerings ask it for nothing but bilinear sampling."""
    return gathered(g, x, grid, False, node.attrs.get("padding_mode", "zeros"), bool(node.attrs.get("align_corners")))


@simplifies("Resize")
def resize(g: TensorOps, x: Value, _: None, scales: Value | None, sizes: Value | None = None, *, node: Node) -> Value:
    """Nearest or linear, along one axis at a time."""
    kind, olds = node.attrs["coordinate_transformation_mode"], g.cast(g.shape(x), FLOAT32)
    news = g.Floor(g.Mul(olds, scales)) if scales else g.cast(sizes or [], FLOAT32)
    if kind == "align_corners":
        ratios = g.Div(g.Sub(olds, 1), g.Max(g.Sub(news, 1), 1))
    else:
        ratios = g.Mul(g.Reciprocal(scales) if scales else g.Div(olds, news), g.cast(g.Greater(news, 1), FLOAT32))
    ratios = g.Where(g.Greater(g.reduce("Sum", g.Abs(g.Sub(news, olds))), 0), ratios, 1)  # or else it is a copy
    for axis in reversed(range(2, x.rank)):
        steps, ratio = g.cast(g.arange(g.Gather(news, axis)), FLOAT32), g.Gather(ratios, axis)
        last = g.Sub(g.dim(x, axis), 1)
        places = g.Relu(g.Sub(g.Mul(g.Add(steps, 0.5), ratio), 0.5)) if "half" in kind else g.Mul(steps, ratio)
        whole = g.Max(g.cast(places, INT64), 0)
        x, beyond = (g.Gather(x, g.Min(index, last), axis=axis) for index in (whole, g.Add(whole, 1)))
        if node.attrs["mode"] == "linear":
            share = g.along(g.Sub(places, g.Floor(places)), axis, x.rank)
            x = g.Add(g.Mul(x, g.Sub(1, share)), g.Mul(beyond, share))
    return x


@simplifies("RandomNormalLike")
def normal(g: TensorOps, like: Value, *, node: Node) -> Value:
    """After Box and Muller."""
    pairs = g.RandomUniformLike(g.full([2, g.shape(like)], 0, like.dtype), seed=node.attrs.get("seed"))
    radius = g.Sqrt(g.Mul(g.Log(g.Max(g.Sub(1, g.Gather(pairs, 0)), 1e-20)), -2))
    drawn = g.Mul(radius, g.Cos(g.Mul(g.Gather(pairs, 1), 2 * math.pi)))
    return g.Add(g.Mul(drawn, node.attrs.get("scale", 1.0)), node.attrs.get("mean", 0.0))


@simplifies("Multinomial")
def multinomial(g: TensorOps, logits: Value, *, node: Node) -> Value:
    """Each sample is the first to arrive in a race of exponential waiting times."""
    shape = [g.dim(logits, 0), node.attrs.get("sample_size", 1), g.dim(logits, 1)]
    waits = g.Neg(g.Log(g.Clip(g.RandomUniformLike(g.full(shape, 0, logits.dtype)), 1e-20, 1 - 2**-24)))
    return g.cast(g.ArgMax(g.Sub(g.unsqueeze(logits, 1), g.Log(waits)), axis=2, keepdims=0), node.outputs[0].dtype)
