"""Folding biases, batch norms, scales and shifts into the layer before or after them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..attributes import uses_batch_statistics
from ..graph import Op
from ..names import only
from .cleaning import SCALE
from .constants import aligned_shape
from .layers import Layer, layers
from .old_editor import Editor, understood

_BATCH_NORM = "X Mean Variance Scale Bias epsilon data_layout momentum use_global_stats trainable_statistics"
_ARITHMETIC = ("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div")
_MAX_STEPS_BACK = 8  # many layers may share one chain


class Affine(NamedTuple):
    """result = source * factor + shift, each of which is one float64 or one for each channel."""

    source: str
    result: str
    factor: Any
    shift: Any


def _batch_norm(editor: Editor, op: Op, layer: Layer, channels: int) -> Affine | None:
    axis = layer.rank - 1 if op.attrs.get("data_layout") in ("NHWC", "NDHWC", "NLC") else 1
    epsilon, vectors = op.attrs.get("epsilon", 1e-5), []
    if axis != layer.axis or not isinstance(epsilon, float) or not understood(op, _BATCH_NORM):
        return None
    if uses_batch_statistics(op):
        return None
    for slot, default in (("Mean", None), ("Variance", None), ("Scale", np.ones), ("Bias", np.zeros)):
        name = only(op.inputs, slot)
        vector = default(channels) if default and not name else editor.constant(name)
        if vector is None or vector.shape != (channels,) or vector.dtype.kind != "f":
            return None
        vectors.append(vector.astype(np.float64))
    mean, variance, scale, bias = vectors
    factor = scale / np.sqrt(variance + epsilon)
    return Affine(only(op.inputs, "X"), editor.result(op, "Y"), factor, bias - mean * factor)


def _arithmetic(editor: Editor, op: Op, layer: Layer, channels: int, before: bool) -> Affine | None:
    x, y, axis = only(op.inputs, "X"), only(op.inputs, "Y"), op.attrs.get("axis", -1)
    source, name = (x, y) if editor.is_constant(y) else (y, x)
    if not editor.is_constant(name) or not isinstance(axis, int) or not understood(op, "X Y axis"):
        return None
    entry = editor.graph.weights[name]
    shape = aligned_shape(entry.shape, layer.rank, axis)
    if shape is None or entry.code.dtype != layer.dtype:
        return None
    if entry.size != 1 and (before or not entry.size == shape[layer.axis] == channels):
        return None  # before a layer, a vector might be what gives the value its channels
    if before and len(entry.shape) == layer.rank != editor.ranks.get(source):
        return None  # or its rank
    value, result = np.asarray(editor.constant(name), np.float64).ravel(), editor.result(op)
    match op.type:
        case "elementwise_add":
            return Affine(source, result, 1.0, value)
        case "elementwise_mul":
            return Affine(source, result, value, 0.0)
        case "elementwise_sub":
            return Affine(source, result, 1.0, -value) if source == x else Affine(source, result, -1.0, value)
    return Affine(source, result, 1 / value, 0.0) if source == x else None


def _affine(editor: Editor, op: Op | None, layer: Layer, *, before: bool) -> Affine | None:
    """What `op` does to the channels that enter or leave `layer`, if it only scales and shifts them."""
    found, channels = None, layer.channels[not before]
    if op is None:
        return None
    if op.type in _ARITHMETIC:
        found = _arithmetic(editor, op, layer, channels, before)
    elif op.type in ("batch_norm", "sync_batch_norm"):
        same_axes = not before or layer.is_conv or editor.ranks.get(only(op.inputs, "X")) == layer.rank
        found = _batch_norm(editor, op, layer, channels) if same_axes else None
    elif op.type == "scale" and understood(op, SCALE):
        factor, shift = op.attrs.get("scale", 1.0), op.attrs.get("bias", 0.0)
        if isinstance(factor, int | float) and isinstance(shift, int | float):
            shift *= 1 if op.attrs.get("bias_after_scale", True) else factor
            found = Affine(only(op.inputs, "X"), editor.result(op), factor, shift)
    return found if found and found.result and editor.steady(found.source) else None


@np.errstate(all="ignore")
def fold_into_previous(editor: Editor) -> bool:
    changed = False
    for layer in layers(editor):
        name, chain, factor, shift = layer.result, [], 1.0, 0.0
        while (op := editor.sole_reader(name)) and (step := _affine(editor, op, layer, before=False)):
            if step.source != name:
                break
            name, factor, shift = step.result, factor * step.factor, shift * step.factor + step.shift
            chain.append((op, name))
        if chain and layer.update(after=(factor, shift)):
            for op, name in chain:
                editor.absorb(layer.op, layer.result, op, name)
            changed = True
    return changed


def _chain_before(editor: Editor, layer: Layer, *, alone: bool) -> Affine | None:
    """All that scales and shifts the input of `layer`; if `alone`, as far back as nothing else reads the values."""
    whole = Affine(layer.source, layer.source, 1.0, 0.0)
    for _ in range(_MAX_STEPS_BACK):
        step = _affine(editor, editor.writer(whole.source), layer, before=True)
        if not step or step.result != whole.source or (alone and not editor.sole_reader(step.result)):
            break
        whole = Affine(step.source, whole.result, step.factor * whole.factor, step.shift * whole.factor + whole.shift)
    return None if whole.source == whole.result else whole


@np.errstate(all="ignore")
def fold_into_next(editor: Editor) -> bool:
    """The layer reads the value from before the chain, which is left for its other readers or as dead code."""
    changed = False
    for layer in layers(editor):
        chain = _chain_before(editor, layer, alone=False)
        if chain and (layer.sees_only_input or not np.any(chain.shift)) and layer.update(before=chain[2:]):
            editor.set_input(layer.op, layer.slots[0], chain.source)
            changed = True
    return changed


@np.errstate(all="ignore")
def fold_factor_into_padded(editor: Editor) -> bool:
    """Padding must not be shifted, so a * x + b becomes a * (x + b / a), and only `a` goes into the weight."""
    changed = False
    for layer in layers(editor):
        chain = None if layer.sees_only_input else _chain_before(editor, layer, alone=True)
        if not chain or np.size(chain.factor) != 1 or np.size(chain.shift) != 1 or np.all(chain.factor == 1):
            continue
        shift = np.divide(chain.shift, chain.factor).astype(layer.dtype).reshape(1)
        if np.isfinite(shift).all() and layer.update(before=(chain.factor, 0.0)):
            last, name = editor.writers[chain.result], editor.names.fresh(editor.graph.main, f"{chain.result}.shift")
            editor.define(name, shift)
            editor.rewrite(last, "elementwise_add", {"X": chain.source, "Y": name}, chain.result, axis=-1)
            changed = True
    return changed
