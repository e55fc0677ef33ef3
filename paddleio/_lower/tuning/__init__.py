"""Rewrites of the ONNX graph into standard operators that runtimes execute faster.

A rule gets a node, and returns a new value equal to its result, or None.
"""

from __future__ import annotations

from collections.abc import Callable

from ..tensors import TensorOps
from ..value import Node, Value
from .channels import gated_residual, merged_pointwise, pool_before_widening, shift_as_batch_norm
from .matching import Matcher
from .upsampling import POINTWISE, activation_first, conv_of_enlarged, transposed_conv

_RULES: dict[str, tuple[Callable[[Matcher, Node], Value | None], ...]] = {
    "Add": (gated_residual, shift_as_batch_norm),
    "Conv": (merged_pointwise, conv_of_enlarged),
    "ConvTranspose": (transposed_conv,),
    "GlobalAveragePool": (pool_before_widening,),
    **dict.fromkeys(POINTWISE, (activation_first,)),
}


def tune(g: TensorOps) -> None:
    """Rewrite the main graph."""
    m, pending = Matcher(g), g.main.nodes
    nodes = g.main.nodes = []
    for node in pending:
        start = len(nodes)
        for rule in _RULES.get(node.type, ()):
            if (result := rule(m, node)) is not None:
                assert nodes[-1].outputs[0].name == result.name
                nodes[-1].outputs = node.outputs
                break
        else:
            nodes.append(node)
        m.makers.update((value.name, made) for made in nodes[start:] for value in made.outputs)
