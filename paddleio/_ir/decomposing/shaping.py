"""Raising the primitives that make tensors and rearrange them."""

from __future__ import annotations

import functools

import numpy as np

from ..._dtypes import VarType
from ..primitives.value import END, FLOAT32, INT32, INT64, Node, Value
from .raiser import MOST_AXES, Raiser, raises

_LARGEST = 2**31 - 1  # that an attribute of a slice holds


@raises("Shape")
def shape(r: Raiser, x: Value, *, node: Node) -> Value | None:
    (y,) = node.outputs
    return None if node.attrs else r.g.cast(r.op("shape", y.typed(y.shape, INT32), Input=x), INT64)


@raises("Range")
def counting(r: Raiser, start: Value, end: Value, step: Value, *, node: Node) -> Value:
    """Paddle fails where a range would be empty because its end lies behind its start."""
    g = r.g
    if step.const is None:
        end = g.Add(start, g.Mul(g.Max(g.Mul(g.Sub(end, start), g.Sign(step)), 0), g.Sign(step)))
    elif not (start.items == [0] and step.const > 0 and r.facts.is_natural(end)):
        end = g.Max(end, start) if step.const > 0 else g.Min(end, start)
    first, last, stride = (g.reshape(bound, [1]) for bound in (start, end, step))
    return r.op("range", node.outputs[0], Start=first, End=last, Step=stride)


@raises("Reshape")
def reshape(r: Raiser, x: Value, sizes: Value, *, node: Node) -> Value:
    return r.op("reshape2", node.outputs[0], X=x, **r.sizes(sizes, "shape", "Shape"))


@raises("Squeeze")
def squeeze(r: Raiser, x: Value, axes: Value, *, node: Node) -> Value:
    return r.op("squeeze2", node.outputs[0], X=x, axes=sorted(map(x.axis, r.g.known(axes, "axes"))))


@raises("Unsqueeze")
def unsqueeze(r: Raiser, x: Value, axes: Value, *, node: Node) -> Value:
    (y,), named = node.outputs, r.g.known(axes, "axes")
    if y.shape is None and len(named) == 1:
        return r.op("unsqueeze2", y, X=x, axes=named)
    named = sorted(map(y.axis, named))
    if y.rank <= MOST_AXES:
        return r.op("unsqueeze2", y, X=x, axes=named)
    sizes = iter(r.g.elements(r.g.shape(x)))
    return r.g.reshape(x, [1 if axis in named else next(sizes) for axis in range(y.rank)], allowzero=True)


@raises("Transpose")
def transpose(r: Raiser, x: Value, *, node: Node) -> Value:
    return r.op("transpose2", node.outputs[0], X=x, axis=list(node.attrs["perm"]))


@raises("Concat")
def concat(r: Raiser, *xs: Value, node: Node) -> Value:
    (y,), axis, parts = node.outputs, node.attrs["axis"], [x for x in xs if x.size != 0] or list(xs)
    return parts[0] if len(parts) == 1 else r.op("concat", y, X=parts, axis=axis if y.shape is None else y.axis(axis))


@raises("Split")
def split(r: Raiser, x: Value, sizes: Value | None = None, *, node: Node) -> list[Value] | None:
    if len(node.outputs) == 1:
        return [x]
    if sizes and (sizes.const is None or not sizes.const.all()):
        return None
    parts = {"sections": r.g.known(sizes, "sizes")} if sizes else {"num": len(node.outputs)}
    return r.ops("split", node.outputs, X=x, axis=x.axis(node.attrs.get("axis", 0)), **parts)


@raises("Slice")
def slice_(r: Raiser, x: Value, starts: Value, ends: Value, *rest: Value | None, node: Node) -> Value | None:
    """Backwards, Paddle's versions and Paddle-Lite read bounds each in its own way. They agree on a flip."""
    g, (y,), (given_axes, given_steps) = r.g, node.outputs, (*rest, None, None)[:2]
    named = g.known(given_axes, "axes") if given_axes else range(starts.static(0))
    axes = [x.axis(axis) if axis < 0 else axis for axis in named]
    if len(x.shape or ()) > MOST_AXES or (given_steps and given_steps.const is None):
        return None
    steps = g.known(given_steps, "steps") if given_steps else [1] * len(axes)
    if (starts.items, ends.items, steps) == ([-1] * len(axes), [-END] * len(axes), [-1] * len(axes)):
        return r.op("flip", y, X=x, axis=axes)
    if min(steps) < 0:
        return None
    if (starts.items, ends.items) != ([0] * len(axes), [END] * len(axes)):
        first, last = (g.Min(g.ints(bound), _LARGEST) for bound in (starts, ends))
        first, last = (g.Max(bound, -_LARGEST) if bound.entry else bound for bound in (first, last))
        bounds = r.sizes(first, "starts", "StartsTensor") | r.sizes(last, "ends", "EndsTensor")
        x = r.op("slice", g.slice(x, axes, starts, ends), Input=x, axes=axes, **bounds)
    if max(steps) == 1:
        return x
    return r.op(
        "strided_slice", y, Input=x, axes=axes, starts=[0] * len(axes), ends=[_LARGEST] * len(axes), strides=steps
    )


