"""One name for each value. Blocks, in-place operators and Paddle-Lite's optimiser assign a variable many times."""

from __future__ import annotations

import contextlib
import functools
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace

from ..._dtypes import VarType
from ..._errors import UnsupportedError
from ..graph import Block, Graph, Op, Var
from ..names import Names, assigned, only, rename_reads


def number_values(graph: Graph) -> None:
    """What a block assigns outside itself becomes its result. Inputs, weights and last values keep their names."""
    if not _is_numbered(graph):
        _Numbering(graph).run()


def _is_numbered(graph: Graph) -> bool:
    ops, declared = graph.main.ops, graph.main.vars.values()
    names = [*graph.weights, *(name for op in ops if op.type != "fetch" for name in assigned(op))]
    has_flow = any(op.blocks or op.type == "write_to_array" for op in ops) or any(map(is_array, declared))
    return not has_flow and len(set(names)) == len(names)


def is_array(var: Var) -> bool:
    return var.kind is VarType.DENSE_TENSOR_ARRAY


class _Numbering:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._names = graph, Names(graph)
        self._block = graph.main
        self._declared = ChainMap(graph.main.vars.copy())
        self._values = ChainMap({name: name for name in graph.weights})  # the present one of each variable
        self._arrays = _undeclared_arrays(graph)
        self._escaping = functools.cache(self._assigned_outside)
        self._keepers = self._last_writers()
        self._taken = set(graph.weights)
        self._read: set[str] = set()
        self._originals: dict[str, str] = {}  # of the values that are copies

    def _assigned_outside(self, op: Op) -> list[str]:
        """The outer variables that its blocks assign."""
        found: dict[str, None] = {}
        for block in op.blocks:
            names = (name for inner in block.ops for name in self._changed_by(inner))
            found.update((name, None) for name in names if name not in block.vars)
        return list(found)

    def _changed_by(self, op: Op) -> list[str]:
        return [*assigned(op), *self._escaping(op)]

    def _last_writers(self) -> dict[str, Op]:
        """The operator whose result keeps each name of the main block."""
        writers: dict[str, Op] = {}
        for op in self._graph.main.ops:
            writers.update(dict.fromkeys(self._changed_by(op), op))
        return writers | {name: op for op in self._graph.main.ops if op.type == "feed" for name in op.writes()}

    def run(self) -> None:
        graph, ops, fetches = self._graph, self._block.ops, list[Op]()
        ports = {*graph.inputs, *graph.weights}.intersection(graph.outputs)
        while ops and ops[-1].type == "fetch":
            fetches.insert(0, ops.pop())
        self._block.ops = []
        changing = [name for name in self._keepers if name in graph.weights]
        found = {name: self._add("snapshot", {"Weight": [name]}, name) for name in changing}
        self._number(ops)
        for name in dict.fromkeys([*graph.inputs, *changing]):
            if self._values[name] != name and (name in ports or found.get(name) in self._read):
                self._block.ops.append(Op("write_back", {"X": [self._values[name]], "Target": [name]}))
                self._values[name] = name
        self._number(fetches)

    def _var(self, name: str) -> Var:
        var = self._declared.get(name) or Var(name)
        return replace(var, kind=VarType.DENSE_TENSOR_ARRAY) if name in self._arrays else var

    def _define(self, name: str, op: Op | None = None) -> str:
        """A name for the next value of a variable, which is declared in the present block."""
        if self._keepers.get(name, op) is op and name not in self._taken:
            value, self._block.vars[name] = name, self._var(name)
        else:
            value = self._names.fresh(self._block, name, self._var(name))
        self._taken.add(value)
        self._values[name] = value
        return value

    def _add(self, op_type: str, inputs: dict[str, list[str]], name: str, **attrs: int) -> str:
        value = self._values[name] = self._names.fresh(self._block, name, self._var(name))
        self._block.ops.append(Op(op_type, inputs, {"Out": [value]}, dict(attrs)))
        return value

    def _value(self, name: str) -> str:
        """A tensor array starts empty. Any other name without a value is left for whoever reports it."""
        if name not in self._values and is_array(var := self._var(name)):
            self._add("create_array", {}, name, dtype=int(VarType.FP32 if var.data_type is None else var.data_type))
        self._read.add(value := self._values.get(name, name))
        return value

    def _passed(self, name: str) -> str:
        """The value that enters or leaves a block, which need not exist yet. Passing it needs no copy."""
        value = self._value(name)
        return self._originals.get(value, value) if name in self._values else self._add("undefined", {}, name)

    def _number(self, ops: list[Op]) -> None:
        for op in ops:
            if renamed := {name: value for name in op.reads() if (value := self._value(name)) != name}:
                rename_reads(op, renamed)
            if op.blocks:
                {"if": self._if, "loop": self._loop}.get(op.type, self._unknown)(op)
            if op.type == "feed":
                self._values.update((name, name) for name in op.writes())
            elif op.type != "fetch":
                changed = set(assigned(op))
                for names in op.outputs.values():
                    names[:] = [self._define(name, op) if name in changed else name for name in names]
            if op.type == "assign" and (source := only(op.inputs, "X")):
                self._originals[only(op.outputs, "Out")] = self._originals.get(source, source)
            self._block.ops.append(op)

    @contextlib.contextmanager
    def _inside(self, block: Block) -> Iterator[list[Op]]:
        """Empties the block, and gives the operators that it had."""
        outer, ops = (self._block, self._declared, self._values), block.ops
        self._block, self._declared, self._values = (
            block,
            self._declared.new_child(block.vars),
            self._values.new_child(),
        )
        block.ops, block.vars = [], {}
        yield ops
        self._block, self._declared, self._values = outer

    def _if(self, op: Op) -> None:
        changed = self._escaping(op)
        for name in changed:
            self._value(name)  # so that both sides start from one array
        for block in op.blocks:
            with self._inside(block) as ops:
                self._number(ops)
                block.results = list(map(self._passed, [*block.results, *changed]))
        op.outputs["Out"] += changed

    def _loop(self, op: Op) -> None:
        changed, (body,) = self._escaping(op), op.blocks
        op.inputs["Cond"] = [self._originals.get(name, name) for name in op.inputs["Cond"]]
        op.inputs["X"] += map(self._passed, changed)
        with self._inside(body) as ops:
            body.arguments = list(map(self._define, [*body.arguments, *changed]))
            self._number(ops)
            condition, *following = body.results
            body.results = [self._value(condition), *map(self._passed, [*following, *changed])]
        op.outputs["Out"] += changed

    def _unknown(self, op: Op) -> None:
        """Its blocks may run any number of times, so they can only go on assigning what they did."""
        for name in self._escaping(op):
            if name in self._values or self._keepers.get(name, op) is not op or name not in op.writes():
                raise UnsupportedError(f"paddleio cannot follow {name} through {op.type}", self._graph.name)
        for inner in (inner for block in op.blocks for inner in block.walk()):
            rename_reads(inner, {name: self._value(name) for name in inner.reads()})


def _undeclared_arrays(graph: Graph) -> set[str]:
    """Lite declares its arrays as tensors."""
    arrays: set[str] = set()
    for op in graph.main.walk():
        if op.type == "write_to_array" or (op.type == "assign" and not arrays.isdisjoint(op.reads())):
            arrays.update(op.writes())
    return arrays
