"""The one way to rewrite operators: a table from their types to rules.

A rule looks at an operator and around it. It gives None to leave it, raises `Declined` if it can neither leave nor
replace it, or adds operators and gives the values that replace its results.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TypeAlias

from .._dtypes import VarType
from .editor import Editor
from .graph import Block, Op
from .names import assigned
from .schemas import SCHEMAS

# The first result; all in the schema's order, with "" for one that is not given; or an operator with the same outputs.
Replacement: TypeAlias = str | Sequence[str] | Op
Rule: TypeAlias = Callable[[Editor, Op], Replacement | None]


class Declined(Exception):
    """The message follows "with", as in "slice with a negative step", and becomes the operator's obstacle."""


def results_of(op: Op) -> list[str]:
    """In the schema's order."""
    slots = SCHEMAS[op.type].results if op.type in SCHEMAS else op.outputs
    return [name for slot in slots for name in op.outputs.get(slot) or [""]]


def computed_in(e: Editor, op: Op, wide: VarType, narrow: Container[VarType | None]) -> list[str]:
    """A replacement: the same operator with its `narrow` operands widened, and its results cast back."""

    def as_type(name: str, dtype: VarType | None) -> str:
        return name if dtype in (None, e.value(name).data_type) else e.add("cast", name, out_dtype=int(dtype or 0))

    def widened(name: str) -> str:
        return as_type(name, wide) if e.value(name).data_type in narrow else name

    copy = e.again(op, **{slot: list(map(widened, names)) for slot, names in op.inputs.items()})
    pairs = zip(results_of(op), results_of(copy), strict=True)
    return [old and as_type(new, e.value(old).data_type) for old, new in pairs]


def rewrite(e: Editor, rules: Mapping[str, Rule] | Rule, *, again: bool = False, nested: bool = True) -> None:
    """One rule may serve all types. With `again`, what a rule adds goes through the rules too, unless it is `e.final`.

    An operator with an obstacle is left alone. Without `nested`, so are the bodies of loops and branches.
    """
    _Sweep(e, rules, again, nested).block(e.graph.main)
    if e.removed:
        for block in e.graph.blocks():
            block.ops[:] = [op for op in block.ops if op not in e.removed]
        e.removed.clear()


class _Sweep:
    def __init__(self, e: Editor, rules: Mapping[str, Rule] | Rule, again: bool, nested: bool) -> None:
        self._e, self._again, self._nested = e, again, nested
        self._rule_for: Callable[[str], Rule | None] = rules.get if isinstance(rules, Mapping) else lambda _: rules

    def block(self, block: Block) -> None:
        ops: list[Op] = []
        with self._e.adding_to(block, ops):
            for op in block.ops:
                if not op.blocks and not self._rule_for(op.type):  # most have none, and cost no call
                    ops.append(op)
                    continue
                try:
                    self._visit(op)
                except Declined as reason:
                    op.obstacle = str(reason)
                    ops.append(op)
        block.ops[:] = ops

    def _visit(self, op: Op) -> None:
        e = self._e
        if op in e.removed:
            return
        for block in op.blocks if self._nested else ():
            self.block(block)
        rule = None if op.obstacle or op in e.final else self._rule_for(op.type)
        if rule is None or not self._apply(rule, op):
            e.ops.append(op)

    def _apply(self, rule: Rule, op: Op) -> bool:
        e, start = self._e, len(self._e.ops)
        try:
            found = rule(e, op)
            pairs = {} if found is None else _paired(e, op, found)
            if self._again:
                self._visit_added(start, set(pairs.values()))
        except Declined:
            for added in e.ops[start:]:
                e.remove(added)
            raise
        if found is None:
            return False
        e.remove(op)
        renamed: dict[str, str] = {}  # one value may replace several
        for old, new in pairs.items():
            e.replace(old, renamed.get(new, new))
            if e.value(old).producer:
                renamed.setdefault(new, old)
        return True

    def _visit_added(self, start: int, results: set[str]) -> None:
        e = self._e
        added, e.ops[start:] = e.ops[start:], []
        results -= e.pinned
        e.pinned |= results
        try:
            for op in added:
                self._visit(op)
        except Declined:
            for op in added:
                e.remove(op)
            raise
        finally:
            e.pinned -= results


def _paired(e: Editor, op: Op, found: Replacement) -> dict[str, str]:
    if isinstance(found, Op):
        sides = [zip(names, found.outputs.get(slot, ()), strict=False) for slot, names in op.outputs.items()]
    else:
        sides = [zip(results_of(op), [found] if isinstance(found, str) else found, strict=False)]
    pairs = {old: new for side in sides for old, new in side if old and new and old != new}
    for name in assigned(op):
        if name not in pairs and e.is_used(name) and name not in e.graph.weights and name not in op.reads():
            slot = next(slot for slot, names in op.outputs.items() if name in names)
            raise Declined(f"a use of its output {slot}")
    return pairs
