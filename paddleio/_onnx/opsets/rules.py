"""The table of rules that stand in for what an opset lacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..._ir.primitives.value import Value

Rule: TypeAlias = Callable[..., Value | Sequence[Value] | None]
RULES: dict[str, tuple[int, Rule]] = {}


def before(opset: int, op_types: str) -> Callable[[Rule], Rule]:
    """For these operators below `opset`, the rule gets the builder, the node's inputs, and the node as `node`.

    It returns the results, or None if the node needs nothing.
    """

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), (opset, rule)))
        return rule

    return register
