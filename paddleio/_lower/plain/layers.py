"""The layers of a network, as converters know them."""

from __future__ import annotations

import math

from ..rewriting import Rewriter
from ..value import Node, Value


def hard_swish(r: Rewriter, node: Node) -> Value | None:
    """OpenVINO fuses the one operator into the convolution before it, but not the pair."""
    for x, other in (node.inputs, reversed(node.inputs)):
        gate = r.maker(other, "HardSigmoid", alone=True)
        if gate and x and gate.inputs[0] and gate.inputs[0].name == x.name:
            is_usual = math.isclose(gate.attrs["alpha"], 1 / 6, rel_tol=1e-7) and gate.attrs["beta"] == 0.5
            return r.g.HardSwish(x) if is_usual else None
    return None


def global_pool(r: Rewriter, node: Node) -> Value | None:
    """After a global pool, ncnn's converter would build a fixed batch size into the number of channels."""
    x = node.inputs[0]
    if not x or not x.shape or x.shape[0] in (None, 1):
        return None
    return r.g.reduce("Max" if node.type == "GlobalMaxPool" else "Mean", x, range(2, x.rank), keep=True)
