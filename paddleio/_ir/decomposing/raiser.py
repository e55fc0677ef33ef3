"""Turning a graph of primitives into one whose nodes are operators of Paddle that a target has."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..._dtypes import VarType
from ..lowering.builder import Builder
from ..primitives.pruning import drop_unused
from ..primitives.value import BOOL, FLOAT32, INT32, INT64, Body, DType, Ints, Node, Value
from ..simpler.rules import Rule, simpler_forms, stand_ins
from .facts import Facts

Has: TypeAlias = Callable[[str, VarType], bool]
_Function = TypeVar("_Function", bound=Rule)

MOST_AXES = 6  # that Paddle's kernels for slicing, repeating and reducing take
_DEEPEST = 32  # rules within rules; only two primitives that stand in for each other get there
_DATA_SLOTS = ("X", "Y", "Input", "Filter", "Grid", "Updates", "Start", "End", "Step", "Condition")
_OF_OWN_TYPE = """equal less_than less_equal greater_than greater_equal isnan_v2 isinf_v2 shape arg_max arg_min
    where_index complex real imag""".split()
_STRUCTURE = ("Identity", "If", "Loop")  # these stay primitives, once no rule wants them
_RULES: dict[str, list[Rule]] = {}


class Lacking(Exception):
    """The target has no operator for a primitive, or none for this type."""

    def __init__(self, dtype: DType | None = None) -> None:
        self.dtype = dtype


def raises(op_types: str) -> Callable[[_Function], _Function]:
    """A rule as those of `simpler`, but it takes a Raiser. The next one is tried if it declines."""

    def register(rule: _Function) -> _Function:
        for op_type in op_types.split():
            _RULES.setdefault(op_type, []).append(rule)
        return rule

    return register


def exactly_wider(dtype: DType) -> list[DType]:
    """The types that hold each of its values, and in which moving and arithmetic come to the same."""
    if dtype.kind in "biu":
        wider = [each for each in (INT32, INT64) if each != dtype and np.can_cast(dtype, each)]
        return [*wider, FLOAT32] if dtype == BOOL else wider
    return [FLOAT32] if dtype.itemsize < FLOAT32.itemsize else []


class Raiser:
    def __init__(self, g: Builder, has: Has) -> None:
        self.g, self.has = g, has
        self.facts = Facts()
        self.narrower: dict[str, Value] = {}  # what each lossless cast started from

    def type_for(self, op_type: str, dtype: DType) -> DType:
        for each in (dtype, *exactly_wider(dtype)):
            if self.has(op_type, VarType.from_dtype(each)):
                return each
        raise Lacking(dtype if self.has(op_type, VarType.FP32) else None)

    def op(self, op_type: str, like: Value, /, **settings: Any) -> Value:
        return self.ops(op_type, [like], **settings)[0]

    def ops(self, op_type: str, likes: Sequence[Value], /, **settings: Any) -> list[Value]:
        """An operator with results typed as `likes`. The settings that hold values are its slots."""
        g = self.g
        first = next((_listed(settings[slot])[0] for slot in _DATA_SLOTS if slot in settings), likes[0])
        dtype = self.type_for(op_type, first.dtype)
        for slot in set(_DATA_SLOTS).intersection(settings) - ({"Condition"} if op_type == "where" else set()):
            widened = [g.cast(x, dtype) for x in _listed(settings[slot])]
            settings[slot] = widened if isinstance(settings[slot], list) else widened[0]
        results = [Value(g.fresh_name(op_type), like.dtype, like.shape) for like in likes]
        for result in () if op_type in _OF_OWN_TYPE else results[: 1 if op_type == "argsort" else None]:
            result.dtype = dtype
        self.append(op_type, results, **settings)
        return [g.cast(result, like.dtype) for result, like in zip(results, likes, strict=True)]

    def append(self, op_type: str, results: list[Value], /, **settings: Any) -> None:
        """With no regard for types."""
        operands = (x for given in settings.values() for x in _listed(given) if isinstance(x, Value))
        self.g._body.nodes.append(Node(op_type, list(operands), results, settings, self.g.origin))

    def sizes(self, vector: Ints, attribute: str, slot: str) -> dict[str, Any]:
        """Integers as an attribute if they are known, and otherwise in a slot, as Paddle-Lite needs them."""
        vector = self.g.ints(vector)
        return {slot: self.g.cast(vector, INT32)} if vector.const is None else {attribute: vector.const.tolist()}

    def raise_all(self, body: Body, depth: int = 0) -> None:
        drop_unused(body)
        pending, body.nodes = body.nodes, []
        for node in pending:
            if node.type[0].isupper():
                self.facts.learn(node)
                body.nodes += self._raised(node, depth)
            else:
                body.nodes.append(node)

    def _raised(self, node: Node, depth: int) -> list[Node]:
        lack = Lacking()
        rules = [functools.partial(self._apply, rule) for rule in (_empty, *_RULES.get(node.type, ()))]
        for rule in filter(None, [*rules, simpler_forms().get(node.type)]) if depth < _DEEPEST else ():
            try:
                made = Body([], node.outputs, [] if node.type == "Identity" else stand_ins(self.g, node, rule))
            except Lacking as error:
                lack = error
                continue
            if made.nodes:
                self.raise_all(made, depth + 1)
                return made.nodes
        if node.type not in _STRUCTURE:
            raise lack
        for inner in node.attrs.values():
            self.raise_all(inner, depth)
        return [node]

    def _apply(self, rule: Rule, _: Builder, *inputs: Value | None, node: Node) -> Value | Sequence[Value] | None:
        return rule(self, *inputs, node=node)


def _empty(r: Raiser, *_: Value | None, node: Node) -> list[Value] | None:
    """Many of Paddle's kernels fail on a tensor with no elements."""
    if any(y.size != 0 or y.sequence for y in node.outputs):
        return None
    return [r.g.const(np.zeros([y.static(axis) for axis in range(y.rank)], y.dtype)) for y in node.outputs]


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]
