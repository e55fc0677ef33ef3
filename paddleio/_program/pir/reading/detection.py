"""Detection and quantisation."""

from __future__ import annotations

from dataclasses import replace

from ..forms import FORMS
from .document import Node
from .rules import by_form, require, translates
from .translator import Translator


@translates("deformable_conv", "deformable_conv deformable_conv_v1")
def _deformable_conv(b: Translator, node: Node) -> None:
    by_form(b, node, None if node.inputs[3] else replace(FORMS[node.name], op="deformable_conv_v1"))


@translates("distribute_fpn_proposals")
def _distribute_fpn_proposals(b: Translator, node: Node) -> None:
    uncounted = replace(FORMS[node.name], gives=["MultiFpnRois", None, "RestoreIndex"])
    by_form(b, node, None if node.inputs[1] else uncounted)


@translates("quantize_linear dequantize_linear")
def _linear_quantisation(b: Translator, node: Node) -> None:
    """Paddle 3 takes the range from `qmax`, and Paddle 2 from the number of bits."""
    if "qmax" in node.attrs:
        node.attrs["bit_length"] = node.attrs["qmax"].bit_length() + 1
        half = 1 << (node.attrs["bit_length"] - 1)
        require(node, "qmax", half - 1)
        require(node, "qmin", -half)
    by_form(b, node)
