"""The operators of older programs that Paddle 2.6 has dropped, or computes otherwise, in forms that it gets right."""

from __future__ import annotations

import math
from typing import Any

from ..._dtypes import VarType
from ..._ir.graph import AttrType, Op
from ..._ir.names import only
from ..._ir.passes.spelling import Speller, Spelling

_RENAMED = {"flatten": "flatten2", "squeeze": "squeeze2", "unsqueeze": "unsqueeze2", "sync_batch_norm": "batch_norm"}
# Paddle 2.6 takes these values whatever the program says.
_FIXED = {
    "relu6": {"threshold": 6},
    "swish": {"beta": 1},
    "hard_swish": {"threshold": 6, "scale": 6, "offset": 3},
}
_INTEGERS = (VarType.INT32, VarType.INT64)


def spelling_of(s: Speller, op: Op) -> Spelling | None:
    version = s.graph.version or math.inf  # development builds of every age write 0
    if any(op.attrs.get(name, value) != value for name, value in _FIXED.get(op.type, {}).items()):
        return _activation
    match op.type:
        case "elementwise_floordiv" if version < 2_006_000 and s.var(only(op.inputs, "X")).data_type in _INTEGERS:
            return _truncated_quotient
        case "elementwise_mod" if version < 2_000_000 and s.var(only(op.inputs, "X")).data_type in _INTEGERS:
            return _truncated_remainder
        case "pool2d" | "pool3d" if version < 2_000_000 and _counts_an_overhang(op):
            return _same_pool if op.attrs.get("padding_algorithm") == "SAME" else _padded_pool
        case "reduce_sum" if version < 2_000_000 and op.attrs.get("out_dtype", -1) < 0:
            return _narrow_sum if s.var(only(op.inputs, "X")).data_type is VarType.INT32 else None
        case "reduce_mean" | "reduce_max" | "reduce_min" | "reduce_prod" if version < 2_000_000:
            return _cast_first if op.attrs.get("out_dtype", -1) >= 0 else None
        case "pad2d" if not op.inputs.get("Paddings"):
            return _pad2d
    return _renamed if op.type in _RENAMED else _REPLACED.get(op.type)


def _ends(op: Op) -> tuple[str, str]:
    return only(op.inputs, "X"), only(op.outputs, "Out")


def _renamed(s: Speller, op: Op) -> None:
    op.type = _RENAMED[op.type]
    if op.type != "batch_norm":
        op.outputs["XShape"] = [s.shape_record(only(op.inputs, "X"))]
    s.ops.append(op)


def _activation(s: Speller, op: Op) -> None:
    (x, out), settings = _ends(op), _FIXED[op.type] | op.attrs
    if op.type == "relu6":
        s.add("clip", x, out=out, min=0.0, max=float(settings["threshold"]))
    elif op.type == "swish":
        s.add("elementwise_mul", x, s.add("sigmoid", s.scale(x, settings["beta"])), out=out)
    else:
        gate = s.add("clip", s.scale(x, 1, settings["offset"]), min=0.0, max=float(settings["threshold"]))
        s.scale(s.add("elementwise_mul", x, gate), 1 / settings["scale"], out=out)


def _truncated_quotient(s: Speller, op: Op) -> None:
    op.type = "elementwise_div"
    s.ops.append(op)


def _truncated_remainder(s: Speller, op: Op) -> None:
    (x, out), y, axis = _ends(op), only(op.inputs, "Y"), op.attrs.get("axis", -1)
    x_axis, y_axis = (axis if s.rank(one) < s.rank(other) else -1 for one, other in ((x, y), (y, x)))
    quotient = s.add("elementwise_div", x, y, out=s.another(out, "quotient"), axis=axis)
    s.add("elementwise_sub", x, s.add("elementwise_mul", quotient, y, axis=y_axis), out=out, axis=x_axis)


def _narrow_sum(s: Speller, op: Op) -> None:
    """Paddle 2.6 would widen it to int64."""
    op.attrs |= dict.fromkeys(("in_dtype", "out_dtype"), int(VarType.INT32))
    s.ops.append(op)


def _cast_first(s: Speller, op: Op) -> None:
    """Paddle 2.6 reads `out_dtype` only for a sum."""
    x, types = only(op.inputs, "X"), {name: op.attrs[name] for name in ("in_dtype", "out_dtype")}
    op.inputs["X"] = [s.add("cast", x, out=s.fresh("cast", VarType(types["out_dtype"]), s.rank(x)), **types)]
    op.attrs |= dict.fromkeys(types, -1)
    s.ops.append(op)


def _sides(op: Op) -> list[int]:
    """The padding before and after each axis of a pool."""
    paddings, count = op.attrs.get("paddings", []), len(op.attrs["ksize"])
    if op.attrs.get("padding_algorithm") == "VALID" or not paddings:
        return [0] * 2 * count
    return list(paddings) if len(paddings) == 2 * count else [size for size in paddings for _ in range(2)]


