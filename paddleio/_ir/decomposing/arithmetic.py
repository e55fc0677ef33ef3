"""Raising the primitives that compute."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..._dtypes import VarType
from ..operators.activations import ONE_TO_ONE
from ..primitives.value import FLOAT32, INT32, INT64, Node, Value
from ..simpler.arithmetic import product_of_few
from .raiser import MOST_AXES, Raiser, raises

_UNARY = {primitive: name for name, primitive in ONE_TO_ONE.items()} | {
    "Imag": "imag",
    "IsInf": "isinf_v2",
    "IsNaN": "isnan_v2",
    "Not": "logical_not",
    "Real": "real",
    "Softplus": "softplus",
}
_BINARY = {
    **{name: f"elementwise_{name.lower()}" for name in "Add Sub Mul Div Max Min Pow".split()},
    **{name: f"logical_{name.lower()}" for name in "And Or Xor".split()},
    "Complex": "complex",
    "Greater": "greater_than",
    "GreaterOrEqual": "greater_equal",
    "Less": "less_than",
    "LessOrEqual": "less_equal",
    "MatMul": "matmul_v2",
}
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "And": True}
# Paddle's name, and its attribute for each of the primitive's.
_ACTIVATIONS = {
    "Elu": ("elu", {"alpha": "alpha"}),
    "HardSigmoid": ("hard_sigmoid", {"alpha": "slope", "beta": "offset"}),
    "LeakyRelu": ("leaky_relu", {"alpha": "alpha"}),
    "Softmax": ("softmax", {"axis": "axis"}),
}


def _number(x: Value | None, beside: Value) -> float | None:
    """The element of a constant that a float attribute can hold, and that leaves the other's shape as it is."""
    if x is None or x.dtype != FLOAT32 or x.size != 1 or x.const is None or x.rank > len(beside.shape or ()):
        return None
    return float(x.const.item())


@raises(" ".join(_UNARY))
def unary(r: Raiser, x: Value, *, node: Node) -> Value:
    return r.op(_UNARY[node.type], node.outputs[0], X=x)


@raises(" ".join(_ACTIVATIONS))
def activation(r: Raiser, x: Value, *, node: Node) -> Value:
    op_type, names = _ACTIVATIONS[node.type]
    return r.op(op_type, x, X=x, **{names[name]: value for name, value in node.attrs.items()})


@raises("Gelu")
def gelu(r: Raiser, x: Value, *, node: Node) -> Value | None:
    return None if node.attrs.get("approximate") == "tanh" else r.op("gelu", x, X=x)


@raises(" ".join(_NEUTRAL))
def idle(r: Raiser, a: Value, b: Value, *, node: Node) -> Value | None:
    for x, other in ((a, b), (b, a))[: 1 if node.type in ("Sub", "Div") else 2]:
        if other.items == [_NEUTRAL[node.type]] and other.rank <= len(x.shape or ()):
            return x
    return None


@raises("Add Mul")
def with_a_number(r: Raiser, a: Value, b: Value, *, node: Node) -> Value | None:
    for x, other in ((a, b), (b, a)):
        if (number := _number(other, x)) is not None and math.isfinite(number):
            return r.op("scale", x, X=x, **{"scale" if node.type == "Mul" else "bias": number})
    return None


@raises("Pow")
def power(r: Raiser, x: Value, exponent: Value, *, node: Node) -> Value | None:
    if (count := _number(exponent, x)) in (2, 3):
        return functools.reduce(r.g.Mul, [x] * int(count))
    return None if exponent.dtype == x.dtype else r.g.Pow(x, r.g.cast(exponent, x.dtype))


@raises(" ".join(_BINARY))
def binary(r: Raiser, *xs: Value, node: Node) -> Value:
    if len(xs) != 2:
        return functools.reduce(getattr(r.g, node.type), xs)
    return r.op(_BINARY[node.type], node.outputs[0], X=xs[0], Y=xs[1], alike=r.facts.are_alike(*xs))


@raises("Equal")
def equal(r: Raiser, a: Value, b: Value, *, node: Node) -> Value | None:
    """Paddle's allows floats a margin."""
    return r.op("equal", node.outputs[0], X=a, Y=b, alike=r.facts.are_alike(a, b)) if a.dtype.kind in "biu" else None


@raises("Mod")
def remainder(r: Raiser, x: Value, y: Value, *, node: Node) -> Value:
    g, like = r.g, node.outputs[0]
    if not node.attrs.get("fmod"):
        return r.op("elementwise_mod", like, X=x, Y=y)
    return g.Mul(r.op("elementwise_mod", like, X=g.Abs(x), Y=g.Abs(y)), g.Sign(x))


