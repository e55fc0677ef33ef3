"""Rules for operators that make, reshape and pad tensors."""

from __future__ import annotations

import math

import numpy as np

from ....._dtypes import VarType, type_name
from ....._ir.graph import Op, Var
from ..rewriter import Rewriter, first_result, operand, rule
from ..signatures import Refusal
from .shorthands import (
    BOOL,
    FP32,
    INT32,
    INT64,
    along,
    computed,
    counted,
    part,
    reshaped,
    shape_of,
    size_of,
    take,
    unrolled,
)


@rule("reshape squeeze unsqueeze flatten transpose")
def _first_version(r: Rewriter, op: Op) -> None:
    op.type += "2"
    r.apply(op)


@rule("reshape2")
def _reshape(r: Rewriter, op: Op) -> None:
    """Lite keeps the result's shape while the operand's stays. From 2.12 on it also watches a list of sizes."""
    op.attrs["shape"] = op.attrs.get("shape") or [1]
    if (sizes := operand(op, "Shape")) and not operand(op, "ShapeTensor"):
        declared = r.declared.get(first_result(op), Var(""))
        if (count := len(declared.shape or ()) or math.prod(r.var(sizes).shape or (-1,))) > 0:
            op.inputs["ShapeTensor"] = [part(r, sizes, 0, at, at + 1) for at in unrolled(count, "a rank")]
            del op.inputs["Shape"]
    if operand(op, "ShapeTensor"):
        r.releases.count_on("2.12")
    r.native(op)


@rule("tile")
def _tile(r: Rewriter, op: Op) -> str:
    """2.10 ignores a list of tensors."""
    if (counts := op.inputs.pop("repeat_times_tensor", None)) and not operand(op, "RepeatTimes"):
        op.inputs["RepeatTimes"] = [r.make("concat", [r.cast(count, INT32) for count in counts], rank=1)]
    return computed(r, op)


@rule("squeeze2")
def _squeeze(r: Rewriter, op: Op) -> str:
    return reshaped(r, operand(op), []) if r.is_scalar(first_result(op)) else computed(r, op)


@rule("unsqueeze2")
def _unsqueeze(r: Rewriter, op: Op) -> str:
    if not op.attrs.get("axes"):
        return operand(op)
    return reshaped(r, operand(op), [1] * len(op.attrs["axes"])) if r.is_scalar(operand(op)) else computed(r, op)


@rule("transpose2")
def _transpose(r: Rewriter, op: Op) -> str:
    """Lite writes out of bounds for a negative axis."""
    op.attrs["axis"] = [axis % len(op.attrs["axis"]) for axis in op.attrs["axis"]]
    return _same_if_scalar(r, op)


@rule("flatten_contiguous_range flip")
def _same_if_scalar(r: Rewriter, op: Op) -> str:
    return operand(op) if r.is_scalar(operand(op)) else computed(r, op)


@rule("stack")
def _stack(r: Rewriter, op: Op) -> str:
    return r.make("concat", op.inputs["X"], rank=1) if r.is_scalar(operand(op)) else computed(r, op)


@rule("shape")
def _shape(r: Rewriter, op: Op) -> str:
    if r.is_scalar(operand(op, "Input")):
        raise Refusal("a 0-d operand")
    return computed(r, op)


@rule("size")
def _size(r: Rewriter, op: Op) -> str:
    flat = reshaped(r, operand(op, "Input"), [-1])
    return r.cast(shape_of(r, flat), INT64)


@rule("roll")
def _roll(r: Rewriter, op: Op) -> str:
    x, shifts = operand(op), operand(op, "ShiftsTensor")
    if not op.attrs.get("axis"):
        op.inputs["X"], op.attrs["axis"] = [reshaped(r, x, [-1])], [0]
        return r.make("reshape2", _roll(r, op), shape_of(r, x))
    if not shifts and r.has("roll", r.dtype(x)):
        return computed(r, op)
    shifts = shifts or r.const(op.attrs["shifts"], INT64)
    for at, axis in enumerate(op.attrs["axis"]):
        size = size_of(r, x, axis)
        places = r.make("elementwise_sub", counted(r, size), part(r, reshaped(r, shifts, [-1]), 0, at, at + 1))
        x = r.make("gather", x, r.make("elementwise_mod", places, size), axis=axis)
    return x


@rule("lod_reset")
def _lod_reset(r: Rewriter, op: Op) -> str:
    """Lite ignores the attribute."""
    if op.attrs.get("append"):
        raise Refusal("append=True")
    op.inputs["Y"] = [operand(op, "Y") or r.const(op.attrs["target_lod"], INT32)]
    return computed(r, op)


@rule("expand_as_v2")
def _expand_as(r: Rewriter, op: Op) -> str:
    if like := operand(op, "Y"):
        return r.make("expand_v2", operand(op), shape_of(r, like), rank=r.rank(like))
    return r.make("expand_v2", operand(op), rank=len(op.attrs["target_shape"]), shape=op.attrs["target_shape"])


