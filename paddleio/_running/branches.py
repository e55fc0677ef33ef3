"""Whether a program has work that could be done side by side."""

from __future__ import annotations

from .._ir.editor import with_nested
from .._ir.graph import Graph
from .._ir.passes.ranks import CONVS, TRANSPOSED_CONVS

_HEAVY = frozenset((*CONVS, *TRANSPOSED_CONVS, *"fc mul matmul matmul_v2 bmm rnn gru lstm while".split()))


def has_parallel_branches(graph: Graph) -> bool:
    """Whether two heavy operators are independent, which is so unless one path leads through all of them."""
    depths: dict[str, int] = {}  # the most heavy operators on a path to each variable
    count = 0
    for op in graph.main.ops:
        nested = list(with_nested(op, op.blocks))
        depth = max((depths.get(name, 0) for each in nested for name in each.reads()), default=0)
        if any(each.type in _HEAVY for each in nested):
            if depth < count:
                return True
            depth = count = count + 1
        depths.update((name, depth) for each in nested for name in each.writes())
    return False
