"""Raising the primitives that make tensors and rearrange them."""

from __future__ import annotations

import functools

import numpy as np

from ..._dtypes import VarType
from ..lowering.builder import Builder
from ..primitives.value import BOOL, END, FLOAT32, INT32, INT64, Node, Operand, Value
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
    if (starts.items, ends.items) == ([-1] * len(axes), [-END] * len(axes)) and max(steps) < 0:
        x, steps = r.op("flip", x, X=x, axis=axes), [-step for step in steps]
    elif min(steps) < 0:
        return None
    elif (starts.items, ends.items) != ([0] * len(axes), [END] * len(axes)):
        first, last = (g.Min(g.ints(bound), _LARGEST) for bound in (starts, ends))
        first, last = (g.Max(bound, -_LARGEST) if bound.entry else bound for bound in (first, last))
        bounds = r.sizes(first, "starts", "StartsTensor") | r.sizes(last, "ends", "EndsTensor")
        x = r.op("slice", g.slice(x, axes, starts, ends), Input=x, axes=axes, **bounds)
    if max(steps) == 1:
        return x
    return r.op(
        "strided_slice", y, Input=x, axes=axes, starts=[0] * len(axes), ends=[_LARGEST] * len(axes), strides=steps
    )


def _within(g: Builder, bound: Value, size: Value, low: Operand, high: Value) -> Value:
    if bound.const is not None:
        return g.Min(bound if bound.const >= 0 else g.Max(g.Add(bound, size), low), high)
    bound = g.Min(g.Max(bound, g.Sub(-1, size)), size)
    return g.Min(g.Max(g.Add(bound, g.Mul(g.cast(g.Less(bound, 0), INT64), size)), low), high)


@raises("Slice")
def gathered_slice(r: Raiser, x: Value, starts: Value, ends: Value, *rest: Value | None, node: Node) -> Value:
    """The places may be none, and so go through no arithmetic: Paddle-Lite's would make one of them."""
    g, (axes, steps) = r.g, (*rest, None, None)[:2]
    named = g.known(axes, "axes") if axes else range(starts.static(0))
    for at, axis in enumerate(named):
        start, end, step = (g.Gather(g.ints(each, [1] * len(named)), at) for each in (starts, ends, steps))
        size, backwards = g.dim(x, axis), g.cast(g.Less(step, 0), INT64)
        last = g.Sub(size, backwards)
        places = g.Range(_within(g, start, size, 0, last), _within(g, end, size, g.Neg(backwards), last), step)
        places = g.cast(places, INT32)  # ONNX Runtime makes a slice of a gather by a range, and misreads the end -1
        r.facts.naturals.add(places.name)
        x = g.Gather(x, places, axis=axis)
    return x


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


def _is_float32(x: Value) -> bool:
    """Whether it is a constant of one element that a float attribute holds exactly."""
    if x.size != 1 or x.const is None:
        return False
    with np.errstate(over="ignore"):
        return bool(x.dtype == FLOAT32 or x.const.astype(FLOAT32).item() == x.const.item())


@raises("Expand")
def expand(r: Raiser, x: Value, sizes: Value, *, node: Node) -> Value:
    """Paddle's own broadcasts one way only. A product with ones does both, and needs no arithmetic on sizes."""
    (y,), is_number = node.outputs, _is_float32(x) and (sizes.size is None or x.rank <= sizes.size)
    if x.shape == y.shape and x.size is not None:
        return x
    dtype = r.type_for("fill_constant", x.dtype if is_number else r.type_for("elementwise_mul", x.dtype))
    value = float(r.g.known(x, "a value")[0]) if is_number else 1.0
    settings = {**r.sizes(sizes, "shape", "ShapeTensor"), "value": value, "dtype": int(VarType.from_dtype(dtype))}
    if is_number:
        return r.op("fill_constant", y, **settings)
    return r.op("elementwise_mul", y, X=r.op("fill_constant", y.typed(sizes.items, dtype), **settings), Y=x)


@raises("Where")
def where(r: Raiser, condition: Value, *choices: Value, node: Node) -> Value:
    """Paddle's takes operands of one shape. The condition is spread over the others, and they over it."""
    g, (y,), facts = r.g, node.outputs, r.facts
    shaping = {facts.frame(x): x for x in (*choices, condition) if x.size != 1 or x.shape == y.shape}
    whole = next(iter(shaping.values()), condition)
    if len(shaping) != 1 or whole.shape != y.shape:
        missing = 0 if None in (y.shape, condition.shape) else y.rank - condition.rank
        others = (g.shape(x) for x in shaping.values() if x is not condition)
        whole = functools.reduce(g.Expand, others, g.cast(g.unsqueeze(condition, *range(missing)), INT32))
        condition = g.cast(whole, BOOL)
    elif not facts.are_alike(condition, whole):
        condition = g.Expand(condition, g.shape(whole))
    yes, no = (x if facts.are_alike(x, whole) else g.Expand(x, g.shape(whole)) for x in choices)
    return r.op("where", y, X=yes, Y=no, Condition=condition, alike=True)
