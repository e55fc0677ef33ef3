"""Working out small results while lowering, so that shape arithmetic leaves no nodes and ranks stay known."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._dtypes import Array
from .shapes import onnx_slice
from .value import MAX_TRACKED, Value

_COMBINING: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
MAX_FOLDED = 1 << 16  # elements; larger constants are the runtime's to fold


def _slice(x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    index = [slice(None)] * x.ndim
    for at, axis in enumerate(range(len(starts)) if axes is None else axes):
        index[axis] = onnx_slice(x.shape[axis], int(starts[at]), int(ends[at]), 1 if steps is None else int(steps[at]))
    return x[tuple(index)]


def _divide(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _scatter(x: Array, indices: Array, updates: Array, axis: int = 0, reduction: str = "none") -> Array:
    places: list[Array] = list(np.indices(indices.shape))
    places[axis] = indices
    y = x.copy()
    if reduction == "none":
        y[tuple(places)] = updates
    else:
        _COMBINING[reduction].at(y, tuple(places), updates)
    return y


def _reduction(function: Any) -> Callable[..., Any]:
    return lambda x, axes=None, **_: function(x, None if axes is None or not len(axes) else tuple(axes))


# Results are reshaped and cast to what the rules say, so a function need only get the elements right.
_MOVES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze"), lambda x, *_, **__: x),
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "Slice": _slice,
    "Tile": np.tile,
    "Transpose": lambda x, perm: x.transpose(perm),
}
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "Div": _divide,
    "Equal": np.equal,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *xs: functools.reduce(np.maximum, xs),
    "Min": lambda *xs: functools.reduce(np.minimum, xs),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Reciprocal": lambda x: 1 / x,
    "Round": np.round,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Where": np.where,
}
_FOLDS: dict[str, Callable[..., Any]] = {
    **_MOVES,
    **ELEMENTWISE,
    "ConstantOfShape": lambda shape, value=0: np.full(shape, np.ravel(value)[0]),
    "Range": np.arange,
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "ScatterElements": _scatter,
}


def _small(value: Value, limit: int) -> bool:
    size = value.size
    return size is not None and size <= limit and not value.sequence


def _objects(value: Value) -> Array:
    return np.array(value.items, object).reshape([value.static(axis) for axis in range(value.rank)])


def _partly(op_type: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
    data = inputs if op_type in ("Concat", *ELEMENTWISE) else inputs[:1]
    rest = inputs[len(data) :]
    if not all(_small(x, MAX_TRACKED) and x.dtype.kind in "ib" for x in data) or any(x and not x.entry for x in rest):
        return None
    arrays = list(map(_objects, data))
    if op_type in _MOVES:
        return _MOVES[op_type](*arrays, *(x and x.const for x in rest), **attrs)
    unknown = [np.equal(array, np.array(None)) for array in arrays]
    filled = (np.where(mask, 1, array).astype(x.dtype) for mask, array, x in zip(unknown, arrays, data, strict=True))
    known = np.asarray(ELEMENTWISE[op_type](*filled, **attrs)).astype(object)
    return np.where(functools.reduce(np.logical_or, unknown), np.array(None), known)


def fold(op_type: str, inputs: Sequence[Any], attrs: dict[str, Any], result: Value, most: int) -> Array | None:
    """The elements of `result`, as an object array with Nones if only some are known; None if none are."""
    found: Any = None
    shape: Any = result.shape
    if op_type == "Shape" and inputs[0].shape is not None:
        found = inputs[0].shape[attrs.get("start", 0) : attrs.get("end")]
    elif op_type == "Size":
        found = inputs[0].size
    elif op_type in _FOLDS and _small(result, most) and "noop_with_empty_axes" not in attrs:
        with np.errstate(all="ignore"):
            if all(x is None or (x.entry and _small(x, most)) for x in inputs):
                array = np.asarray(_FOLDS[op_type](*(x and x.const for x in inputs), **attrs))
                return array.astype(result.dtype, copy=False).reshape(shape)
            partly = op_type in _MOVES or op_type in ELEMENTWISE
            if partly and result.dtype.kind == "i" and _small(result, MAX_TRACKED):
                found = _partly(op_type, inputs, attrs)
    if found is None:
        return None
    array = np.array(found, object).reshape(shape)
    return array if None in array.ravel().tolist() else array.astype(np.int64).astype(result.dtype)
