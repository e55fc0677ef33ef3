"""Failing in time where a kernel of ONNX Runtime would kill the process."""

from __future__ import annotations

from ..._ir.primitives.rewriting import Rewriter
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT32, Node
from .blocked.layout import DOMAIN

_POOLS = f"MaxPool AveragePool {DOMAIN}MaxPool {DOMAIN}AveragePool"


def _require_a_row(m: Rewriter, pool: Node) -> None:
    """Blocked pools divide by the height of their result. The runtime also makes them of plain ones."""
    g, x, kernel = m.g, pool.inputs[0], list(pool.attrs["kernel_shape"])
    if not x or x.dtype != FLOAT32 or len(kernel) != 2 or pool.attrs.get("auto_pad"):
        return
    least = kernel[0] - sum(pool.attrs.get("pads", [])[::2]) - pool.attrs.get("strides", [1])[0] + 1
    height = x.dims[2] if x.shape else None
    if least <= 1 or (height or 0) >= least:
        return
    if x.size:
        raise ValueError(f"an image of height {height} is too small for its window {kernel}")
    pool.inputs[0] = g.Reshape(x, g.Max(g.Shape(x), [0, 0, least, 0])).typed(x.shape)


def guard_kernels(g: TensorOps) -> None:
    Rewriter(g).rewrite([(_POOLS, _require_a_row)])
