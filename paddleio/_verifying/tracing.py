"""Running a model so that it gives every tensor that it computes outside its loops and branches."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from .._addresses import shown
from .._dtypes import FROM_ML_DTYPES, Array, VarType
from .._errors import FETCH_AGAIN, FormatError
from .._formats.contents import Contents
from .._ir.graph import Graph, Op
from .._ir.names import assigned
from .._ir.normal import normalise
from .._ir.normal.checking import PORTS
from .._ir.passes.ports import with_outputs
from .._onnx.lowering import check_outputs
from .._onnx.messages import MODEL
from .._program import read_graph
from .._running.opening import runnable_program
from .._running.predictor import Predictor
from .._running.samples import Inputs, first_run
from .sides import onnx_runner

_INNER_NAME = re.compile(r"[A-Z][A-Za-z0-9]*(\.\d+)?")  # of a step within an operator, as Add.12
_HALF = ".half"


@dataclass
class Trace:
    name: str  # for messages
    outputs: list[str]
    makers: dict[str, tuple[str, list[str]]]  # in running order, the type of each value's operator and what it needs
    arrays: dict[str, Array]
    reused: set[str] = field(default_factory=set)  # the variables that are assigned several times


class PaddleTracer:
    """The operators run as they are stored. A variable's earlier values have numbers after its name."""

    def __init__(self, model: Contents, threads: int | None = None) -> None:
        program = runnable_program(model)
        stored = read_graph(program, model.index)
        check_outputs(stored, stored.outputs)
        graph = normalise(stored)
        ops = [op for op in graph.main.ops if op.type not in PORTS]
        makers = {name: (op.type, op.needs()) for op in ops for name in assigned(op)}
        counts = Counter(name for op in stored.main.ops for name in assigned(op))
        self._empty = Trace(model.name, graph.outputs, makers, {}, {name for name in counts if counts[name] > 1})
        names = dict.fromkeys([*(name for op in ops for name in _tensors_of(graph, op)), *graph.outputs])
        whole = replace(model, program=program.rewritten(lambda: with_outputs(graph, list(names))))
        self.predictor = Predictor(whole, optimize=False, threads=threads)
        self.name, self.input_names = model.name, self.predictor.input_names

    def first_run(self, given: Inputs, shapes: Mapping[str, Sequence[int]], seed: int) -> tuple[Inputs, Trace]:
        """On the inputs of `paddleio run`."""
        inputs, found = first_run(self.predictor, given, shapes, seed)
        return inputs, self._trace([each.data for each in found])

    def run(self, inputs: Inputs) -> Trace:
        return self._trace(self.predictor.run(inputs))

    def _trace(self, arrays: list[Array]) -> Trace:
        return replace(self._empty, arrays=dict(zip(self.predictor.output_names, arrays, strict=True)))


def _tensors_of(graph: Graph, op: Op) -> list[str]:
    found = (graph.main.vars[name] for name in assigned(op) if name in graph.main.vars)
    plain = (var for var in found if var.kind is VarType.DENSE_TENSOR and var.data_type not in FROM_ML_DTYPES)
    return [var.name for var in plain if var.uses and op.type != "undefined"]


class OnnxTracer:
    """In a file of ours the variables have their own names, and only those are traced. In any other, all values are."""

    def __init__(self, path: str) -> None:
        self.name = shown(path)
        try:
            message = MODEL.decode(Path(path).read_bytes())
        except UnicodeDecodeError:
            raise FormatError(f"has a name that is not UTF-8; {FETCH_AGAIN}", path) from None
        except ValueError:
            raise FormatError(f"is not a whole ONNX file; {FETCH_AGAIN}", path) from None
        graph = message.graph
        inputs = {each.name for each in graph.input} - {each.name for each in graph.initializer}
        self._outputs = [each.name for each in graph.output]
        self._makers = {name: (node.op_type, list(node.input)) for node in graph.node for name in node.output if name}
        self.input_names = [each.name for each in graph.input if each.name in inputs and not _is_lod(each.name, inputs)]
        inner = self._inner_values(inputs)
        self._traced = [*self._outputs, *inner]
        message.graph = vars(graph) | {"output": [*graph.output, *({"name": name} for name in inner)]}
        with self._named():
            self._run = onnx_runner(path, MODEL.encode(message))

    def _inner_values(self, inputs: set[str]) -> list[str]:
        """Those to trace. A float16 one goes by its variable's name, unless it is another form of a value so called."""
        inner = [name for name in self._makers if name not in self._outputs]
        stems = {name: name.removesuffix(_HALF) for name in inner}
        self._names = {name: stem for name, stem in stems.items() if stem not in self._makers and stem not in inputs}
        plain = (name for name in inner if name in self._names or not name.endswith((_HALF, ".wide")))
        return [name for name in plain if not _INNER_NAME.fullmatch(stems[name])] or inner

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except FormatError as error:
            error.file = self.name
            raise

    def run(self, inputs: Inputs) -> Trace:
        with self._named():
            found = dict(zip(self._traced, self._run([inputs]).outputs[0], strict=True))
        names = self._names
        arrays = {names.get(name, name): x for name, x in found.items() if isinstance(x, np.ndarray)}
        makers = {
            names.get(name, name): (kind, [names.get(x, x) for x in reads])
            for name, (kind, reads) in self._makers.items()
        }
        return Trace(self.name, self._outputs, makers, arrays)


def _is_lod(name: str, inputs: set[str]) -> bool:
    stem, _, level = name.rpartition(".lod")
    return stem in inputs and level.isdecimal()
