"""Computing once what several operators of a block compute alike."""

from __future__ import annotations

from collections.abc import Callable

from ..editor import Editor
from ..graph import Op


def first_equals(e: Editor, is_literal: Callable[[str], bool]) -> Callable[[Op], Op | None]:
    """For the rules of one rewrite: the equal of an operator among those asked about before.

    Weights that are literals count by their elements, and other operands by their names.
    """
    firsts: dict[object, Op] = {}

    def operand(name: str) -> object:
        array = e.constant(name) if e.is_weight(name) and is_literal(name) else None
        return name if array is None else (array.dtype, array.shape, array.tobytes())

    def first_equal(op: Op) -> Op | None:
        slots = {slot: len(names) for slot, names in op.inputs.items()}
        key = (e.block, repr((op.type, slots, op.attrs, len(op.writes()))), *map(operand, op.reads()))
        first = firsts.setdefault(key, op)
        return None if first is op else first

    return first_equal
