"""Divisions that involve a free size.

MNN takes a size to be 1 when it turns such a division into a product, so the file has the product itself. OpenVINO
turns every division into one. But 41 * (1 / 41) is below 1, so a quotient that is then rounded or compared, as the
place of a pixel is, has its last bit corrected.
"""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.folding import ELEMENTWISE
from ..._ir.primitives.rewriting import bodies
from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT32, FLOAT64, Body, Node, Value
from ..._ir.simpler.arithmetic import halves
from .sizes import SizeTracker

_STEPPING = "Ceil Equal Floor Greater GreaterOrEqual Less LessOrEqual Loop Mod Range Round Sign".split()
_PASSING = {
    *ELEMENTWISE,
    *"""Cast Concat Expand Flatten Gather Identity ReduceMax ReduceMin Reshape Slice Split Squeeze Tile Transpose
    Unsqueeze""".split(),
}


def _sensitive(main: Body) -> set[str]:
    """The values whose last bit may change a result by a whole step. Those that cross into another graph count too."""
    found: set[str] = set()
    for body in reversed(list(bodies(main))):
        if body is not main:
            found.update(y.name for y in body.outputs)
        for node in reversed(body.nodes):
            steps = node.type in _STEPPING or (node.type == "Cast" and node.outputs[0].dtype.kind != "f")
            if steps or (node.type in _PASSING and any(y.name in found for y in node.outputs)):
                found.update(x.name for x in node.inputs if x)
            elif node.type == "Resize":
                found.update(x.name for x in node.inputs[1:] if x)
    return found


def _exact_quotient(g: TensorOps, a: Value, b: Value) -> Value:
    inverse = g.Reciprocal(b)
    rough, remainder = g.Mul(a, inverse), a
    for first, second in itertools.product(halves(g, rough), halves(g, b)):
        remainder = g.Sub(remainder, g.Mul(first, second))
    correction = g.Mul(remainder, inverse)
    return g.Add(rough, g.Where(g.Less(g.Abs(correction), np.finfo(FLOAT32).max), correction, 0))


def _product(sensitive: set[str], r: SizeTracker, node: Node) -> Value | None:
    g, (a, b), (result,) = r.g, node.inputs, node.outputs
    if not a or not b or result.dtype.kind != "f" or not r.follows_from_sizes(a if b.entry else b):
        return None
    if b.entry and np.all(np.frexp(np.asarray(b.const))[0] == 0.5):  # a power of two has an exact reciprocal
        return None
    if result.name not in sensitive:
        return None if b.entry else g.Mul(a, g.Reciprocal(b))
    wide = FLOAT64 if result.dtype == FLOAT64 else FLOAT32
    return g.cast(_exact_quotient(g, g.cast(a, wide), g.cast(b, wide)), result.dtype)


def replace_divisions(g: Builder) -> None:
    SizeTracker(g).rewrite([("Div", functools.partial(_product, _sensitive(g.main)))])
