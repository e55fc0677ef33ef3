"""Paddle 2's control flow as `if` and `loop`, with each name assigned once.

The spellings here still assign variables, as the file does. `number_values` then gives each value its own name.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

from ..._dtypes import VarType
from ..._errors import FETCH_AGAIN, FormatError
from ..builder import GraphBuilder
from ..graph import Block, Graph, Op, Var
from ..names import only
from .joining import join_branches
from .numbering import is_array, number_values

BOOL, INT64 = VarType.BOOL, VarType.INT64


def structure(graph: Graph) -> None:
    """Some results of branches and loops are left unused, for `drop_unused`."""
    if any(op.type in SPELLINGS for op in graph.main.walk()):
        _respell(GraphBuilder(graph), graph.main)
    number_values(graph)
    join_branches(graph.main)


def if_op(condition: str, results: Sequence[str], then_block: Block, else_block: Block) -> Op:
    return Op("if", {"Cond": [condition]}, {"Out": [*results]}, {"then_block": then_block, "else_block": else_block})


def loop_op(condition: str, starts: Sequence[str], results: Sequence[str], body: Block) -> Op:
    return Op("loop", {"Cond": [condition], "X": [*starts]}, {"Out": [*results]}, {"body": body})


def _respell(b: GraphBuilder, block: Block) -> None:
    ops, block.ops = block.ops, []
    with b.adding_to(block):
        for op in ops:
            for inner in op.blocks:
                _respell(b, inner)
            if op.type == "slice" and is_array(b.value(_one(b, op, "Input"))):
                _slice_of_array(b, op)
            else:
                SPELLINGS.get(op.type, GraphBuilder.insert)(b, op)


def _require(b: GraphBuilder, op: Op, holds: object, lacking: str) -> None:
    if not holds:
        raise FormatError(f"the program is damaged: a {op.type} lacks {lacking}; {FETCH_AGAIN}", b.graph.name)


def _one(b: GraphBuilder, op: Op, slot: str) -> str:
    _require(b, op, name := only(op.inputs | op.outputs, slot), f"its one {slot}")
    return name


def _store(b: GraphBuilder, value: str, variable: str) -> None:
    b.insert(Op("assign", {"X": [value]}, {"Out": [variable]}))


def _number(b: GraphBuilder, number: int) -> str:
    return b.add("fill_constant", shape=[1], dtype=int(INT64), value=float(number), str_value=str(number))


def _cast(b: GraphBuilder, x: str, code: VarType) -> str:
    return b.add("cast", x, out_dtype=int(code))


def _body(b: GraphBuilder, op: Op) -> Block:
    """What the operator lists as its result belongs outside, wherever it is declared."""
    block: Block = op.attrs["sub_block"]
    for name in filter(block.vars.__contains__, op.writes()):
        b.block.vars.setdefault(name, block.vars.pop(name))
    return block


def _while(b: GraphBuilder, op: Op) -> None:
    condition, body = _one(b, op, "Condition"), _body(b, op)
    body.results = [condition]
    b.insert(loop_op(condition, [], [], body))


def _conditional_block(b: GraphBuilder, op: Op) -> None:
    condition = _one(b, op, "Cond") if op.attrs.get("is_scalar_condition") else _has_rows(b, op)
    b.insert(if_op(condition, [], _body(b, op), Block()))


def _has_rows(b: GraphBuilder, op: Op) -> str:
    """A side of Fluid's IfElse runs unless an operand is empty."""
    fewest = _number(b, 1)
    for name in op.inputs.get("Input", ()):
        fewest = b.add("elementwise_min", fewest, b.add("size", name))
    return _cast(b, fewest, BOOL)


def _select_input(b: GraphBuilder, op: Op) -> None:
    mask, result, options = _one(b, op, "Mask"), _one(b, op, "Out"), op.inputs.get("X", [])
    if len(options) < 2:
        _copies(b, op)
        return
    other = options[0]
    for number, option in enumerate(options[1:], 1):
        is_pair, is_last = len(options) == 2, number == len(options) - 1
        condition = _cast(b, mask, BOOL) if is_pair else b.add("equal", _cast(b, mask, INT64), _number(b, number))
        chosen = result if is_last else b.fresh(result, b.value(result))
        b.insert(if_op(condition, [chosen], Block(results=[option]), Block(results=[other])))
        other = chosen


def _copies(b: GraphBuilder, op: Op) -> None:
    """The results that the mask of a `select_output` passes over are never read."""
    for result in op.writes():
        _store(b, _one(b, op, "X"), result)


def _write_to_array(b: GraphBuilder, op: Op) -> None:
    op.inputs.setdefault("Array", [_one(b, op, "Out")])
    b.insert(op)


