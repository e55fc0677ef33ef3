"""Rules for operators that pick elements or replace them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....._dtypes import VarType
from ....._ir.graph import Op
from ..rewriter import Rewriter, operand, rule
from ..signatures import Refusal
from .shorthands import BOOL, INT32, computed, counted, part, reshaped, shape_of, size_of, take


def _picks_nothing(r: Rewriter, op: Op, steps: list[int] | None) -> bool:
    """Whether its constant bounds tell so, with the size of the axis if that is known."""
    if any(names for slot, names in op.inputs.items() if slot.startswith(("Starts", "Ends"))):
        return False
    shape, axes = r.var(operand(op, "Input")).shape, op.attrs["axes"]
    for axis, start, end, step in zip(
        axes, op.attrs["starts"], op.attrs["ends"], steps or [1] * len(axes), strict=True
    ):
        if step > 0 and shape and shape[axis] > 0:
            start, end, _ = slice(start, end).indices(shape[axis])
        if start == end or (step > 0 and (end == 0 or (start > end and (start < 0) == (end < 0)))):
            return True
    return False


@rule("slice strided_slice")
def _slice(r: Rewriter, op: Op) -> str:
    if r.var(operand(op, "Input")).kind is VarType.DENSE_TENSOR_ARRAY:
        raise Refusal("a tensor array")
    if not op.attrs["axes"]:
        return operand(op, "Input")
    is_dynamic = any(names for slot, names in op.inputs.items() if slot != "Input")
    op.attrs["infer_flags"] = [-1 if is_dynamic else 1] * len(op.attrs["axes"])
    if _picks_nothing(r, op, op.attrs.get("strides")):
        raise Refusal("an empty result")
    if any(axis < 0 for axis in op.attrs["axes"]):
        op.attrs["axes"] = [axis % r.rank(operand(op, "Input")) for axis in op.attrs["axes"]]
    for name in ("starts", "ends"):  # Lite compares their lengths even where tensors replace them
        op.attrs[name] = op.attrs.get(name) or [0] * len(op.attrs["axes"])
    spares_first = op.attrs.pop("spares_first", r.before(3))
    if min(op.attrs.get("strides", [1])) < 0:
        (_reverse_first if is_dynamic else _walk_forwards)(r, op, spares_first)
    # The strided kernel does not keep bounds within the tensor, so it only does the stepping.
    strides, gone = take(op, "strides").get("strides", []), op.attrs.get("decrease_axis", [])
    op.type, pairs = "slice", zip(op.attrs["axes"], strides, strict=False)
    steps = {axis - sum(each < axis for each in gone): step for axis, step in pairs if step > 1 and axis not in gone}
    if not steps:
        return computed(r, op)
    count, y = len(steps), computed(r, op)
    attrs = {"starts": [0] * count, "ends": [2**31 - 1] * count, "infer_flags": [1] * count}
    attrs |= {"axes": list(steps), "strides": list(steps.values())}
    result = r.fresh("strided", None, r.var(y).shape)
    r.native(Op("strided_slice", {"Input": [y]}, {"Out": [result]}, attrs))
    return result


def _reverse_first(r: Rewriter, op: Op, spares_first: bool) -> None:
    """Axes with a negative stride get a slice of their own, for which their bounds must be constants."""
    backwards = [at for at, stride in enumerate(op.attrs["strides"]) if stride < 0]
    bounds = {}
    for name, whole in (("starts", 0), ("ends", 2**31 - 1)):
        tensors = op.inputs.get(slot := f"{name.title()}TensorList")
        values = r.numbers([tensors[at] for at in backwards]) if tensors else [op.attrs[name][at] for at in backwards]
        if values is None or op.inputs.get(f"{name.title()}Tensor"):
            raise Refusal("a negative stride and tensors for its bounds")
        bounds[name] = values
        if tensors:
            filler = r.const([whole], r.dtype(tensors[0]))
            op.inputs[slot] = [filler if at in backwards else each for at, each in enumerate(tensors)]
        else:
            op.attrs[name] = [whole if at in backwards else each for at, each in enumerate(op.attrs[name])]
    bounds |= {name: [op.attrs[name][at] for at in backwards] for name in ("axes", "strides")}
    x = operand(op, "Input")
    op.inputs["Input"] = [r.make("strided_slice", x, rank=r.rank(x), spares_first=spares_first, **bounds)]
    op.attrs["strides"] = [max(stride, 1) for stride in op.attrs["strides"]]


def _walk_forwards(r: Rewriter, op: Op, spares_first: bool) -> None:
    """Lite misreads negative strides. `spares_first`: as before Paddle 3, only the end -1 reaches the first element."""
    x = operand(op, "Input")
    starts, ends, strides = (list(op.attrs[name]) for name in ("starts", "ends", "strides"))
    for at, axis in enumerate(op.attrs["axes"]):
        if strides[at] < 0:
            if spares_first and ends[at] < -1:
                if (size := r.shape(operand(op, "Input"))[axis]) < 0:
                    raise Refusal("a negative stride and end on an axis of unknown size")
                ends[at] = max(ends[at], -size) + size
            x = r.make("flip", x, axis=[axis])
            ends[at] = 2**31 - 1 if ends[at] == -1 else min(-1 - ends[at], 2**31 - 1)
            starts[at], strides[at] = 0 if starts[at] >= 2**31 - 1 else -1 - starts[at], -strides[at]
    op.inputs["Input"] = [x]
    op.attrs.update(starts=starts, ends=ends, strides=strides)


@rule("split")
def _split(r: Rewriter, op: Op) -> None:
    """Lite reads no sections from tensors, divides by one of 0, and works out one of -1 on the first run only."""
    axis, stated = op.attrs.get("axis", 0), [] if op.attrs.get("num") else op.attrs.get("sections", [])
    if not (sections := op.inputs.get("SectionsTensorList")):
        if len(op.outputs["Out"]) > 1 and min(stated, default=1) > 0:
            r.native(op)
        else:
            _split_into_slices(r, op, axis, stated or [-1])
        return
    sizes = r.make("concat", [r.cast(reshaped(r, name, [1]), INT32) for name in sections])
    rest = r.make("elementwise_sub", size_of(r, operand(op), axis), r.make("reduce_sum", sizes))
    sizes = r.make("elementwise_add", sizes, r.make("elementwise_mul", rest, r.make("less_than", sizes, 0)))
    bounds = r.make("concat", [r.const([0], INT32), r.make("cumsum", sizes)])
    for at, name in enumerate(op.outputs["Out"]):
        inputs = {"StartsTensor": [part(r, bounds, 0, at, at + 1)], "EndsTensor": [part(r, bounds, 0, at + 1, at + 2)]}
        attrs = {"axes": [axis], "starts": [0], "ends": [1]}
        r.apply(Op("slice", {"Input": op.inputs["X"], **inputs}, {"Out": [name]}, attrs))


def _split_into_slices(r: Rewriter, op: Op, axis: int, sections: list[int]) -> None:
    """The bounds after a section of -1 count from the end."""
    start, rest = 0, sum(size for size in sections if size > 0)
    for name, size in zip(op.outputs["Out"], sections, strict=True):
        rest -= max(size, 0)
        end = start + size if size >= 0 else -rest
        if size == 0 and name in r.read:
            raise Refusal("an empty section")
        if size:
            attrs = {"axes": [axis], "starts": [start], "ends": [end or 2**31 - 1]}
            r.apply(Op("slice", {"Input": op.inputs["X"]}, {"Out": [name]}, attrs))
        start = end


@rule("unstack unbind")
def _unstack(r: Rewriter, op: Op) -> None:
    for at, name in enumerate(op.outputs.get("Y") or op.outputs["Out"]):
        axes = [op.attrs.get("axis", 0) % r.rank(operand(op))]
        attrs = {"axes": axes, "starts": [at], "ends": [at + 1], "decrease_axis": axes}
        r.apply(Op("slice", {"Input": op.inputs["X"]}, {"Out": [name]}, attrs))


@rule("set_value")
def _set_value(r: Rewriter, op: Op) -> str:
    """The same slice of the elements' numbers tells where the values go."""
    x, attrs = operand(op, "Input"), op.attrs
    if attrs.get("none_axes") or op.inputs.get("StepsTensorList"):
        raise Refusal("new axes or tensors for steps")
    if attrs.get("axes") and _picks_nothing(r, op, attrs.get("steps")):
        return x
    flat = reshaped(r, x, [-1])
    numbers = counted(r, shape_of(r, flat))
    numbers = r.make("reshape2", numbers, shape_of(r, x), rank=r.rank(x))
    bounds: dict[str, Any] = {
        slot: op.inputs[slot] for slot in ("StartsTensorList", "EndsTensorList") if op.inputs.get(slot)
    }
    bounds |= {name: attrs.get(name, []) for name in ("axes", "starts", "ends")}
    steps, decreased = attrs.get("steps", []), attrs.get("decrease_axes", [])
    if set(steps) <= {1}:
        places = r.make("slice", numbers, rank=r.rank(x), decrease_axis=decreased, **bounds)
    else:
        bounds |= {"strides": steps, "spares_first": False}
        places = r.make("strided_slice", numbers, rank=r.rank(x), decrease_axis=decreased, **bounds)
    stated = next((value for name, value in attrs.items() if name.endswith("values") and value), [0])
    values = operand(op, "ValueTensor") or r.const(np.reshape(stated, attrs.get("shape") or [-1]), r.dtype(x))
    code = INT32 if r.dtype(x) is BOOL else r.dtype(x)
    values = reshaped(r, r.make("elementwise_add", r.make("fill_any_like", places, dtype=code), values), [-1])
    zeros, places = r.make("fill_any_like", flat, dtype=code), reshaped(r, places, [-1, 1])
    hits = r.make("scatter_nd_add", zeros, places, r.make("fill_any_like", values, value=1.0), rank=1)
    spread = r.make("scatter_nd_add", zeros, places, values, rank=1)
    merged = r.make("where", r.cast(spread, r.dtype(x)), flat, r.make("greater_than", hits, 0))
    return r.make("reshape2", merged, shape_of(r, x))


