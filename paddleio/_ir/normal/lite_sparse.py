"""Paddle-Lite's `sparse_conv2d` as the 1x1 convolution that it was.

It keeps the filter's nonzero values, where each row ends among them, and the distances in bytes between the channels
that they multiply. So the columns follow only from the input's sizes, once those can be inferred.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._dtypes import Array, VarType
from ..editor import Editor
from ..graph import Op
from ..names import only
from ..rewriting import Declined, Replacement, rewrite
from .checking import trust_weights_only

_PACKED = "packed_filter"  # the note on a convolution whose filter is yet to be filled
_SLOTS = ("NonZeroWeights", "OcNonZeros", "Diffs")
_MOST_ELEMENTS = 1 << 26
_DAMAGED = "a packed filter that does not fit its input"


class _Packed(NamedTuple):
    name: str
    first_column: int
    rows: Array
    offsets: Array  # in bytes of the input, from the first column
    values: Array


def as_convolution(e: Editor, op: Op) -> Replacement:
    values, ends, distances = (e.constant(only(op.inputs, slot)) for slot in _SLOTS)
    first = op.attrs.get("first_ic", 0)
    if values is None or ends is None or distances is None or not isinstance(first, int):
        raise Declined(_DAMAGED)
    if {values.ndim, ends.ndim, distances.ndim} != {1} or not ends.dtype == distances.dtype == np.int32:
        raise Declined(_DAMAGED)
    name = e.const(np.zeros((len(ends), 1, 1, 1), values.dtype), stem=only(op.inputs, _SLOTS[0]) + ".filter")
    conv = e.again(op, "conv2d", Filter=name, **dict.fromkeys((*_SLOTS, "first_ic", "flag_semi")))
    conv.notes[_PACKED] = _Packed(name, first, *_places(values, ends, distances, bool(op.attrs.get("flag_semi"))))
    return conv


def _places(values: Array, ends: Array, distances: Array, by_pairs: bool) -> tuple[Array, Array, Array]:
    """Two rows may share their columns. Single rows of floats start at multiples of 4."""
    heights = [2] * (len(ends) // 2) + [1] * (len(ends) % 2) if by_pairs else [1] * len(ends)
    is_padded = not by_pairs and values.dtype.kind == "f"
    rows, offsets, taken = ([np.zeros(0, int)] for _ in range(3))
    row = previous = 0
    for height, end in zip(heights, ends.tolist(), strict=False):
        start = previous + -previous % 4 * is_padded
        first = start * (2 if by_pairs else 1)
        count = (end - start) * height
        if not (start <= end <= len(distances) and first + count <= len(values)):
            raise Declined(_DAMAGED)
        origin = distances[previous - 1] if previous else 0  # the last distance of a row is from the very first column
        offsets.append(np.repeat(np.cumsum([origin, *distances[start:end]], dtype=int)[:-1], height))
        rows.append(row + np.arange(count) % height)
        taken.append(first + np.arange(count))
        row, previous = row + height, end
    return np.concatenate(rows), np.concatenate(offsets), values[np.concatenate(taken)]


def unpack_filters(e: Editor) -> None:
    """In a graph whose operators have been checked."""
    if any(_PACKED in op.notes for op in e.graph.main.ops):
        trust_weights_only(e.graph)
        rewrite(e, {"conv2d": _unpack})
        del e.inference


def _unpack(e: Editor, op: Op) -> None:
    """The converter multiplied the sizes that were declared, -1 included."""
    if (packed := op.notes.pop(_PACKED, None)) is None:
        return
    shape = e.inference.type_of(only(op.inputs, "Input")).shape or ()
    filters, code = e.graph.weights[packed.name].shape[0], e.graph.weights[packed.name].code
    sizes = [-1 if size is None else int(size) for size in shape]
    if len(sizes) != 4 or 0 in sizes or not 0 < filters * sizes[1] <= _MOST_ELEMENTS:
        raise Declined(_DAMAGED)
    steps, rest = np.divmod(packed.offsets, packed.values.itemsize * math.prod(sizes[2:]))
    columns = packed.first_column + steps
    if rest.any() or ((columns < 0) | (columns >= sizes[1])).any() or code not in (VarType.FP32, VarType.INT8):
        raise Declined(_DAMAGED)
    dense = np.zeros((filters, sizes[1], 1, 1), code.dtype)
    dense[packed.rows, columns, 0, 0] = packed.values
    e.define(packed.name, dense)