def _append(b: GraphBuilder, array: str, item: str) -> None:
    end = b.add("lod_array_length", array)
    b.insert(Op("write_to_array", {"X": [item], "I": [end], "Array": [array]}, {"Out": [array]}))


def _new_array(b: GraphBuilder, item: str) -> str:
    return b.fresh("items", Var("", b.value(item).data_type, kind=VarType.DENSE_TENSOR_ARRAY))


@contextlib.contextmanager
def _counting(b: GraphBuilder, first: str, end: str) -> Iterator[str]:
    """What is added meanwhile runs for each index in a range."""
    index = b.add("assign", first)
    entered = b.add("less_than", index, end)
    with b.adding_to(Block()) as body:
        yield index
        _store(b, b.add("increment", index, step=1.0), index)
        body.results = [b.add("less_than", index, end)]
    b.insert(loop_op(entered, [], [], body))


def _static_rnn(b: GraphBuilder, op: Op) -> None:
    """Inside the block, the name of an input or an output stands for one step of it."""

    def ordered(x: str) -> str:
        return b.add("flip", x, axis=[0]) if op.attrs.get("reverse") else b.add("assign", x)

    body, starts = op.attrs["sub_block"], op.inputs.get("initial_states", [])
    previous, following = (_state_names(b, op, name, len(starts)) for name in ("ex_states", "states"))
    sequences = {name: ordered(name) for name in op.inputs.get("inputs", ())}
    arrays = {name: _new_array(b, name) for name in op.outputs.get("outputs", ())}
    states = [b.add("assign", start) for start in starts]
    _require(b, op, sequences, "an input")
    length = b.add("slice", b.add("shape", op.inputs["inputs"][0]), axes=[0], starts=[0], ends=[1])
    with _counting(b, _number(b, 0), _cast(b, length, INT64)) as index:
        b.block.vars |= body.vars | {name: Var(name) for name in (*sequences, *arrays, *previous)}
        for name, sequence in sequences.items():
            _store(b, b.add("squeeze2", b.add("gather", sequence, index), axes=[0]), name)
        for state, name in zip(states, previous, strict=True):
            _store(b, state, name)
        b.ops += body.ops
        for name, state in zip(following, states, strict=True):
            _store(b, name, state)
        for name, array in arrays.items():
            _append(b, array, name)
    for name, array in arrays.items():
        _store(b, ordered(b.add("tensor_array_to_tensor", array, use_stack=True)), name)


def _state_names(b: GraphBuilder, op: Op, attribute: str, count: int) -> list[str]:
    names: list[str] = op.attrs.get(attribute, [])
    _require(b, op, isinstance(names, list) and list(map(type, names)) == [str] * count, f"its {count} {attribute}")
    return names


def _slice_of_array(b: GraphBuilder, op: Op) -> None:
    """It gives an array or one item, as its result is declared."""
    array, result = _one(b, op, "Input"), _one(b, op, "Out")
    length = b.add("lod_array_length", array)
    start = _position(b, op, "starts", length)
    if not is_array(b.value(result)):
        b.insert(Op("read_from_array", {"X": [array], "I": [start]}, {"Out": [result]}))
        return
    items, end = _new_array(b, array), b.add("elementwise_min", _position(b, op, "ends", length), length)
    with _counting(b, b.add("elementwise_max", start, _number(b, 0)), end) as index:
        _append(b, items, b.add("read_from_array", array, index))
    _store(b, items, result)


def _position(b: GraphBuilder, op: Op, bound: str, length: str) -> str:
    """A bound of a slice, counted from the front."""
    slots = (f"{bound.title()}Tensor", f"{bound.title()}TensorList")
    given = [name for slot in slots for name in op.inputs.get(slot, ())] or op.attrs.get(bound)
    first = given[0] if isinstance(given, list) and given else given
    _require(b, op, isinstance(first, int) or first in op.reads(), f"its {bound}")
    if isinstance(first, int):
        return _number(b, first) if first >= 0 else b.add("elementwise_add", length, _number(b, first))
    index = _cast(b, str(first), INT64)
    is_negative = _cast(b, b.add("less_than", index, _number(b, 0)), INT64)
    return b.add("elementwise_add", index, b.add("elementwise_mul", length, is_negative))


SPELLINGS: dict[str, Callable[[GraphBuilder, Op], None]] = {
    "while": _while,
    "conditional_block": _conditional_block,
    "conditional_block_infer": _conditional_block,
    "select_input": _select_input,
    "select_output": _copies,
    "rnn_memory_helper": _copies,
    "write_to_array": _write_to_array,
    "recurrent": _static_rnn,
}
