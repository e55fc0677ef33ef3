"""A quantised program in Lite's int8 kernels.

The rules see float layers: integer weights become scaled entries, and quantisers are set aside. Afterwards the layers
that read both take their int8 kernels, and the quantisers become `calib` or the last step of such a kernel.
"""

from __future__ import annotations

import numpy as np

from ...._dtypes import VarType
from ...._ir.attributes import KERNEL_ATTRIBUTE
from ...._ir.editor import Editor
from ...._ir.graph import AttrType, Op
from ...._ir.levels import QUANTISED_LAYERS, SIGNED, levels_of, steps_of
from ...._ir.names import set_attrs
from ...._ir.passes.unifying import table_of
from ...._ir.rewriting import Replacement, rewrite
from ...._tensor.scaled import ScaledEntry
from .editor import LiteEditor, operand, result
from .int8_layers import (
    INT8_LAYERS,
    STEP,
    dequantiser,
    is_calib,
    is_int8,
    is_right_in_int8,
    may_give_int8,
    second_steps,
)


def scale_weights(e: LiteEditor) -> None:
    def scaled(_: Editor, op: Op) -> Replacement | None:
        levels = levels_of(e, result(op))
        if not (levels and e.is_weight(levels.name)):
            return None
        entry = ScaledEntry(levels.name, e.graph.weights[levels.name], levels.steps, levels.axis)
        return e.weight(entry, levels.name, replacing=e.sole_use(levels.name) is op)

    def looked_up(_: Editor, op: Op) -> Replacement | None:
        """Lite looks up no int8 rows, so the whole table is decoded. A padded row has the code 0 in Paddle."""
        table, lookup = table_of(e, op), e.value(operand(op, "X")).producer
        if not (table and lookup and lookup.attrs["padding_idx"] == -1 and e.is_weight(operand(op, "Dict"))):
            return None
        codes, magnitudes = np.asarray(e.constant(table)), np.ravel(np.asarray(e.constant(operand(op, "Dict"))))
        if (codes & 127).max(initial=0) >= magnitudes.size:
            return None
        floats = np.where(codes < 0, np.float32(-1), np.float32(1)) * magnitudes[codes & 127]
        return result(e.again(lookup, W=e.const(floats, stem=table)))

    rewrite(e, {"dequantize_linear": scaled, "dequantize_log": looked_up})


def set_quantisers_aside(e: LiteEditor) -> None:
    """`calib` has no level -128, so a program in which no layer would gain keeps the exact arithmetic."""
    quantisers = [op for op in e.graph.main.walk() if op.type == "quantize_linear" and _fits_calib(e, op)]
    readers = _users(e, quantisers)
    if any(op.type in QUANTISED_LAYERS for op in _users(e, readers)):
        for op in (*quantisers, *readers):
            if levels := steps_of(e, op):
                op.notes[STEP] = float(levels.steps[0])


def _users(e: Editor, ops: list[Op]) -> list[Op]:
    return [user for op in ops for user in e.value(result(op)).uses]


def _fits_calib(e: LiteEditor, op: Op) -> bool:
    def reads_int8(reader: Op) -> bool:
        levels = levels_of(e, result(reader)) if reader.type == "dequantize_linear" else None
        return bool(levels and (levels.bits, levels.lowest) == (8, SIGNED))

    readers = _users(e, [op])
    is_only_read = bool(readers) and result(op) not in e.pinned
    return is_only_read and e.dtype(operand(op)) is VarType.FP32 and all(map(reads_int8, readers))


def choose_int8_layers(e: LiteEditor) -> None:
    """Before activations are fused, since int8 kernels take others."""
    for op in list(e.graph.main.walk()):
        steps = second_steps(e, op) if op.type in INT8_LAYERS else None
        if steps is None or not is_right_in_int8(e, op, steps):
            continue
        layer = INT8_LAYERS[op.type]
        for slot in filter(None, (layer.source, layer.weight)):
            name = operand(op, slot)
            if source := dequantiser(e, name):
                op.inputs[slot], op.attrs[f"{slot}0_scale"] = [operand(source)], [source.notes[STEP]]
            elif entry := e.scaled(name):  # each user gets a copy, since some kernels rearrange it
                op.inputs[slot] = [e.weight(entry.stored, name, replacing=e.sole_use(name) is op)]
                op.attrs[f"{slot}0_scale"] = steps.tolist()
        if not layer.source:
            op.attrs["bit_length"], op.attr_types["bit_length"] = 8, AttrType.INT
        op.attrs["enable_int8"] = True
        _name_kernel(op, layer.to_float)


def _name_kernel(op: Op, alias: str) -> None:
    op.notes[KERNEL_ATTRIBUTE] = f"{op.type}/{alias}/4/2/1"


def spell_quantisers(e: LiteEditor) -> None:
    """After activations are fused."""
    rewrite(e, {"dequantize_linear": lambda e, op: [] if is_calib(op) and not e.is_used(result(op)) else None})
    rewrite(e, {"quantize_linear": _once_for_each_step})
    rewrite(e, {"quantize_linear": lambda _, op: _into_layer(e, op)})
    for op in filter(is_calib, e.graph.main.walk()):
        gives_int8 = op.type == "quantize_linear"
        e.value(result(op)).data_type = VarType.INT8 if gives_int8 else VarType.FP32
        op.inputs, op.outputs = {"Input": [operand(op)]}, {"Out": [result(op)]}
        op.type, op.attrs, op.attr_types = "calib", {"scale": op.notes[STEP]}, {}
        _name_kernel(op, "fp32_to_int8" if gives_int8 else "int8_to_fp32")


def _once_for_each_step(e: Editor, op: Op) -> Replacement | None:
    """Training gives each reader of a value a quantiser of its own."""
    twins = (other for other in e.value(operand(op)).uses if other.type == op.type and is_calib(other))
    earlier = (other for other in twins if other.notes[STEP] == op.notes.get(STEP) and other in e.ops)
    return next(map(result, earlier), None)


def _into_layer(e: LiteEditor, op: Op) -> Replacement | None:
    maker = e.value(x := operand(op)).producer
    if not (is_calib(op) and maker and is_int8(maker) and e.sole_use(x) is op and may_give_int8(e, maker)):
        return None
    set_attrs(maker, Output0_scale=[op.notes[STEP]])
    _name_kernel(maker, INT8_LAYERS[maker.type].to_int8)
    e.value(x).data_type = e.value(result(op)).data_type = VarType.INT8
    return x
