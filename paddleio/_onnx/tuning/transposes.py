"""Work along an inner axis, without moving that axis to the end and back."""

from __future__ import annotations

from ..._ir.primitives.value import FLOAT32, Node, Value, product
from .matching import Tuner

_FEW = 4  # channels, which are quicker to split than to reduce
_MIN_RUN = 64  # elements behind the axis; shorter runs are slow to broadcast


def softmax_of_channels(m: Tuner, node: Node) -> Value | None:
    g, x = m.g, node.inputs[0]
    if not x or x.dtype != FLOAT32 or len(x.shape or ()) < 4 or x.size == 0:
        return None
    axis = x.axis(node.attrs.get("axis", -1))
    if (product(x.dims[axis + 1 :]) or _MIN_RUN) < _MIN_RUN:
        return None
    if 1 < (channels := x.dims[axis] or 0) <= _FEW:
        planes = g.split(x, channels, axis)
        highest = g.Max(*planes)
        shares = [g.Exp(g.Sub(plane, highest)) for plane in planes]
        total = g.Sum(*shares)
        return g.concat([g.Div(share, total) for share in shares], axis)
    powers = g.Exp(g.Sub(x, g.reduce("Max", x, [axis], keep=True)))
    return g.Div(powers, g.reduce("Sum", powers, [axis], keep=True))


def _swaps_last_two(node: Node) -> bool:
    rank = len(node.attrs["perm"])
    return list(node.attrs["perm"]) == [*range(rank - 2), rank - 1, rank - 2]


def product_from_the_left(m: Tuner, node: Node) -> Value | None:
    """(x' w)' is w' x, where w is a matrix that the run computes, as for an adaptive pool."""
    matmul = m.sole_maker(node.inputs[0], "MatMul")
    inner, weight = (m.sole_maker(matmul.inputs[0], "Transpose"), matmul.inputs[1]) if matmul else (None, None)
    if not inner or not weight or weight.entry or len(weight.shape or ()) != 2:
        return None
    if not _swaps_last_two(node) or not _swaps_last_two(inner):
        return None
    return m.g.MatMul(m.g.Transpose(weight, perm=[1, 0]), inner.inputs[0])
