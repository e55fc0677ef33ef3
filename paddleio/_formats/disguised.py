"""bfloat16 that a safetensors file calls U16, because it was saved through NumPy, where Paddle's is uint16."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from .._bytes.storage import Storage
from .._dtypes import VarType
from .._errors import listing, warn
from .._tensor.index import Index
from .convention import PADDLE_LABELS

FOREIGN_PADDING = b" " * 8  # more than the safetensors library, and so Paddle, ever puts after a header
_NOT_FROM_NUMPY_IN_PADDLE = (VarType.BF16, VarType.UINT32, VarType.UINT64)
_SAMPLED_TENSORS = 16
_SAMPLE_VALUES = 2048
_SIGN = 0x8000
_WEIGHT_BITS = ((127 - 40) << 7, (127 + 20) << 7)  # the magnitudes from 2^-40 to 2^20


def disguised_bfloat16(
    index: Index, codes: set[int], metadata: Mapping[str, str], storage: Storage, start: int
) -> list[str]:
    """PaddleNLP labels its files. `paddle.save` writes no metadata, so only the values tell its files from others."""
    if VarType.UINT16 not in codes or VarType.BF16 in codes:  # a writer that could say BF16 meant its U16
        return []
    suspects = [name for name, entry in index.items() if entry.code is VarType.UINT16]
    if metadata:
        return suspects if metadata.get("format") in PADDLE_LABELS else []
    padding = storage.read(start - len(FOREIGN_PADDING), len(FOREIGN_PADDING))
    if codes.intersection(_NOT_FROM_NUMPY_IN_PADDLE) or padding == FOREIGN_PADDING:
        return []
    sampled = {name: index[name] for name in suspects[:_SAMPLED_TENSORS]}
    bits = np.concatenate([each.read(name, shape=(min(each.size, _SAMPLE_VALUES),)) for name, each in sampled.items()])
    bits = bits[bits % _SIGN != 0]
    magnitudes = bits % _SIGN
    if not bits.size or np.mean((magnitudes >= _WEIGHT_BITS[0]) & (magnitudes < _WEIGHT_BITS[1])) < 0.9:
        return []
    both_signs = bits.min() < _SIGN < bits.max()
    doubt = f"{storage.name}: U16 may be uint16 or Paddle's bfloat16 in {listing(suspects)}"
    if both_signs:
        warn(f"{doubt}; the values are those of weights, so it is read as bfloat16; raw_bits=True gives uint16")
        return suspects
    warn(f"{doubt}; it is read as uint16, and array.view(ml_dtypes.bfloat16) gives the other")
    return []
