"""Matrix products."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import Value
from .elementwise import affine

_FIRST_OF_SIZE_3 = 9  # as the axis of a cross product


def _swapped(g: Builder, x: Value, transpose: bool) -> Value:
    return g.move_axis(x, -1, -2) if transpose and x.rank > 1 else x


@lowers("matmul_v2", "bmm")
def matmul_v2(g: Builder, x: Value, y: Value, *, trans_x: bool = False, trans_y: bool = False) -> Value:
    y = g.cast(y, x.dtype)
    transposed_beside_a_vector = (trans_x and y.rank == 1 < x.rank) or (trans_y and x.rank == 1 < y.rank)
    if transposed_beside_a_vector:  # ONNX Runtime fuses such a transpose wrongly
        x, y, trans_x, trans_y = y, x, False, False
    return g.MatMul(_swapped(g, x, trans_x), _swapped(g, y, trans_y))


@lowers("matmul")
def matmul(g: Builder, x: Value, y: Value, *, transpose_x: bool, transpose_y: bool, alpha: float) -> Value:
    return affine(g, matmul_v2(g, x, y, trans_x=transpose_x, trans_y=transpose_y), alpha)


@lowers("mul")
def mul(g: Builder, x: Value, y: Value, *, x_num_col_dims: int, y_num_col_dims: int) -> Value:
    matrix = y if y.rank == 2 else g.Flatten(y, axis=y_num_col_dims)
    result = g.MatMul(g.flatten(x, x_num_col_dims), matrix)
    if y.rank - y_num_col_dims == 1:
        return result
    return g.reshape(result, [g.shape(x, 0, x_num_col_dims), g.shape(y, y_num_col_dims)], allowzero=True)


@lowers("fc")
def fc(g: Builder, input: Value, w: Value, bias: Value | None = None, *, in_num_col_dims: int) -> Value:
    y = mul(g, input, w, x_num_col_dims=in_num_col_dims, y_num_col_dims=1)
    return g.Add(y, g.flatten(bias)) if bias else y


@lowers("mv")
def mv(g: Builder, x: Value, vec: Value) -> Value:
    return g.MatMul(x, vec)


@lowers("dot")
def dot(g: Builder, x: Value, y: Value, *, keep_dim: bool) -> Value:
    return g.reduce("Sum", g.Mul(x, y), [-1], keep=keep_dim)


@lowers("addmm", "baddbmm")
def addmm(g: Builder, input: Value, x: Value, y: Value, *, alpha: float, beta: float) -> Value:
    return g.Add(affine(g, g.MatMul(x, y), alpha), affine(g, input, beta))


@lowers("multi_dot")
def multi_dot(g: Builder, x: Sequence[Value]) -> Value:
    return functools.reduce(g.MatMul, x)


@lowers("bilinear_tensor_product")
def bilinear(g: Builder, x: Value, y: Value, weight: Value, bias: Value | None = None) -> Value:
    result = g.Einsum(x, weight, y, equation="bi,oij,bj->bo")
    return g.Add(result, bias) if bias else result


@lowers("kron", lod=False)
def kron(g: Builder, x: Value, y: Value) -> Value:
    rank = max(x.rank, y.rank)
    x, y = (g.unsqueeze(each, *range(rank - each.rank)) for each in (x, y))
    blocks = g.Mul(g.unsqueeze(x, *range(1, 2 * rank, 2)), g.unsqueeze(y, *range(0, 2 * rank, 2)))
    return g.reshape(blocks, g.Mul(g.shape(x), g.shape(y)), allowzero=True)


@lowers("cross")
def cross(g: Builder, x: Value, y: Value, *, dim: int) -> Value:
    if dim != _FIRST_OF_SIZE_3:
        return _cross(g, x, y, dim)
    axes = [axis for axis, sizes in enumerate(zip(x.dims, y.dims, strict=True)) if set(sizes) <= {None, 3}]
    sure = next((axis for axis in axes if 3 in (x.dims[axis], y.dims[axis])), axes[-1])
    result = _cross(g, x, y, sure)
    for axis in reversed(axes[: axes.index(sure)]):  # an earlier one may turn out to have the size 3
        result = g.Where(g.Equal(g.dim(x, axis), 3), _cross(g, x, y, axis), result)
    return result


def _cross(g: Builder, x: Value, y: Value, axis: int) -> Value:
    """It has the shape of `x` whatever the size of the axis."""
    size = g.dim(x, axis)
    orders = [g.Mod(g.Add(g.arange(size), shift), size) for shift in (1, 2)]
    x1, x2, y1, y2 = (g.Gather(each, order, axis=axis).typed(each.shape) for each in (x, y) for order in orders)
    return g.Sub(g.Mul(x1, y2), g.Mul(x2, y1))


@lowers("einsum", lod=False)
def einsum(g: Builder, operands: Sequence[Value], *, equation: str) -> Value:
    """Spells out the ellipses and the result, so that the rank is known."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    counts = [x.rank - len(term.replace("...", "")) for term, x in zip(terms, operands, strict=True)]
    import string  # slow to import, and few programs come here

    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(counts)]
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, counts, strict=True)]
    return g.Einsum(*operands, equation=f"{','.join(terms)}->{result.replace('...', spare)}")
