"""Rules for operators that make, reshape and index tensors. Lite holds a value of rank 0 with the shape [1]."""

from __future__ import annotations

import numpy as np

from ....._dtypes import MAX_AXES
from ....._ir.graph import Op
from ....._ir.rewriting import Declined, Replacement
from ..editor import LiteEditor, is_decomposed, operand, result, rule
from ..signatures import BOOL, FP32, INT32, INT64
from .emptiness import emptied, is_better_gathered, only_if, sliced_if_not_empty
from .shorthands import END, reshaped, reshaped_like
from .sizes import element, is_size_of, origin, window_of

_EXACT_IN_FLOAT32 = 2**24
_MOST_UNSQUEEZED = 6  # axes


@rule("fill_constant fill_constant_batch_size_like fill_any_like")
def _fill(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite holds the value as a float32."""
    code, text = e.dtype(result(op)), op.attrs.get("str_value")
    value = float(text) if text else op.attrs["value"]
    if code.dtype.kind == "c" or (code is not FP32 and not abs(value) <= _EXACT_IN_FLOAT32):
        return e.decomposed(op)
    with np.errstate(over="ignore"):
        op.attrs.update(value=float(np.array(value).astype(code.dtype)), dtype=int(code))
    return None


@rule("one_hot one_hot_v2 sequence_mask linspace")
def _made_as_floats(e: LiteEditor, op: Op) -> Replacement | None:
    """2.10 also ignores a tensor for the depth."""
    if operand(op, "depth_tensor") and not e.releases.count_on("2.11"):
        return e.decomposed(op)
    attribute = "out_dtype" if op.type == "sequence_mask" else "dtype"
    return e.cast(result(e.settled(op, **{attribute: int(FP32)})), e.dtype(result(op)))


@rule("reshape2")
def _reshape(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite keeps the result's shape while the operand's stays. From 2.12 on it also watches a list of sizes."""
    if operand(op, "ShapeTensor"):
        e.releases.count_on("2.12")
    elif (sizes := operand(op, "Shape")) and 0 < (rank := len(e.shape(result(op)) or ())) <= MAX_AXES:
        return e.again(op, Shape=None, ShapeTensor=[_size(e, op, sizes, axis) for axis in range(rank)])
    return None


def _size(e: LiteEditor, reshape: Op, sizes: str, axis: int) -> str:
    if known := dict(enumerate(e.free_shape(result(reshape)))).get(axis):
        return e.const([known], INT32)
    vector, at = origin(e, sizes, axis, INT32)
    is_copied = at == axis and is_size_of(e, vector, operand(reshape))
    return e.const([0], INT32) if is_copied else element(e, vector, at, INT32)


@rule("squeeze2 unsqueeze2 flatten2 flatten_contiguous_range flip transpose2 tile expand_v2")
def _rearranged(e: LiteEditor, op: Op) -> Replacement | None:
    x, shape = operand(op), e.shape(result(op))
    if () in (e.shape(x), shape) and shape is not None and set(shape) <= {1}:
        return reshaped(e, x, list(shape))
    if op.type == "expand_v2" and _keeps_first_sizes(e, op):
        return e.decomposed(op)
    if op.type == "unsqueeze2" and not op.attrs["axes"]:
        return x
    if op.type == "unsqueeze2" and len(shape or ()) > _MOST_UNSQUEEZED:
        raise Declined(f"more than {_MOST_UNSQUEEZED} axes")
    if op.type == "transpose2":  # Lite writes out of bounds for a negative axis
        op.attrs["axis"] = [axis % len(op.attrs["axis"]) for axis in op.attrs["axis"]]
    return None


def _keeps_first_sizes(e: LiteEditor, expand: Op) -> bool:
    """2.10 works out the repeats on the first run only."""
    is_fixed = all(None not in (e.free_shape(name) or [None]) for name in (operand(expand), result(expand)))
    return not is_fixed and not e.releases.count_on("2.11")


@rule("range")
def _range(e: LiteEditor, op: Op) -> Replacement | None:
    """It aborts where it would be empty. From 0 or less, a decomposition only counts along what has elements."""
    start, code = operand(op, "Start"), e.dtype(result(op))
    if any(e.free_shape(result(op))) or (is_decomposed(op) and (first := e.constant(start)) is not None and first <= 0):
        return None
    has_length = e.add("not_equal", start, e.cast(operand(op, "End"), code), exact=True)
    return only_if(e, has_length, op, otherwise=e.const([], code))


@rule("atleast_1d")
def _atleast_1d(e: LiteEditor, op: Op) -> Replacement:
    return operand(op)


def _picks_nothing(e: LiteEditor, op: Op, steps: list[int]) -> bool:
    """Whether its constant bounds tell so, with the size of the axis if that is known."""
    if set(op.reads()) - {operand(op, "Input"), operand(op, "ValueTensor")}:
        return False
    shape = e.shape(operand(op, "Input"))
    for axis, start, end, step in zip(op.attrs["axes"], op.attrs["starts"], op.attrs["ends"], steps, strict=False):
        if step > 0 and shape and shape[axis] > 0:
            start, end, _ = slice(start, end).indices(shape[axis])
        if start == end or (step > 0 and (end == 0 or (start > end and (start < 0) == (end < 0)))):
            return True
    return False


@rule("slice")
def _slice(e: LiteEditor, op: Op) -> Replacement | None:
    x, axes = operand(op, "Input"), op.attrs["axes"]
    if not axes:
        return x
    if _picks_nothing(e, op, [1] * len(axes)):
        if op.attrs["decrease_axis"]:  # the index -1 is written as the range from -1 to 0
            return e.decomposed(op)
        if len(axes) > 1:
            raise Declined("an empty result")
        return emptied(e, x, [axis == axes[0] % e.rank(x) for axis in range(e.rank(x))])
    if len(window := window_of(e, op)) == 1 and (source := origin(e, x, window[0], e.dtype(x)))[0] != x:
        return element(e, *source, e.dtype(x))
    op.attrs["axes"] = [axis % e.rank(x) if axis < 0 else axis for axis in axes]
    return e.decomposed(op, "slice") if is_better_gathered(e, op) else sliced_if_not_empty(e, op)


@rule("strided_slice")
def _strided_slice(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite does not keep bounds within the tensor and misreads negative strides, so it only does the stepping."""
    starts, ends, strides = (op.attrs[name] for name in ("starts", "ends", "strides"))
    only_steps = set(starts) == {0} and set(ends) == {END} and min(strides) > 0 and min(op.attrs["axes"]) >= 0
    return None if only_steps else e.decomposed(op, *["slice"] * is_better_gathered(e, op))


@rule("set_value")
def _set_value(e: LiteEditor, op: Op) -> Replacement | None:
    """The same slice of the elements' numbers tells where the values go. Its decomposition would sort them."""
    x, attrs, code = operand(op, "Input"), op.attrs, e.dtype(result(op))
    steps, values = attrs["steps"] or [1] * len(attrs["axes"]), operand(op, "ValueTensor")
    if not attrs["decrease_axes"] and _picks_nothing(e, op, steps):
        return x
    if set(steps) != {1} or attrs["none_axes"] or operand(op, "StepsTensorList") or code not in (FP32, INT32, INT64):
        return None
    flat = reshaped(e, x, [-1])
    numbers = e.add("range", e.const([0], INT64), e.cast(e.add("shape", flat), INT64), e.const([1], INT64))
    bounds = {slot: op.inputs.get(slot) for slot in ("StartsTensorList", "EndsTensorList")}
    window = {name: attrs[name] for name in ("axes", "starts", "ends")}
    places = e.add("slice", reshaped_like(e, numbers, x), decrease_axis=attrs["decrease_axes"], **bounds, **window)
    listed = {name: value for name, value in attrs.items() if name.endswith("values") or name == "shape"}
    values = e.cast(values, code) if values else e.add("assign_value", dtype=int(code), **listed)
    values = reshaped(e, e.add("elementwise_add", e.add("fill_any_like", places, dtype=int(code)), values), [-1])
    zeros, places = e.add("fill_any_like", flat), reshaped(e, places, [-1, 1])
    hits = e.add("scatter_nd_add", zeros, places, e.add("fill_any_like", values, value=1.0))
    spread = e.add("scatter_nd_add", zeros, places, values)
    return reshaped_like(e, e.add_settled("where", spread, flat, e.add("greater_than", hits, 0)), x)


@rule("index_put")
def _masked_assignment(e: LiteEditor, op: Op) -> Replacement | None:
    """Listing the true places of a mask would make an empty tensor when there are none."""
    x, (mask, *others), values = operand(op, "x"), op.inputs["indices"], operand(op, "value")
    if BOOL not in map(e.dtype, (mask, *others)):
        return None
    spared = e.rank(x) - e.rank(mask)
    if others or any(size != 1 for size in e.dims(values)[::-1][spared:]):
        raise Declined("a mask, unless it is the only index and all its places get the same value")
    values = e.add("elementwise_add", x, values) if op.attrs["accumulate"] else e.cast(values, e.dtype(x))
    return e.add("where", values, x, reshaped(e, mask, [0] * e.rank(mask) + [1] * spared))


@rule("gather")
def _gather(e: LiteEditor, op: Op) -> Replacement | None:
    index, axis = e.shape(operand(op, "Index")), op.attrs["axis"]
    if axis < 0 or (index is not None and len(index) != 1):
        return e.decomposed(op)
    return e.settled(op, Axis=e.const([axis], INT64)) if axis and not e.releases.count_on("2.11") else None


@rule("scatter_nd_add")
def _scatter_nd_add(e: LiteEditor, op: Op) -> Replacement | None:
    """Lite needs a list of indices, and rows to add to."""
    x, index, updates = (operand(op, slot) for slot in ("X", "Index", "Updates"))
    if len(e.shape(index) or ()) == 1:
        return e.again(op, Index=reshaped(e, index, [1, -1]), Updates=e.add("unsqueeze2", updates, axes=[0]))
    if e.rank(x) > 1:
        return None
    columns = e.again(op, X=reshaped(e, x, [-1, 1]), Updates=e.add("unsqueeze2", updates, axes=[-1]))
    return reshaped(e, result(columns), [-1])
