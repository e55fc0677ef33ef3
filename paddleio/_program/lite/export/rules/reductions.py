"""Rules for reductions and searches along an axis."""

from __future__ import annotations

from ....._ir.graph import Op
from ....._ir.rewriting import Declined, Replacement
from ..editor import LiteEditor, operand, result, rule
from ..signatures import FP32, INT32, INT64
from .shorthands import part, reshaped


@rule("reduce_sum reduce_mean reduce_max reduce_min reduce_prod")
def _reduce(e: LiteEditor, op: Op) -> Replacement | None:
    code, keep = e.dtype(result(op)), op.attrs["keep_dim"]
    if not (e.has(op.type, code) or (code is INT32 and e.has(op.type, INT64))):
        return e.decomposed(op)
    x = e.cast(operand(op), code)
    if (shape := e.shape(x)) == ():
        return x
    axes = op.attrs["dim"] if shape is None else sorted({axis % len(shape) for axis in op.attrs["dim"]})
    if op.attrs["reduce_all"] or len(axes) in (0, len(shape or ())):  # 2.14 would give a 0-d tensor
        y = _along_axis(e, op.type, x if shape and len(shape) == 1 else reshaped(e, x, [-1]), 0)
        return reshaped(e, y, [1] * e.rank(x) if keep else [])
    if shape is not None and _is_direct(e, op.type, x, axes):
        return _natively(e, op.type, x, dim=axes, keep_dim=keep)
    for axis in axes:
        x = _along_axis(e, op.type, x, axis)
    if keep:
        return x
    y = e.add("squeeze2", x, axes=axes)
    return e.add("elementwise_add", y, 0) if shape is None else y  # which makes a 0-d tensor [1]


def _natively(e: LiteEditor, op_type: str, x: str, **how: object) -> str:
    return e.add_settled(op_type, x, **how, **({"keeps_int32": True} if op_type == "reduce_sum" else {}))


def _is_by_running_total(e: LiteEditor, op_type: str, x: str) -> bool:
    """As for integers on Arm."""
    return op_type in ("reduce_sum", "reduce_prod") and not e.kernel(op_type, e.dtype(x))


def _is_direct(e: LiteEditor, op_type: str, x: str, axes: list[int]) -> bool:
    """Whether Lite's kernel takes these axes, not being all. With others it aborts, or is wrong in some release."""
    rank = e.rank(x)
    if rank > 4 or _is_by_running_total(e, op_type, x):
        return False
    if not e.on_arm:
        return True
    if axes not in ([axes[0]], [axes[0], axes[0] + 1]):
        return False
    if (op_type, rank, axes) == ("reduce_max", 3, [2]):
        return e.releases.count_on("2.11")  # 2.10 starts from an element of another row
    is_extreme_of_three = op_type in ("reduce_max", "reduce_min") and rank == 3 and len(axes) == 1
    return rank == 4 or op_type in ("reduce_sum", "reduce_mean") or is_extreme_of_three


def _along_axis(e: LiteEditor, op_type: str, x: str, axis: int) -> str:
    """The axis stays, with the size 1."""
    if _is_by_running_total(e, op_type, x):
        totals = e.add("cumsum", x, axis=axis) if op_type == "reduce_sum" else e.add("cumprod", x, dim=axis)
        return part(e, totals, axis, -1)
    shape = e.shape(x)
    needs_rank = shape is None and e.on_arm and op_type not in ("reduce_sum", "reduce_mean")
    if needs_rank and (op_type == "reduce_prod" or not e.releases.count_on("2.11")):  # 2.10 is wrong for matrices
        raise Declined("an operand of unknown rank")
    if shape is None or len(shape) == 1 or _is_direct(e, op_type, x, [axis]):
        return _natively(e, op_type, x, dim=[axis], keep_dim=True, reduce_all=len(shape or ()) == 1)
    if len(shape) < 4:
        added = list(range(len(shape), 4))
        return e.add("squeeze2", _along_axis(e, op_type, e.add("unsqueeze2", x, axes=added), axis), axes=added)
    sizes, rows = e.add("shape", x), e.add("flatten_contiguous_range", x, start_axis=0, stop_axis=max(axis - 1, 0))
    y = _along_axis(e, op_type, reshaped(e, rows, [0, 0, -1, 1]), min(axis, 1))
    kept = [e.const([1], INT32) if at == axis else part(e, sizes, 0, at, at + 1) for at in range(len(shape))]
    return e.add("reshape2", y, ShapeTensor=kept)


@rule("arg_max")
def _arg_max(e: LiteEditor, op: Op) -> Replacement:
    """Of equal values Lite takes the last and Paddle the first. So they are counted from the end, to leave no tie."""
    x, axis = operand(op), op.attrs["axis"]
    if e.shape(x) == ():
        return e.decomposed(op)
    best = e.cast(e.add("greater_equal", x, e.add("reduce_max", x, dim=[axis], keep_dim=True)), FP32)
    counts = e.add("elementwise_mul", best, e.add("cumsum", best, axis=axis, reverse=True))
    return e.cast(result(e.settled(op, X=counts, dtype=int(INT64))), e.dtype(result(op)))


@rule("cumsum")
def _cumsum(e: LiteEditor, op: Op) -> Replacement | None:
    """2.10 ignores `reverse`."""
    if not op.attrs["reverse"] or e.releases.count_on("2.11"):
        return None
    if op.attrs["flatten"] or e.shape(operand(op)) == ():
        return e.decomposed(op)
    axes = [op.attrs["axis"]]
    return e.add("flip", result(e.again(op, X=e.add("flip", operand(op), axis=axes), reverse=False)), axis=axes)
