"""The types of an operator's results, and their elements where those are known: its lowering, with the nodes unused."""

from __future__ import annotations

from collections.abc import Callable

from .._dtypes import VarType
from .._errors import FormatError, UnsupportedError
from .graph import Graph, Op, Var
from .lowering.builder import Builder
from .names import assigned
from .primitives.folding import MAX_FOLDED
from .primitives.value import FLOAT32, INT64, Value
from .schemas import SCHEMAS

MAX_CONSTANT_ELEMENTS = 1 << 20
_ROOM_FOR_CONSTANTS = 64 << 20  # bytes; after that, only small ones are worked out
_OPSET = 18


class Inference(Builder):
    """Where a lowering cannot be had, the declaration stands."""

    def __init__(self, graph: Graph, variable: Callable[[str], Var]) -> None:
        super().__init__(graph, _OPSET, graph.outputs)
        self.most_folded = MAX_CONSTANT_ELEMENTS
        self._variable = variable
        self._room = _ROOM_FOR_CONSTANTS
        self._waiting: set[Op] = set()
        self._tried: set[Op] = set()

    def type_all(self) -> None:
        self.run(self.graph.main)
        self.graph.is_typed = True

    def type_of(self, name: str, stated_rank: Callable[[Op], int | None] = lambda op: None) -> Value:
        """In a graph that is not typed as a whole, this works out what the one value of the main block depends on.

        It goes no further back than an operator with a `stated_rank`, whose sizes then stay unknown.
        """
        pending = [] if self.graph.is_typed else [name]
        while pending:
            if (op := self._untyped_producer(pending[-1])) is None:
                pending.pop()
            elif (rank := stated_rank(op)) is not None:
                var = self._variable(pending[-1])
                var.traced = self._declared(var).typed([None] * rank)
            elif op not in self._waiting:
                self._waiting.add(op)
                pending += op.needs()
            else:
                self._tried.add(op)
                self.type_new(op)
        return self.read(name)

    def _untyped_producer(self, name: str) -> Op | None:
        var = self._variable(name)
        return var.producer if var.traced is None and var.producer not in self._tried else None

    def type_new(self, op: Op) -> None:
        new = [name for name in (*op.reads(), *op.writes()) if name not in self.variables]
        self._read_names.update(new)
        self.ranked_names.update(new)
        self.variables.update((name, self._variable(name)) for name in new)
        self.lower(op)

    def lookup(self, name: str) -> Value | None:
        var, entry = self._variable(name), self.graph.weights.get(name)
        if var.traced is None and entry is not None and var.data_type is not None:
            is_plain = entry.rows is None and not entry.lod and name not in self.graph.trainable
            var.traced = self.weight(name, entry.converted(var.data_type)) if is_plain else self._declared(var)
        return var.traced

    def read(self, name: str) -> Value:
        return self.lookup(name) or self._declared(self._variable(name))

    def passed(self, name: str) -> Value | None:
        producer = self._variable(name).producer
        return None if producer and producer.type == "undefined" else super().passed(name)

    def _declared(self, var: Var) -> Value:
        shape = None if var.shape is None else tuple(None if size < 0 else size for size in var.shape)
        dtype = FLOAT32 if var.data_type is None else var.data_type.dtype
        lod = tuple(Value(self.fresh_name("lod"), INT64, (None,)) for _ in range(var.lod_level))
        return Value(self.fresh_name(var.name), dtype, shape, lod=lod, sequence=var.kind is VarType.DENSE_TENSOR_ARRAY)

    def assign(self, name: str, value: Value | None) -> None:
        super().assign(name, value)
        if value is None:
            return
        var = self._variable(name)
        var.traced, var.data_type, var.lod_level = value, VarType.from_dtype(value.dtype), len(value.lod)
        var.kind = VarType.DENSE_TENSOR_ARRAY if value.sequence else var.kind
        if value.shape is not None:
            var.shape = tuple(-1 if size is None else int(size) for size in value.shape)
        else:
            var.shape = (-1,) * len(var.declared_shape) if var.declared_shape else None
        if value.entry and value.entry.size > MAX_FOLDED:
            self._room -= value.entry.nbytes
            self.most_folded = self.most_folded if self._room > 0 else MAX_FOLDED

    def lower(self, op: Op) -> None:
        op.fault = ""
        for name in assigned(op):  # from an earlier try of a loop
            self._variable(name).traced = None
        if op.obstacle or op.type not in SCHEMAS or op.type == "write_back":
            return
        try:
            super().lower(op)
        except UnsupportedError:
            pass
        except FormatError as error:
            op.fault = error.problem
