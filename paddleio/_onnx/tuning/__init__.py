"""Rewrites of the ONNX graph into standard operators that ONNX Runtime executes faster.

A rule gets a node, and returns None, or else a value equal to its result, made by the last node that the rule added.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import Node, Value
from .channels import gated_residual, merged_pointwise, pool_before_widening, shift_as_batch_norm
from .matching import Matcher
from .products import classifier_as_gemm
from .upsampling import (
    POINTWISE,
    activation_first,
    conv_of_enlarged,
    conv_of_pyramid_level,
    depth_to_space,
    transposed_conv,
)
from .vectors import activation_of_rows, conv_of_pixel

_Rules: TypeAlias = dict[str, tuple[Callable[[Matcher, Node], Value | None], ...]]
_RULES: _Rules = {
    "Add": (gated_residual, shift_as_batch_norm, classifier_as_gemm),
    "Conv": (merged_pointwise, conv_of_enlarged, conv_of_pyramid_level),
    "ConvTranspose": (transposed_conv,),
    "GlobalAveragePool": (pool_before_widening,),
    **dict.fromkeys(POINTWISE, (activation_first,)),
}
# These take apart what the others look for.
_LAST_RULES: _Rules = {
    "Conv": (conv_of_pixel,),
    "DepthToSpace": (depth_to_space,),
    **dict.fromkeys(POINTWISE, (activation_of_rows,)),
}


def _sweep(m: Matcher, rules: _Rules) -> None:
    pending = m.g.main.nodes
    nodes = m.g.main.nodes = []
    for node in pending:
        start = len(nodes)
        if any(rule(m, node) for rule in rules.get(node.type, ())):
            nodes[-1].outputs = node.outputs
        else:
            nodes.append(node)
        for made in nodes[start:]:
            m.makers[made.outputs[0].name] = made


def merge_convolutions(g: TensorOps) -> None:
    """The one rewrite that saves work in every runtime and needs no other operators, so that exports get it too."""
    _sweep(Matcher(g), {"Conv": (merged_pointwise,)})


def tune(g: TensorOps) -> None:
    """Rewrite the main graph."""
    m = Matcher(g)
    _sweep(m, _RULES)
    _sweep(m, _LAST_RULES)
