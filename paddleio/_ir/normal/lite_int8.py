"""Paddle-Lite's int8 kernels in the one form of `levels.py`."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..._dtypes import Array, VarType
from ..attributes import KERNEL_ATTRIBUTE
from ..editor import Editor
from ..graph import Op
from ..levels import HALF_AWAY, QUANTISED_LAYERS, dequantise, quantise, weight_axis
from ..names import only
from ..rewriting import Declined, Replacement, results_of, rewrite
from ..schemas import SCHEMAS
from .lite_sparse import as_convolution
from .quantised import stated_steps

_INT8 = "2"  # the precision in a kernel's name
_UP_TO_2_6 = ("input_scale", "weight_scale", "output_scale")  # later ones are named after their slots
_MARK = re.compile(rf"\w+\d_(\w+put_)?(scale|threshold)|enable_int8|{'|'.join(_UP_TO_2_6)}")


def settle_lite_int8(e: Editor) -> None:
    rewrite(e, {"sparse_conv2d": as_convolution})
    rewrite(e, _plain)


def _plain(e: Editor, op: Op) -> Replacement | None:
    if not isinstance(kernel := op.attrs.get(KERNEL_ATTRIBUTE), str):
        return None
    _, alias, _, precision, *_ = [*kernel.split("/"), "", "", ""]
    if op.type.startswith("calib"):
        return _calib(e, op, alias) if "int8" in alias else None
    if precision == _INT8 and op.type == "fused_attention":
        return _attention(e, op)
    if precision == _INT8 and op.type in QUANTISED_LAYERS:
        return _layer(e, op, gives_int8=alias.replace("_", "").endswith("int8out"))
    return _with_float_weights(e, op)


def _quantised(e: Editor, x: str, steps: Array) -> str:
    return quantise(e, x, steps[:1], round_type=HALF_AWAY)


def _is_int8(e: Editor, name: str) -> bool:
    return name in e.graph.weights and e.graph.weights[name].code is VarType.INT8


def _dequantised(e: Editor, name: str, steps: Array, axis: int, groups: Any = 1) -> str:
    """The `groups` of a transposed convolution each have their own steps along the same axis."""
    if (entry := e.graph.weights.get(name)) is None:
        return dequantise(e, name, steps[:1])
    if entry.code is not VarType.INT8:
        raise Declined(f"an int8 kernel for the weight {name}, which Lite's converter left as floats")
    if (steps == steps[0]).all():
        return dequantise(e, name, steps[:1])
    if entry.shape[axis : axis + 1] == (len(steps),):
        return dequantise(e, name, steps, axis=axis)
    if len(entry.shape) != 4 or len(steps) != groups * entry.shape[1] or entry.shape[0] % groups:
        raise Declined(f"{len(steps):,} scales for {name}")
    grouped = entry.read(name).reshape(groups, entry.shape[0] // groups, entry.shape[1], -1)
    return e.const((grouped * steps.reshape(groups, 1, -1, 1)).reshape(entry.shape), stem=name)


def _unmarked(e: Editor, op: Op, operands: dict[str, str]) -> Op:
    return e.again(op, **operands, **dict.fromkeys(filter(_MARK.fullmatch, op.attrs)))


def _calib(e: Editor, op: Op, alias: str) -> Replacement:
    if alias not in ("fp32_to_int8", "int8_to_fp32"):
        raise Declined(f"the kernel {alias!r:.40}")
    convert = _quantised if alias == "fp32_to_int8" else dequantise
    return convert(e, only(op.inputs, "Input"), stated_steps(op, "scale")[:1])


def _layer(e: Editor, op: Op, *, gives_int8: bool) -> Replacement:
    """Its fused activation comes before the result is quantised, and is taken apart later."""
    *slots, result, _ = QUANTISED_LAYERS[op.type]
    groups = op.attrs.get("groups") if op.type.endswith("_transpose") else 1
    axis, groups = weight_axis(op), groups if isinstance(groups, int) else 1
    operands = {
        slot: _dequantised(e, only(op.inputs, slot), stated_steps(op, f"{slot}0_scale", old_name), axis, groups)
        for slot, old_name in zip(slots, _UP_TO_2_6, strict=False)
    }
    y = results_of(_unmarked(e, op, operands))[0]
    return _quantised(e, y, stated_steps(op, f"{result}0_scale", _UP_TO_2_6[-1])) if gives_int8 else y


def _with_float_weights(e: Editor, op: Op) -> Replacement | None:
    """Operators keep the scales of values that they take as floats. `gru` and `lstm` have an int8 weight.

    Their kernels also round the state to int8 in each step, which is left out.
    """
    if not (marks := list(filter(_MARK.fullmatch, op.attrs))):
        return None
    axis = weight_axis(op) if op.type in QUANTISED_LAYERS else 1
    slots = [slot for slot in op.inputs if f"{slot}0_scale" in marks and _is_int8(e, only(op.inputs, slot))]
    if slots and op.type in SCHEMAS:
        steps = {slot: stated_steps(op, f"{slot}0_scale") for slot in slots}
        return _unmarked(e, op, {slot: _dequantised(e, only(op.inputs, slot), steps[slot], axis) for slot in slots})
    for name in marks:
        del op.attrs[name]
    return None


def _attention(e: Editor, op: Op) -> Replacement:
    """One product gives the levels of the queries, the keys and the values, of whose steps only products are kept."""
    x, weight, bias, mask = (only(op.inputs, slot) for slot in ("Input", "W", "Bias", "Residual"))
    of_x, of_shares, of_scores, of_result = (
        stated_steps(op, f"{name}_scale")[:1] for name in ("calib0", "calib1", "fc1", "fc2")
    )
    factors, shifts, shape = stated_steps(op, "fc0_scale"), e.constant(bias), op.attrs.get("reshape_shape")
    fits = shifts is not None and shifts.shape == factors.shape and len(factors) % 3 == 0
    if not (fits and mask and of_x > 0 < of_shares) or op.attrs.get("activation_type"):
        raise Declined("operands that do not fit")
    steps = np.concatenate([of_scores, np.ones(1, np.float32), of_result / of_shares])
    by_column = np.repeat(steps, len(factors) // 3)
    y = e.add("matmul_v2", dequantise(e, x, of_x), _dequantised(e, weight, factors * by_column / of_x, 1))
    parts = e.add_op("split", e.add("elementwise_add", y, shifts * by_column), axis=-1, num=3, results=3).writes()

    def rounded(x: str, step: Array) -> str:
        return dequantise(e, _quantised(e, x, step), step)

    queries, keys, values = (
        rounded(e.add("transpose2", e.add("reshape2", part, shape=shape), axis=[0, 2, 1, 3]), step)
        for part, step in zip(parts, steps[:, None], strict=True)
    )
    scores = e.add("elementwise_add", e.add("matmul_v2", queries, keys, trans_y=True), mask)
    return e.add("matmul_v2", rounded(e.add("softmax", scores), of_shares), values)
