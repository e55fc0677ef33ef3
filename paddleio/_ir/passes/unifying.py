"""PaddleSlim's operators in the one form of `levels.py`. Those whose scales only a run can tell stay as they are."""

from __future__ import annotations

import numpy as np

from ..._dtypes import Array, VarType
from ..._tensor.scaled import ScaledEntry
from ..editor import Editor
from ..graph import Op
from ..levels import HALF_AWAY, QUANTISED_LAYERS, SIGNED, dequantise, steps_of, store_levels, top_level, weight_axis
from ..names import only
from ..rewriting import Replacement, Rule, results_of
from ..tables import by_type


def _floats(e: Editor, name: str) -> Array | None:
    is_stored = e.is_weight(name) and e.graph.weights[name].code is VarType.FP32 and e.graph.weights[name].size
    array = e.constant(name) if is_stored else None
    return array if array is not None and np.isfinite(array).all() else None


def _whole(e: Editor, name: str, bits: int) -> Array | None:
    """The elements of a weight that holds levels, as floats or as integers."""
    array = e.constant(name) if e.is_weight(name) else None
    if array is None or not array.size or not 1 < bits <= 16:
        return None
    fits = -top_level(bits) - 1 <= array.min() and array.max() <= top_level(bits)
    return array if fits and (array.dtype.kind == "i" or (array == np.rint(array)).all()) else None


def _rounded(x: Array, scale: Array, bits: int, round_type: int) -> Array:
    """As Paddle's kernels do it, to the bit."""
    top = top_level(bits)
    factor = 1 / np.where(scale > 1e-30, scale, scale + np.float32(1e-6)) * np.float32(top)
    if round_type != HALF_AWAY:
        return np.asarray(np.clip(np.rint(x * factor), -top - 1, top))
    levels = np.clip(x, -scale, scale) * factor
    return np.asarray(np.trunc(levels + np.copysign(0.5, levels, dtype=np.float64)))


def _observer(e: Editor, op: Op) -> str | None:
    return only(op.inputs, "X") if op.attrs.get("only_observer", True) else None


def _by_stored_scale(e: Editor, op: Op) -> str:
    scale = op.inputs["InScale"]
    settings = {"ZeroPoint": np.zeros(1, np.int32), "quant_axis": -1, "bit_length": op.attrs["bit_length"]}
    levels = e.add("quantize_linear", op.inputs["X"], scale, round_type=op.attrs["round_type"], **settings)
    return e.add("dequantize_linear", levels, scale, **settings) if "dequantize" in op.type else levels


def _by_largest(e: Editor, op: Op) -> Replacement | None:
    """Of a weight, whose scales are therefore constants."""
    name, bits, axis = only(op.inputs, "X"), op.attrs["bit_length"], op.attrs.get("quant_axis", -1)
    x = _floats(e, name)
    if x is None or op.attrs.get("is_test") or not 1 < bits <= 16 or not 0 <= op.attrs.get("quant_axis", 0) < x.ndim:
        return None
    scale = np.abs(x).max(tuple(at for at in range(x.ndim) if at != axis), keepdims=True)
    levels = _rounded(x, scale, bits, op.attrs["round_type"])
    if "dequantize" in op.type:
        y = dequantise(e, store_levels(e, name, levels, op, bits), scale / top_level(bits), axis=axis, bits=bits)
    else:
        y = e.const(levels, VarType.FP32, f"{name}.levels")
    scales = only(op.outputs, "OutScale")
    return [y, e.const(scale.ravel(), stem=f"{name}.largest") if scales and e.is_used(scales) else ""]


def _quantise(e: Editor, op: Op) -> str | None:
    x, made = _floats(e, name := only(op.inputs, "X")), steps_of(e, op)
    if x is None or made is None or made.lowest != SIGNED or made.name in e.pinned:
        return _observer(e, op)
    if made.axis >= 0 and x.shape[made.axis : made.axis + 1] != made.steps.shape:
        return None
    if any(reader.type != "dequantize_linear" for reader in e.value(made.name).uses):
        return None
    scale = made._replace(steps=np.ravel(np.asarray(e.constant(only(op.inputs, "Scale"))))[: made.steps.size])
    return store_levels(e, name, _rounded(x, scale.spread(x.ndim), made.bits, op.attrs["round_type"]), op, made.bits)


def _dequantise(e: Editor, op: Op) -> str | None:
    """Levels that are stored as floats become integers."""
    name, bits = only(op.inputs, "X"), op.attrs["bit_length"]
    if not steps_of(e, op) or _floats(e, name) is None or (levels := _whole(e, name, bits)) is None:
        return _observer(e, op)
    return results_of(e.again(op, X=store_levels(e, name, levels, op, bits)))[0]


