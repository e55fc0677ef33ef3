"""Respelling an exported graph in the forms that runtimes other than ONNX Runtime agree on."""

from __future__ import annotations

from ..folding import ELEMENTWISE
from ..rewriting import Rule, bodies, rewrite
from ..shapes import REDUCTIONS
from ..tensors import TensorOps
from .arithmetic import computed_weight, ratio_of_sizes
from .attributes import state_attributes
from .indexing import compress, reducing_scatter
from .layers import global_pool, hard_swish
from .shaping import one_axis_at_a_time, reduction_of_named_axes, top_k

_ROWS: list[tuple[str, Rule]] = [
    (" ".join(ELEMENTWISE), computed_weight),
    ("Div", ratio_of_sizes),
    ("Mul", hard_swish),
    ("GlobalAveragePool GlobalMaxPool", global_pool),
    ("Unsqueeze", one_axis_at_a_time),
    (REDUCTIONS, reduction_of_named_axes),
    ("TopK", top_k),
    ("Compress", compress),
    ("ScatterElements", reducing_scatter),
]
_RULES: dict[str, list[Rule]] = {}
for _op_types, _rule in _ROWS:
    for _op_type in _op_types.split():
        _RULES.setdefault(_op_type, []).append(_rule)


def make_plain(g: TensorOps) -> None:
    rewrite(g, _RULES)
    for body in bodies(g.main):
        for node in body.nodes:
            state_attributes(node)
