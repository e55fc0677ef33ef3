"""The weights that Lite's optimiser turned into int8 or int16, with their scales in the operators' attributes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..._dtypes import VarType, describe
from ..._errors import FormatError
from ..._ir.graph import AttrType
from ..._program import ProgramFile, read_graph
from ..._tensor.entry import Entry
from ..._tensor.scaled import ScaledEntry

if TYPE_CHECKING:
    from ..._ir.graph import Op

_SUFFIX = "_quant_scale"
_SCHEMES = ("post_weight_abs_max", "post_weight_channel_wise_abs_max")
_BY_COLUMN = frozenset({"fc", "mul", "matmul", "matmul_v2", "lookup_table", "lookup_table_v2"})
_INTEGERS = (VarType.INT8, VarType.INT16)


def _scaled(op: Op, attribute: str, name: str, stored: Entry, file: str) -> Entry:
    scales = op.attrs[attribute] if op.attr_types[attribute] is AttrType.FLOATS else []
    axis = int(op.type in _BY_COLUMN and len(stored.shape) > 1)
    if len(scales) != 1 and stored.shape[axis : axis + 1] != (len(scales),):
        raise FormatError(
            f"its {op.type} has {len(scales):,} scales, which do not fit axis {axis} of "
            f"{describe(stored.code, stored.shape)}; dequantize=False gives the weights as stored",
            file,
            name,
        )
    return ScaledEntry(name, stored, np.array(scales, np.float32), axis)


def _ops(program: ProgramFile) -> Iterable[Op]:
    if program.form != "Lite":
        return read_graph(program, {}).main.walk()
    from ..._program.lite.reader import read_blocks

    return (op for block in read_blocks(program.data, program.name)[0] for op in block.ops)


def dequantized(program: ProgramFile, stored: Mapping[str, Entry]) -> dict[str, Entry]:
    """The float32 form of those weights that have scales."""
    found: dict[str, Entry] = {}
    if _SUFFIX.encode() not in program.data:
        return found
    for op in _ops(program):
        if "quantize_weight_bits" in op.attrs and op.attrs.get("quantization_type", _SCHEMES[0]) in _SCHEMES:
            for attribute in op.attrs:
                name = attribute.removesuffix(_SUFFIX).partition("/target_trans")[0]
                if attribute.endswith(_SUFFIX) and name in stored and stored[name].code in _INTEGERS:
                    found[name] = found.get(name) or _scaled(op, attribute, name, stored[name], program.name)
    return found
