"""A program with all that sessions are made from. Each step imports its own code, which a cached start skips."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .._dtypes import Shape, VarType
from .._onnx.inputs import InputType
from .background import alongside
from .owning import Weights, WeightsLostError
from .plan import Plan
from .runtime import import_runtime

if TYPE_CHECKING:
    from .._ir.graph import Graph

_Inputs = Mapping[str, InputType]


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


class Original(NamedTuple):
    read: Callable[[], Graph]  # a new one each time, with the `entries` of the weights
    weights: Weights


class Recipe:
    """`rewrite` makes of the original program, which it may change, the graph for its own outputs."""

    def __init__(
        self,
        name: str,
        find_original: Callable[[], Original],
        rewrite: Callable[[Graph], Graph],
        *,
        rewrites_once: bool = False,
    ) -> None:
        self._rewrites_once = rewrites_once
        self.name, self.original, self._rewrite = name, functools.cache(find_original), rewrite
        self._source: Graph | None = None
        self._rewritten: Graph | None = None

    def source(self) -> Graph:
        """As it was read. It must not be changed."""
        self._source = source = self._source or self.original().read()
        return source

    def _loaded(self) -> Graph:
        """Nothing else holds its weights, so that a rewritten weight can take the memory of the one before."""

        def read() -> Graph:
            import_runtime()  # these take longer than the weights do
            importlib.import_module(".planning", __package__)
            return original.read()

        original, copies = self.original(), {}
        graph = alongside(read, lambda: copies.update(original.weights.copies()))
        graph.weights = {name: copies.get(entry, entry) for name, entry in graph.weights.items()}
        return graph

    def _graph_for(self, outputs: Sequence[str]) -> Graph:
        if (graph := self._rewritten) and graph.outputs == list(outputs):
            return graph
        if (graph := self._loaded()).outputs == list(outputs):
            self._rewritten = graph = self._rewrite(graph)
        return graph

    def facts(self) -> Facts:
        source = self._loaded()
        from .._onnx.lowering import check_outputs, declared_inputs, refusal, unsupported
        from .probing import channel_block

        inputs, outputs = declared_inputs(source), source.outputs
        check_outputs(source, outputs)
        self._rewritten = graph = alongside(lambda: self._rewrite(source), channel_block)
        has_loops = any(op.type == "loop" for op in graph.main.walk())
        if all(given.dtype is not None and given.shape is not None for given in inputs.values()):
            return Facts(inputs, tuple(outputs), has_loops)
        if reasons := unsupported(graph):
            raise refusal(graph, reasons)
        return Facts(inputs, tuple(outputs), has_loops, "inputs")

    def plan(
        self, inputs: _Inputs, outputs: Sequence[str], on_cpu: bool, is_last: bool, named: bool = False, **options: bool
    ) -> Plan:
        from .planning import lowered, plan_of

        main = lowered(self._graph_for(outputs), inputs, outputs, on_cpu=on_cpu, named=named)
        if is_last:
            self.forget()
        return plan_of(main, inputs, outputs, on_cpu=on_cpu, **options)

    def failure(self, inputs: _Inputs, outputs: Sequence[str], shapes: Mapping[str, Shape], report: str) -> Exception:
        from .failures import failed_plainly, failed_run

        given = {name: each._replace(shape=shapes[name]) for name, each in inputs.items()}
        try:
            return failed_run(self._graph_for(outputs), given, outputs, report)
        except WeightsLostError:
            return failed_plainly(self.name, given, report)

    def forget(self) -> None:
        """Lets go of what can be made again."""
        self._source, self._rewritten = None, self._rewritten if self._rewrites_once else None
