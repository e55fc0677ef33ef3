"""The builder that lowerings are given: nodes, the program's variables, and sub-graphs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._dtypes import FLOATS
from ..._errors import FormatError, PaddleIOError, UnsupportedError
from ..._tensor.entry import filled
from ..graph import Block, Graph, Op, Var, VarRef
from ..primitives.complexes import ComplexOps, is_complex
from ..primitives.value import END, INT64, Body, Node, Value
from ..schema import Attribute
from .registry import Lowering, lowering_of

# Slots and types have been checked against the schema. These are left for numbers and shapes that do not fit together.
OUT_OF_RANGE = (ArithmeticError, IndexError, MemoryError, ValueError)
_INTEGERS = (int, np.integer)
_UNDEFINED = "a variable that has no value yet"


class Builder(ComplexOps):
    def __init__(self, graph: Graph, opset: int, ports: Iterable[str], *, can_fix_sizes: bool = False) -> None:
        ports = set(ports)
        super().__init__(opset, ports)
        self.graph = graph
        self.can_fix_sizes = can_fix_sizes  # whether ShapeNeededError brings a second try with the real input sizes
        self.can_suppress = True  # whether NonMaxSuppression may stand for a loop
        self.variables = graph.variables()
        self.op = Op("feed")  # the one being lowered
        self._scope: dict[str, Value | str] = {}  # a string says why there is no value
        self._weights: dict[str, Value] = {}
        self.loop_types: dict[Op, dict[str, Value]] = {}  # what each loop's body was found to give its variables
        self._read_names = ports.union(*(op.reads() for op in graph.main.walk() if op.type != "feed"))
        self._yielded = {name for block in graph.blocks() for name in block.results}
        self._read_names |= self._yielded

    def lookup(self, name: str) -> Value | None:
        """The present value of a variable, or None if it has none yet."""
        found = self._scope.get(name)
        if found is None and name in self.graph.weights:
            return self._weights.get(name) or self._weights.setdefault(name, self._load(name))
        return found if isinstance(found, Value) else None

    def _load(self, name: str) -> Value:
        entry = filled(name, self.graph.weights[name])
        value, var = self.weight(name, entry), self.variables.get(name)
        if var and var.data_type in FLOATS and entry.code in FLOATS:  # weights may be stored with less precision
            value = self.cast(value, var.data_type)
        return value.with_lod([self.const(level, INT64) for level in entry.lod]) if entry.lod else value

    def read(self, name: str) -> Value:
        if value := self.lookup(name):
            return value
        if name in self._scope:
            raise UnsupportedError(f"{self._scope[name]} as an operand")
        raise ValueError(f"it reads {name}, which is no input, no weight and no earlier result")

    def passed(self, name: str) -> Value | None:
        """What enters or leaves a block, which may be undefined."""
        return None if self._scope.get(name) is _UNDEFINED else self.read(name)

    def assign(self, name: str, value: Value | None) -> None:
        for size in (value and value.shape) or ():  # a damaged attribute may have become one
            if size is not None and not (isinstance(size, _INTEGERS) and abs(size) <= END):
                raise ValueError(f"{size!r} is no size")
        self._scope[name] = value or _UNDEFINED

    def results(self) -> dict[str, Value]:
        """The variables that have been given a value, in that order."""
        return {name: value for name, value in self._scope.items() if isinstance(value, Value)}

    def wants(self, slot: str) -> bool:
        """Whether anything reads this output of the present operator."""
        return not self._read_names.isdisjoint(self.op.outputs.get(slot, ()))

    @functools.cached_property
    def ranked_names(self) -> set[str]:
        """The variables that go somewhere other than straight out of the program, and so need a fixed rank."""
        names = set(self._yielded)
        for op in reversed(list(self.graph.main.walk())):
            if op.type not in ("fetch", "scale", "assign") or not names.isdisjoint(op.writes()):
                names.update(op.reads())
        return names

    def declared(self, slot: str = "Out") -> Var:
        """The variable in a slot of the present operator, whose declaration may say nothing."""
        name = next(iter(self.op.outputs.get(slot) or self.op.inputs.get(slot) or []), "")
        return self.variables.get(name) or Var(name)

    @contextlib.contextmanager
    def body(self) -> Iterator[Body]:
        """A sub-graph: set its `outputs` before leaving. It sees outer values."""
        with self.adding_to(body := Body()):
            yield body
            arrays = {value.name for node in body.nodes for value in node.outputs if value.sequence}
            for at, value in enumerate(body.outputs):
                if value.name in arrays:  # the runtime's Identity would copy every element
                    arrays.remove(value.name)
                else:
                    body.outputs[at] = self.named(value, self.fresh_name("result"))

    def parameter(self, dtype: Any, shape: Sequence[int | None] | None, *, sequence: bool = False) -> Value:
        """The next input of the present sub-graph. `shape` has to hold in every iteration."""
        value = Value(self.fresh_name("parameter"), np.dtype(dtype), None, sequence=sequence).typed(shape)
        self._body.inputs.append(value)
        return value

    def named(self, value: Value, name: str) -> Value:
        """A copy of `value` that the present graph makes, as an output has to be."""
        if is_complex(value):
            raise UnsupportedError("complex values")
        copy = replace(value, name=name, entry=None, partial=None)
        self._body.nodes.append(Node("Identity", [value], [copy], {}, self.origin))
        return copy

    def run(self, block: Block) -> None:
        """Lower the operators of a sub-block into the present graph."""
        for op in block.ops:
            self.lower(op)

    def lower(self, op: Op) -> None:
        outer = self.op, self.origin
        self.op, self.origin = op, op.type
        try:
            self._apply(lowering_of(op.type), op)
        except UnsupportedError as error:
            raise type(error)(f"{op.type} with {error.problem}") from None
        except PaddleIOError:
            raise
        except OUT_OF_RANGE as error:
            result = next(iter(op.writes()), "nothing")
            raise FormatError(f"the {op.type} that makes {result} is not valid: {error}", self.graph.name) from error
        finally:
            self.op, self.origin = outer

    def _apply(self, lowering: Lowering, op: Op) -> None:
        slots = {
            parameter: list(map(self.read, names)) if lowering.schema.inputs[slot].many else self.read(names[0])
            for slot, parameter in lowering.slots.items()
            if (names := op.inputs.get(slot))
        }
        attrs = {
            parameter: self._attribute(name, lowering.schema.attrs[name], op.attrs[name])
            for name, parameter in lowering.attrs.items()
            if name in op.attrs
        }
        if lowering.raw:
            lowering.function(self, op, **attrs)
            return
        returned = lowering.function(self, **slots, **attrs)
        computed = returned if isinstance(returned, tuple) else (returned,)
        results = dict(zip(lowering.results, computed, strict=False))
        source = _lod_source(slots.values()) if lowering.keeps_lod else None
        for slot, names in op.outputs.items():
            result = results.get(slot)
            if result is None:  # statistics that are updated in place keep their values
                absent = [name for name in names if name not in self.graph.weights and name not in op.reads()]
                self._scope.update(dict.fromkeys(absent, f"the output {slot} of {op.type}"))
            elif names:
                for name, value in zip(names, result if isinstance(result, list) else [result], strict=True):
                    self.assign(name, _with_lod_of(source, value) if source else value)

    def _attribute(self, name: str, attribute: Attribute, value: Any) -> Any:
        if isinstance(value, VarRef):
            operand = self.read(value)
        elif isinstance(value, list) and value and isinstance(value[0], VarRef):
            operand = self.ints(list(map(self.read, value)))
        else:
            return value
        if attribute.varying and operand.entry is None:
            return operand
        items = self.known(operand, name)
        return items if attribute.type.is_list else items[0]


def _lod_source(operands: Iterable[Value | list[Value]]) -> Value | None:
    for operand in operands:
        first = operand[0] if isinstance(operand, list) else operand
        if first.lod and not first.sequence:
            return first
    return None


def _with_lod_of(source: Value, result: Value) -> Value:
    if result.lod or result.shape == () or result.sequence:
        return result
    if source.shape and result.shape and source.shape[0] != result.shape[0] and result.shape[0] is not None:
        return result
    return result.with_lod(source.lod)
