"""Raising a loop that counts its rounds or stacks their results to one that only carries values."""

from __future__ import annotations

from ..._dtypes import VarType
from ..primitives.value import BOOL, END, INT32, INT64, Body, Node, Value
from .raiser import Lacking, Raiser, raises


def _array(r: Raiser, op_type: str, item: Value, /, **settings: object) -> Value:
    array = Value(r.g.fresh_name("array"), item.dtype, (1,) if item.shape == () else item.shape, sequence=True)
    r.append(op_type, [array], **settings)
    return array


def _stacked(r: Raiser, array: Value, like: Value) -> Value:
    y, sizes = Value(r.g.fresh_name("stacked"), like.dtype, like.shape), Value(r.g.fresh_name("sizes"), INT32, (None,))
    r.append("tensor_array_to_tensor", [y, sizes], X=array, use_stack=len(like.shape or ()) > 1)
    return y


def _is_copy(body: Body, y: Value, x: Value) -> bool:
    return any(node.type == "Identity" and (node.inputs, node.outputs) == ([x], [y]) for node in body.nodes)


@raises("Loop")
def loop(r: Raiser, count: Value | None, entered: Value, *starts: Value, node: Node) -> list[Value] | None:
    g, inner = r.g, node.attrs["body"]
    if not inner.inputs[0].name:
        return None
    index, going, *carried = inner.inputs
    again, *nexts = inner.outputs[: 1 + len(starts)]
    items = inner.outputs[1 + len(starts) :]
    if any(r.type_for("tensor_array_to_tensor", item.dtype) != item.dtype for item in items):
        raise Lacking
    limit = None if count is None or count.items == [END] else count
    arrays = [_array(r, "create_array", item, dtype=int(VarType.from_dtype(item.dtype))) for item in items]
    nameless = [Value("", INT64, ()), Value("", BOOL, ())]  # the index and the condition, which nothing reads now
    with g.body() as body:
        body.inputs += nameless
        place = g.parameter(INT64, (1,))
        body.inputs += carried
        body.nodes += [Node("Identity", [x], [y], {}) for x, y in ((g.const(True), going), (g.scalar(place), index))]
        body.nodes += inner.nodes
        following = g.Add(place, 1)
        olds = [g.parameter(array.dtype, array.shape, sequence=True) for array in arrays]
        news = [
            _array(r, "write_to_array", item, X=item if item.shape else g.unsqueeze(item, 0), I=place, Array=old)
            for item, old in zip(items, olds, strict=True)
        ]
        again = g.const(True) if _is_copy(inner, again, going) else again
        body.outputs = [g.And(again, g.Less(following, limit)) if limit else again, following, *nexts, *news]
    r.facts.naturals.add(place.name)
    entered = g.And(entered, g.Greater(limit, 0)) if limit else entered
    _, *lasts = g.node("Loop", None, entered, [0], *starts, *arrays, body=body)
    stacks = zip(lasts[len(starts) :], node.outputs[len(starts) :], strict=True)
    return [*lasts[: len(starts)], *(_stacked(r, array, like) for array, like in stacks)]