def _is_placeholder(code: VarType, values: list[float]) -> bool:
    """What Paddle gives a variable that a branch or a loop has yet to assign."""
    return code is VarType.FP64 and len(values) == 1 and math.isclose(values[0], 1.77113e27, rel_tol=1e-6)


@rule("assign_value")
def _assign_value(r: Rewriter, op: Op) -> str:
    values: list[float] = next((value for name, value in op.attrs.items() if name.endswith("values") and value), [])
    code = VarType(op.attrs["dtype"])
    name = r.const(np.reshape(values, op.attrs["shape"]), FP32 if _is_placeholder(code, values) else code)
    if r.dtype(name) is VarType.FP64 and (known := r.constant(name)) is not None:
        r.values[first_result(op)] = known
    return name


@rule("eye")
def _eye(r: Rewriter, op: Op) -> str:
    rows, columns = op.attrs["num_rows"], op.attrs.get("num_columns", -1)
    code = VarType(op.attrs.get("dtype", FP32))
    rows, columns = (
        r.make("range", r.const(0, INT64), size, 1, rank=1) for size in (rows, columns if columns >= 0 else rows)
    )
    return r.cast(r.make("equal", reshaped(r, rows, [-1, 1]), columns), code)


@rule("fill_constant fill_constant_batch_size_like fill_any_like")
def _fill(r: Rewriter, op: Op) -> str:
    """Lite holds the value as a float32, so any other is added to zeros."""
    code = VarType(op.attrs["dtype"]) if op.attrs.get("dtype", -1) >= 0 else r.dtype(operand(op))
    if code not in (FP32, INT32, INT64, BOOL):
        raise Refusal(f"{type_name(code)} data")
    text, given = take(op, "str_value").get("str_value"), "".join(op.inputs.pop("ValueTensor", ()))
    number = (int(text) if text.lstrip("-").isdecimal() else float(text)) if text else op.attrs.get("value", 0.0)
    with np.errstate(all="ignore"):
        value = np.array(number).astype(code.dtype)
    if op.type == "fill_constant":
        if not (given or op.reads()) and np.prod(op.attrs.get("shape", []), dtype=object) == 1:
            r.values[first_result(op)] = value
        op.attrs["shape"] = op.attrs.get("shape") or [1]
    working = INT32 if code is BOOL else code
    exact = not given and (code is FP32 or abs(int(value)) <= 2**24)
    op.attrs.update(value=float(value) if exact else 0.0, dtype=working)
    y = r.aside(op)
    r.native(op, working)
    return r.cast(y if exact else r.make("elementwise_add", y, given or value), code)


@rule("one_hot one_hot_v2 sequence_mask linspace")
def _typed(r: Rewriter, op: Op) -> str:
    name = "out_dtype" if op.type == "sequence_mask" else "dtype"
    code, op.attrs[name] = VarType(op.attrs.get(name, FP32)), FP32
    y = r.aside(op)
    r.native(op, FP32)
    return r.cast(y, code)


@rule("pad")
def _pad(r: Rewriter, op: Op) -> str:
    """Each axis in turn becomes the depth of a five-dimensional tensor."""
    x, paddings = operand(op), op.attrs["paddings"]
    rank = len(paddings) // 2
    if rank > 5:
        raise Refusal("more than 5 axes")
    x = r.make("unsqueeze2", x, rank=5, axes=list(range(5 - rank))) if rank < 5 else x
    pairs = [[0, 0]] * (5 - rank) + [paddings[2 * axis : 2 * axis + 2] for axis in range(rank)]
    value, swap = op.attrs.get("pad_value", 0.0), [3, 4, 2, 0, 1]
    x = r.make("pad3d", x, paddings=pairs[4] + pairs[3] + pairs[2], value=value)
    if any(pairs[0] + pairs[1]):
        x = r.make("pad3d", r.make("transpose2", x, axis=swap), paddings=[*pairs[1], *pairs[0], 0, 0], value=value)
        x = r.make("transpose2", x, axis=swap)
    return r.make("squeeze2", x, rank=rank, axes=list(range(5 - rank))) if rank < 5 else x


@rule("meshgrid")
def _meshgrid(r: Rewriter, op: Op) -> None:
    count = len(op.inputs["X"])
    sizes = r.make("concat", [size_of(r, name, 0) for name in op.inputs["X"]])
    for axis, (name, result) in enumerate(zip(op.inputs["X"], op.outputs["Out"], strict=True)):
        line = along(r, name, axis, count)
        r.apply(Op("expand_v2", {"X": [line], "Shape": [sizes]}, {"Out": [result]}))


@rule("tril_triu")
def _triangle(r: Rewriter, op: Op) -> str:
    x = operand(op)
    if r.dtype(x) not in (INT32, INT64):
        return computed(r, op)
    return r.make(
        "elementwise_mul", x, r.make("tril_triu", r.make("fill_any_like", x, dtype=FP32, value=1.0), **op.attrs)
    )