@raises("Clip")
def clip(r: Raiser, x: Value, low: Value | None = None, high: Value | None = None, *, node: Node) -> Value | None:
    least, most = _number(low, x), _number(high, x)
    return None if least is None or most is None or least > most else r.op("clip", x, X=x, min=least, max=most)


@raises("Cast")
def cast(r: Raiser, x: Value, *, node: Node) -> Value:
    (y,), x = node.outputs, r.narrower.get(x.name, x)
    if np.can_cast(x.dtype, y.dtype) and x.dtype.kind == y.dtype.kind:
        r.narrower[y.name] = x
    if x.dtype == y.dtype:
        return x
    r.append("cast", [y], X=x, out_dtype=int(VarType.from_dtype(y.dtype)))
    return y


@raises("ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum")
def reduction(r: Raiser, x: Value, *, node: Node) -> Value | None:
    g, (y,), is_float = r.g, node.outputs, x.dtype.kind == "f"
    if x.shape == ():
        return x
    if node.type == "ReduceProd" and not is_float and (product := product_of_few(g, x, node=node)):
        return product
    if node.type == "ReduceMean" and not is_float:
        return None
    if node.type == "ReduceSum" and x.dtype == INT32:  # Paddle would widen it, or not, by its version
        return g.cast(g.ReduceSum(g.cast(x, INT64), **node.attrs), INT32)
    axes: Sequence[int] = sorted(map(x.axis, node.attrs.get("axes", ())))
    if axes and x.rank > MOST_AXES:
        return _reduced_in_three_axes(r, x, axes, node)
    settings = {"dim": list(axes or [0]), "reduce_all": not axes, "keep_dim": bool(node.attrs.get("keepdims", 1))}
    return r.op(f"reduce_{node.type.removeprefix('Reduce').lower()}", y, X=x, **settings)


def _reduced_in_three_axes(r: Raiser, x: Value, axes: Sequence[int], node: Node) -> Value:
    g = r.g
    for axis in axes:
        before, after = g.shape(x, 0, axis), g.shape(x, axis + 1)
        rows = g.reshape(x, [g.reduce("Prod", g.ints([1, before])), g.dim(x, axis), -1])
        x = g.reshape(g.node(node.type, rows, axes=[1])[0], [before, 1, after])
    return x if node.attrs.get("keepdims", 1) else g.squeeze(x, *axes)


@raises("ArgMax ArgMin")
def place_of_extreme(r: Raiser, x: Value, *, node: Node) -> Value:
    settings = {"axis": x.axis(node.attrs.get("axis", 0)), "keepdims": bool(node.attrs.get("keepdims", 1))}
    return r.op("arg_max" if node.type == "ArgMax" else "arg_min", node.outputs[0], X=x, **settings)


@raises("CumSum")
def running_sum(r: Raiser, x: Value, axis: Value, *, node: Node) -> Value:
    flags = {name: bool(value) for name, value in node.attrs.items()}
    return r.op("cumsum", x, X=x, axis=x.axis(r.g.known(axis, "an axis")[0]), **flags)


@raises("TopK")
def sorted_stably(r: Raiser, x: Value, count: Value, *, node: Node) -> list[Value]:
    """Paddle leaves equal elements in any order, so a second sort orders each run of them by position."""
    g, axis, places = r.g, x.axis(node.attrs.get("axis", -1)), x.typed(x.shape, INT64)
    size, largest = g.dim(x, axis), bool(node.attrs.get("largest", 1))
    values, order = r.ops("argsort", [x, places], X=x, axis=axis, descending=largest)
    previous = g.Gather(values, g.Max(g.Sub(g.arange(size), 1), 0), axis=axis).typed(x.shape)
    runs = g.CumSum(g.cast(g.Not(g.Equal(values, previous)), INT64), axis)
    keys = r.ops("argsort", [places, places], X=g.Add(g.Mul(runs, size), order), axis=axis)[0]
    return [g.slice(y, axis, 0, count) for y in (values, g.Mod(keys, size))]


@raises("RandomUniformLike RandomNormalLike")
def random(r: Raiser, like: Value, *, node: Node) -> Value:
    get, settings = node.attrs.get, r.sizes(r.g.shape(like), "shape", "ShapeTensor")
    if node.type == "RandomUniformLike":
        op_type, spread = "uniform_random", {"min": 0.0, "max": 1.0}
    else:
        op_type, spread = "gaussian_random", {"mean": get("mean", 0.0), "std": get("scale", 1.0)}
    dtype = int(VarType.from_dtype(r.type_for(op_type, like.dtype)))
    return r.op(op_type, like, **settings, **spread, seed=int(get("seed", 0)), dtype=dtype)