def _counts_an_overhang(op: Op) -> bool:
    """Paddle 1 divides by the whole window. Paddle 2 stops where padding as wide as that at the start would end."""
    get = op.attrs.get
    if get("pooling_type") != "avg" or get("exclusive", True) or get("global_pooling") or get("adaptive"):
        return False
    sides = _sides(op)
    return get("padding_algorithm") == "SAME" or bool(get("ceil_mode") or sides[::2] != sides[1::2])


def _padded_pool(s: Speller, op: Op) -> None:
    sides, count = _sides(op), len(op.attrs["ksize"])
    if op.attrs.get("ceil_mode"):
        sides[1::2] = [size + stride - 1 for size, stride in zip(sides[1::2], op.attrs["strides"], strict=True)]
    op.inputs["X"] = [s.add("pad", only(op.inputs, "X"), paddings=_all_sides(op, sides), pad_value=0.0)]
    op.attrs |= {"paddings": [0] * count, "ceil_mode": False}
    s.ops.append(op)


def _same_pool(s: Speller, op: Op) -> None:
    """The mean of what lies inside the input, times the share of the window that does."""
    (x, out), window, layout = _ends(op), op.attrs["ksize"], op.attrs.get("data_format", "NCHW")
    data_type, count = s.var(x).data_type, len(window)
    kernel, share = (s.fresh(stem, data_type, count + 2) for stem in ("kernel", "share"))
    filling = {"shape": [1, 1, *window], "value": 1 / math.prod(window), "dtype": int(data_type or VarType.FP32)}
    s.ops.append(Op("fill_constant", {}, {"Out": [kernel]}, filling, {"shape": AttrType.LONGS}))
    channel = s.add("reduce_max", x, dim=[-1 if _is_channels_last(op) else 1], keep_dim=True, reduce_all=False)
    settings = {"strides": op.attrs["strides"], "paddings": [0] * count, "dilations": [1] * count, "groups": 1}
    settings |= {"padding_algorithm": "SAME", "data_format": layout}
    s.ops.append(
        Op(f"conv{count}d", {"Input": [s.scale(channel, 0, 1)], "Filter": [kernel]}, {"Output": [share]}, settings)
    )
    op.outputs["Out"], op.attrs["exclusive"] = [mean := s.another(out, "mean")], True
    s.ops.append(op)
    s.add("elementwise_mul", mean, share, out=out)


def _is_channels_last(op: Op) -> bool:
    return str(op.attrs.get("data_format")).endswith("C")


def _all_sides(op: Op, sides: list[int]) -> list[int]:
    return [0, 0, *sides, 0, 0] if _is_channels_last(op) else [0, 0, 0, 0, *sides]


def _pad2d(s: Speller, op: Op) -> None:
    (x, out), mode, (top, bottom, left, right) = _ends(op), op.attrs.get("mode", "constant"), op.attrs["paddings"]
    if mode == "constant":
        sides = _all_sides(op, [top, bottom, left, right])
        s.add("pad", x, out=out, paddings=sides, pad_value=op.attrs.get("pad_value", 0.0))
        return
    depth, layout = (1, "NDHWC") if _is_channels_last(op) else (2, "NCDHW")
    volume = s.add("unsqueeze2", x, out=s.fresh("volume", s.var(x).data_type, 5), axes=[depth])
    settings: dict[str, Any] = {"mode": "replicate" if mode == "edge" else mode, "value": 0.0, "data_format": layout}
    s.add(
        "squeeze2", s.add("pad3d", volume, paddings=[left, right, top, bottom, 0, 0], **settings), out=out, axes=[depth]
    )


def _one_hot(s: Speller, op: Op) -> None:
    x = only(op.inputs, "X")
    without_last = s.fresh("indices", s.var(x).data_type, max(s.rank(x) - 1, 1))
    op.type, op.inputs["X"] = "one_hot_v2", [s.add("squeeze2", x, out=without_last, axes=[-1])]
    s.ops.append(op)


def _expand_as(s: Speller, op: Op) -> None:
    """It repeats, where its successor only broadcasts."""
    x, out = _ends(op)
    repeats = s.add("elementwise_div", s.shape(only(op.inputs, "target_tensor")), s.shape(x))
    s.add("tile", x, out=out, repeat_times=[-1] * s.rank(x))
    s.ops[-1].inputs["RepeatTimes"] = [repeats]


def _diag(s: Speller, op: Op) -> None:
    s.add("diag_v2", only(op.inputs, "Diagonal"), out=only(op.outputs, "Out"), offset=0, padding_value=0.0)


def _copy(s: Speller, op: Op) -> None:
    x, out = _ends(op)
    s.add("assign", x, out=out)


_REPLACED = {"one_hot": _one_hot, "expand_as": _expand_as, "diag": _diag, "rnn_memory_helper": _copy}
