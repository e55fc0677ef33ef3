"""From one operator of the normal form to primitives, and from the raised nodes back to the normal form."""

from __future__ import annotations

from collections import ChainMap
from dataclasses import replace
from typing import Any

import numpy as np

from ..._dtypes import VarType
from ..._errors import FormatError, UnsupportedError
from ..editor import Editor
from ..graph import Block, Graph, Op, Var
from ..inference import MAX_CONSTANT_ELEMENTS
from ..literals import literal
from ..lowering.builder import OUT_OF_RANGE, Builder
from ..normal.structuring import if_op, loop_op
from ..primitives.pruning import drop_unused
from ..primitives.value import INT64, MAX_TRACKED, Body, Node, Value
from ..rewriting import Declined, results_of
from . import arithmetic, indexing, layers, loops, shaping  # noqa: F401 (they register their rules)
from .lod import check_no_lod_is_left_over, with_its_lod
from .raiser import Has, Lacking, Raiser

NO_EQUIVALENT = "no equivalent among the operators at hand"
_OPSET = 17  # so that the lowerings spell out what only later ones have
_NEVER_THE_SAME = ("create_array", "gaussian_random", "uniform_random")


def decompose(e: Editor, op: Op, has: Has, alike: set[Op] | None = None) -> list[str]:
    """A rewrite rule, given what the target has by type of operator and dtype of its first operand.

    It adds only those, `assign`, `cast`, `if` and `loop`, plainly spelt, or declines having added nothing. Those
    whose operands are sure to have one shape also go into `alike`.
    """
    wanted = [name for name in results_of(op) if name and e.is_used(name)]
    g, operands = _alone(e, op, wanted)
    g.can_suppress = not has("loop", VarType.FP32)  # no target has it, so one that lacks quick loops declines
    try:
        g.run(g.graph.main)
        r = Raiser(g, has)
        g.main.outputs = [with_its_lod(r, g.read(name), operands.values()) for name in wanted]
        check_no_lod_is_left_over(g.main, [g.read(name) for name in wanted])
        r.raise_all(g.main)
    except UnsupportedError as error:
        raise Declined(error.problem.removeprefix(f"{op.type} with ")) from error
    except OUT_OF_RANGE as error:
        if isinstance(error, FormatError):
            raise
        raise FormatError(f"the {op.type} that makes {wanted[0]} is not valid: {error}", e.graph.name) from error
    except Lacking as lack:
        dtype = lack.dtype
        raise Declined(f"{dtype.name} data" if dtype else NO_EQUIVALENT) from None
    drop_unused(g.main)
    names = {value.name: name for name, value in operands.items()}
    results = _Adder(e, has, names, set() if alike is None else alike).add_all(g.main)
    found = dict(zip(wanted, results, strict=True))
    return [found.get(name, "") for name in results_of(op)]


def _alone(e: Editor, op: Op, wanted: list[str]) -> tuple[Builder, dict[str, Value]]:
    """A builder that is ready to lower just this operator, and the values that stand for its operands."""
    ops = [*_joining(e, op), op]
    declared = {name: e.value(name) for each in ops for name in (*each.reads(), *each.writes())}
    g = Builder(Graph(e.graph.name, Block(ops, declared)), _OPSET, wanted)
    g.most_folded = MAX_CONSTANT_ELEMENTS
    g.ranked_names.update(wanted)
    stored = [name for name in op.writes() if name in e.graph.weights]  # a quantiser may read its output
    reads = dict.fromkeys([*(name for each in ops for name in each.reads()), *stored])
    operands = {name: _operand(g, e.inference.read(name)) for name in reads}
    for name, value in operands.items():
        g.assign(name, value)
    return g, operands


def _joining(e: Editor, op: Op) -> list[Op]:
    """What joins its complex operands. Decomposed with it, they cancel, so that a target needs no complex type."""
    makers = dict.fromkeys(e.value(name).producer for name in op.reads())
    return [maker for maker in makers if maker and maker.type == "complex"]


def _operand(g: Builder, traced: Value) -> Value:
    x = replace(traced, name=g.fresh_name("operand"), lod=(), parts=None)
    levels = [Value(g.fresh_name("offsets"), INT64, (None,)) for _ in traced.lod]
    g.main.nodes += [Node("Offsets", [x], [level], {"levels": len(levels)}) for level in levels]
    return x.with_lod(levels)


class _Adder:
    def __init__(self, e: Editor, has: Has, names: dict[str, str], alike: set[Op]) -> None:
        self._e, self._has, self._names, self._alike = e, has, ChainMap(names), alike
        self._added: ChainMap[str, list[str]] = ChainMap()  # the results of each operator, to add none twice

    def _name(self, value: Value) -> str:
        if value.name in self._names:
            return self._names[value.name]
        array = np.asarray(value.const)
        if array.size <= MAX_TRACKED and self._has("assign_value", VarType.from_dtype(array.dtype)):
            return self._names.setdefault(value.name, literal(self._e, array))
        return self._names.setdefault(value.name, self._e.const(array))

    def _setting(self, given: Any) -> Any:
        if isinstance(given, list):
            return list(map(self._setting, given))
        return self._name(given) if isinstance(given, Value) else given

    def _declared(self, value: Value) -> str:
        shape = None if value.shape is None else tuple(-1 if size is None else size for size in value.shape)
        kind = VarType.DENSE_TENSOR_ARRAY if value.sequence else VarType.DENSE_TENSOR
        self._names[value.name] = self._e.fresh("value", Var("", VarType.from_dtype(value.dtype), shape, kind))
        return self._names[value.name]

    def _block(self, body: Body) -> Block:
        outer = self._names, self._added
        self._names, self._added = self._names.new_child(), self._added.new_child()
        with self._e.adding_to(Block()) as block:
            block.arguments = list(map(self._declared, body.inputs[2:]))
            block.results = self.add_all(body)
        self._names, self._added = outer
        return block

    def add_all(self, body: Body) -> list[str]:
        for node in body.nodes:
            names = self._add(node, [x for x in node.inputs if x])
            self._names.update(zip((y.name for y in node.outputs), names, strict=True))
        return list(map(self._name, body.outputs))

    def _add(self, node: Node, operands: list[Value]) -> list[str]:
        if node.type == "Identity":
            return [self._name(operands[0])]
        if node.type not in ("If", "Loop"):
            settings = {name: self._setting(given) for name, given in node.attrs.items()}
            is_alike, key = settings.pop("alike", False), repr((node.type, settings))
            if key not in self._added or node.type in _NEVER_THE_SAME:
                op = self._e.add_op(node.type, results=len(node.outputs), **settings)
                self._added[key] = op.writes()
                self._alike.update([op] * is_alike)
            return self._added[key]
        condition, *starts = map(self._name, operands)
        results = list(map(self._declared, node.outputs))
        if node.type == "Loop":
            self._e.insert(loop_op(condition, starts, results, self._block(node.attrs["body"])))
        else:
            sides = (self._block(node.attrs[name]) for name in ("then_branch", "else_branch"))
            self._e.insert(if_op(condition, results, *sides))
        return results
