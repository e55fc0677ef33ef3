"""The read-only face of a program."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from .declarations import ProgramFile, Variable
from .reading import read_graph

if TYPE_CHECKING:
    from .._ir.graph import Block, Op


class Operator(NamedTuple):
    """One step of a program, in the spelling of Paddle 2 whatever the file's form."""

    type: str  # as "conv2d"; a JSON operator that has no such spelling keeps its own, as "pd_op.svd"
    inputs: Mapping[str, tuple[str, ...]]  # from slot to variable names
    outputs: Mapping[str, tuple[str, ...]]
    attrs: Mapping[str, Any]  # lists are tuples
    blocks: tuple[tuple[Operator, ...], ...]  # the operators of a loop's body or of a branch

    def __repr__(self) -> str:
        inputs, outputs = ([name for names in side.values() for name in names] for side in (self.inputs, self.outputs))
        return f"<{self.type} {inputs} -> {outputs}>"


def _frozen(items: Mapping[str, Any]) -> Mapping[str, Any]:
    return MappingProxyType({key: tuple(value) if isinstance(value, list) else value for key, value in items.items()})


def _operator(op: Op) -> Operator:
    attrs, blocks = op.attrs, op.blocks
    if blocks:
        attrs = {
            name: value
            for name, value in attrs.items()
            if not any(item in blocks for item in (value if isinstance(value, list) else [value]))
        }
    return Operator(op.type, _frozen(op.inputs), _frozen(op.outputs), _frozen(attrs), tuple(map(_operators, blocks)))


def _operators(block: Block) -> tuple[Operator, ...]:
    return tuple(map(_operator, block.ops))


class Program:
    """A model's graph. Get one from `Model.program`."""

    def __init__(self, file: ProgramFile) -> None:
        self._file = file

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """In feed order, each with `name`, `dtype` and `shape`."""
        return self._file.inputs

    @property
    def outputs(self) -> tuple[Variable, ...]:
        """In fetch order."""
        return self._file.outputs

    @property
    def ops(self) -> tuple[Operator, ...]:
        """The main block in running order, each operator with `type`, `inputs`, `outputs`, `attrs` and `blocks`."""
        return self._ops

    @functools.cached_property
    def _ops(self) -> tuple[Operator, ...]:
        return _operators(read_graph(self._file, {}).main)

    def __repr__(self) -> str:
        inputs, outputs = ([variable.name for variable in side] for side in (self.inputs, self.outputs))
        return f"<paddleio.Program {inputs} -> {outputs}>"
