"""Keeping images in the layout of ONNX Runtime's x86 convolutions.

The runtime does this by itself, but leaves the layout for gates, for sizes that are not fixed, and for numbers of
channels that fill no whole block.
"""

from __future__ import annotations

from ...._ir.lowering.builder import Builder
from ...._ir.primitives.pruning import drop_unused
from ...._ir.primitives.rewriting import Rules
from . import elementwise, resizing, windows, winograd
from .layout import Blocker

_RULES: Rules = (
    ("Conv", windows.conv),
    ("BatchNormalization", windows.batch_norm),
    ("MaxPool AveragePool GlobalMaxPool GlobalAveragePool", windows.pool),
    ("Resize", resizing.upsample),
    ("Resize", resizing.linear_to_size),
    (elementwise.ACTIVATIONS, elementwise.activation),
    ("Mul", elementwise.hard_swish),
    ("Mul", elementwise.gate),
    ("Add", elementwise.residual),
    ("Add Sub Mul Div", elementwise.with_constant),
    ("Add Sub Mul", elementwise.of_two_images),
    ("Concat", elementwise.concat),
    ("Shape", elementwise.shape),
)


def keep_blocked(g: Builder, block: int) -> None:
    drop_unused(g.main)  # the rules count uses
    Blocker(g, block).rewrite([("Conv", winograd.InBands(g, block)), *_RULES], main_only=True)
