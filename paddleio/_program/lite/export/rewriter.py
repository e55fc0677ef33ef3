"""Turning each operator into ones that a Lite kernel computes correctly.

An operator with a rule goes through it; `Rewriter.native` then fits what is left to a signature and a kernel. Lite has
no 0-d tensors, so a value of rank 0 is held with the shape [1], and the rules allow for that.
"""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...._dtypes import Array, Shape, VarType, type_name
from ...._errors import FormatError, PaddleIOError
from ...._ir.attributes import KERNEL_ATTRIBUTE
from ...._ir.graph import Block, Graph, Op, Var, VarRef
from ...._ir.names import Names, assigned
from ...._ir.passes.from_lite import LITE_SEMANTICS, inferred_shapes, is_from_lite
from ...._tensor.entry import ArrayEntry
from ...._tensor.values import SelectedRows
from .kernels import DTYPES, kernels_for
from .lod import LodSources
from .releases import Releases
from .signatures import SIGNATURES, Refusal, Signature, attributes

Rule: TypeAlias = Callable[["Rewriter", Op], str | None]  # the name of the first result, or None if all are written
RULES: dict[str, Rule] = {}
_AnyRule = TypeVar("_AnyRule", bound=Rule)

_ZERO_D_VERSION = 2_005_000  # the first Paddle with 0-d tensors
_LETTERS = {code: letter for letter, code in DTYPES.items()}
# The dtypes that hold every value of another, for when that one has no kernel.
_WIDER = {VarType.INT32: "l", **dict.fromkeys((VarType.BOOL, VarType.INT8, VarType.UINT8), "ilf")}
_PLAIN = Signature(SIGNATURES["elementwise_add"].inputs, SIGNATURES["relu"].outputs, {}, {}, frozenset())
_MAY_OVERWRITE = ("increment", "while", "conditional_block", "write_to_array")
_MOVING = ("transpose2", "slice", "strided_slice", "flip")
_MOST_INLINED = 64  # elements
_MOST_FILLED = 256 << 20  # bytes


def rule(op_types: str) -> Callable[[_AnyRule], _AnyRule]:
    def register(function: _AnyRule) -> _AnyRule:
        RULES.update(dict.fromkeys(op_types.split(), function))
        return function

    return register


def operand(op: Op, slot: str = "X") -> str:
    return next(iter(op.inputs.get(slot, ())), "")


def first_result(op: Op) -> str:
    slots = [*SIGNATURES.get(op.type, _PLAIN).outputs, "Out", "Output", "Y", *op.outputs]
    return next(op.outputs[slot][0] for slot in slots if op.outputs.get(slot))


