"""The weights that Lite's optimiser turned into int8 or int16, with their scales in the operators' attributes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..._dtypes import Array, VarType, describe
from ..._errors import FormatError
from ..._ir.graph import AttrType
from ..._program import ProgramFile, read_graph
from ..._tensor.entry import DecodedEntry, Entry

if TYPE_CHECKING:
    from ..._ir.graph import Op

_SUFFIX = "_quant_scale"
_SCHEMES = ("post_weight_abs_max", "post_weight_channel_wise_abs_max")
_BY_COLUMN = frozenset({"fc", "mul", "matmul", "matmul_v2", "lookup_table", "lookup_table_v2"})
_INTEGERS = (VarType.INT8, VarType.INT16)
_PIECE = 1 << 20  # elements


class ScaledEntry(DecodedEntry):
    """float32(stored) * scale, with one scale for each index along an axis."""

    def __init__(self, name: str, stored: Entry, scales: Array, run: int) -> None:
        super().__init__(VarType.FP32, stored.shape)
        self.annotated_like(stored)
        self.stored = stored
        self._name = name
        self._scales = scales[:, None]
        self._run = run  # consecutive elements that share a scale

    def decode(self, target: Array, first: int) -> None:
        for done in range(0, target.size, _PIECE):
            piece = target[done : done + _PIECE]
            with np.errstate(all="ignore"):
                self._scale(self.stored.read(self._name, None, first + done, piece.shape), piece, first + done)

    def _scale(self, values: Array, target: Array, first: int) -> None:
        """A window may start and end anywhere, so it is taken as at most five boxes."""
        run, channels = self._run, len(self._scales)
        while values.size:
            channel, inside = first // run % channels, first % run
            if inside or values.size < run:
                box = (1, 1, min(run - inside, values.size))
            elif channel or values.size < channels * run:
                box = (1, min(channels - channel, values.size // run), run)
            else:
                box = (values.size // (channels * run), channels, run)
            count, scales = math.prod(box), self._scales[channel : channel + box[1]]
            np.multiply(values[:count].reshape(box), scales, out=target[:count].reshape(box))
            values, target, first = values[count:], target[count:], first + count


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
    run = stored.size if len(scales) == 1 else math.prod(stored.shape[axis + 1 :])
    return ScaledEntry(name, stored, np.array(scales, np.float32), run)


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
