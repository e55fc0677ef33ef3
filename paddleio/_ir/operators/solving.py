"""Inverses, factors and linear systems, by elimination in a loop."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..lowering.registry import lowers
from ..primitives.value import Value


def _identity_like(g: Builder, x: Value) -> Value:
    numbers = g.arange(g.dim(x, -1))
    return g.Expand(g.cast(g.Equal(g.unsqueeze(numbers, 1), numbers), x.dtype), g.shape(x)).typed(x.shape)


def pivot_row(g: Builder, m: Value, k: Value) -> Value:
    """From row k down, the one with the largest element in column k, as [..., 1, 1]."""
    rows = g.unsqueeze(g.arange(g.dim(m, -2)), 1)
    return g.ArgMax(g.Where(g.Less(rows, k), -1, g.Abs(g.Gather(m, g.ints(k), axis=-1))), axis=-2)


def swapped_rows(g: Builder, m: Value, k: Value, other: Value) -> Value:
    rows = g.unsqueeze(g.arange(g.dim(m, -2)), 1)
    order = g.Where(g.Equal(rows, k), other, g.Where(g.Equal(rows, other), k, rows))
    return g.GatherElements(m, g.Expand(order, g.shape(m)), axis=-2).typed(m.shape)


def _solved(g: Builder, a: Value, b: Value) -> Value:
    """Gauss-Jordan elimination with partial pivoting. A singular matrix gives infinities or NaN."""
    size = g.dim(a, -1)
    rows = g.unsqueeze(g.arange(size), 1)

    def eliminate(k: Value, m: Value) -> list[Value]:
        at, swapped = g.ints(k), swapped_rows(g, m, k, pivot_row(g, m, k))
        row = g.Gather(swapped, at, axis=-2)
        row = g.Div(row, g.Gather(row, at, axis=-1))
        reduced = g.Sub(swapped, g.Mul(g.Gather(swapped, at, axis=-1), row))
        return [g.Where(g.Equal(rows, k), row, reduced).typed(m.shape)]

    a, b = (g.Expand(x, g.ints([g.shape(other, 0, -2), 1, 1])) for x, other in ((a, b), (b, a)))
    (m,) = repeat(g, size, eliminate, [g.concat([a, b], -1)])
    return g.slice(m, -1, size).typed(b.shape)


@lowers("inverse")
def inverse(g: Builder, input: Value) -> Value:
    return _solved(g, input, _identity_like(g, input))


@lowers("solve", lod=False)
def solve(g: Builder, x: Value, y: Value) -> Value:
    return g.squeeze(_solved(g, x, g.unsqueeze(y, -1)), -1) if y.rank == 1 else _solved(g, x, y)


@lowers("triangular_solve", lod=False)
def triangular_solve(g: Builder, x: Value, y: Value, *, upper: bool, transpose: bool, unitriangular: bool) -> Value:
    a = g.Trilu(x, int(unitriangular) * (1 if upper else -1), upper=int(upper))
    a = g.Add(a, _identity_like(g, a)) if unitriangular else a
    return _solved(g, g.move_axis(a, -1, -2) if transpose else a, y)


@lowers("cholesky")
def cholesky(g: Builder, x: Value, *, upper: bool) -> Value:
    numbers = g.arange(g.dim(x, -1))

    def eliminate(k: Value, m: Value) -> list[Value]:
        column = g.Gather(m, g.ints(k), axis=-1)
        column = g.Div(column, g.Sqrt(g.Gather(column, g.ints(k), axis=-2)))
        rest = g.Where(g.Greater(numbers, k), g.Sub(m, g.Mul(column, g.move_axis(column, -1, -2))), m)
        return [g.Where(g.Equal(numbers, k), column, rest).typed(m.shape)]

    lower = g.Trilu(repeat(g, g.dim(x, -1), eliminate, [x])[0], upper=0)
    return g.move_axis(lower, -1, -2) if upper else lower


@lowers("matrix_power")
def matrix_power(g: Builder, x: Value, *, n: int) -> Value:
    if n == 0:
        return _identity_like(g, x)
    y = base = x if n > 0 else inverse(g, x)
    for bit in f"{abs(n):b}"[1:]:
        y = g.MatMul(g.MatMul(y, y), base) if bit == "1" else g.MatMul(y, y)
    return y


@lowers("determinant", lod=False)
def determinant(g: Builder, input: Value) -> Value:
    return g.Det(input)
