"""Einsum, as matrix products of two operands at a time."""

from __future__ import annotations

from typing import NamedTuple

from ..primitives.shorthands import TensorOps
from ..primitives.value import Node, Value
from .rules import simplifies


class _Term(NamedTuple):
    value: Value
    letters: str


def _among(letters: str, others: str, wanted: bool = True) -> str:
    return "".join(letter for letter in letters if (letter in others) == wanted)


def _diagonals(g: TensorOps, x: Value, letters: str) -> _Term:
    """With one axis for each letter."""
    repeated = next((letter for letter in letters if letters.count(letter) > 1), None)
    if repeated is None:
        return _Term(x, letters)
    pair = [letters.index(repeated), letters.rindex(repeated)]
    rest = [axis for axis in range(x.rank) if axis not in pair]
    size, flat = g.dim(x, pair[0]), g.flatten(g.transpose(x, pair + rest), 0, 1)
    step = g.Add(size, 1)  # ncnn would keep just one element of a Gather by constants
    x = g.slice(flat, 0, 0, steps=step) if size.entry else g.Gather(flat, g.Mul(g.arange(size), step))
    return _diagonals(g, x, repeated + "".join(letters[axis] for axis in rest))


def _arranged(g: TensorOps, term: _Term, letters: str) -> Value:
    """With the axes in this order, and summed over the others."""
    x, kept = term.value, _among(term.letters, letters)
    if gone := [axis for axis, letter in enumerate(term.letters) if letter not in kept]:
        x = g.reduce("Sum", x, gone)
    return g.transpose(x, [kept.index(letter) for letter in letters])


def _contracted(g: TensorOps, a: _Term, b: _Term, needed: str) -> _Term:
    shared = _among(a.letters, b.letters)
    batch, inner = _among(shared, needed), _among(shared, needed, False)
    rows, columns = (_among(_among(term.letters, shared, False), needed) for term in (a, b))

    def sizes(term: _Term, letters: str) -> Value:
        return g.ints([g.dim(term.value, term.letters.index(letter)) for letter in letters])

    def matrices(term: _Term, other: _Term, first: str, second: str) -> Value:
        letters = batch + first + second
        x = _arranged(g, term, letters)
        own, wanted = (sizes(each, inner).items or [] for each in (term, other))
        if any(size in (None, 1) and theirs != 1 for size, theirs in zip(own, wanted, strict=True)):
            x = g.Expand(x, g.ints([sizes(other, letter) if letter in inner else 1 for letter in letters]))
        if len(first) == len(second) == 1:
            return x
        middle = len(batch + first)
        merged = (g.ReduceProd(g.ints([1, g.shape(x, *span)])) for span in ((len(batch), middle), (middle, None)))
        return g.reshape(x, [g.shape(x, 0, len(batch)), *merged], allowzero=True)

    y = g.MatMul(matrices(a, b, rows, inner), matrices(b, a, inner, columns))
    if not len(rows) == len(columns) == 1:
        y = g.reshape(y, [g.shape(y, 0, len(batch)), sizes(a, rows), sizes(b, columns)], allowzero=True)
    return _Term(y, batch + rows + columns)


@simplifies("Einsum")
def einsum(g: TensorOps, *xs: Value, node: Node) -> Value:
    """Lowerings spell out the result, and leave no ellipsis."""
    left, result = node.attrs["equation"].split("->")
    so_far, *others = (_diagonals(g, x, letters) for x, letters in zip(xs, left.split(","), strict=True))
    for at, term in enumerate(others, 1):
        so_far = _contracted(g, so_far, term, result + "".join(later.letters for later in others[at:]))
    return _arranged(g, so_far, result)
