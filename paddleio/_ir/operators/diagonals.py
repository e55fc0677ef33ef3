"""Diagonals and triangles of matrices."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import Value


def _offsets(g: Builder, rows: Value | int, columns: Value | int) -> Value:
    """The number of the diagonal that each element of a matrix lies on."""
    return g.Sub(g.arange(columns), g.unsqueeze(g.arange(rows), 1))


def _to_last(x: Value, first: int, second: int) -> list[int]:
    pair = [x.axis(first), x.axis(second)]
    return [axis for axis in range(x.rank) if axis not in pair] + pair


def _from_last(g: Builder, x: Value, first: int, second: int) -> Value:
    order = _to_last(x, first, second)
    return g.transpose(x, [order.index(axis) for axis in range(x.rank)])


@lowers("eye")
def eye(g: Builder, *, num_rows: Value | int, num_columns: Value | int, dtype: int) -> Value:
    return g.cast(g.Equal(_offsets(g, num_rows, num_rows if num_columns == -1 else num_columns), 0), dtype)


@lowers("tril_triu")
def triangle(g: Builder, x: Value, *, diagonal: int, lower: bool) -> Value:
    return g.Trilu(x, diagonal, upper=int(not lower))


@lowers("tril_indices")
def tril_indices(g: Builder, *, rows: int, cols: int, offset: int, dtype: int) -> Value:
    return g.cast(g.NonZero(g.LessOrEqual(_offsets(g, rows, cols), offset)), dtype)


@lowers("triu_indices")
def triu_indices(g: Builder, *, row: int, col: int, offset: int, dtype: int) -> Value:
    return g.cast(g.NonZero(g.GreaterOrEqual(_offsets(g, row, col), offset)), dtype)


@lowers("diagonal", lod=False)
def diagonal(g: Builder, input: Value, *, offset: int, axis1: int, axis2: int) -> Value:
    x = g.transpose(input, _to_last(input, axis1, axis2))
    top, left, columns = max(-offset, 0), max(offset, 0), g.dim(x, -1)
    steps = g.arange(g.Min(g.Sub(g.dim(x, -2), top), g.Sub(columns, left)))
    return g.Gather(g.flatten(x, -2), g.Add(g.Mul(g.Add(steps, top), columns), g.Add(steps, left)), axis=-1)


@lowers("trace", lod=False)
def trace(g: Builder, input: Value, *, offset: int, axis1: int, axis2: int) -> Value:
    return g.reduce("Sum", diagonal(g, input, offset=offset, axis1=axis1, axis2=axis2), [-1])


def _on_diagonal(g: Builder, x: Value, offset: int, rows: Value, columns: Value, elsewhere: Value | float) -> Value:
    """Matrices with the last axis of `x` along one diagonal."""
    by_column = g.Gather(x, g.Clip(g.Sub(g.arange(columns), max(offset, 0)), 0, g.Sub(g.dim(x, -1), 1)), axis=-1)
    return g.Where(g.Equal(_offsets(g, rows, columns), offset), g.unsqueeze(by_column, -2), elsewhere)


@lowers("diag_v2", lod=False)
def diag_v2(g: Builder, x: Value, *, offset: int, padding_value: float) -> Value:
    if x.rank == 2:
        return diagonal(g, x, offset=offset, axis1=0, axis2=1)
    size = g.Add(g.Size(x), abs(offset))
    return _on_diagonal(g, g.flatten(x), offset, size, size, padding_value)


@lowers("diag", lod=False)
def diag(g: Builder, diagonal: Value) -> Value:
    return diag_v2(g, diagonal, offset=0, padding_value=0)


@lowers("diag_embed", lod=False)
def diag_embed(g: Builder, input: Value, *, offset: int, dim1: int, dim2: int) -> Value:
    size = g.Add(g.dim(input, -1), abs(offset))
    return _from_last(g, _on_diagonal(g, input, offset, size, size, 0), dim1, dim2)


@lowers("fill_diagonal_tensor")
def fill_diagonal_tensor(g: Builder, x: Value, y: Value, *, offset: int, dim1: int, dim2: int) -> Value:
    matrices = g.transpose(x, _to_last(x, dim1, dim2))
    y = g.reshape(y, [g.shape(matrices, 0, -2), g.dim(y, -1)], allowzero=True)  # that of a matrix comes as [1, n]
    return _from_last(g, _on_diagonal(g, y, offset, g.dim(x, dim1), g.dim(x, dim2), matrices), dim1, dim2)


@lowers("fill_diagonal")
def fill_diagonal(g: Builder, x: Value, *, value: float, offset: int, wrap: bool) -> Value:
    """Paddle steps through the flat tensor, and without `wrap` stops after one square."""
    width, stride = g.dim(x, 1), g.const(1)
    for axis in range(1, x.rank):
        stride = g.Add(g.Mul(stride, g.dim(x, axis)), 1)
    steps = g.Range(0, g.Size(x) if wrap else g.Min(g.Size(x), g.Mul(width, width)), stride)
    column = g.Add(g.Mod(steps, width), offset)
    places = g.Compress(g.Add(steps, offset), g.And(g.GreaterOrEqual(column, 0), g.Less(column, width)), axis=0)
    return g.reshape_like(g.ScatterElements(g.flatten(x), places, g.full(g.shape(places), value, x.dtype)), x)
