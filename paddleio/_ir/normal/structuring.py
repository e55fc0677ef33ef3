"""Paddle 2's control flow as `if` and `loop`, with each name assigned once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..._dtypes import Shape, VarType
from ..._errors import FETCH_AGAIN, FormatError
from ..graph import Block, Graph, Op, Var
from ..names import Names
from .joining import join_branches
from .numbering import number_values


def structure(graph: Graph) -> None:
    """Some results of branches and loops are left unused, for `drop_unused`."""
    if any(op.type in SPELLINGS for op in graph.main.walk()):
        _Structurer(graph).respell(graph.main)
    number_values(graph)
    join_branches(graph.main)


def if_op(condition: str, results: Sequence[str], then_block: Block, else_block: Block) -> Op:
    return Op("if", {"Cond": [condition]}, {"Out": [*results]}, {"then_block": then_block, "else_block": else_block})


def loop_op(condition: str, starts: Sequence[str], results: Sequence[str], body: Block) -> Op:
    return Op("loop", {"Cond": [condition], "X": [*starts]}, {"Out": [*results]}, {"body": body})


class _Structurer:
    """The blocks that it makes still assign outer names."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._names, self._declared = graph, Names(graph), graph.variables()
        self.block = graph.main

    def respell(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        for op in ops:
            for inner in op.blocks:
                self.respell(inner)
            self.block = block
            SPELLINGS.get(op.type, _Structurer.keep)(self, op)

    def keep(self, op: Op) -> None:
        self.block.ops.append(op)

    def require(self, op: Op, holds: object, lacking: str) -> None:
        if not holds:
            raise FormatError(f"the program is damaged: a {op.type} lacks {lacking}; {FETCH_AGAIN}", self._graph.name)

    def one(self, op: Op, slot: str) -> str:
        names = op.inputs.get(slot) or op.outputs.get(slot) or []
        self.require(op, len(names) == 1, f"its one {slot}")
        return names[0]

    def var(self, name: str) -> Var:
        return self._declared.get(name) or Var(name)

    def fresh(self, stem: str, like: Var) -> str:
        name = self._names.fresh(self.block, stem, like)
        self._declared[name] = self.block.vars[name]
        return name

    def add(self, op_type: str, inputs: dict[str, str], out: str | Var, /, **attrs: Any) -> str:
        """`out` is a name, or the type of a new one."""
        name = out if isinstance(out, str) else self.fresh(op_type, out)
        self.keep(Op(op_type, {slot: [each] for slot, each in inputs.items()}, {"Out": [name]}, attrs))
        return name

    def full(self, number: int, out: str | Var, code: VarType = VarType.INT64, shape: Shape = (1,)) -> str:
        return self.add("fill_constant", {}, out, shape=list(shape), dtype=int(code), value=float(number))

    def cast(self, x: str, code: VarType) -> str:
        source = self.var(x)
        given = VarType.INT32 if source.data_type is None else source.data_type
        return self.add("cast", {"X": x}, replace(source, data_type=code), in_dtype=int(given), out_dtype=int(code))

    def body(self, op: Op) -> Block:
        """What the operator lists as its result belongs outside, wherever it is declared."""
        block: Block = op.attrs["sub_block"]
        for name in block.vars.keys() & op.writes():
            self.block.vars.setdefault(name, block.vars.pop(name))
        return block


_FLAG, _COUNT = Var("", VarType.BOOL, (1,)), Var("", VarType.INT64, (1,))


def _while(s: _Structurer, op: Op) -> None:
    condition, body = s.one(op, "Condition"), s.body(op)
    body.results = [condition]
    s.keep(loop_op(condition, [], [], body))


def _conditional_block(s: _Structurer, op: Op) -> None:
    condition = s.one(op, "Cond") if op.attrs.get("is_scalar_condition") else _has_rows(s, op)
    s.keep(if_op(condition, [], s.body(op), Block()))


def _has_rows(s: _Structurer, op: Op) -> str:
    """A side of Fluid's IfElse runs unless an operand is empty. Otherwise its results have no rows."""
    for var in map(s.var, op.outputs.get("Out", ())):
        no_rows = (0, *(max(size, 0) for size in (var.shape or ())[1:]))
        s.full(0, var.name, VarType.FP32 if var.data_type is None else var.data_type, no_rows)
    condition = s.full(1, _FLAG, VarType.BOOL)
    for name in op.inputs.get("Input", ()):
        is_filled = s.cast(s.add("size", {"Input": name}, _COUNT), VarType.BOOL)
        condition = s.add("logical_and", {"X": condition, "Y": is_filled}, _FLAG)
    return condition


def _select_input(s: _Structurer, op: Op) -> None:
    mask, result, options = s.one(op, "Mask"), s.one(op, "Out"), op.inputs.get("X", [])
    s.require(op, options, "its options")
    chosen = options[0]
    for number, option in enumerate(options[1:], 1):
        if len(options) == 2:
            condition = s.cast(mask, VarType.BOOL)
        else:
            condition = s.add("equal", {"X": s.cast(mask, VarType.INT64), "Y": s.full(number, _COUNT)}, _FLAG)
        other, chosen = chosen, result if number == len(options) - 1 else s.fresh(result, s.var(result))
        s.keep(if_op(condition, [chosen], Block(results=[option]), Block(results=[other])))
    if len(options) == 1:
        s.add("assign", {"X": chosen}, result)


def _copies(s: _Structurer, op: Op) -> None:
    """The results that the mask of a `select_output` passes over are never read."""
    for result in op.writes():
        s.add("assign", {"X": s.one(op, "X")}, result)


def _write_to_array(s: _Structurer, op: Op) -> None:
    op.inputs.setdefault("Array", [s.one(op, "Out")])
    s.keep(op)


def _static_rnn(s: _Structurer, op: Op) -> None:
    """Inside the block, the name of an input or an output stands for one step of it."""

    def ordered(x: str, out: str | Var) -> str:
        return s.add("flip", {"X": x}, out, axis=[0]) if op.attrs.get("reverse") else s.add("assign", {"X": x}, out)

    body, outer = op.attrs["sub_block"], s.block
    starts, previous, following = op.inputs.get("initial_states", []), *_state_names(s, op)
    s.require(op, op.inputs.get("inputs") and len(starts) == len(previous) == len(following), "an input or a state")
    inputs = {name: ordered(name, s.var(name)) for name in op.inputs["inputs"]}
    steps = {name: replace(s.var(name), shape=_less_first(s.var(name).shape)) for name in [*inputs, *op.writes()]}
    kinds = {name: replace(steps[name], kind=VarType.DENSE_TENSOR_ARRAY) for name in op.outputs.get("outputs", ())}
    arrays = {name: s.fresh("steps", kind) for name, kind in kinds.items()}
    sizes = s.add("shape", {"Input": next(iter(inputs))}, Var("", VarType.INT32, (-1,)))
    first = s.add("slice", {"Input": sizes}, Var("", VarType.INT32, (1,)), axes=[0], starts=[0], ends=[1])
    count, index = s.cast(first, VarType.INT64), s.full(0, _COUNT)
    going = s.add("less_than", {"X": index, "Y": count}, _FLAG)

    s.block, ops, body.ops = body, body.ops, []
    body.vars |= steps
    for name, sequence in inputs.items():
        s.add(
            "squeeze2", {"X": s.add("gather", {"X": sequence, "Index": index}, _any_size(s.var(name)))}, name, axes=[0]
        )
    body.ops += ops
    for name, array in arrays.items():
        s.add("write_to_array", {"X": name, "I": index, "Array": array}, array)
    s.add("increment", {"X": index}, index, step=1.0)
    body.arguments, body.results = previous, [s.add("less_than", {"X": index, "Y": count}, _FLAG), *following]

    s.block = outer
    s.keep(loop_op(going, starts, [s.fresh(name, s.var(name)) for name in starts], body))
    for name, array in arrays.items():
        ordered(s.add("tensor_array_to_tensor", {"X": array}, s.var(name), axis=0, use_stack=True), name)


def _state_names(s: _Structurer, op: Op) -> list[list[str]]:
    both = [op.attrs.get("ex_states", []), op.attrs.get("states", [])]
    s.require(op, all(isinstance(names, list) and set(map(type, names)) <= {str} for names in both), "its states")
    return both


def _less_first(shape: Shape | None) -> Shape | None:
    return shape and shape[1:]


def _any_size(var: Var) -> Var:
    return replace(var, shape=var.shape and (-1,) * len(var.shape))


SPELLINGS: dict[str, Callable[[_Structurer, Op], None]] = {
    "while": _while,
    "conditional_block": _conditional_block,
    "conditional_block_infer": _conditional_block,
    "select_input": _select_input,
    "select_output": _copies,
    "rnn_memory_helper": _copies,
    "write_to_array": _write_to_array,
    "recurrent": _static_rnn,
}
