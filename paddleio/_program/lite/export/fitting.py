"""The one rule that every operator goes through, until all are of a form that a kernel of Lite gets right."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...._dtypes import VarType, type_name
from ...._ir.graph import OWN_TYPES, AttrType, Op, VarRef
from ...._ir.names import set_attrs
from ...._ir.rewriting import Declined, Replacement, results_of
from ...._ir.schemas import SCHEMAS
from .editor import RULES, LiteEditor, is_settled, operand, result
from .int8_layers import is_calib
from .rules.emptiness import without_empty_tensors
from .signatures import BOOL, FP32, INT32, INT64, LAYOUTS, SIGNATURES, TWINS, Signature

STORABLE = frozenset({BOOL, INT32, INT64, FP32, VarType.INT8, VarType.UINT8})
_MOST_INLINED = 64  # elements
_MOVING = frozenset(
    "concat stack split slice strided_slice transpose2 flip tile expand_v2 gather gather_nd where".split()
)
_CHANNELS_LAST = ("NHWC", "NDHWC", "NLC")


def fit(e: LiteEditor, op: Op) -> Replacement | None:
    if op.type not in SCHEMAS or (op.type in OWN_TYPES and op.type not in RULES) or is_calib(op):
        return None
    signature = SIGNATURES.get(op.type)
    if not is_settled(op):
        if found := _known_results(e, op) or without_empty_tensors(e, op):
            return found
        if signature and not (_inline_constants(e, op) and signature.covers(op)):
            return e.decomposed(op)
        _refuse_wide_integers(op)
        if found := signature and _with_channels_first(e, op, signature):
            return found
        if op.type in RULES and (found := RULES[op.type](e, op)) is not None:
            return found
    if op.type in OWN_TYPES:
        return None
    return _with_kernels_dtypes(e, op, signature) if signature else e.decomposed(op)


def _small_constant(e: LiteEditor, name: str) -> Any:
    shape = e.shape(name)
    return e.constant(name) if shape is not None and math.prod(shape) <= _MOST_INLINED else None


def _known_results(e: LiteEditor, op: Op) -> Replacement | None:
    """Few numbers are cheaper to store than to compute, and may have come by way of a dtype that Lite lacks."""
    if op.type == "assign" or op.blocks or not any(names := results_of(op)):
        return None
    if op.type == "reshape2" and not e.graph.optimised and e.is_weight(x := operand(op)) and x not in e.made:
        return None  # without the optimiser, a bias stays the weight that it was
    arrays = [name and _small_constant(e, name) for name in names]
    if any(array is None or not np.size(array) for array in arrays):
        return None
    return [name and e.const(array) for name, array in zip(names, arrays, strict=True)]


def _numbers(e: LiteEditor, names: list[str]) -> list[Any] | None:
    arrays = [array for name in names if (array := _small_constant(e, name)) is not None]
    return [item for array in arrays for item in array.ravel().tolist()] if len(arrays) == len(names) else None


def _inline_constants(e: LiteEditor, op: Op) -> bool:
    """Constant operands become attributes. Tells whether no attribute is left to a variable."""
    attributes, found = SCHEMAS[op.type].attrs, {}
    for name, value in op.attrs.items():
        given = value if isinstance(value, list) else [value]
        if given and isinstance(given[0], VarRef):
            found[name] = _numbers(e, given)
    if None in found.values():
        return False
    twins = [slot for slot in op.inputs if TWINS.get(slot) in attributes]
    for slot in twins:
        is_alone = [TWINS[other] for other in twins].count(TWINS[slot]) == 1  # of two, the lowering knows which counts
        if is_alone and (numbers := _numbers(e, op.inputs[slot])) is not None:
            found[TWINS[slot]] = numbers
            del op.inputs[slot]
    for name, numbers in found.items():
        set_attrs(op, **{name: numbers if attributes[name].type.is_list or not numbers else numbers[0]})
    return True


def _refuse_wide_integers(op: Op) -> None:
    for name, attribute in SCHEMAS[op.type].attrs.items():
        if attribute.type is AttrType.INT and isinstance(value := op.attrs.get(name), int) and abs(value) >= 2**31:
            raise Declined(f"{name}={value}")


def _with_channels_first(e: LiteEditor, op: Op, signature: Signature) -> Replacement | None:
    """Most kernels take every layout for NCHW."""
    layout = next((name for name in LAYOUTS if op.attrs.get(name) in _CHANNELS_LAST), None)
    if layout is None or layout in signature.attrs or op.attrs.get("mode") in ("all", "element"):
        return None
    slot = signature.shared[0]
    last = e.rank(x := operand(op, slot)) - 1
    y = e.again(op, **{slot: e.add("transpose2", x, axis=[0, last, *range(1, last)]), layout: "NCHW"})
    return e.add("transpose2", result(y), axis=[0, *range(2, last + 1), 1])


def kernels_dtype(e: LiteEditor, op: Op, signature: Signature) -> VarType:
    """The one that picks the kernel: of the first operand, or of the result if that is made from nothing."""
    if signature.shared:
        return e.dtype(operand(op, signature.shared[0]))
    first = next(iter(signature.slots))
    return BOOL if signature.slots[first] is BOOL else e.dtype(result(op))


def _wider(op: Op, code: VarType) -> tuple[VarType, ...]:
    """The dtypes that give the same result. Lite casts bytes only to and from float32."""
    if code in (VarType.INT8, VarType.UINT8):
        return (FP32,) if op.type in _MOVING else (INT32, INT64)
    return {BOOL: (INT32, INT64, FP32), INT32: (INT64,)}.get(code, ())


def _with_kernels_dtypes(e: LiteEditor, op: Op, signature: Signature) -> Replacement | None:
    given = kernels_dtype(e, op, signature)
    choices = (given, *_wider(op, given)) if signature.shared else (given,)
    working = next((code for code in choices if e.kernel(op.type, code)), None)
    if working is None:
        if given not in STORABLE:
            raise Declined(f"{type_name(given)} data")
        return e.decomposed(op, *[op.type] * e.has(op.type, given))
    wanted = {**dict.fromkeys(signature.shared, working), **signature.slots}
    casts = {
        slot: [e.cast(name, code) for name in names]
        for slot, names in op.inputs.items()
        if (code := wanted.get(slot)) is not None and any(e.dtype(name) is not code for name in names)
    }
    if not casts:
        return None
    wide = e.settled(op, **casts)
    if working is not given and op.type in _MOVING and op.type != "split":
        e.widened[result(op)] = wide
    return [old and e.cast(new, e.dtype(old)) for old, new in zip(results_of(op), results_of(wide), strict=True)]
