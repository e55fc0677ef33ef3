"""One name for each value. Paddle-Lite's optimiser and in-place operators assign a name many times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..._dtypes import VarType
from ..graph import Graph
from ..names import Names, rename_reads, with_nested


def rename_reused(graph: Graph, keep: Iterable[str] = ()) -> bool:
    """An input keeps its name, and otherwise the last value does. Weights, arrays and what sub-blocks use all stay."""
    main = graph.main
    remaining = Counter(name for op in main.ops if op.type != "fetch" for name in op.writes())
    reused = {name for name, count in remaining.items() if count > 1 and name not in graph.weights}
    if not reused:
        return False
    inputs = set(graph.inputs)
    reused -= inputs.intersection([*graph.outputs, *keep])
    reused -= {name for name, var in main.vars.items() if var.kind is not VarType.DENSE_TENSOR}
    fetched: set[str] = set()
    for op in main.ops:
        reused.difference_update(fetched.intersection(op.writes()))
        if op.type == "fetch":
            fetched.update(op.reads())
        elif op.type == "write_to_array":  # Lite declares arrays as tensors
            reused.difference_update(op.writes())
        elif blocks := op.blocks:
            for each in with_nested(op, blocks):
                reused.difference_update(each.reads(), each.writes())
    names, present = Names(graph), dict[str, str]()
    for op in main.ops:
        rename_reads(op, present)
        for written in op.outputs.values():
            for at, name in enumerate(written):
                if name in reused:
                    remaining[name] -= 1
                    stays = op.type == "feed" if name in inputs else not remaining[name]
                    written[at] = present[name] = name if stays else names.fresh(main, name, main.vars.get(name))
    return bool(reused)
