"""Rules for control flow, and for operators that make, reshape and pick from tensors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._dtypes import VarType, type_name
from .._passes.cleaning import is_lite_move
from .._program.ir import Op
from .arithmetic import BOOL, FP32, INT32, INT64, computed, take
from .rewriter import Refusal, Rewriter, first_result, operand, rule


def reshaped(r: Rewriter, x: str, shape: list[int]) -> str:
    return r.make("reshape2", x, rank=len(shape), shape=shape)


def shape_of(r: Rewriter, x: str) -> str:
    return r.make("shape", x, rank=1)


@rule("feed")
def _feed(r: Rewriter, op: Op) -> None:
    r.native(op, r.dtype(first_result(op)))


@rule("while conditional_block")
def _control(r: Rewriter, op: Op) -> None:
    r.rewrite(op.attrs["sub_block"])
    r.native(op)


@rule("select_input")
def _select_input(r: Rewriter, op: Op) -> None:
    r.native(op)


@rule("write_to_array")
def _write_to_array(r: Rewriter, op: Op) -> None:
    array = first_result(op)
    r.vars[array] = replace(r.var(array), kind=VarType.DENSE_TENSOR_ARRAY)
    r.native(op)


@rule("io_copy io_copy_once layout layout_once calib calib_once")
def _move(r: Rewriter, op: Op) -> str:
    if not is_lite_move(op):
        raise Refusal("")
    return operand(op, "Input")


@rule("reshape squeeze unsqueeze flatten transpose")
def _first_version(r: Rewriter, op: Op) -> None:
    op.type += "2"
    r.apply(op)


@rule("reshape2")
def _reshape(r: Rewriter, op: Op) -> None:
    op.attrs["shape"] = op.attrs.get("shape") or [1]
    r.native(op)


@rule("squeeze2")
def _squeeze(r: Rewriter, op: Op) -> str:
    return reshaped(r, operand(op), []) if r.is_scalar(first_result(op)) else computed(r, op)


@rule("unsqueeze2")
def _unsqueeze(r: Rewriter, op: Op) -> str:
    return reshaped(r, operand(op), [1] * len(op.attrs["axes"])) if r.is_scalar(operand(op)) else computed(r, op)


@rule("flatten_contiguous_range transpose2 flip")
def _same_if_scalar(r: Rewriter, op: Op) -> str:
    return operand(op) if r.is_scalar(operand(op)) else computed(r, op)


@rule("stack")
def _stack(r: Rewriter, op: Op) -> str:
    return r.make("concat", op.inputs["X"], rank=1) if r.is_scalar(operand(op)) else computed(r, op)


@rule("unstack unbind")
def _unstack(r: Rewriter, op: Op) -> None:
    for at, name in enumerate(op.outputs.get("Y") or op.outputs["Out"]):
        axes = [op.attrs.get("axis", 0) % r.rank(operand(op))]
        attrs = {"axes": axes, "starts": [at], "ends": [at + 1], "decrease_axis": axes}
        r.apply(Op("slice", {"Input": op.inputs["X"]}, {"Out": [name]}, attrs))


@rule("shape")
def _shape(r: Rewriter, op: Op) -> str:
    if r.is_scalar(operand(op, "Input")):
        raise Refusal("a 0-d operand")
    return computed(r, op)


@rule("size")
def _size(r: Rewriter, op: Op) -> str:
    flat = reshaped(r, operand(op, "Input"), [-1])
    return r.cast(shape_of(r, flat), INT64)


@rule("slice strided_slice")
def _slice(r: Rewriter, op: Op) -> str:
    if r.var(operand(op, "Input")).kind is VarType.DENSE_TENSOR_ARRAY:
        raise Refusal("a tensor array")
    is_dynamic = any(names for slot, names in op.inputs.items() if slot != "Input")
    op.attrs["infer_flags"] = [-1 if is_dynamic else 1] * len(op.attrs["axes"])
    return computed(r, op)


@rule("gather index_select")
def _gather(r: Rewriter, op: Op) -> str:
    if op.type == "index_select":
        op.type, op.attrs = "gather", {"axis": op.attrs.get("dim", 0)}
    x, index = operand(op), operand(op, "Index")
    if op.attrs.get("axis", 0) < 0:
        op.attrs["axis"] += r.rank(x)
    if not r.is_scalar(index) or r.rank(x) == 1:
        return computed(r, op)
    return r.make("squeeze2", computed(r, op), axes=[op.attrs.get("axis", 0)])


@rule("masked_select")
def _masked_select(r: Rewriter, op: Op) -> str:
    return r.make("gather_nd", operand(op), r.make("where_index", operand(op, "Mask"), rank=2), rank=1)


@rule("expand_as_v2")
def _expand_as(r: Rewriter, op: Op) -> str:
    if like := operand(op, "Y"):
        return r.make("expand_v2", operand(op), shape_of(r, like), rank=r.rank(like))
    return r.make("expand_v2", operand(op), rank=len(op.attrs["target_shape"]), shape=op.attrs["target_shape"])


@rule("assign_value")
def _assign_value(r: Rewriter, op: Op) -> str:
    values = next((value for name, value in op.attrs.items() if name.endswith("values") and value), [])
    return r.const(np.reshape(values, op.attrs["shape"]), VarType(op.attrs["dtype"]))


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
