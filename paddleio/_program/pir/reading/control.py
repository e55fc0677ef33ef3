"""Inputs, outputs, branches, loops and tensor arrays."""

from __future__ import annotations

from collections.abc import Sequence

from ...._dtypes import VarType
from ...._ir.graph import Block
from ...._ir.normal.structuring import if_op, loop_op
from ...._ir.rewriting import Declined
from .document import Body, Node
from .rules import take, translates
from .translator import INT32_MAX, Translator
from .values import Value

_PORTS = ("pd_op.data", "pd_op.feed")


def translate_main(b: Translator, body: Body) -> None:
    feeds = [node.outputs[0] for node in body.nodes if node.type in _PORTS and not node.outputs[0].persistable]
    fetches = [node for node in body.nodes if node.type == "pd_op.fetch"]
    fetches.sort(key=lambda node: node.attrs["col"])
    feed_list, fetch_list = _port(b, "feed", VarType.FEED_MINIBATCH), _port(b, "fetch", VarType.FETCH_LIST)
    for column, value in enumerate(feeds):
        b.emit("feed", {"X": feed_list}, {"Out": value}, col=column)
    _name_outputs(b, body, fetches)
    b.translate(body.nodes)
    for column, node in enumerate(fetches):
        b.emit("fetch", {"X": node.outputs[0]}, {"Out": fetch_list}, col=column)


def _port(b: Translator, name: str, kind: VarType) -> Value:
    port = Value(None, None, kind)
    port.name, port.persistable = b.new_name(name), True
    return port


def _name_outputs(b: Translator, body: Body, fetches: Sequence[Node]) -> None:
    """Where it can, the operator that makes an output writes it under its final name."""
    owners = {value.name: value for node in body.nodes for value in node.outputs if value.name}
    plain = {value for node in body.nodes if not node.bodies for value in node.outputs}
    for node in fetches:
        name, source, result = node.attrs["name"], node.inputs[0], node.outputs[0]
        if name not in owners and source in plain and not source.name and not source.root.changes:
            source.name, owners[name] = name, source
        result.name = name if owners.setdefault(name, result) in (source, result) else b.new_name()


@translates("fetch", "fetch", takes="x")
def _fetch(b: Translator, node: Node) -> None:
    (source,), (result,) = node.inputs, node.outputs
    node.attrs.clear()
    b.declare(source)
    if source.name == result.name:
        result.home = source.home
    else:
        b.make("assign", source, out=result)


@translates("data feed", "feed", takes="")
@translates("builtin.parameter", "", takes="")
def _given(b: Translator, node: Node) -> None:
    node.attrs.clear()
    b.declare(node.outputs[0], b.graph.main)


@translates("builtin.shadow_output create_array", "", takes="x?", gives=0)
def _declaration(b: Translator, node: Node) -> None:
    node.attrs.clear()
    for result in node.outputs:
        b.declare(result)


def _block(b: Translator, body: Body, count: int) -> Block:
    """One that yields `count` values. With none, it may lack the `yield`."""
    yielded = [value for node in body.nodes[-1:] if node.type == "cf.yield" for value in node.inputs]
    if len(yielded) != count or None in yielded:
        raise ValueError(f"a block yields {sum(map(bool, yielded))} values where {count} are due")
    with b.adding_to(Block()) as block:
        block.arguments = list(map(b.declare, body.arguments))
        b.translate([node for node in body.nodes if node.type != "cf.yield"])
        block.results = [b.declare(value.current()) for value in yielded]
    return block


@translates("if", "conditional_block select_input", takes="condition", gives=0)
def _if(b: Translator, node: Node) -> None:
    node.attrs.clear()
    condition = b.declare(b.cast(node.inputs[0], VarType.BOOL))
    first, second = (_block(b, body, len(node.outputs)) for body in [*node.bodies, Body([], [])][:2])
    b.ops.append(if_op(condition, list(map(b.declare, node.outputs)), first, second))


@translates("select_input", "select_input", takes="mask choices*")
def _select_input(b: Translator, node: Node) -> None:
    mask, *choices = node.inputs
    b.emit("select_input", {"X": choices, "Mask": b.cast(mask, VarType.INT32)}, {"Out": node.outputs[0]})


@translates("while", "while", takes="condition initial*", gives=0)
def _while(b: Translator, node: Node) -> None:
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
    b.ops.append(loop_op(entered, list(map(b.declare, initial)), list(map(b.declare, node.outputs)), block))


@translates("array_write_", "write_to_array", takes="array value index")
def _array_write(b: Translator, node: Node) -> None:
    array, value, index = node.inputs
    b.make("write_to_array", value, b.cast(index, VarType.INT64), out=array)
    if array.home and (declared := array.home.vars.get(array.name)) and not declared.shape:
        declared.shape = value.shape


@translates("slice_array_dense", "read_from_array", takes="array starts")
def _array_item(b: Translator, node: Node) -> None:
    array, starts = node.inputs
    (index,) = b.scalars(starts)
    position = b.tensors([index], VarType.INT64)[0]
    if isinstance(index, Value) or index < 0:
        length = b.make("lod_array_length", array, out=Value(VarType.INT64, (1,)))
        position = b.binary("elementwise_mod", position, length)
    b.make("read_from_array", array, position, out=node.outputs[0])


@translates("array_pop", "read_from_array slice", takes="array", gives=2)
def _array_pop(b: Translator, node: Node) -> None:
    (array,), (rest, item) = node.inputs, node.outputs
    index = take(node, "index", int)
    if index not in (0, -1):
        raise Declined(f"index={index}")
    _array_item(b, Node(node.type, [array, b.full(index, VarType.INT64)], [item], {}))
    b.items(array, *((1, INT32_MAX) if index == 0 else (0, -1)), rest)


@translates("print", "assign", takes="x")
def _print(b: Translator, node: Node) -> None:
    node.attrs.clear()
    b.make("assign", node.inputs[0], out=node.outputs[0])
