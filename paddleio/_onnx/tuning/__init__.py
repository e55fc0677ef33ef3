"""Rewrites of the ONNX graph into standard operators that ONNX Runtime executes faster."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rules
from ..._ir.primitives.shorthands import TensorOps
from .attention import self_attention
from .blocked import keep_blocked
from .channels import gated_residual, merged_pointwise, pool_before_widening, shift_as_batch_norm
from .matching import Tuner
from .products import bias_as_weight
from .rows import narrow_to_rows
from .transposes import product_from_the_left, softmax_of_channels
from .upsampling import (
    POINTWISE,
    activation_first,
    conv_of_enlarged,
    conv_of_pyramid_level,
    depth_to_space,
    transposed_conv,
)
from .vectors import activation_of_rows, conv_of_pixel

_RULES: Rules = (
    ("Add", gated_residual),
    ("Add", shift_as_batch_norm),
    ("Add", bias_as_weight),
    ("Conv", merged_pointwise),
    ("Conv", conv_of_enlarged),
    ("Conv", conv_of_pyramid_level),
    ("ConvTranspose", transposed_conv),
    ("GlobalAveragePool", pool_before_widening),
    (POINTWISE, activation_first),
    ("Softmax", softmax_of_channels),
    ("Transpose", product_from_the_left),
)
# These take apart what the others look for.
_LAST_RULES: Rules = (("DepthToSpace", depth_to_space),)
_X86_RULES: Rules = (("Reshape", self_attention),)
_UNBLOCKED_RULES: Rules = (("Conv", conv_of_pixel), (POINTWISE, activation_of_rows))


def merge_convolutions(g: TensorOps) -> None:
    """The one rewrite that saves work in every runtime and needs no other operators, so that exports get it too."""
    Tuner(g).rewrite([("Conv", merged_pointwise)], main_only=True)


def tune(g: Builder, block: int) -> None:
    drop_unused(g.main)
    tuner = Tuner(g)
    narrow_to_rows(tuner)
    tuner.rewrite(_RULES, main_only=True)
    tuner.rewrite([*_LAST_RULES, *(_X86_RULES if block else _UNBLOCKED_RULES)], main_only=True)
    if block:
        keep_blocked(g, block)
