"""What the tensors of Paddle-Lite's predictors and of Paddle's have in common."""

from __future__ import annotations

import operator
from collections.abc import Iterable

from .._dtypes import Array, Shape
from .._errors import FormatError
from .._tensor.values import DenseTensor, Lod, dense_as_stored


class Handle:
    _Error = FormatError
    _READ_ONLY: str  # what is said of one that is no input

    def __init__(self, name: str, shape: Shape, *, is_input: bool) -> None:
        self._name, self._shape, self._is_input = name, shape, is_input
        self._array: Array | None = None
        self._lod: Lod = ()

    def _refresh(self) -> None:
        """For one that fetches its values when asked."""

    def _require_input(self) -> None:
        if not self._is_input:
            raise self._Error(f"{self._name} {self._READ_ONLY}")

    def _checked_dims(self, shape: Iterable[int], change: str) -> Shape:
        self._require_input()
        dims = tuple(map(operator.index, shape))
        if any(dim < 0 for dim in dims):
            raise self._Error(f"input {self._name} cannot be {change} to {list(dims)}; give every size")
        return dims

    def _with_lod(self, array: Array) -> DenseTensor:
        try:
            return DenseTensor(array, self._lod) if self._lod else dense_as_stored(array, ())
        except ValueError as error:
            raise self._Error(f"input {self._name}: {error}") from None

    def shape(self) -> list[int]:
        self._refresh()
        return list(self._shape)

    def lod(self) -> list[list[int]]:
        self._refresh()
        return [list(level) for level in self._lod]

    def set_lod(self, lod: Iterable[Iterable[int]]) -> None:
        """Offsets, which are checked against the shape on running."""
        self._require_input()
        self._lod = tuple(tuple(map(operator.index, level)) for level in lod)
