"""Paddle changes a tensor array in place, so one that is still needed has to be copied first."""

from __future__ import annotations

from ..graph import Block, Graph, Op
from ..names import Names
from .numbering import is_array

_TAKING_SLOTS = {"write_to_array": "Array", "loop": "X"}


def copy_shared_arrays(graph: Graph) -> None:
    """Afterwards nothing reads an array once it has been written to, has entered a loop or has left a block."""
    arrays = {name: var for name, var in graph.variables().items() if is_array(var)}
    if not arrays:
        return
    names = Names(graph)

    def visit(block: Block, handed_over: set[str]) -> None:
        """Goes backwards. `handed_over` are the outer arrays that nothing reads after the block."""
        own = handed_over.union(block.arguments, *(op.writes() for op in block.ops))
        needed: set[str] = set()
        ops: list[Op] = []

        def take(operands: list[str]) -> list[Op]:
            copies = []
            for at, name in enumerate(operands):
                if name in arrays and (name in needed or name not in own):
                    operands[at] = names.fresh(block, name, arrays[name])
                    copies.append(Op("assign", {"X": [name]}, {"Out": [operands[at]]}))
                needed.add(name)
            return copies

        ops += take(block.results)
        for op in reversed(block.ops):
            for inner in op.blocks:
                visit(inner, own - needed if op.type == "if" else set())
            needed.update(name for inner in op.blocks for name in inner.captures())
            ops += [op, *take(op.inputs.get(_TAKING_SLOTS.get(op.type, ""), []))]
            needed.update(op.reads())
        block.ops = ops[::-1]

    visit(graph.main, set())
