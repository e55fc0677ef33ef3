"""A program with all that sessions are made from. Each step imports its own code, which a cached start skips."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .._dtypes import Shape, VarType
from .._onnx.inputs import InputType
from .owning import Weights, WeightsLostError
from .plan import Plan

if TYPE_CHECKING:
    from .._ir.graph import Graph


class Facts(NamedTuple):
    inputs: dict[str, InputType]
    outputs: tuple[str, ...]
    has_loops: bool
    waits_for: Literal["sizes", "inputs", ""] = ""  # what has to be known before there can be a session

    def as_note(self) -> list[Any]:
        types = {
            name: (each.dtype and each.dtype.name, each.shape, each.lod_level) for name, each in self.inputs.items()
        }
        return [types, *self[1:]]

    @classmethod
    def from_note(cls, note: list[Any]) -> Facts:
        inputs = {
            name: InputType(dtype and VarType.from_dtype(dtype).dtype, None if shape is None else tuple(shape), levels)
            for name, (dtype, shape, levels) in note[0].items()
        }
        return cls(inputs, tuple(note[1]), *note[2:])


class Recipe:
    """`read` gives the program with the `entries` of `weights`. `rewrite` makes of that the graph for its outputs."""

    def __init__(
        self, name: str, read: Callable[[], Graph], weights: Weights, rewrite: Callable[[Graph], Graph]
    ) -> None:
        self.name, self.weights, self._read, self._rewrite = name, weights, read, rewrite
        self._source: Graph | None = None
        self._rewritten: Graph | None = None

    def source(self) -> Graph:
        """As it was read. It must not be changed."""
        self._source = source = self._source or self._read()
        return source

    def _loaded(self) -> Graph:
        source, copies = self.source(), self.weights.copies()
        return replace(source, weights={name: copies.get(entry, entry) for name, entry in source.weights.items()})

    def _graph_for(self, outputs: Sequence[str]) -> Graph:
        if list(outputs) != self.source().outputs:
            return self._loaded()
        self._rewritten = graph = self._rewritten or self._rewrite(self._loaded())
        return graph

    def facts(self) -> Facts:
        from .._onnx.lowering import check_outputs, declared_inputs, refusal, unsupported

        inputs, outputs = declared_inputs(self.source()), self.source().outputs
        check_outputs(self.source(), outputs)
        graph = self._graph_for(outputs)
        has_loops = any(op.type == "loop" for op in graph.main.walk())
        if all(given.dtype is not None and given.shape is not None for given in inputs.values()):
            return Facts(inputs, tuple(outputs), has_loops)
        if reasons := unsupported(graph):
            raise refusal(graph, reasons)
        return Facts(inputs, tuple(outputs), has_loops, "inputs")

    def plan(self, inputs: Mapping[str, InputType], outputs: Sequence[str], **options: Any) -> Plan:
        from .planning import plan_for

        return plan_for(self._graph_for(outputs), inputs, outputs, **options)

    def failure(
        self, inputs: Mapping[str, InputType], outputs: Sequence[str], shapes: Mapping[str, Shape], report: str
    ) -> Exception:
        from .failures import failed_run

        graph = self.source()
        with contextlib.suppress(WeightsLostError):
            graph = self._graph_for(outputs)
        given = {name: replace(each, shape=shapes[name]) for name, each in inputs.items()}
        return failed_run(graph, given, outputs, report)

    def forget(self) -> None:
        """Lets go of what can be made again."""
        self._source = self._rewritten = None
