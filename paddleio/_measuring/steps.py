"""A program's operators as the file has them, with what the normal form finds out about each."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._dtypes import Shape, VarType, type_name
from .._errors import FormatError, UnsupportedError
from .._ir.attributes import is_harmless
from .._ir.graph import Block, Graph, Op, Var
from .._ir.names import copy_of
from .._ir.normal import normalise
from .._ir.normal.checking import PORTS
from .._ir.normal.structuring import structure
from .._ir.passes.ports import with_input_shapes
from .._ir.schemas import SCHEMAS
from .._running.samples import likely_shapes
from .arithmetic import multiply_adds


@dataclass(eq=False)
class Step:
    type: str
    inputs: list[str]
    outputs: list[str]
    blocks: list[list[Step]]
    attributes: dict[str, Any]  # those that bear on the result, unless they have their defaults
    parameters: int
    operands: list[dict[str, Any]] = field(default_factory=list)  # the name, dtype and shape of each input
    results: list[dict[str, Any]] = field(default_factory=list)  # the same for the outputs that inference computes
    multiply_adds: int | None = 0

    @property
    def name(self) -> str:
        return self.results[0]["name"] if self.results else ""


def walk(steps: Sequence[Step], depth: int = 0) -> Iterator[tuple[Step, int]]:
    """Each with the number of blocks around it."""
    for step in steps:
        yield step, depth
        for block in step.blocks:
            yield from walk(block, depth + 1)


class Listing:
    """At these input shapes, whose free dims get the sizes of `paddleio run`."""

    def __init__(self, graph: Graph, input_shapes: Mapping[str, Sequence[int]]) -> None:
        self.input_shapes, normal = _typed(graph, input_shapes)
        self.misfit = next((op.fault for op in normal.main.ops if op.fault), None) if normal else None
        self._step_of: dict[Op, Step] = {}
        self.parameters = _count_values(graph, [name for op in graph.main.walk() for name in op.reads()])
        numbered = copy_of(graph)
        self.steps = self._listed(numbered, numbered.main)
        self.makers: dict[str, Step] = {}  # by the names that the normal form gives the values
        with contextlib.suppress(FormatError, UnsupportedError):
            structure(numbered)  # which gives the operators those names
        variables = numbered.variables() | (normal.variables() if normal else {})
        for op, step in self._step_of.items():
            operands = zip(step.inputs, op.reads(), strict=False)
            step.operands = [{**_described(x, value, variables), "stored": x in graph.weights} for x, value in operands]
            names = zip(step.outputs, op.writes(), _are_computed(op), strict=False)
            step.results = [_described(name, value, variables) for name, value, computed in names if computed]
            self.makers.update(dict.fromkeys(op.writes(), step))
        self._find_flow(numbered)
        self.sources = {step: [*filter(None, map(self.makers.get, op.reads()))] for op, step in self._step_of.items()}
        if normal:
            self._count_arithmetic(normal, variables)
        self.multiply_adds = sum(step.multiply_adds or 0 for step, _ in walk(self.steps))
        self.uncounted = sum(step.multiply_adds is None for step, _ in walk(self.steps))

    def _listed(self, graph: Graph, block: Block) -> list[Step]:
        ops = [op for op in block.ops if op.type not in PORTS]
        for op in ops:
            order = SCHEMAS[op.type].inputs if op.type in SCHEMAS else {}  # files sort the slots by name
            op.inputs = {slot: op.inputs[slot] for slot in (*order, *op.inputs) if slot in op.inputs}
            blocks = [self._listed(graph, inner) for inner in op.blocks]
            parameters = 0 if blocks else _count_values(graph, op.reads())
            self._step_of[op] = Step(op.type, op.reads(), op.writes(), blocks, _attributes(op), parameters)
        return [self._step_of[op] for op in ops]

    def _find_flow(self, numbered: Graph) -> None:
        """A loop or a branch has been spelt anew, and is known by the operators inside it."""
        outermost = {inner: step for step in self.steps for inner, _ in walk([step])}
        for op in numbered.main.ops:
            if known := next((self._step_of[each] for each in op.walk() if each in self._step_of), None):
                self.makers.update(dict.fromkeys(op.writes(), outermost[known]))

    def _count_arithmetic(self, normal: Graph, variables: Mapping[str, Var]) -> None:
        """A fused operator has been taken apart, and only its last part makes a value that the file knows."""
        owners = dict(self.makers)
        for op in reversed(list(normal.main.walk())):
            if step := next(filter(None, map(owners.get, op.writes())), None):
                owners.update((name, step) for name in op.reads() if name not in self.makers)
                count = multiply_adds(op, variables)
                step.multiply_adds = None if count is None or step.multiply_adds is None else step.multiply_adds + count


def _typed(graph: Graph, given: Mapping[str, Sequence[int]]) -> tuple[dict[str, Shape], Graph | None]:
    """The first input shapes that fit, or else the first of all. A damaged program has only its declarations."""
    tries = []
    for shapes in likely_shapes(with_input_shapes(graph, given)):
        try:
            tries.append((shapes, normal := normalise(with_input_shapes(graph, shapes))))
        except (FormatError, UnsupportedError):
            return {}, None
        if not any(op.fault for op in normal.main.ops):
            return shapes, normal
    return tries[0]


def _count_values(graph: Graph, names: Sequence[str]) -> int:
    return sum(graph.weights[name].size for name in graph.weights.keys() & names)


def _are_computed(op: Op) -> list[bool]:
    slots = SCHEMAS[op.type].outputs if op.type in SCHEMAS else {}
    return [not (slot in slots and slots[slot].unused) for slot, names in op.outputs.items() for _ in names]


def _described(name: str, value: str, variables: Mapping[str, Var]) -> dict[str, Any]:
    var = variables.get(value) or Var(value)
    is_tensor = var.kind in (VarType.DENSE_TENSOR, VarType.SELECTED_ROWS)
    dtype = type_name(var.data_type) if is_tensor and var.data_type is not None else None
    return {"name": name, "dtype": dtype, "shape": list(var.shape) if is_tensor and var.shape is not None else None}


def _attributes(op: Op) -> dict[str, Any]:
    schema = SCHEMAS.get(op.type)
    found = {name: _plain(value) for name, value in sorted(op.attrs.items()) if not is_harmless(op, name)}
    return {
        name: value
        for name, value in found.items()
        if value not in (None, "", [])
        if not (schema and name in schema.unused and not op.obstacle)
        if not (schema and name in schema.attrs and value == _plain(schema.attrs[name].default))
    }


def _plain(value: Any) -> Any:
    """As JSON can hold it, with the digits of a float32."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value if not isinstance(item, Block)]
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)
    if isinstance(value, Block | None):
        return None
    return value if isinstance(value, bool | str) else int(value) if isinstance(value, int) else str(value)


def operand_text(operand: Mapping[str, Any]) -> str:
    """A weight with its shape. That of any other value is shown where it is made."""
    return f"{operand['name']}{(operand['stored'] and operand['shape']) or ''}"


def typed_text(tensor: Mapping[str, Any]) -> str:
    """As float32[1, 3]."""
    return f"{tensor['dtype'] or ''}{'' if tensor['shape'] is None else tensor['shape']}"


def attribute_text(attributes: Mapping[str, Any]) -> list[str]:
    def short(value: Any) -> str:
        text = repr(value[:9] if isinstance(value, list) else value)
        return text if len(text) <= 60 and not (isinstance(value, list) and value[9:]) else f"{text[:-1]:.57}..."

    return [f"{name}={short(value)}" for name, value in attributes.items()]
