"""Inputs, outputs, branches, loops and tensor arrays."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ...._dtypes import VarType
from ...._ir.graph import Block
from ...._ir.normal.structuring import if_op, loop_op
from .builder import Builder, Untranslatable
from .document import Body, Node, Value
from .rules import take, translates

_PORTS = ("pd_op.data", "pd_op.feed")


def translate_main(b: Builder, body: Body) -> None:
    feeds = [node.outputs[0] for node in body.nodes if node.type in _PORTS and not node.outputs[0].persistable]
    fetches = [node for node in body.nodes if node.type == "pd_op.fetch"]
    fetches.sort(key=lambda node: operator.index(node.attrs["col"]))
    feed_list, fetch_list = _port(b, "feed", VarType.FEED_MINIBATCH), _port(b, "fetch", VarType.FETCH_LIST)
    for column, value in enumerate(feeds):
        b.emit("feed", {"X": feed_list}, {"Out": value}, col=column)
    _name_outputs(b, body, fetches)
    b.translate(body.nodes)
    for column, node in enumerate(fetches):
        b.emit("fetch", {"X": node.outputs[0]}, {"Out": fetch_list}, col=column)


def _port(b: Builder, name: str, kind: VarType) -> Value:
    port = Value(None, None, kind)
    port.name, port.persistable = b.new_name(name), True
    return port


def _name_outputs(b: Builder, body: Body, fetches: Sequence[Node]) -> None:
    """Where it can, the operator that makes an output writes it under its final name."""
    owners = {value.name: value for node in body.nodes for value in node.outputs if value.name}
    plain = {value for node in body.nodes if not node.bodies for value in node.outputs}
    for node in fetches:
        name, source, result = node.attrs["name"], node.inputs[0], node.outputs[0]
        if name not in owners and source in plain and not source.name and not source.root.changes:
            source.name, owners[name] = name, source
        result.name = name if owners.setdefault(name, result) in (source, result) else b.new_name()


@translates("fetch", "fetch")
def _fetch(b: Builder, node: Node) -> None:
    (source,), (result,) = node.inputs, node.outputs
    node.attrs.clear()
    b.declare(source)
    if source.name == result.name:
        result.home = source.home
    else:
        b.assign(source, result)


@translates("data feed", "feed")
@translates("builtin.parameter", "")
def _given(b: Builder, node: Node) -> None:
    node.attrs.clear()
    b.declare(node.outputs[0], b.main)


@translates("builtin.shadow_output", "")
def _label(b: Builder, node: Node) -> None:
    node.attrs.clear()


def _block(b: Builder, body: Body, count: int) -> Block:
    """One that yields `count` values. With none, it may lack the `yield`."""
    yielded = [value for node in body.nodes[-1:] if node.type == "cf.yield" for value in node.inputs]
    if len(yielded) != count:
        raise ValueError(f"a block yields {len(yielded)} values where {count} are due")
    with b.sub_block() as block:
        block.arguments = list(map(b.declare, body.arguments))
        b.translate([node for node in body.nodes if node.type != "cf.yield"])
        block.results = [b.declare(value.current()) for value in yielded]
    return block


@translates("if", "conditional_block select_input")
def _if(b: Builder, node: Node) -> None:
    node.attrs.clear()
    condition = b.declare(b.cast(node.inputs[0], VarType.BOOL))
    first, second = (_block(b, body, len(node.outputs)) for body in [*node.bodies, Body([], [])][:2])
    b.block.ops.append(if_op(condition, list(map(b.declare, node.outputs)), first, second))


@translates("select_input", "select_input")
def _select_input(b: Builder, node: Node) -> None:
    mask, *choices = node.inputs
    b.emit("select_input", {"X": choices, "Mask": b.cast(mask, VarType.INT32)}, {"Out": node.outputs[0]})


@translates("while", "while")
def _while(b: Builder, node: Node) -> None:
    node.attrs.clear()
    (body,), (condition, *initial) = node.bodies, node.inputs
    entered, handed_over = b.declare(b.cast(condition, VarType.BOOL)), set[Value]()
    for value, result, _ in zip(initial, node.outputs, body.arguments, strict=True):
        reader = value.root.last_reader
        is_last_use = value.home is b.block and reader and reader.bodies is node.bodies and value not in handed_over
        if value.kind is VarType.DENSE_TENSOR_ARRAY and is_last_use:
            handed_over.add(value)
            result.name, result.home = value.name, value.home
    block = _block(b, body, 1 + len(initial))
    b.block.ops.append(loop_op(entered, list(map(b.declare, initial)), list(map(b.declare, node.outputs)), block))


@translates("create_array", "")
def _create_array(b: Builder, node: Node) -> None:
    take(node, "dtype")
    b.declare(node.outputs[0])


@translates("array_write_", "write_to_array")
def _array_write(b: Builder, node: Node) -> None:
    array, value, index = node.inputs
    b.emit("write_to_array", {"X": value, "I": b.cast(index, VarType.INT64)}, {"Out": array})
    if array.home and (declared := array.home.vars.get(array.name)) and not declared.shape:
        declared.shape = value.shape


@translates("slice_array_dense", "read_from_array")
def _array_item(b: Builder, node: Node) -> None:
    array, starts = node.inputs
    (index,) = b.scalars(starts)
    position = b.tensors([index], VarType.INT64)[0]
    if isinstance(index, Value) or index < 0:
        length = b.unary("lod_array_length", array, Value(VarType.INT64, (1,)))
        position = b.binary("elementwise_mod", position, length)
    b.emit("read_from_array", {"X": array, "I": position}, {"Out": node.outputs[0]})


def _slice_array(b: Builder, array: Value, start: int, end: int, out: Value) -> None:
    bounds = {"axes": [0], "starts": [start], "ends": [end], "infer_flags": [1], "decrease_axis": []}
    b.emit("slice", {"Input": array}, {"Out": out}, **bounds)


@translates("array_pop", "read_from_array slice")
def _array_pop(b: Builder, node: Node) -> None:
    (array,), (rest, item) = node.inputs, node.outputs
    index = take(node, "index")
    if index not in (0, -1):
        raise Untranslatable(f"index={index}")
    _array_item(b, Node(node.type, [array, b.full(index, VarType.INT64)], [item], {}))
    _slice_array(b, array, *((1, 2**31 - 1) if index == 0 else (0, -1)), rest)


@translates("print", "assign")
def _print(b: Builder, node: Node) -> None:
    node.attrs.clear()
    b.assign(node.inputs[0], node.outputs[0])
