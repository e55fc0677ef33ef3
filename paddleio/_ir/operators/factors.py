"""LU and QR factors as LAPACK gives them, and what is solved with those."""

from __future__ import annotations

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT32, INT64, Value
from .diagonals import diagonal
from .solving import pivot_row, swapped_rows, triangular_solve


def _rank_at_most(g: Builder, x: Value) -> Value:
    return g.Min(g.dim(x, -2), g.dim(x, -1))


def _identity(g: Builder, like: Value, rows: Value, columns: Value) -> Value:
    ones = g.cast(g.Equal(g.unsqueeze(g.arange(rows), 1), g.arange(columns)), like.dtype)
    return g.Expand(ones, g.ints([g.shape(like, 0, -2), rows, columns]))


def _diagonal(g: Builder, x: Value) -> Value:
    return diagonal(g, x, offset=0, axis1=-2, axis2=-1)


def _eliminated(g: Builder, x: Value) -> tuple[Value, Value]:
    """L and U in one matrix, and for each step the row that it swapped with."""
    rows, columns = g.unsqueeze(g.arange(g.dim(x, -2)), 1), g.arange(g.dim(x, -1))
    steps = g.arange(_rank_at_most(g, x))

    def eliminate(k: Value, m: Value, pivots: Value) -> list[Value]:
        pivot = pivot_row(g, m, k)
        m = swapped_rows(g, m, k, pivot)
        row, column = g.Gather(m, g.ints(k), axis=-2), g.Gather(m, g.ints(k), axis=-1)
        corner = g.Gather(row, g.ints(k), axis=-1)
        factors = g.Div(column, g.Where(g.Equal(corner, 0), 1, corner))
        rest = g.Where(g.Equal(columns, k), factors, g.Sub(m, g.Mul(factors, row)))
        reduced = g.Where(g.And(g.Greater(rows, k), g.GreaterOrEqual(columns, k)), rest, m)
        return [reduced.typed(x.shape), g.Where(g.Equal(steps, k), g.squeeze(pivot, -1), pivots)]

    packed, pivots = repeat(g, g.Size(steps), eliminate, [x, g.full([g.shape(x, 0, -2), g.Size(steps)], 0, INT64)])
    return packed, pivots


@lowers("lu", lod=False)
def lu(g: Builder, x: Value, *, scalar_infos: bool) -> tuple[Value, ...]:
    """Pivots count from 1. So does Infos, which is the first zero on the diagonal of U, or 0 if there is none."""
    packed, pivots = _eliminated(g, x)
    is_zero = g.cast(g.Equal(_diagonal(g, packed), 0), INT32)
    infos = g.Add(g.cast(g.ArgMax(is_zero, axis=-1, keepdims=0), INT32), g.reduce("Max", is_zero, [-1]))
    infos = infos if scalar_infos or x.rank > 2 else g.flatten(infos)
    return packed, g.cast(g.Add(pivots, 1), INT32), infos


@lowers("lu_unpack", lod=False)
def lu_unpack(g: Builder, x: Value, pivots: Value) -> tuple[Value, Value, Value]:
    height, inner = g.dim(x, -2), _rank_at_most(g, x)
    pivots = g.unsqueeze(g.Sub(g.cast(pivots, INT64), 1), -2)

    def swap(k: Value, m: Value) -> list[Value]:
        return [swapped_rows(g, m, k, g.Gather(pivots, g.ints(k), axis=-1))]

    (swaps,) = repeat(g, g.dim(pivots, -1), swap, [_identity(g, x, height, height)])
    lower = g.Add(g.slice(g.Trilu(x, -1, upper=0), -1, 0, inner), _identity(g, x, height, inner))
    return g.move_axis(swaps, -1, -2), lower, g.slice(g.Trilu(x), -2, 0, inner)


def _substituted(g: Builder, triangle: Value, y: Value, *, upper: bool, transpose: bool) -> Value:
    return triangular_solve(g, triangle, y, upper=upper, transpose=transpose, unitriangular=False)


@lowers("lu_solve", lod=False)
def lu_solve(g: Builder, b: Value, lu: Value, pivots: Value, *, trans: str) -> Value:
    permutation, lower, upper = lu_unpack(g, lu, pivots)
    if trans == "N":
        y = _substituted(g, lower, g.MatMul(g.move_axis(permutation, -1, -2), b), upper=False, transpose=False)
        return _substituted(g, upper, y, upper=True, transpose=False)
    y = _substituted(g, upper, b, upper=True, transpose=True)
    return g.MatMul(permutation, _substituted(g, lower, y, upper=False, transpose=True))


@lowers("cholesky_solve", lod=False)
def cholesky_solve(g: Builder, x: Value, y: Value, *, upper: bool) -> Value:
    """Y is the factor."""
    return _substituted(g, y, _substituted(g, y, x, upper=upper, transpose=upper), upper=upper, transpose=not upper)


@lowers("slogdet_v2", lod=False)
def slogdet(g: Builder, input: Value) -> tuple[Value, Value]:
    packed, pivots = _eliminated(g, input)
    factors = _diagonal(g, packed)
    signs = g.Where(g.Equal(pivots, g.arange(g.dim(input, -1))), g.Sign(factors), g.Neg(g.Sign(factors)))
    sign = g.cast(g.reduce("Prod", g.cast(signs, FLOAT32), [-1]), input.dtype)
    return sign, g.reduce("Sum", g.Log(g.Abs(factors)), [-1])


@lowers("slogdeterminant", lod=False)
def stacked_slogdet(g: Builder, input: Value) -> Value:
    return g.stack(slogdet(g, input), 0)


def _mirror(g: Builder, m: Value, k: Value) -> Value:
    """The Householder vector, of length sqrt(2), that clears column k below the diagonal. Zeros if that is clear."""
    rows, column = g.unsqueeze(g.arange(g.dim(m, -2)), 1), g.Gather(m, g.ints(k), axis=-1)
    corner, below = g.Gather(column, g.ints(k), axis=-2), g.Where(g.Greater(rows, k), column, 0)
    squares_below = g.reduce("Sum", g.Mul(below, below), [-2], keep=True)
    length = g.Sqrt(g.Add(squares_below, g.Mul(corner, corner)))
    head = g.Add(corner, g.Where(g.Less(corner, 0), g.Neg(length), length))
    vector = g.Div(g.Where(g.Equal(rows, k), head, below), g.Sqrt(g.Mul(length, g.Abs(head))))
    return g.Where(g.Greater(squares_below, 0), vector, 0)


@lowers("qr", lod=False)
def qr(g: Builder, x: Value, *, mode: str) -> tuple[Value | None, Value]:
    if x.dtype.kind == "c":
        raise UnsupportedError("complex values")
    height, width, inner = g.dim(x, -2), g.dim(x, -1), _rank_at_most(g, x)

    def reflect(k: Value, m: Value) -> list[Value]:
        vector = _mirror(g, m, k)
        return [g.Sub(m, g.Mul(vector, g.reduce("Sum", g.Mul(vector, m), [-2], keep=True))).typed(m.shape)]

    (both,) = repeat(g, inner, reflect, [x if mode == "r" else g.concat([x, _identity(g, x, height, height)], -1)])
    both = both if mode == "complete" else g.slice(both, -2, 0, inner)
    return None if mode == "r" else g.move_axis(g.slice(both, -1, width), -1, -2), g.Trilu(g.slice(both, -1, 0, width))
