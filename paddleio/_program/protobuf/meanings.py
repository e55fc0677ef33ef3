"""Where Paddle 2.6 would run an operator, and compute something else than is meant."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._dtypes import FLOATS, VarType
from ..._ir.editor import Editor
from ..._ir.graph import Op
from ..._ir.literals import LIST_OF
from ..._ir.schemas import SCHEMAS

# The attributes and inputs that Paddle 3.3 has added to operators of 2.6, with the value that changes nothing.
ADDED_SINCE: dict[str, dict[str, Any]] = {
    "argsort": {"stable": False},
    "assign_value": {"ValuesTensor": []},
    "block_multihead_attention": {"rope_theta": 10000.0},
    "cumprod": {"exclusive": False, "reverse": False},
    "fused_rotary_position_embedding": {"time_major": False, "rotary_emb_base": 10000.0},
    "histogram": {"density": False, "Weight": []},
    "kldiv_loss": {"log_target": False},
    "max_pool2d_with_index": {"ceil_mode": False},
    "max_pool3d_with_index": {"ceil_mode": False},
    "nanmedian": {"mode": "avg"},
    "rms_norm": {"normalized_shape": [], "scale": []},
    "round": {"decimals": 0},
    "scale": {"BiasTensor": []},
    "thresholded_relu": {"value": 0.0},
    "top_p_sampling": {"k": 0, "mode": "truncate", "topp_seed": []},
    "truncated_gaussian_random": {"a": -2.0, "b": 2.0},
    **{name: {"group_size": -1} for name in ("weight_dequantize", "weight_only_linear", "weight_quantize")},
}
# Paddle 2.6 takes these at their defaults, whatever the program says.
_FIXED = {"relu6": ("threshold",), "swish": ("beta",), "hard_swish": ("threshold", "scale", "offset")}


def ignored_settings(op: Op) -> list[str]:
    """Those of ADDED_SINCE that it has."""
    found = []
    for name, neutral in ADDED_SINCE.get(op.type, {}).items():
        if op.inputs.get(name):
            found.append(f"the input {name}")
        elif op.attrs.get(name, neutral) != neutral:
            found.append(f"{name}={op.attrs[name]!r:.40}")
    return found


def is_misread(e: Editor, op: Op) -> bool:
    """Of an operator that agrees with its schema."""
    if not (schema := SCHEMAS.get(op.type)):
        return False
    changed = [name for name in _FIXED.get(op.type, ()) if op.attrs[name] != schema.attrs[name].default]
    if changed or any(_MATTERS.get(name, _always)(e, op) for name in schema.novelties(op)):
        return True
    return bool(ignored_settings(op)) or _MISREAD.get(op.type, _never)(e, op)


def _always(e: Editor, op: Op) -> bool:
    return True


def _never(e: Editor, op: Op) -> bool:
    return False


def _operand_type(e: Editor, op: Op) -> VarType | None:
    return e.value(op.inputs["X"][0]).data_type


def _counts_an_overhang(e: Editor, op: Op) -> bool:
    """Paddle 1 divides by the whole window. Paddle 2 stops where padding as wide as that at the start would end."""
    attrs = op.attrs
    if attrs["global_pooling"] or attrs["adaptive"]:
        return False
    sides = attrs["paddings"] if len(attrs["paddings"]) == 2 * len(attrs["strides"]) else []
    is_uneven = attrs["padding_algorithm"] == "EXPLICIT" and sides[::2] != sides[1::2]
    return bool(is_uneven or attrs["ceil_mode"] or attrs["padding_algorithm"] == "SAME")


def _reduces_in_another_type(e: Editor, op: Op) -> bool:
    """Only a sum reads `out_dtype`."""
    return op.attrs["out_dtype"] not in (-1, _operand_type(e, op))


def _lists_as_paddle_3(e: Editor, op: Op) -> bool:
    return bool(op.attrs.get("values")) and not op.attrs.get(LIST_OF.get(op.attrs["dtype"], ""))


_Condition = Callable[[Editor, Op], bool]


def _leaves_unset(slot: str) -> _Condition:
    return lambda e, op: any(map(e.is_used, op.outputs.get(slot, ())))


# When it matters that an attribute is ignored, if not always.
_MATTERS: dict[str, _Condition] = {
    "exact": lambda e, op: _operand_type(e, op) in FLOATS,
    "to_even": lambda e, op: _operand_type(e, op) in FLOATS,
    "qmax": lambda e, op: op.attrs["qmax"] != 2 ** min(op.attrs["bit_length"] - 1, 63) - 1,
    "whole_window": _counts_an_overhang,
    "gives_lod": _never,  # the counts say the same
    "scalar": _never,  # it goes by the declaration
}
_MISREAD: dict[str, _Condition] = {
    **dict.fromkeys(("reduce_mean", "reduce_max", "reduce_min", "reduce_prod"), _reduces_in_another_type),
    **dict.fromkeys(("one_hot", "one_hot_v2"), lambda e, op: bool(op.notes.get("allow_out_of_range"))),
    "assign_value": _lists_as_paddle_3,
    "generate_proposals": _leaves_unset("RpnRoisLod"),
    # Its predictor turns it into a `matmul`, which has no such kernel.
    "matmul_v2": lambda e, op: _operand_type(e, op) in (VarType.COMPLEX64, VarType.COMPLEX128),
    "nanmedian": _leaves_unset("MedianIndex"),
    # For an ignored pixel it writes beyond its result.
    "nll_loss": lambda e, op: len(e.value(op.inputs["X"][0]).shape or ()) > 2,
    "set_value": lambda e, op: e.value(op.inputs["Input"][0]).data_type is VarType.BF16,  # refused as its `dtype`
}
