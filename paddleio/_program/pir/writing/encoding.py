"""Types and attributes as JSON spells them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ...._dtypes import VarType, type_name
from ...._errors import UnsupportedError
from ...._ir.graph import AttrType, attr_type_of
from ..declarations import ELEMENT_TYPES

Json: TypeAlias = dict[str, Any]

ANY_PLACE: Json = {"#": "1.a_place", "D": [0, 0, ""]}
ON_HOST: Json = {"#": "1.a_place", "D": [1, 0, ""]}  # for what a kernel reads as an attribute
_ELEMENT_TAGS = {code: tag for tag, code in reversed(ELEMENT_TYPES.items())}
_TAGS = {
    AttrType.BOOLEAN: ("0.a_bool", bool),
    AttrType.INT: ("0.a_i32", int),
    AttrType.LONG: ("0.a_i64", int),
    AttrType.FLOAT: ("0.a_f32", float),
    AttrType.FLOAT64: ("0.a_f64", float),
    AttrType.STRING: ("0.a_str", str),
}


def element_type(data_type: VarType) -> Json:
    if data_type not in _ELEMENT_TAGS:
        raise UnsupportedError(f"Paddle 3's JSON has no {type_name(data_type)} values")
    return {"#": _ELEMENT_TAGS[data_type]}


def tensor_type(data_type: VarType, shape: Iterable[int] | None) -> Json:
    """JSON cannot leave a rank open. Paddle works out each shape again when it runs."""
    dims = [-1] if shape is None else [max(int(size), -1) for size in shape]
    return {"#": "0.t_dtensor", "D": [element_type(data_type), dims, "NCHW", [], 0]}


def attribute(value: Any, attr_type: AttrType | None = None) -> Json:
    """A dict is taken to be encoded already, and a VarType is a dtype."""
    if isinstance(value, dict):
        return value
    if isinstance(value, VarType):
        return {"#": "1.a_dtype", "D": type_name(value)}
    attr_type = attr_type_of(value) if attr_type is None else attr_type
    if attr_type not in _TAGS:
        item_type = AttrType[attr_type.name.removesuffix("S")]
        return {"#": "0.a_array", "D": [attribute(item, item_type) for item in value]}
    tag, convert = _TAGS[attr_type]
    if convert is float and not math.isfinite(value):
        return {"#": tag, "VD": str(float(value)).upper()}
    return {"#": tag, "D": convert(value)}


def attributes(attrs: Mapping[str, Any]) -> list[Json]:
    return [{"AT": attribute(value), "N": name} for name, value in attrs.items()]


def longs(values: Iterable[int]) -> Json:
    return attribute(list(values), AttrType.LONGS)


def int_array(values: Iterable[int]) -> Json:
    return {"#": "1.a_intarray", "D": list(map(int, values))}
