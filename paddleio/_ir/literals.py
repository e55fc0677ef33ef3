"""Small constants as operators, so that a model's weights stay those that it came with."""

from __future__ import annotations

from typing import Any

from .._dtypes import Array, VarType
from .builder import GraphBuilder
from .graph import Op
from .primitives.value import MAX_TRACKED

# The attribute of `assign_value` in which every Paddle finds the elements.
LIST_OF = {
    VarType.BOOL: "bool_values",
    VarType.INT32: "int32_values",
    VarType.INT64: "int64_values",
    VarType.FP32: "fp32_values",
    VarType.FP64: "fp64_values",
}
_LISTS = ("values", "fp16_values", *LIST_OF.values())


def listed_elements(op: Op) -> list[Any]:
    """Those of an `assign_value` or a `set_value`, in whichever attribute it has them."""
    return next(filter(None, map(op.attrs.get, _LISTS)), [])


def exact_number(value: Any, text: str) -> Any:
    """Of a `fill_constant` or its like, whose `value` is rounded and whose `str_value` is not."""
    if not text:
        return value
    return int(text) if text.lstrip("-").isdecimal() and abs(int(text)) < 2**63 else float(text)


def literal(b: GraphBuilder, array: Array) -> str:
    """What no attribute can hold becomes a weight."""
    code = VarType.from_dtype(array.dtype)
    if code not in LIST_OF or not 0 < array.size <= MAX_TRACKED:
        return b.const(array)
    elements = {LIST_OF[code]: (array.astype(int) if code is VarType.BOOL else array).ravel().tolist()}
    return b.add("assign_value", shape=list(array.shape), dtype=int(code), **elements)
