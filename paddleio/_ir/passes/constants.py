"""Constant folding: an operator whose inputs are all weights becomes a weight."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._dtypes import Array, Shape, VarType
from ..graph import Op
from ..names import only
from .cleaning import SCALE
from .old_editor import Editor, understood

MAX_ELEMENTS = 1 << 20
_DTYPES = {VarType.from_dtype(name): np.dtype(name) for name in ("bool", "int32", "int64", "float32", "float64")}
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}


def aligned_shape(shape: Shape, rank: int, axis: int) -> Shape | None:
    """The shape of an elementwise operand, given the `rank` of the other, which must be no smaller."""
    start = rank - len(shape) if axis == -1 or len(shape) == rank else axis
    if not 0 <= start <= rank - len(shape):
        return None
    return (1,) * start + shape + (1,) * (rank - start - len(shape))


def _bounded(shape: Any) -> Shape:
    if min(shape, default=0) < 0 or math.prod(shape) > MAX_ELEMENTS:
        raise ValueError("too large to fold")
    return tuple(shape)


def _floating(x: Array) -> Array:
    if x.dtype.kind != "f":
        raise TypeError("Paddle and NumPy round integers differently")
    return x


def _fill(op: Op) -> Array:
    text, dtype = op.attrs.get("str_value"), _DTYPES[op.attrs.get("dtype", VarType.FP32)]
    value = (int(text) if text.lstrip("-").isdecimal() else float(text)) if text else op.attrs.get("value", 0.0)
    return np.full(_bounded(op.attrs["shape"]), dtype.type(value))


def _reshape(op: Op, x: Array) -> Array:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(op.attrs["shape"])])


def _unsqueeze(op: Op, x: Array) -> Array:
    for axis in op.attrs["axes"]:
        x = np.expand_dims(x, axis)
    return x


def _squeeze(op: Op, x: Array) -> Array:
    return x.squeeze(tuple(axis for axis in op.attrs["axes"] or range(x.ndim) if x.shape[axis] == 1))


def _scale(op: Op, x: Array) -> Any:
    factor, shift = op.attrs.get("scale", 1.0), op.attrs.get("bias", 0.0)
    return _floating(x) * factor + shift if op.attrs.get("bias_after_scale", True) else (_floating(x) + shift) * factor


def _arithmetic(op: Op, x: Array, y: Array) -> Any:
    rank, axis = max(x.ndim, y.ndim), op.attrs.get("axis", -1)
    shapes: list[Any] = [aligned_shape(each.shape, rank, axis) for each in (x, y)]
    _bounded(np.broadcast_shapes(*shapes))
    if x.dtype != y.dtype or None in shapes:
        raise TypeError("the operands do not fit")
    return _ARITHMETIC[op.type.removeprefix("elementwise_")](_floating(x).reshape(shapes[0]), y.reshape(shapes[1]))


# Each type's function, then its inputs (capitalised, in the function's order) and attributes.
_RULES: dict[str, tuple[Callable[..., Any], str]] = {
    "fill_constant": (_fill, "shape value str_value dtype"),
    **dict.fromkeys(("reshape", "reshape2"), (_reshape, "X shape")),
    **dict.fromkeys(("unsqueeze", "unsqueeze2"), (_unsqueeze, "X axes")),
    **dict.fromkeys(("squeeze", "squeeze2"), (_squeeze, "X axes")),
    **dict.fromkeys(("transpose", "transpose2"), (lambda op, x: x.transpose(op.attrs["axis"]), "X axis data_format")),
    "cast": (lambda op, x: x.astype(_DTYPES[op.attrs["out_dtype"]]), "X in_dtype out_dtype"),
    "scale": (_scale, SCALE),
    "sqrt": (lambda op, x: np.sqrt(_floating(x)), "X"),
    "rsqrt": (lambda op, x: 1 / np.sqrt(_floating(x)), "X"),
    **{f"elementwise_{name}": (_arithmetic, "X Y axis") for name in _ARITHMETIC},
}


def fold_constants(editor: Editor) -> bool:
    changed, weights = False, editor.graph.weights
    for op in editor.ops(*_RULES):
        function, known = _RULES[op.type]
        names = [only(op.inputs, slot) for slot in known.split() if slot[0].isupper()]
        if not all(
            editor.is_constant(name) and weights[name].code in _DTYPES and weights[name].size <= MAX_ELEMENTS
            for name in names
        ):
            continue
        if not editor.free(result := editor.result(op)) or not understood(op, known):
            continue
        try:
            with np.errstate(all="ignore"):
                value = np.asarray(function(op, *map(editor.constant, names)), order="C")
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            continue  # the operator stays, and whatever runs it says what is wrong
        if editor.afford(value.nbytes):
            editor.remove(op)
            editor.define(result, value)
            changed = True
    return changed
