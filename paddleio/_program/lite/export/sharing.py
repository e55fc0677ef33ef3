"""Working each size out once. Every operator is fitted alone, and so asks for the same sizes as its neighbours."""

from __future__ import annotations

from ...._ir.editor import Editor
from ...._ir.graph import Op
from ...._ir.passes.merging import first_equals
from ...._ir.rewriting import Replacement, rewrite
from .editor import operand, result

_ARITHMETIC = frozenset({"cast", "scale", *(f"elementwise_{name}" for name in "add sub mul div max min".split())})
_MOVING = "shape slice concat reshape2 unsqueeze2 range fill_constant fill_any_like less_than greater_than equal"


def share_sizes(e: Editor) -> None:
    first_equal = first_equals(e, lambda name: e.graph.weights[name].size == 1)

    def shared(_: Editor, op: Op) -> Replacement | None:
        if result(op) in e.pinned or sum(map(e.is_used, op.writes())) != 1 or e.value(result(op)).lod_level:
            return None
        gives_one = op.type == "reshape2" and op.attrs["shape"] in ([], [1]) and len(op.inputs) == 1
        return operand(op) if gives_one and _is_vector_of_one(e, operand(op)) else first_equal(op)

    rewrite(e, dict.fromkeys((*_ARITHMETIC, *_MOVING.split()), shared))


def _is_vector_of_one(e: Editor, name: str, depth: int = 8) -> bool:
    """In every release. Most hold all values of rank 0 so, but 2.14 has some kernels that give true ones."""
    traced, maker = e.value(name).traced, e.value(name).producer
    if not (traced and traced.shape == () and maker):
        return bool(traced and traced.shape == (1,))
    operands = maker.reads() if maker.type in _ARITHMETIC and depth else ()
    return maker.type == "reshape2" or any(_is_vector_of_one(e, x, depth - 1) for x in operands)
