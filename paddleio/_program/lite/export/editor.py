"""The editor that Lite's rules are given, and the table of those rules."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ...._dtypes import Shape, VarType
from ...._ir.attributes import NEVER_EMPTY
from ...._ir.builder import Operand
from ...._ir.editor import Editor
from ...._ir.graph import Block, Graph, Op, Var
from ...._ir.rewriting import Declined, Replacement, results_of
from ...._tensor.entry import Entry
from ...._tensor.scaled import ScaledEntry
from .kernels import Kernel, kernels_for
from .releases import Releases
from .signatures import FP32, INT32, INT64

LiteRule: TypeAlias = Callable[["LiteEditor", Op], Replacement | None]
RULES: dict[str, LiteRule] = {}

_SETTLED = "settled"  # the note on an operator that its own rule has added
_ORIGINS = "origins"  # the note with the types whose decompositions led to an operator
# What rules make up for where a processor or a release has no kernel.
_BY_RULE = {"matmul_v2": (FP32,), **dict.fromkeys(("elementwise_div", "reduce_sum", "reduce_prod"), (INT32, INT64))}


def rule(op_types: str) -> Callable[[LiteRule], LiteRule]:
    """It is asked about operators that the kernel's signature covers, with their channels first."""

    def register(function: LiteRule) -> LiteRule:
        RULES.update(dict.fromkeys(op_types.split(), function))
        return function

    return register


def operand(op: Op, slot: str = "X") -> str:
    return next(iter(op.inputs.get(slot, ())), "")


def result(op: Op) -> str:
    return results_of(op)[0]


def is_settled(op: Op) -> bool:
    return _SETTLED in op.notes


def is_decomposed(op: Op) -> bool:
    """Whether it is a part of another operator."""
    return _ORIGINS in op.notes


class LiteEditor(Editor):
    def __init__(self, graph: Graph, processor: str, releases: Releases, *, quantising: bool) -> None:
        super().__init__(graph)
        self.releases, self.quantising, self.on_arm = releases, quantising, processor == "arm"
        self.kernels = kernels_for(processor, releases.wanted)
        self.widened: dict[str, Op] = {}  # for a value that was only moved, what moved it in a wider dtype
        self.alike: set[Op] = set()  # those that are known not to broadcast
        self._declared: dict[str, Var] = {}

    def free_sizes(self) -> None:
        """Lite takes inputs of any size, so constants and decompositions are not to follow from the declared ones.

        The values keep their `shape`, by which rules choose among forms.
        """
        declared = {name: var.copy() for name, var in self.values.items() if name not in self.graph.weights}
        inputs = list(map(self.value, self.graph.inputs))
        for var in inputs:
            var.shape = var.shape and (-1,) * len(var.shape)
        self.inference.type_all()
        for var in inputs:
            var.traced = self.inference.read(var.name)
        for name, old in declared.items():
            var = self.values[name]
            if var.traced and var.traced.shape is None and old.shape is not None:
                var.traced = var.traced.typed([None] * len(old.shape))
            var.shape = old.shape
        self._declared = declared

    @contextlib.contextmanager
    def at_declared_sizes(self, op: Op) -> Iterator[None]:
        """For an operator that cannot be had otherwise."""
        free = {name: self.value(name).traced for name in op.reads() if name in self._declared}
        for name in free:
            self.value(name).traced = self._declared[name].traced
        try:
            yield
        finally:
            for name, traced in free.items():
                self.value(name).traced = traced

    def free_shape(self, name: str) -> tuple[int | None, ...]:
        """The sizes that hold whatever those of the inputs are."""
        return self.inference.read(name).shape or ()

    def scaled(self, name: str) -> ScaledEntry | None:
        """A weight that is stored as integers."""
        entry = self.graph.weights.get(name)
        return entry if isinstance(entry, ScaledEntry) and self.is_weight(name) else None

    def weight(self, entry: Entry, name: str, *, replacing: bool = False) -> str:
        """A weight in the place of `name`, or else one with a name like it."""
        if not replacing:
            with self.adding_to(self.graph.main):
                name = self.fresh(name)
        self.graph.weights[name], var = entry, self.value(name)
        var.data_type, var.shape, var.persistable, var.traced = entry.code, entry.shape, True, None
        return name

    def dtype(self, name: str) -> VarType:
        return FP32 if (code := self.value(name).data_type) is None else code

    def shape(self, name: str) -> Shape | None:
        return self.value(name).shape

    def dims(self, name: str) -> Shape:
        if (shape := self.shape(name)) is None:
            raise Declined("an operand of unknown rank")
        return shape

    def rank(self, name: str) -> int:
        return len(self.dims(name))

    def may_vary(self, name: str, *axes: int) -> bool:
        shape = self.shape(name)
        return shape is None or any(shape[axis] < 0 for axis in axes)

    def kernel(self, op_type: str, code: VarType = FP32) -> Kernel | None:
        kernels = self.kernels.get(op_type, {})
        return kernels.get(code) or kernels.get(None)

    def has(self, op_type: str, code: VarType = FP32) -> bool:
        return bool(self.kernel(op_type, code)) or code in _BY_RULE.get(op_type, ())

    def cast(self, name: str, code: VarType) -> str:
        return name if self.dtype(name) is code else self.add("cast", name, out_dtype=int(code))

    def settled(self, op: Op, op_type: str = "", /, **changes: Any) -> Op:
        """As `again`, for an operator whose kernel is right for it, so that its rule is not asked again."""
        copy = self.again(op, op_type, **changes)
        copy.notes[_SETTLED] = True
        return copy

    def add_settled(self, op_type: str, /, *operands: Operand, **settings: Any) -> str:
        op = self.add_op(op_type, *operands, **settings)
        op.notes[_SETTLED] = True
        return result(op)

    @contextlib.contextmanager
    def at_the_start(self) -> Iterator[list[Op]]:
        ops: list[Op] = []
        with self.adding_to(self.graph.main, ops):
            yield ops
        self.graph.main.ops[:0] = ops

    def decomposed(self, op: Op, *avoided: str) -> Replacement:
        """`op` as its lowering defines it, in the plainest forms of Lite's operators but those `avoided`."""
        from ...._ir.decomposing import decompose  # most networks need none

        origins, start = op.notes.get(_ORIGINS, ()), len(self.ops)
        op.notes[NEVER_EMPTY] = True  # most kernels mishandle those anyway
        lacking = {*avoided, *(origins if op.type in origins else ())}  # or it would come back without end
        if op.type != "masked_select":  # where nothing is true, it makes an empty tensor
            lacking.add("where_index")

        def has(op_type: str, code: VarType) -> bool:
            return op_type not in lacking and self.has(op_type, code)

        try:
            found = decompose(self, op, has, self.alike)
        except Declined:
            with self.at_declared_sizes(op):
                found = decompose(self, op, has, self.alike)
        for added in Block(self.ops[start:]).walk():
            added.notes[_ORIGINS] = (*origins, op.type)
        return found

    def insert(self, op: Op) -> None:
        """Where an unknown rank stops inference, the dtype still has to follow the operand: it picks the kernel."""
        super().insert(op)
        if op.reads() and op.writes() and not op.blocks and (y := self.value(op.writes()[0])).traced is None:
            y.data_type = INT64 if op.type == "arg_max" else self.dtype(op.reads()[0])
