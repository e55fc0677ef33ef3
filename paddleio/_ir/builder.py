"""Adding operators to a graph."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._dtypes import Array, VarType
from .._tensor.entry import ArrayEntry
from .graph import AttrType, Block, Graph, Op, Var, attr_type_of
from .names import Names, references
from .schema import Schema
from .schemas import SCHEMAS

Operand: TypeAlias = "str | Sequence[str] | float | Array | None"


def slots_for(schema: Schema, operands: Sequence[Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Takes the operands that are given by name out of `settings`."""
    given = dict(zip(list(schema.inputs)[: len(operands)], operands, strict=True))
    return given | {slot: settings.pop(slot) for slot in schema.inputs if slot in settings}


class GraphBuilder:
    """Appends to `ops`, which are those of `block` unless a rewrite collects them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.block, self.ops = graph.main, graph.main.ops
        self.values = graph.variables()
        self.made: set[str] = set()  # the names that no file has
        self._names = Names(graph)

    def value(self, name: str) -> Var:
        if name not in self.values:
            self.values[name] = self.graph.main.vars[name] = Var(name)
        return self.values[name]

    def fresh(self, stem: str, like: Var | None = None) -> str:
        name = self._names.fresh(self.block, stem, like)
        self.values[name] = self.block.vars[name]
        self.made.add(name)
        return name

    def const(self, elements: Any, data_type: VarType | None = None, stem: str = "constant") -> str:
        with self.adding_to(self.graph.main):
            name = self.fresh(stem)
        self.define(name, np.asarray(elements, None if data_type is None else data_type.dtype, order="C"))
        return name

    def define(self, name: str, array: Array) -> None:
        """Make `name` a weight with these elements."""
        entry = self.graph.weights[name] = ArrayEntry(array)
        var = self.graph.main.vars[name] = self.value(name)
        var.data_type, var.shape, var.persistable, var.traced, var.stored = entry.code, entry.shape, True, None, b""

    def add(self, op_type: str, /, *operands: Operand, **settings: Any) -> str:
        """The first result of a new operator.

        Operands go to the schema's slots in order, or by name among the attributes. A number or an array becomes a
        weight, a number with the dtype of the first operand.
        """
        return self.add_op(op_type, *operands, **settings).writes()[0]

    def add_op(self, op_type: str, /, *operands: Operand, results: int = 1, **settings: Any) -> Op:
        """`results` is the number of variables in each output that takes several."""
        schema = SCHEMAS[op_type]
        given = slots_for(schema, operands, settings)
        if unknown := settings.keys() - schema.attrs.keys() - schema.unused.keys():
            raise TypeError(f"{op_type} has no slot or attribute {min(unknown)}")
        op = Op(op_type, self._slots(given))
        for name, value in settings.items():
            (op.attrs if name in schema.attrs else op.notes)[name] = value
        schema.fill_defaults(op)
        for slot in schema.results:
            op.outputs[slot] = [self.fresh(op_type) for _ in range(results if schema.outputs[slot].many else 1)]
        self.insert(op)
        return op

    def emit(self, op_type: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], /, **attrs: Any) -> Op:
        """Add an operator as a file holds it, with these results and no other attributes. It needs no schema."""
        op = Op(op_type, self._slots(inputs), self._slots(outputs), attrs)
        for name, value in attrs.items():
            op.attr_types[name], attrs[name] = self._stored(op_type, name, value)
        self.insert(op)
        return op

    def _stored(self, op_type: str, name: str, value: Any) -> tuple[AttrType, Any]:
        known = SCHEMAS[op_type].attrs.get(name) if op_type in SCHEMAS else None
        return known.type if known and not references(value) else attr_type_of(value), value

    def _slots(self, given: Mapping[str, Any]) -> dict[str, list[str]]:
        return {slot: self._names_of(each, given.values()) for slot, each in given.items() if each is not None}

    def _names_of(self, operand: Any, others: Iterable[Any]) -> list[str]:
        if isinstance(operand, str):
            return [operand]
        if isinstance(operand, list | tuple):
            return list(operand)
        if isinstance(operand, np.ndarray):
            return [self.const(operand)]
        first = next(name for name in others if isinstance(name, str))
        return [self.const(operand, self.value(first).data_type)]

    def again(self, op: Op, op_type: str = "", /, **changes: Any) -> Op:
        """Add a copy of `op` with new results, and other inputs or attributes. None takes one away."""
        op_type = op_type or op.type
        inputs, attrs = {slot: list(names) for slot, names in op.inputs.items()}, dict(op.attrs)
        for name, value in changes.items():
            side: dict[str, Any] = inputs if name in inputs or name in SCHEMAS[op_type].inputs else attrs
            if value is None:
                side.pop(name, None)
            else:
                side[name] = self._names_of(value, op.reads()) if side is inputs else value
        outputs = {
            slot: [name if name in self.graph.weights else self.fresh(name, self.value(name)) for name in names]
            for slot, names in op.outputs.items()
        }
        types = {name: each for name, each in op.attr_types.items() if name not in changes}
        copy = Op(op_type, inputs, outputs, attrs, types, notes=dict(op.notes))
        self.insert(copy)
        return copy

    def insert(self, op: Op) -> None:
        """Add an operator that is complete."""
        self.ops.append(op)

    @contextlib.contextmanager
    def adding_to(self, block: Block, ops: list[Op] | None = None) -> Iterator[Block]:
        """`block` may be a new one, for an operator that is added afterwards."""
        outer = self.block, self.ops
        self.block, self.ops = block, block.ops if ops is None else ops
        try:
            yield block
        finally:
            self.block, self.ops = outer
