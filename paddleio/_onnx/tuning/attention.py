"""Attention as one operator of ONNX Runtime's own, which needs no transposed copies, and for a single query."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._ir.primitives.value import FLOAT32, Dims, Node, Value, product
from ..._tensor.merged import concatenated
from .matching import Tuner, either_order, number_in

_SWAP_HEADS, _SWAP_LAST, _ROLES_FIRST = [0, 2, 1, 3], [0, 1, 3, 2], [2, 0, 3, 1, 4]
_SWAP_BATCH = [2, 1, 0, 3]


class _Heads(NamedTuple):
    """A linear layer whose result is cut into heads."""

    x: Value
    weight: Value
    bias: Value | None
    heads: int


def _transposed(m: Tuner, value: Value | None, perm: list[int]) -> Value | None:
    node = m.sole_maker(value, "Transpose")
    return node.inputs[0] if node and list(node.attrs["perm"]) == perm else None


def _reshaped(node: Node | None, rank: int) -> Value | None:
    """The operand, if the first two axes stay. If one does, and the rest are as large together, so does the other."""
    items = node and node.inputs[1] and not node.attrs.get("allowzero") and node.inputs[1].items
    if not node or not items or len(items) != rank or not (x := node.inputs[0]) or not x.shape:
        return None
    others = [item for item, size in zip(items[:2], x.dims, strict=False) if item is None or item not in (0, size)]
    width = product(x.dims[2:])
    follows = others in ([None], [-1]) and width and width == product(node.outputs[0].dims[2:])
    return x if not others or follows else None


def _unscaled(m: Tuner, value: Value | None) -> tuple[Value | None, float]:
    node = m.sole_maker(value, "Mul")
    for x, factor in either_order(node) if node else ():
        if number := number_in(factor):
            return x, number
    return value, 1.0


def _heads(m: Tuner, split: Value | None, rank: int) -> _Heads | None:
    """[batch, steps, ..., heads, size], as a linear layer with constant weights makes it."""
    y, bias = _reshaped(m.sole_maker(split, "Reshape"), rank), None
    if add := m.sole_maker(y, "Add"):
        y, bias = add.inputs
    x, weight = matmul.inputs if (matmul := m.sole_maker(y, "MatMul")) else (None, None)
    if not split or not x or len(x.shape or ()) != 3 or not weight or not weight.entry or weight.rank != 2:
        return None
    if not weight.size or not split.dims[-2] or (bias and (not bias.entry or bias.shape != weight.dims[1:])):
        return None
    return _Heads(x, weight, bias, split.static(rank - 2))


def _unmasked(m: Tuner, scores: Value | None) -> tuple[Value | None, Value | None]:
    if not (add := m.sole_maker(scores, "Add")):
        return scores, None
    a, b = add.inputs
    return (a, b) if m.sole_maker(_unscaled(m, a)[0], "MatMul") else (b, a)


def _fits(mask: Value, scores: Dims) -> bool:
    """Whether nothing shows that the mask would widen the scores."""
    pairs = zip(reversed(mask.shape or ()), reversed(scores), strict=False)
    return mask.shape is not None and mask.rank <= len(scores) and all(own in (None, 1, dim) for own, dim in pairs)


def _from_one_layer(m: Tuner, roles: list[Value | None]) -> _Heads | None:
    """Queries, keys and values as the thirds of one result."""
    stacks = []
    for at, role in enumerate(roles):
        pick = m.sole_maker(role, "Gather")
        if not pick or pick.attrs.get("axis", 0) != 0 or number_in(pick.inputs[1]) != at or pick.outputs[0].rank != 4:
            return None
        stacks += [each for each in pick.inputs[:1] if each]
    node = m.maker(stack := stacks[0], "Transpose")
    if not node or list(node.attrs["perm"]) != _ROLES_FIRST or {each.name for each in stacks} != {stack.name}:
        return None
    return _heads(m, node.inputs[0], 5) if stack.dims[0] == len(roles) == m.uses[stack.name] else None


def _from_three_layers(m: Tuner, roles: list[Value | None]) -> _Heads | None:
    """Their weights go side by side."""
    parts = [part for role in roles if (part := _heads(m, _transposed(m, role, _SWAP_HEADS), 4))]
    if len(parts) < len(roles) or len({(part.x.name, part.weight.shape, part.heads) for part in parts}) > 1:
        return None
    weight = m.g.weight("attention", concatenated([part.weight.entry for part in parts if part.weight.entry], 1))
    biases = [np.asarray(part.bias.const) if part.bias else np.zeros(part.weight.static(1), FLOAT32) for part in parts]
    return parts[0]._replace(weight=weight, bias=m.g.const(np.concatenate(biases)))


def self_attention(m: Tuner, node: Node) -> Value | None:
    g, y = m.g, node.outputs[0]
    mixing = m.sole_maker(_transposed(m, _reshaped(node, 3), _SWAP_HEADS), "MatMul")
    softmax = mixing and m.sole_maker(mixing.inputs[0], "Softmax")
    if not mixing or not softmax or softmax.attrs.get("axis", -1) not in (-1, 3) or y.dtype != FLOAT32:
        return None
    scores, mask = _unmasked(m, softmax.inputs[0])
    scores, scale = _unscaled(m, scores)
    if not (matching := m.sole_maker(scores, "MatMul")):
        return None
    queries, query_scale = _unscaled(m, matching.inputs[0])
    roles = [queries, _transposed(m, matching.inputs[1], _SWAP_LAST), mixing.inputs[1]]
    if not (layer := _from_one_layer(m, roles) or _from_three_layers(m, roles)):
        return None
    x, weight, bias, count = layer
    if x.size == 0 or (mask and not _fits(mask, (x.dims[0], count, x.dims[1], x.dims[1]))):
        return None
    operands: list[Value | None] = [x, weight, bias or g.const(np.zeros(weight.static(1), FLOAT32))]
    if mask:
        steps = g.Shape(x, start=1, end=2)
        operands += [None, None, g.Expand(mask, g.ints([1, 1, steps, steps]))]
    return m.own("com.microsoft:Attention", operands, y.dims, num_heads=count, scale=scale * query_scale)


def of_one_query(m: Tuner, row: Value, other: Value) -> Value | None:
    """The product of one query with the keys, or of its shares with the values, which are then never computed.

    The row of each head goes through that head's share of their weight, in place of every step.
    """
    keys = _transposed(m, other, _SWAP_LAST)
    layer = _heads(m, _transposed(m, keys or other, _SWAP_HEADS), 4)
    if not layer or row.dtype != FLOAT32 or row.rank != 4 or row.dims[1] != layer.heads:
        return None
    g, (x, weight, bias, count) = m.g, layer
    steps, size = g.unsqueeze(x, 1), weight.static(1) // count
    weight, bias = g.Reshape(weight, [weight.static(0), count, size]), bias and g.Reshape(bias, [count, 1, size])

    def times(left: Value, right: Value, order: list[int]) -> Value:
        """`order` makes the batch or the heads the rows of the product, which would otherwise have just one."""
        return g.transpose(g.MatMul(g.transpose(left, order), right), order)

    if keys:
        query = times(row, g.transpose(weight, [1, 2, 0]), _SWAP_BATCH)
        scores = times(query, g.transpose(steps, _SWAP_LAST), _SWAP_HEADS)
        return g.Add(scores, g.reduce("Sum", g.Mul(row, bias), [3], keep=True)) if bias else scores
    mixed = times(times(row, steps, _SWAP_HEADS), g.transpose(weight, [1, 0, 2]), _SWAP_BATCH)
    return g.Add(mixed, g.Mul(g.reduce("Sum", row, [3], keep=True), bias)) if bias else mixed
