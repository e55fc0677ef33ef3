"""ncnn takes the bits of integers and of float64 constants for float32. No spelling is right, so it has to refuse."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.shapes import REDUCTIONS
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT64, Node, Value
from .sizes import SizeTracker

_READERS = f"Abs Add Clip Concat CumSum Div Einsum Gemm Identity MatMul Max Min Mul Neg Pow Sign Sub {REDUCTIONS}"


def _is_misread(node: Node) -> bool:
    """An Identity makes each output. Integers that are only moved on their way to another operator do not count."""
    if (dtype := node.outputs[0].dtype) != FLOAT64:
        return dtype.kind in "iu" and node.type != "Concat"
    constants = [x for x in node.inputs if x and x.entry and x.dtype == FLOAT64 and x.size != 1]
    is_linear_layer = node.type == "MatMul" and constants == node.inputs[1:] and constants[0].rank == 2
    return bool(constants) and not is_linear_layer


def fenced(g: TensorOps, node: Node) -> Value:
    (y,) = g.node(node.type, *node.inputs, **node.attrs)
    return g.Where(g.Greater(y, y), y, y)


def fence_off(g: Builder) -> None:
    """One Where that changes nothing is enough. ncnn needs fixed sizes, and it loads no Cast either."""
    is_fenced = any(node.type == "Cast" and not any(x and x.entry for x in node.inputs) for node in g.main.nodes)

    def fence(r: SizeTracker, node: Node) -> Value | None:
        nonlocal is_fenced
        if is_fenced or node.outputs[0].sequence or not node.outputs[0].size or r.computes_on_sizes(node):
            return None
        if all(x.entry for x in node.inputs if x) or not _is_misread(node):
            return None
        is_fenced = True
        return fenced(g, node)

    if not is_fenced:
        SizeTracker(g).rewrite([(_READERS, fence)], main_only=True)
