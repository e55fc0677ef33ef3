"""Inputs, outputs, branches, loops and tensor arrays."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ...._dtypes import VarType
from ...._ir.graph import Block
from .builder import Builder, Untranslatable
from .document import Body, Node, Value
from .rules import by_form, take, translates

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


def _run(b: Builder, body: Body) -> list[Value]:
    """Translate a block, and return what it yields."""
    if not body.nodes or body.nodes[-1].type != "cf.yield":
        b.translate(body.nodes)
        return []
    b.translate(body.nodes[:-1])
    return [value.current() for value in body.nodes[-1].inputs]


def _scopes() -> Value:
    return Value(None, None, VarType.STEP_SCOPES)


def _branch(b: Builder, condition: Value, body: Body, results: Sequence[Value]) -> list[Value]:
    outer = b.block
    with b.sub_block() as block:
        yielded = _run(b, body)
        outputs = [Value(value.data_type, value.shape, value.kind) for value, _ in zip(yielded, results, strict=True)]
        for value, output in zip(yielded, outputs, strict=True):
            b.declare(output, outer)
            b.assign(value, output)
    if block.ops:
        b.emit(
            "conditional_block", {"Cond": condition}, {"Scope": _scopes()}, sub_block=block, is_scalar_condition=True
        )
    return outputs


@translates("if", "conditional_block select_input")
def _if(b: Builder, node: Node) -> None:
    node.attrs.clear()
    condition = b.cast(node.inputs[0], VarType.BOOL)
    if condition.root.changes:
        condition = b.assign(condition)
    chosen = _branch(b, condition, node.bodies[0], node.outputs)
    if not node.outputs and all(inner.type == "cf.yield" for body in node.bodies[1:] for inner in body.nodes):
        return
    others = _branch(b, b.unary("logical_not", condition), node.bodies[1], node.outputs)
    mask = b.cast(condition, VarType.INT32)
    for if_false, if_true, result in zip(others, chosen, node.outputs, strict=True):
        b.emit("select_input", {"X": [if_false, if_true], "Mask": mask}, {"Out": result})


@translates("select_input", "select_input")
def _select_input(b: Builder, node: Node) -> None:
    mask, *choices = node.inputs
    b.emit("select_input", {"X": choices, "Mask": b.cast(mask, VarType.INT32)}, {"Out": node.outputs[0]})


@translates("while", "while")
def _while(b: Builder, node: Node) -> None:
    node.attrs.clear()
    (body,), (first_condition, *initial) = node.bodies, node.inputs
    condition = b.assign(b.cast(first_condition, VarType.BOOL))
    handed_over: set[Value] = set()
    for value, result in zip(initial, node.outputs, strict=True):
        reader = value.root.last_reader
        is_last_use = value.home is b.block and reader and reader.bodies is node.bodies and value not in handed_over
        if value.kind is VarType.DENSE_TENSOR_ARRAY and is_last_use:
            handed_over.add(value)
            result.name, result.home = value.name, value.home
        else:
            b.assign(value, result)
    with b.sub_block() as block:
        for argument, result in zip(body.arguments, node.outputs, strict=True):
            argument.name, argument.home = result.name, block
        next_condition, *following = _run(b, body)
        _assign_together(b, [*following, b.cast(next_condition, VarType.BOOL)], [*node.outputs, condition])
    b.emit("while", {"Condition": condition}, {"StepScopes": _scopes()}, sub_block=block, is_test=True)


def _assign_together(b: Builder, sources: Sequence[Value], targets: Sequence[Value]) -> None:
    moves = [(source, target) for source, target in zip(sources, targets, strict=True) if source.name != target.name]
    overwritten = {target.name for _, target in moves}
    for source, target in [(b.assign(old) if old.name in overwritten else old, target) for old, target in moves]:
        b.assign(source, target)


def list_captures(block: Block) -> tuple[dict[str, None], dict[str, None]]:
    """Fill in the outer names that each branch and loop reads and writes. Returns those of `block` itself."""
    reads: dict[str, None] = {}
    writes: dict[str, None] = {}
    for op in block.ops:
        for inner in op.blocks:
            inner_reads, inner_writes = list_captures(inner)
            if op.type == "while":
                op.inputs["X"] = [name for name in inner_reads | inner_writes if name not in op.inputs["Condition"]]
            else:
                op.inputs.setdefault("Input", []).extend(inner_reads)
            op.outputs.setdefault("Out", []).extend(inner_writes)
        reads.update((name, None) for name in op.reads() if name not in block.vars)
        writes.update((name, None) for name in op.writes() if name not in block.vars)
    return reads, writes


@translates("create_array", "")
def _create_array(b: Builder, node: Node) -> None:
    take(node, "dtype")
    b.declare(node.outputs[0])


def _position(b: Builder, index: Value) -> Value:
    return b.cast(index, VarType.INT64)


@translates("array_write_", "write_to_array")
def _array_write(b: Builder, node: Node) -> None:
    array, value, index = node.inputs
    b.emit("write_to_array", {"X": value, "I": _position(b, index)}, {"Out": array})
    if array.home and (declared := array.home.vars.get(array.name)) and not declared.shape:
        declared.shape = value.shape


@translates("array_read", "read_from_array")
def _array_read(b: Builder, node: Node) -> None:
    node.inputs[1] = _position(b, node.inputs[1])
    by_form(b, node)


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
