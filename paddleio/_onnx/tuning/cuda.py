"""Where ONNX Runtime's CUDA kernels answer otherwise than those for the CPU."""

from __future__ import annotations

import numpy as np

from ..._ir.primitives.rewriting import Rewriter, Rules
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT32, INT64, Node, Value

BAD_INDEX_MARK = "an_index_is_out_of_range"  # a runtime's error names the node


def _indexed_sizes(g: TensorOps, node: Node, data: Value, indices: Value) -> Value:
    if not node.type.endswith("ND"):
        return g.dim(data, node.attrs.get("axis", 0))
    first = node.attrs.get("batch_dims", 0)
    return g.slice(g.Shape(data), 0, first, g.Add(g.dim(indices, -1), first))


def _check_indices(m: Rewriter, node: Node) -> None:
    """A kernel on the GPU cannot fail, so it gives zeros or clamps. A Reshape can: the host works its shape out."""
    g, (data, indices) = m.g, node.inputs[:2]
    assert data and indices
    wide, sizes = g.cast(indices, INT64), _indexed_sizes(g, node, data, indices)
    if (
        wide.const is not None
        and sizes.const is not None
        and np.all((-sizes.const <= wide.const) & (wide.const < sizes.const))
    ):
        return
    is_outside = g.Or(g.GreaterOrEqual(wide, sizes), g.Less(wide, g.Neg(sizes)))
    length = g.Add(g.cast(g.reduce("Sum", g.cast(is_outside, FLOAT32)), INT64), [1])
    zero = Value(g.fresh_name(f"{BAD_INDEX_MARK}.{node.outputs[0].name}"), indices.dtype, (1,))
    g._body.nodes.append(Node("Reshape", [g.const([0], indices.dtype), length], [zero], {}, g.origin))
    node.inputs[1] = g.Add(indices, g.Gather(zero, 0))


_RULES: Rules = (("Gather GatherElements GatherND ScatterElements ScatterND", _check_indices),)


def adapt_to_cuda(g: TensorOps) -> None:
    Rewriter(g).rewrite(_RULES)