@rule("gather index_select")
def _gather(r: Rewriter, op: Op) -> str:
    if op.type == "index_select":
        op.type, op.attrs = "gather", {"axis": op.attrs.get("dim", 0)}
    x, index = operand(op), operand(op, "Index")
    if op.attrs.get("axis", 0) < 0:
        op.attrs["axis"] += r.rank(x)
    if op.attrs.get("axis") and not r.releases.count_on("2.11"):  # 2.10 ignores the attribute
        op.inputs["Axis"] = [r.const([op.attrs["axis"]], VarType.INT64)]
    if not r.is_scalar(index) or r.rank(x) == 1:
        return computed(r, op)
    return r.make("squeeze2", computed(r, op), axes=[op.attrs.get("axis", 0)])


@rule("masked_select")
def _masked_select(r: Rewriter, op: Op) -> str:
    return r.make("gather_nd", operand(op), r.make("where_index", operand(op, "Mask"), rank=2), rank=1)


@rule("scatter_nd_add")
def _scatter_nd_add(r: Rewriter, op: Op) -> str:
    """Lite needs a list of indices, and rows to add to."""
    if len(r.var(index := operand(op, "Index")).shape or ()) == 1:
        op.inputs["Index"], updates = [reshaped(r, index, [1, -1])], operand(op, "Updates")
        rank = r.rank(updates)
        op.inputs["Updates"] = [r.make("unsqueeze2", updates, rank=rank + 1, axes=[0])]
    if r.rank(operand(op)) > 1:
        return computed(r, op)
    for slot in ("X", "Updates"):
        op.inputs[slot] = [r.make("unsqueeze2", operand(op, slot), rank=r.rank(operand(op, slot)) + 1, axes=[-1])]
    return reshaped(r, computed(r, op), [-1])