class Rewriter:
    def __init__(self, graph: Graph, target: str, releases: Releases, quantising: bool) -> None:
        self.graph, self.target, self.releases, self.quantising = graph, target, releases, quantising
        self.refusals: set[str] = set()
        self.vars = graph.variables()  # with the dtype that each has at this point of the program
        self.declared = {} if is_from_lite(graph) else dict(self.vars)
        self.read = Counter(name for op in graph.main.walk() for name in op.reads())
        self._only_cast = self.read.keys() - {
            name for op in graph.main.walk() if op.type != "cast" for name in op.reads()
        }
        self.ids = {name for op in graph.main.walk() for name in op.inputs.get("Ids", ())}
        self.values: dict[str, Array] = {}  # of the small results that are known
        self._kernels, self._names = kernels_for(target, releases.wanted), Names(graph)
        self._writers = Counter(name for op in graph.main.walk() if not op.blocks for name in assigned(op))
        self.block = graph.main
        self._lod = LodSources(name for name in graph.inputs if self.var(name).lod_level)
        self._trust_declarations()
        self._has_free_sizes = any(-1 in (self.var(name).shape or (-1, -1))[1:] for name in graph.inputs)

    def _trust_declarations(self) -> None:
        graph, inputs = self.graph, set(self.graph.inputs)
        shapes = inferred_shapes(graph)
        for name, var in self.vars.items():
            unstated = var.shape is None or (not var.shape and (graph.version < _ZERO_D_VERSION or name in shapes))
            if unstated or not (self.declared or name in inputs):
                self.vars[name] = replace(var, shape=shapes.get(name))
        self._doubt_zeros()
        for name, entry in graph.weights.items():
            self.vars[name] = Var(name, entry.code, entry.shape, persistable=True)
            if entry.rows is not None and 4 * math.prod((entry.height or 0, *entry.shape[1:])) > _MOST_FILLED:
                self.refusals.add(f"SelectedRows that would fill more than {_MOST_FILLED >> 20} MiB")
            elif entry.rows is not None:
                dense = SelectedRows(entry.rows, entry.height or 0, entry.read(name)).to_dense()
                graph.weights[name], self.vars[name].shape = ArrayEntry(dense), dense.shape
            elif entry.lod:
                self.refusals.add("a weight with LoD")

    def _doubt_zeros(self) -> None:
        """Paddle adds the `output_padding` of a transposed convolution to an unknown size, -1, and declares the sum."""
        doubted: set[str] = set()
        for op in self.graph.main.walk():
            padding = op.attrs.get("output_padding")
            if (isinstance(padding, list) and any(padding)) or not doubted.isdisjoint(op.reads()):
                doubted.update(op.writes())
        for name in doubted:
            if shape := self.var(name).shape:
                self.vars[name] = replace(self.vars[name], shape=tuple(size or -1 for size in shape))

    def var(self, name: str) -> Var:
        return self.vars.get(name) or Var(name)

    def dtype(self, name: str) -> VarType:
        return VarType.FP32 if (code := self.var(name).data_type) is None else code

    def shape(self, name: str) -> Shape:
        if (shape := self.var(name).shape) is None:
            raise Refusal("an operand of unknown rank")
        return shape

    def rank(self, name: str) -> int:
        return len(self.shape(name))

    def is_scalar(self, name: str) -> bool:
        return self.var(name).shape == ()

    def may_vary(self, name: str, *axes: int) -> bool:
        """Whether the size of one of these axes may differ from run to run. Lite's own files declare only inputs."""
        if not self.declared:
            return self._has_free_sizes
        shape = self.var(name).shape
        return shape is None or any(shape[axis] < 0 for axis in axes)

    def has(self, op_type: str, dtype: VarType = VarType.FP32) -> bool:
        return not self._kernels.get(op_type, {}).keys().isdisjoint(("*", _LETTERS.get(dtype)))

    def is_steady(self, name: str) -> bool:
        return self._writers[name] <= (name not in self.graph.weights)

    def constant(self, name: str, most: int = _MOST_INLINED) -> Array | None:
        entry = self.graph.weights.get(name)
        if not self.is_steady(name):
            return None
        return entry.read(name) if entry and entry.size <= most else self.values.get(name)

    def fresh(self, stem: str, code: VarType | None = None, shape: Shape | None = None) -> str:
        name = self._names.fresh(self.block, stem)
        self.vars[name] = Var(name, code, shape)
        return name

    def const(self, value: Any, code: VarType) -> str:
        entry = ArrayEntry(np.array(value, code.dtype, order="C"))
        name = self.fresh("constant", code, entry.shape)
        self.graph.weights[name] = entry
        return name

    def make(self, op_type: str, *operands: Any, rank: int | None = None, **attrs: Any) -> str:
        """Add an operator, whose operands are names, lists of names or numbers. Its result has their rank or `rank`."""
        signature = SIGNATURES.get(op_type, _PLAIN)
        inputs: dict[str, list[str]] = {slot: attrs.pop(slot) for slot in signature.inputs if slot in attrs}
        for slot, given in zip(signature.inputs, operands, strict=False):
            if not isinstance(given, str | list):
                given = self.const(given, self.dtype(operands[0]))
            inputs[slot] = [given] if isinstance(given, str) else given
        shapes = [self.var(name).shape for names in inputs.values() for name in names]
        if rank is None and None not in shapes:
            rank = max((len(shape or ()) for shape in shapes), default=0)
        result = self.fresh(op_type, None, None if rank is None else (-1,) * rank)
        self.apply(Op(op_type, inputs, {next(iter(signature.outputs)): [result]}, attrs))
        return result

    def cast(self, name: str, code: VarType) -> str:
        if self.dtype(name) is code:
            return name
        result = self.make("cast", name, out_dtype=code)
        self.vars[result].shape = self.var(name).shape
        return result

    def aside(self, op: Op, shape: Shape | None = None) -> str:
        """Give `op` a new variable for its first result, so that more can follow."""
        old = first_result(op)
        new = self.fresh(old, None, self.var(old).shape if shape is None else shape)
        op.outputs = {slot: [new if name == old else name for name in names] for slot, names in op.outputs.items()}
        return new

    def before(self, major: int, minor: int = 0) -> bool:
        """Whether the operators mean what they did before this Paddle."""
        return (self.graph.version if self.declared else LITE_SEMANTICS) < major * 1_000_000 + minor * 1_000

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[list[Op]]:
        """Empty `block` and add operators to it. Gives those that it had."""
        outer, ops, block.ops = self.block, block.ops, []
        self.block = block
        try:
            yield ops
        finally:
            self.block = outer

    def rewrite(self, ops: list[Op]) -> None:
        for op in ops:
            op_type, result = op.type, next(iter(op.writes()), "nothing")
            try:
                if op.obstacle or op.attrs.get("enable_int8") or "int8" in op.attrs.get(KERNEL_ATTRIBUTE, ""):
                    raise Refusal(op.obstacle or "int8 arithmetic")
                if (
                    any(0 in (self.var(name).shape or ()) and self.is_steady(name) for name in op.reads())
                    and not op.blocks
                ):
                    raise Refusal("an empty tensor")
                self._inline(op)
                self._cast_early(op)
                self.apply(op)
            except Refusal as reason:
                self.refusals.add(f"{op_type} with {reason}" if str(reason) else op_type)
            except PaddleIOError:
                raise
            except (ArithmeticError, LookupError, StopIteration, TypeError, ValueError) as error:
                raise FormatError(
                    f"the {op_type} that makes {result} is not valid: {error}", self.graph.name
                ) from error

    def _inline(self, op: Op) -> None:
        """Constant operands become attributes again, since Lite ignores many of them as tensors."""
        for name, value in op.attrs.items():
            given = value if isinstance(value, list) else [value]
            if given and isinstance(given[0], VarRef):
                if (values := self.numbers(given)) is None:
                    raise Refusal(f"a tensor for {name}")
                op.attrs[name] = values
        signature = SIGNATURES.get(op.type, _PLAIN)
        for slot, (_, mark, attribute) in signature.inputs.items():
            if attribute and op.inputs.get(slot):
                if (values := self.numbers(op.inputs[slot])) is not None:
                    op.attrs[attribute] = values if signature.attrs[attribute].is_list else values[0]
                    del op.inputs[slot]
                elif mark == "!":
                    raise Refusal(f"a tensor for {attribute}")

    def _cast_early(self, op: Op) -> None:
        """Lite neither moves uint8 nor casts to it, so pixels that are moved and then cast are cast first."""
        slot = "X" if operand(op) else "Input"
        if (
            op.type in _MOVING
            and self.dtype(operand(op, slot)) is VarType.UINT8
            and first_result(op) in self._only_cast
        ):
            op.inputs[slot] = [self.cast(operand(op, slot), VarType.FP32)]

    def numbers(self, names: list[str]) -> list[Any] | None:
        arrays = [array for name in names if (array := self.constant(name)) is not None]
        return [item for array in arrays for item in array.ravel().tolist()] if len(arrays) == len(names) else None

    def apply(self, op: Op) -> None:
        if op.type not in RULES:
            self.native(op)
            return
        wanted, start = first_result(op) if op.writes() else "", len(self.block.ops)
        others = {name: slot for slot, names in op.outputs.items() for name in names if name != wanted}
        others = {
            name: others[name] for name in assigned(op) if name in others and self.read[name] > op.reads().count(name)
        }
        if (found := RULES[op.type](self, op)) is None:
            return
        if lost := sorted(others.keys() - {name for each in self.block.ops[start:] for name in each.writes()}):
            raise Refusal(f"a use of its output {others[lost[0]]}")
        last = self.block.ops[-1] if len(self.block.ops) > start else Op("")
        is_own = last.writes()[:1] == [found] and found not in self.read and not last.blocks
        if is_own and wanted not in last.reads():
            self._lod.renamed(found, wanted)
            next(iter(last.outputs.values()))[0] = wanted
            self._assign(wanted, self.dtype(found))
        else:
            self.native(Op("assign", {"X": [found]}, {"Out": [wanted]}))

    def _assign(self, name: str, code: VarType) -> None:
        self.vars[name] = replace(self.var(name), data_type=code)

    def native(self, op: Op, code: VarType | None = None) -> None:
        """Add `op` as the Lite operator of the same name. `code` is the dtype of its result, if the slot lacks one."""
        if op.type not in self._kernels:
            raise Refusal("")
        signature, kernels = SIGNATURES[op.type], self._kernels[op.type]
        if unknown := [slot for slot, names in op.inputs.items() if names and slot not in signature.inputs]:
            raise Refusal(f"the input {unknown[0]}")
        if lost := [
            slot for slot, names in op.outputs.items() if slot not in signature.outputs and self.read.keys() & names
        ]:
            raise Refusal(f"a use of its output {lost[0]}")
        slot, first = next(iter(signature.inputs.items()))
        given = DTYPES.get(first.dtype, self.dtype(operand(op, slot)))
        letters = ["a"] * (self.var(operand(op, slot)).kind is VarType.DENSE_TENSOR_ARRAY)
        letters += ["*", _LETTERS.get(given, ""), *_WIDER.get(given, "")]
        if not (letter := next((letter for letter in letters if letter in kernels), "")):
            raise Refusal(f"{type_name(given)} data")
        working = DTYPES.get(letter, given)
        done = Op(op.type, attrs=attributes(op, signature))
        done.attr_types = {name: signature.attrs[name].type for name in done.attrs}
        done.attrs[KERNEL_ATTRIBUTE] = kernels[letter].name
        self.releases.count_on(kernels[letter].since)
        for slot, (dtype, mark, _) in signature.inputs.items():
            if (names := op.inputs.get(slot)) or mark == "?":
                wanted = DTYPES.get(dtype, working)
                done.inputs[slot] = [name if dtype == "*" else self.cast(name, wanted) for name in names or ()]
        self.releases.check(done)
        self._add(done, op, given if code is None else code, working if code is None else code)

    def with_lod(self, name: str) -> str:
        """A variable that Lite is sure to hold with the LoD that `name` should have."""
        return self._lod.source_of(name)

    def _with_lod_of(self, name: str, source: str) -> str:
        return self.make("lod_reset", name, source) if self.is_steady(source) else name

    def _add(self, done: Op, op: Op, given: VarType, working: VarType) -> None:
        """Results that were computed in a wider dtype, or would overwrite an operand, pass through a variable."""
        moves, read = [], () if op.type in _MAY_OVERWRITE else done.reads()
        for slot, (dtype, mark, _) in SIGNATURES[op.type].outputs.items():
            names = op.outputs.get(slot) or ([] if mark or slot == "Out" else [self.fresh(slot)])
            if names or not mark:
                done.outputs[slot] = list(names)
            for at, name in enumerate(names if dtype != "*" else ()):
                if name in read or (not dtype and working is not given and name in op.writes()):
                    done.outputs[slot][at] = self.fresh(name, None, self.var(name).shape)
                    moves.append((done.outputs[slot][at], name, DTYPES.get(dtype, given)))
                self._assign(done.outputs[slot][at], DTYPES.get(dtype, working))
        self._lod.follow(done, self._with_lod_of)
        self.block.ops.append(done)
        for source, name, code in moves:
            self.apply(Op("cast", {"X": [source]}, {"Out": [name]}, {"out_dtype": code}))
