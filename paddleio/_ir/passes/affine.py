"""Folding biases, batch norms, scales and shifts into the layer before or after them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._dtypes import Shape
from ..editor import Editor
from ..graph import Op
from ..names import only
from ..rewriting import Rule
from .cleaning import is_plain
from .layers import IDENTITY, LAYERS, Affine, Layer, layer_of, rank_of

_ARITHMETIC = ("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div")
_STEPS = (*_ARITHMETIC, "batch_norm", "scale")
_MAX_STEPS_BACK = 8  # many layers may share one chain


class Step(NamedTuple):
    op: Op
    source: str
    result: str
    affine: Affine


def _batch_norm(e: Editor, op: Op, layer: Layer, channels: int) -> Step | None:
    axis = layer.rank - 1 if op.attrs["data_layout"].endswith("C") else 1
    if axis != layer.axis or op.attrs["by_batch"] or not is_plain(e, op, "X", "Mean", "Variance", "Scale", "Bias"):
        return None
    vectors = {"Scale": np.ones(channels), "Bias": np.zeros(channels)}
    for slot in op.inputs.keys() - {"X"}:
        vector = e.constant(name) if e.is_weight(name := only(op.inputs, slot)) else None
        if vector is None or vector.shape != (channels,) or vector.dtype.kind != "f":
            return None
        vectors[slot] = vector.astype(np.float64)
    factor = vectors["Scale"] / np.sqrt(vectors["Variance"] + op.attrs["epsilon"])
    affine = Affine(factor, vectors["Bias"] - vectors["Mean"] * factor)
    return Step(op, only(op.inputs, "X"), only(op.outputs, "Y"), affine)


def _aligned(shape: Shape, rank: int, axis: int) -> Shape | None:
    """The shape of an elementwise operand, given the `rank` of the other, which must be no smaller."""
    start = rank - len(shape) if axis == -1 or len(shape) == rank else axis
    if not 0 <= start <= rank - len(shape):
        return None
    return (1,) * start + shape + (1,) * (rank - start - len(shape))


def _arithmetic(e: Editor, op: Op, layer: Layer, channels: int, before: bool) -> Step | None:
    x, y = only(op.inputs, "X"), only(op.inputs, "Y")
    source, name = (x, y) if e.is_weight(y) else (y, x)
    if not (e.is_weight(name) and is_plain(e, op, "X", "Y")):
        return None
    entry = e.graph.weights[name]
    shape = _aligned(entry.shape, layer.rank, op.attrs["axis"])
    if shape is None or entry.code.dtype != layer.dtype:
        return None
    if entry.size != 1 and (before or not entry.size == shape[layer.axis] == channels):
        return None  # before a layer, a vector might be what gives the value its channels
    if before and len(entry.shape) == layer.rank and rank_of(e, source) != layer.rank:
        return None  # or its rank
    value = np.asarray(e.constant(name), np.float64).ravel()
    affine = {
        "elementwise_add": Affine(1.0, value),
        "elementwise_mul": Affine(value, 0.0),
        "elementwise_sub": Affine(1.0, -value) if source == x else Affine(-1.0, value),
        "elementwise_div": Affine(1 / value, 0.0) if source == x else None,
    }[op.type]
    return affine and Step(op, source, only(op.outputs, "Out"), affine)


def _step(op: Op | None, layer: Layer, *, before: bool) -> Step | None:
    """What `op` does to the channels that enter or leave `layer`, if it only scales and shifts them."""
    e = layer.e
    if op is None or op.type not in _STEPS or op.obstacle or e.block.vars.keys().isdisjoint(op.writes()):
        return None
    channels = layer.channels[not before]
    if op.type in _ARITHMETIC:
        return _arithmetic(e, op, layer, channels, before)
    if op.type == "batch_norm":
        same_axes = not before or layer.is_conv or rank_of(e, only(op.inputs, "X")) == layer.rank
        return _batch_norm(e, op, layer, channels) if same_axes else None
    if is_plain(e, op, "X"):
        factor, shift = op.attrs["scale"], op.attrs["bias"]
        affine = Affine(factor, shift if op.attrs["bias_after_scale"] else shift * factor)
        return Step(op, only(op.inputs, "X"), only(op.outputs, "Out"), affine)
    return None


def _into_previous(layer: Layer) -> str | None:
    e, end, chain = layer.e, layer.result, []
    while (step := _step(e.sole_use(end), layer, before=False)) and step.source == end and step.result:
        chain.append(step)
        end = step.result
    follower = e.sole_use(end)
    may_fuse_as_fc = not layer.is_conv and layer.op.type != "fc" and follower and follower.type in ("relu", "relu6")
    if not (chain or may_fuse_as_fc):
        return None
    result = layer.folded(layer.source, after=functools.reduce(Affine.then, [step.affine for step in chain], IDENTITY))
    if result and chain:
        for step in chain:
            e.remove(step.op)
        e.rename_result(layer.op, layer.result, end)
    return result


def _chain_before(layer: Layer, *, alone: bool) -> tuple[list[Step], Affine]:
    """All that scales and shifts the input, last first; if `alone`, as far back as nothing else reads the values."""
    e, start, chain, whole = layer.e, layer.source, list[Step](), IDENTITY
    while len(chain) < _MAX_STEPS_BACK and (step := _step(e.value(start).producer, layer, before=True)):
        if step.result != start or (alone and not e.sole_use(start)):
            break
        chain.append(step)
        start, whole = step.source, step.affine.then(whole)
    return chain, whole


def _bypassed(layer: Layer, chain: list[Step]) -> None:
    """The steps that nothing else reads go at once, so that later rules see who still uses their source."""
    reader = layer.op
    for step in chain:
        if step.result in layer.e.pinned or layer.e.value(step.result).uses.keys() - {reader}:
            return
        layer.e.remove(reader := step.op)


def _into_next(layer: Layer) -> str | None:
    chain, whole = _chain_before(layer, alone=False)
    if not chain or (np.count_nonzero(whole.shift) and not layer.sees_only_input):
        return None
    if result := layer.folded(chain[-1].source, before=whole):
        _bypassed(layer, chain)
    return result


def _factor_into_padded(layer: Layer) -> str | None:
    """Padding must not be shifted, so a * x + b becomes a * (x + b / a), and only `a` goes into the weight."""
    if layer.sees_only_input:
        return None
    chain, (factor, shift) = _chain_before(layer, alone=True)
    if np.size(factor) != 1 or np.size(shift) != 1 or np.all(factor == 1):
        return None
    addend = np.divide(shift, factor).astype(layer.dtype).reshape(1)
    if not np.isfinite(addend).all():
        return None
    shifted = layer.e.add("elementwise_add", chain[-1].source, layer.e.const(addend, stem=f"{layer.source}.shift"))
    if result := layer.folded(shifted, before=Affine(factor)):
        _bypassed(layer, chain)
    return result


def _rules(fold: Callable[[Layer], str | None]) -> dict[str, Rule]:
    def rule(e: Editor, op: Op) -> str | None:
        with np.errstate(all="ignore"):
            return fold(layer) if (layer := layer_of(e, op)) else None

    return dict.fromkeys(LAYERS, rule)


FOLDS = [_rules(fold) for fold in (_into_previous, _into_next, _factor_into_padded)]
