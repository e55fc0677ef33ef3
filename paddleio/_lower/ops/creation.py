"""Operators that make, copy, measure or convert a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from ..._dtypes import VarType
from ..builder import Builder
from ..registry import lowers
from ..value import INT32, Ints, Value


@lowers("assign", "share_data")
def assign(g: Builder, x: Value) -> Value:
    return x


@lowers("cast", ignores="in_dtype")
def cast(g: Builder, x: Value, *, out_dtype: int) -> Value:
    return g.cast(x, out_dtype)


@lowers("shape", lod=False)
def shape(g: Builder, input: Value) -> Value:
    return g.cast(g.shape(input), INT32)


@lowers("fill_constant", lod=False)
def fill_constant(
    g: Builder,
    value_tensor: Value | None = None,
    shape_tensor: Value | None = None,
    shape_tensor_list: Sequence[Value] = (),
    *,
    shape: Ints = (),
    value: Value | float = 0.0,
    str_value: str = "",
    dtype: int = VarType.FP32,
) -> Value:
    if str_value:  # exact, where the float attribute is rounded
        value = int(str_value) if str_value.lstrip("-").isdecimal() else float(str_value)
    return g.full(g.ints(shape_tensor, shape_tensor_list, shape), value_tensor or value, dtype)
