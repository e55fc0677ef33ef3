"""The shapes that NumPy can represent. A tensor with no elements passes any check of its size, whatever its dims."""

import math
from collections.abc import Sequence

from ._errors import FormatError

MAX_AXES = 32  # NumPy 1's limit
MAX_ELEMENTS = 1 << 58  # counting a size of 0 as 1; they fit an array of any type


def check_shape(shape: Sequence[object], file: str, tensor: str) -> tuple[int, ...]:
    if len(shape) > MAX_AXES:
        raise FormatError(f"has {len(shape):,} axes, and the limit is {MAX_AXES}", file, tensor)
    dims = tuple([dim for dim in shape if type(dim) is int and dim >= 0])
    if len(dims) != len(shape) or math.prod(filter(None, dims)) > MAX_ELEMENTS:
        raise FormatError(f"no array can have the shape {list(shape)!s:.200}; the file is damaged", file, tensor)
    return dims
