"""The values that records hold."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._dtypes import Array, Shape, VarType, describe
from .frameworks import to_numpy

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

Lod: TypeAlias = tuple[tuple[int, ...], ...]


class DenseTensor:
    """An array, and the LoD that cuts its first axis into sequences.

    Each level of `lod` is a list of offsets from 0. The last level indexes rows, and an earlier one indexes the
    sequences of the next.
    """

    __slots__ = ("data", "lod")

    def __init__(self, data: ArrayLike, lod: Iterable[Iterable[int]] = ()) -> None:
        self.data = to_numpy(data)
        self.lod: Lod = tuple(tuple(map(operator.index, level)) for level in lod)
        _check_lod(self.lod, self.data.shape)

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype) if copy else np.asarray(self.data, dtype)

    def __repr__(self) -> str:
        return f"DenseTensor({self.dtype.name}{list(self.shape)}, lod={self.lod})"


def _check_lod(lod: Lod, shape: Shape) -> None:
    length = shape[0] if shape else 0
    for level in reversed(lod):
        if not level or level[0] != 0 or level[-1] != length or any(a > b for a, b in itertools.pairwise(level)):
            raise ValueError(
                f"a LoD level holds offsets, not lengths: it must rise from 0 to {length} here, "
                f"but is {list(level[:12])}{'...' if len(level) > 12 else ''}"
            )
        length = len(level) - 1


def dense_as_stored(data: Array, lod: Lod) -> DenseTensor:
    """Paddle loads any LoD as it stands in the file, so it is not checked on reading."""
    tensor = DenseTensor(data)
    tensor.lod = lod
    return tensor


class SelectedRows:
    """Some rows of a matrix that is `height` rows tall: `value[i]` is row `rows[i]`. Rows may repeat."""

    __slots__ = ("height", "rows", "value")

    def __init__(self, rows: ArrayLike, height: int, value: ArrayLike) -> None:
        indices = to_numpy(rows)
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise ValueError(f"rows must be a flat list of integers, not {indices.dtype}{list(indices.shape)}")
        if indices.dtype == np.uint64 and (indices >> np.uint64(63)).any():
            raise ValueError(f"row indices are int64, which cannot hold {indices.max()}")
        self.rows: Array = indices.astype(np.int64)
        self.height = operator.index(height)
        self.value = to_numpy(value)
        if self.value.shape[:1] != indices.shape:
            raise ValueError(f"there are {len(indices)} row indices, but value has the shape {self.value.shape}")

    def to_dense(self) -> Array:
        """The whole matrix. Repeated rows are summed, and the others are zero."""
        outside = self.rows[(self.rows < 0) | (self.rows >= self.height)]
        if outside.size:
            raise ValueError(f"row {outside[0]} lies outside a matrix of height {self.height}")
        dense = np.zeros((self.height, *self.value.shape[1:]), self.value.dtype)
        np.add.at(dense, self.rows, self.value)
        return dense

    def __repr__(self) -> str:
        return f"SelectedRows({self.value.dtype.name}{list(self.value.shape)}, height={self.height})"


class Vocab(dict[str, int]):
    """A tokenizer's table, which has a record of its own form among a model's weights."""


class TensorInfo:
    """What a file says about one tensor. `rows` and `height` are None unless it is a SelectedRows."""

    __slots__ = ("data_type", "height", "lod", "name", "nbytes", "rows", "shape")

    def __init__(
        self, name: str, data_type: VarType, shape: Shape, nbytes: int, lod: Lod, rows: Array | None, height: int | None
    ) -> None:
        self.name = name
        self.data_type = data_type
        self.shape = shape
        self.nbytes = nbytes
        self.lod = lod
        self.rows = rows
        self.height = height

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data_type.dtype

    def __repr__(self) -> str:
        return f"TensorInfo({self.name!r}, {describe(self.data_type, self.shape)})"