@raises("Tile")
def tile(r: Raiser, x: Value, repeats: Value, *, node: Node) -> Value | None:
    if x.rank > MOST_AXES:
        return None
    return r.op("tile", node.outputs[0], X=x, **r.sizes(repeats, "repeat_times", "RepeatTimes"))


@raises("Pad")
def pad_images(r: Raiser, x: Value, pads: Value, value: Value | None = None, *, node: Node) -> Value | None:
    g, (y,), sides = r.g, node.outputs, pads.items
    if sides == [0] * 2 * x.rank:
        return x
    if x.rank not in (4, 5) or x.dtype != FLOAT32 or not sides or None in sides or min(sides) < 0:
        return None
    if any(sides[:2] + sides[x.rank :][:2]) or (value and value.const is None):
        return None
    if x.rank == 4:
        wider = [0, *sides[:4], 0, *sides[4:]]
        return g.squeeze(g.Pad(g.unsqueeze(x, 2), wider, value, **node.attrs), 2)
    mode = node.attrs.get("mode", "constant").replace("edge", "replicate")
    paddings = [sides[axis + side] for axis in (4, 3, 2) for side in (0, 5)]
    return r.op("pad3d", y, X=x, paddings=paddings, mode=mode, value=g.known(value or 0.0, "a value")[0])


def _common_sizes(r: Raiser, one: Value, other: Value) -> Value:
    """The shape that these two broadcast to."""
    g, rank = r.g, max(one.static(0), other.static(0))

    def common(a: Value | int, b: Value | int) -> Value | int:
        if isinstance(a, int):
            return b if a == 1 else a
        if isinstance(b, int):
            return a if b == 1 else b
        return g.Add(a, g.Mul(g.cast(g.Equal(a, 1), INT64), g.Sub(b, 1)))

    padded = ([*[1] * (rank - sizes.static(0)), *g.elements(sizes)] for sizes in (one, other))
    return g.ints(list(map(common, *padded)))


def _filled(r: Raiser, sizes: Value, number: float, like: Value) -> Value:
    dtype = int(VarType.from_dtype(r.type_for("fill_constant", like.dtype)))
    return r.op("fill_constant", like, **r.sizes(sizes, "shape", "ShapeTensor"), value=float(number), dtype=dtype)


def _is_float32(x: Value) -> bool:
    """Whether it is a constant of one element that a float attribute holds exactly."""
    if x.size != 1 or x.const is None:
        return False
    with np.errstate(over="ignore"):
        return bool(x.dtype == FLOAT32 or x.const.astype(FLOAT32).item() == x.const.item())


def _spread(r: Raiser, x: Value, sizes: Value, like: Value) -> Value:
    """`x` repeated along its axes of one element, to just this shape."""
    g, like = r.g, like.typed(like.shape, x.dtype)
    if x.shape == like.shape and x.size is not None:
        return x
    if _is_float32(x):
        return _filled(r, sizes, g.known(x, "a value")[0], like)
    if sizes.static(0) > MOST_AXES:
        return g.Mul(x, _filled(r, sizes, 1, like))
    x = g.unsqueeze(x, *range(sizes.static(0) - x.rank))
    return r.op("expand_v2", like, X=x, **r.sizes(sizes, "shape", "Shape"))


@raises("Expand")
def expand(r: Raiser, x: Value, sizes: Value, *, node: Node) -> Value:
    """Paddle's does not let a size of 1 in the new shape stand for any."""
    if x.size == 1 and (sizes.size is None or x.rank <= sizes.size):
        return _spread(r, x, sizes, node.outputs[0])
    return _spread(r, x, _common_sizes(r, r.g.shape(x), sizes), node.outputs[0])


@raises("Where")
def where(r: Raiser, *operands: Value, node: Node) -> Value:
    """Paddle's takes operands of one shape."""
    g, (y,) = r.g, node.outputs
    frames = {r.facts.frame(x): x for x in operands if x.size != 1 or (y.shape and x.rank == y.rank)}
    shaping = [x for x in frames.values() if x.size != 1] or [*frames.values(), operands[0]][:1]
    is_whole = len(shaping) == 1 and shaping[0].shape == y.shape
    sizes = functools.reduce(functools.partial(_common_sizes, r), map(g.shape, shaping if is_whole else operands))
    condition, yes, no = (
        x if is_whole and r.facts.frame(x) == r.facts.frame(shaping[0]) else g.Expand(x, sizes) for x in operands
    )
    return r.op("where", y, X=yes, Y=no, Condition=condition)
