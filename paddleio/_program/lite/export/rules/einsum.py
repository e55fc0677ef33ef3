"""`einsum`, as matrix products of two operands at a time."""

from __future__ import annotations

import string
from typing import NamedTuple

from ....._ir.graph import Op
from ..rewriter import Rewriter, rule
from ..signatures import Refusal
from .shorthands import INT32, product, resized, size_of

_MOST_AXES = 6  # of Lite's transpose and expand


class _Term(NamedTuple):
    name: str
    letters: str


def _spelt_out(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    counts = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(counts)]
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, counts, strict=True)]
    return terms, result.replace("...", spare)


def _among(letters: str, others: str, wanted: bool = True) -> str:
    return "".join(letter for letter in letters if (letter in others) == wanted)


def _arranged(r: Rewriter, term: _Term, letters: str) -> str:
    """With the axes in this order, and summed over the others."""
    x, kept = term.name, _among(term.letters, letters)
    if len(term.letters) > _MOST_AXES:
        raise Refusal(f"more than {_MOST_AXES} axes")
    if gone := [axis for axis, letter in enumerate(term.letters) if letter not in kept]:
        x = r.make("reduce_sum", x, rank=len(kept), dim=gone)
    return x if kept == letters else r.make("transpose2", x, axis=[kept.index(letter) for letter in letters])


def _contracted(r: Rewriter, x: _Term, y: _Term, needed: str) -> _Term:
    shared = _among(x.letters, y.letters)
    batch, inner = _among(shared, needed), _among(shared, needed, False)
    rows, columns = (_among(_among(term.letters, shared, False), needed) for term in (x, y))
    sizes: dict[str, str] = {}
    for term in (x, y):
        for axis, letter in enumerate(term.letters):
            size = size_of(r, term.name, axis)
            sizes[letter] = r.make("elementwise_max", sizes[letter], size) if letter in sizes else size

    def stack_of(term: _Term, *groups: str) -> str:
        letters, one = "".join(groups), r.const([1], INT32)
        y = _arranged(r, term, letters)
        if shared:  # either may have the size 1 there
            y = r.make("expand_v2", y, r.make("concat", [sizes[letter] for letter in letters]), rank=len(letters))
        return resized(r, y, [product(r, [sizes[letter] for letter in group] or [one]) for group in groups])

    found = r.make("matmul_v2", stack_of(x, batch, rows, inner), stack_of(y, batch, inner, columns))
    return _Term(resized(r, found, [sizes[letter] for letter in batch + rows + columns]), batch + rows + columns)


@rule("einsum")
def _einsum(r: Rewriter, op: Op) -> str:
    names = op.inputs["Operands"]
    letters, result = _spelt_out(op.attrs["equation"], [r.rank(name) for name in names])
    if any(len(set(each)) < len(each) for each in (*letters, result)):
        raise Refusal("a diagonal")
    so_far, *others = map(_Term, names, letters)
    for at, term in enumerate(others, 2):
        so_far = _contracted(r, so_far, term, result + "".join(letters[at:]))
    return _arranged(r, so_far, result)
