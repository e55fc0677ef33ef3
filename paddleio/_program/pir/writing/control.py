"""Branches, loops, tensor arrays and weights that change."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...._dtypes import Shape, VarType
from ...._ir.editor import Editor
from ...._ir.graph import AttrType, Block, Op, Var
from ...._ir.normal.numbering import is_array
from ...._ir.normal.structuring import loop_op
from ...._ir.rewriting import Replacement
from ..form import Int64
from .by_form import operand
from .differences import respells
from .encoding import Json, attribute, tensor_type
from .writer import Value, Writer, writes


def _array_type(data_type: VarType, shape: Shape | None) -> Json:
    """With no sizes, since a loop demands the very same type of what it takes and what it gives."""
    return {"#": "1.t_dense_tensor_array", "D": tensor_type(data_type, shape and [-1] * len(shape))["D"][:3]}


def _data_type(w: Writer, name: str) -> VarType:
    return VarType.FP32 if (found := w.e.value(name).data_type) is None else found


def _type_of(w: Writer, name: str) -> Json:
    var = w.e.value(name)
    return (_array_type if is_array(var) else tensor_type)(_data_type(w, name), var.shape)


def _copy(w: Writer, value: Value, value_type: Json) -> Value:
    return w.emit("assign" if value_type["#"] == "0.t_dtensor" else "assign_array", [value], [value_type])[0]


def _empty(w: Writer, name: str) -> Value:
    """Something of the right type, for a variable that has no value."""
    data_type, value_type = _data_type(w, name), _type_of(w, name)
    if is_array(w.e.value(name)):
        return w.emit("create_array", [], [value_type], dtype=data_type)[0]
    return w.full(0, data_type, [abs(size) for size in value_type["D"][1]])


def _passed(w: Writer, name: str, target: str) -> Value:
    """The value under the type of the one that it becomes.

    A tensor is copied, since Paddle frees or overwrites what crosses the edge of a block, whoever else needs it.
    """
    var, wanted = w.e.value(name), _type_of(w, target)
    is_unset = var.producer and var.producer.type in ("undefined", "create_array")
    if is_unset or is_array(var) != is_array(w.e.value(target)):
        return _empty(w, target)
    if is_array(var):
        return w.read(name)
    return _copy(w, w.cast(w.read(name), _data_type(w, target)), wanted)


def _flag(w: Writer, name: str) -> Value:
    return _copy(w, flag := w.cast(w.read(name), VarType.BOOL), flag.type)


def _unfoldable(w: Writer, value: Value, data_type: VarType) -> Value:
    """The predictor runs operators on constants and weights once, while it loads. It cannot see through an array."""
    array_type, first = _array_type(data_type, value.type["D"][1]), w.full(0, VarType.INT64)
    empty = w.emit("create_array", [], [array_type], dtype=data_type)
    filled = w.emit("array_write_", [*empty, value, first], [array_type], learns=False)
    return w.emit("array_read", [*filled, first], [value.type])[0]


def _condition(w: Writer, op: Op) -> Value:
    (name,) = op.inputs["Cond"]
    flag = w.cast(w.read(name), VarType.BOOL)
    return flag if _depends_on_the_run(w.e, name) else _unfoldable(w, flag, VarType.BOOL)


def _depends_on_the_run(e: Editor, name: str) -> bool:
    pending, seen = [name], set[str]()
    while pending:
        if (name := pending.pop()) not in seen and name not in e.graph.weights:
            producer = e.value(name).producer
            if producer is None or producer.type == "feed" or producer.blocks:
                return True
            seen.add(name)
            pending += producer.reads()
    return False


def _bind(w: Writer, names: Sequence[str], values: Sequence[Value]) -> None:
    for name, value in zip(names, values, strict=True):
        w.bind(name, value)


def _side(w: Writer, side: Block, targets: Sequence[str]) -> Json:
    with w.block() as (block, _):
        w.write_ops(side)
        w.emit("2.yield", [_passed(w, *pair) for pair in zip(side.results, targets, strict=True)], [])
    return block


@writes("if")
def _if(w: Writer, op: Op) -> None:
    results, condition = op.writes(), _condition(w, op)
    sides = [_side(w, side, results) for side in op.blocks]
    _bind(w, results, w.emit("if", [condition], [_type_of(w, name) for name in results], blocks=sides, learns=True))


@writes("loop")
def _loop(w: Writer, op: Op) -> None:
    (body,), results = op.blocks, op.writes()
    condition = _flag(w, op.inputs["Cond"][0])
    starts = [_passed(w, *pair) for pair in zip(op.inputs["X"], results, strict=True)]
    # An array must keep its type to the letter, while a tensor's sizes may become free.
    types = [x.type if is_array(w.e.value(y)) else _type_of(w, y) for x, y in zip(starts, results, strict=True)]
    with w.block(types) as (block, arguments):
        _bind(w, body.arguments, arguments)
        w.write_ops(body)
        following = [_passed(w, *pair) for pair in zip(body.results[1:], results, strict=True)]
        w.emit("2.yield", [_flag(w, body.results[0]), *following], [])
    _bind(w, results, w.emit("while", [condition, *starts], types, blocks=[block], learns=True))


@writes("undefined")
def _undefined(w: Writer, op: Op) -> None:
    """Each place that takes it makes its own."""


@writes("create_array")
def _create_array(w: Writer, op: Op) -> None:
    (name,) = op.writes()
    w.bind(name, _empty(w, name))


@writes("assign")
def _assign(w: Writer, op: Op) -> None:
    value, (name,) = w.read(op.inputs["X"][0]), op.writes()
    w.bind(name, _copy(w, value, value.type) if is_array(w.e.value(name)) else value)


@writes("snapshot")
def _snapshot(w: Writer, op: Op) -> None:
    (name,) = op.writes()
    w.bind(name, _unfoldable(w, w.read(op.inputs["Weight"][0]), _data_type(w, name)))


@writes("write_to_array")
def _write_to_array(w: Writer, op: Op) -> None:
    (name,) = op.writes()
    operands = [_passed(w, op.inputs["Array"][0], name), operand(w, op, "X"), operand(w, op, Int64("I"))]
    w.bind(name, w.emit("array_write_", operands, [_type_of(w, name)])[0])


@writes("lod_array_length")
def _array_length(w: Writer, op: Op) -> None:
    (length,) = w.emit("array_length", [w.read(op.inputs["X"][0])], [tensor_type(VarType.INT64, [1])])
    w.bind(op.writes()[0], w.reshape(length, []) if op.attrs["scalar"] else length)


@writes("tensor_array_to_tensor")
def _array_to_tensor(w: Writer, op: Op) -> None:
    (name,), sizes = op.outputs["Out"], tensor_type(VarType.INT32, [-1])
    results = w.emit("array_to_tensor", [w.read(op.inputs["X"][0])], [w.type_of(name), sizes], **op.attrs)
    for each, value in zip([name, *op.outputs.get("OutIndex", ())], results, strict=False):
        w.bind(each, value)


@respells("tensor_array_to_tensor")
def _join_in_turn(e: Editor, op: Op) -> Replacement | None:
    """Paddle 3 joins only items of one shape."""
    (array,), axis = op.inputs["X"], op.attrs["axis"]
    if op.attrs["use_stack"] or (shape := e.value(array).shape) is None or -1 not in shape[axis:][:1]:
        return None

    def item(index: str) -> list[str]:
        x = e.add("read_from_array", array, index)
        return [x, e.add("gather", e.add("shape", x), np.array([axis % len(shape)]))]

    count, one = e.add("lod_array_length", array), e.const([1], VarType.INT64)
    starts = [one, *item(e.const([0], VarType.INT64))]
    types = [Var("", VarType.INT64, (1,)), Var("", e.value(array).data_type, shape), Var("", VarType.INT32, (-1,))]
    with e.adding_to(Block()) as body:
        index, joined, sizes = body.arguments = [e.fresh("carried", each) for each in types]
        (x, size), following = item(index), e.add("elementwise_add", index, one)
        grown = e.add("concat", [joined, x], axis=axis), e.add("concat", [sizes, size])
        body.results = [e.add("less_than", following, count), following, *grown]
    results = [e.fresh("joined", each) for each in types]
    e.insert(loop_op(e.add("less_than", one, count), starts, results, body))
    return results[1:]


@writes("write_back")
def _write_back(w: Writer, op: Op) -> None:
    (source,), (target,) = op.inputs["X"], op.inputs["Target"]
    value = w.read(source)
    if target in w.e.graph.weights:
        w.emit("assign_out_", [value, w.read(target)], [value.type])
    w.bind(target, value)


@writes("assert")
def _assert(w: Writer, op: Op) -> None:
    w.emit("assert", [_condition(w, op), w.combine([])], [], summarize=attribute(-1, AttrType.LONG))


@writes("print")
def _print(w: Writer, op: Op) -> None:
    _bind(w, op.writes(), [w.read(op.inputs["In"][0])])