def _factors(e: Editor, op: Op) -> tuple[Array, int, int] | None:
    """What an old dequantiser multiplies by, along which axis, and the bits of the weight."""
    scales = [_floats(e, name) for name in op.inputs.get("Scales") or op.inputs["Scale"]]
    if any(scale is None for scale in scales):
        return None
    first, *others = [np.ravel(np.asarray(scale, np.float64)) for scale in scales]
    if "max_range" in op.attrs:
        return (first[:1] / op.attrs["max_range"], -1, 8) if op.attrs["max_range"] > 0 else None
    bits = op.attrs["quant_bits"]
    if len(others) > 1 or len(bits) < len(scales) or not all(1 < each <= 16 for each in bits):
        return None
    if others:
        return first * others[0][0] / (top_level(bits[0]) * top_level(bits[1])), op.attrs["x_num_col_dims"], bits[0]
    return first / top_level(bits[0]), op.attrs["quant_axis"], bits[0]


def table_of(e: Editor, op: Op) -> str | None:
    """The int8 embedding whose rows it reads, as `quant_embedding` leaves one."""
    maker = e.value(only(op.inputs, "X")).producer
    if not maker or maker.obstacle or not maker.type.startswith("lookup_table"):
        return None
    return name if e.is_weight(name := only(maker.inputs, "W")) and e.graph.weights[name].code is VarType.INT8 else None


def _old_dequantiser(e: Editor, op: Op) -> str | None:
    """It follows a weight, a quantiser, a lookup, or in a frozen program a layer that multiplies levels by levels."""
    name = only(op.inputs, "X")
    if (found := _factors(e, op)) is None:
        return None
    (factors, axis, bits), maker = found, e.value(name).producer
    if (levels := _whole(e, name, bits)) is not None:
        if factors.size > 1 and (axis < 0 or levels.shape[axis : axis + 1] != factors.shape):
            return None
        return dequantise(e, store_levels(e, name, levels, op, bits), factors, axis=axis, bits=bits)
    if maker and maker.type == "quantize_linear" and factors.size == 1 and (made := steps_of(e, maker)):
        return dequantise(e, name, factors, bits=made.bits)
    if maker and (table := table_of(e, op)) and factors.size == 1 and _whole(e, table, bits) is not None:
        return results_of(e.again(maker, W=dequantise(e, table, factors)))[0]
    if maker and maker.type in QUANTISED_LAYERS and not maker.obstacle and e.sole_use(name) is op:
        return _frozen_layer(e, maker, factors, axis, bits)
    return None


def _frozen_layer(e: Editor, layer: Op, factors: Array, axis: int, bits: int) -> str | None:
    source, weight, result, _ = QUANTISED_LAYERS[layer.type]
    x, name, channels = only(layer.inputs, source), only(layer.inputs, weight), weight_axis(layer)
    quantiser, levels = e.value(x).producer, _whole(e, name, bits)
    given = steps_of(e, quantiser) if quantiser and quantiser.type == "quantize_linear" else None
    if levels is None or given is None or given.axis >= 0 or not given.steps[0] or "Bias" in layer.inputs:
        return None
    if factors.size > 1:
        rank = len(e.inference.type_of(only(layer.outputs, result)).shape or ())
        is_first = weight == "Filter" and not layer.attrs["data_format"].endswith("C")
        if levels.shape[channels : channels + 1] != factors.shape or axis != (1 if is_first else rank - 1):
            return None
    stored = store_levels(e, name, levels, layer, bits)
    operands = {
        source: dequantise(e, x, given.steps, bits=given.bits),
        weight: dequantise(e, stored, factors / given.steps[0], axis=channels, bits=bits),
    }
    e.remove(layer)
    return results_of(e.again(layer, **operands))[0]


def _stored_levels(e: Editor, op: Op) -> Replacement | None:
    """Lite's weight-only files open as floats, which remember their levels."""
    slot = QUANTISED_LAYERS[op.type][1] if op.type in QUANTISED_LAYERS else "W"
    entry = e.graph.weights.get(name := only(op.inputs, slot))
    if not isinstance(entry, ScaledEntry) or not e.is_weight(name) or (entry.steps < 0).any():
        return None
    bits = 8 * entry.stored.code.dtype.itemsize
    levels = store_levels(e, name, entry.stored.read(name), op, bits)
    return e.again(op, **{slot: dequantise(e, levels, entry.steps, axis=entry.axis, bits=bits)})


UNIFYING: dict[str, Rule] = by_type(
    {
        "moving_average_abs_max_scale": _observer,
        "fake_quantize_range_abs_max fake_quantize_moving_average_abs_max": _by_stored_scale,
        "fake_quantize_dequantize_moving_average_abs_max": _by_stored_scale,
        "fake_quantize_abs_max fake_channel_wise_quantize_abs_max": _by_largest,
        "fake_quantize_dequantize_abs_max fake_channel_wise_quantize_dequantize_abs_max": _by_largest,
        "fake_dequantize_max_abs fake_channel_wise_dequantize_max_abs dequantize_abs_max": _old_dequantiser,
        " ".join([*QUANTISED_LAYERS, "lookup_table", "lookup_table_v2"]): _stored_levels,
        "quantize_linear": _quantise,
        "dequantize_linear": _dequantise,
    }
)
