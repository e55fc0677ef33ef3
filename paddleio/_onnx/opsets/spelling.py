"""Attributes that became inputs, and other changes of spelling alone."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.rewriting import bodies
from ..._ir.primitives.shapes import REDUCTIONS
from ..._ir.primitives.value import FLOAT32, INT64, Body, Node

# An attribute, and the opset from which it is the second input instead.
_BECAME_INPUTS = {
    **dict.fromkeys(REDUCTIONS.split(), ("axes", 18)),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), ("axes", 13)),
    "Split": ("split", 13),
}
# An attribute, and its first opset. In earlier ones, `compose` leaves it only the value that they imply.
_ADDED = {
    "BatchNormalization": ("training_mode", 14),
    "GatherND": ("batch_dims", 12),
    "Reshape": ("allowzero", 14),
    "RoiAlign": ("coordinate_transformation_mode", 16),
    **dict.fromkeys(("ScatterElements", "ScatterND"), ("reduction", 16)),
}


def _place(g: Builder, node: Node, name: str, first_as_input: int) -> None:
    if g.opset >= first_as_input and name in node.attrs:
        node.inputs.append(g.const(node.attrs.pop(name), INT64))
    elif g.opset < first_as_input and len(node.inputs) > 1 and (operand := node.inputs.pop()):
        node.attrs[name] = g.known(operand, name)


def _copy_sequences(g: Builder, body: Body) -> None:
    """Identity used to take tensors only."""
    pending, body.nodes = body.nodes, []
    with g.adding_to(body):
        for node in pending:
            if node.type == "Identity" and (x := node.inputs[0]) and x.sequence:
                longer = g.SequenceInsert(x, g.full([dim or 0 for dim in x.shape or ()], 0, x.dtype))
                node.type, node.inputs = "SequenceErase", [longer]
            body.nodes.append(node)


def respell(g: Builder) -> None:
    for body in list(bodies(g.main)) if g.opset < 14 else ():
        _copy_sequences(g, body)
    for node in [node for body in bodies(g.main) for node in body.nodes]:
        inputs, attrs = node.inputs, node.attrs
        if node.type in _BECAME_INPUTS:
            _place(g, node, *_BECAME_INPUTS[node.type])
        elif node.type in _ADDED and g.opset < _ADDED[node.type][1]:
            attrs.pop(_ADDED[node.type][0], None)
        match node.type:
            case "Resize" if g.opset < 13:
                inputs[1:3] = [operand or g.const([], FLOAT32) for operand in inputs[1:3]]
            case "Split" if g.opset >= 18 and len(inputs) == 1:
                attrs["num_outputs"] = len(node.outputs)
            case "GridSample" if g.opset >= 20 and "mode" in attrs:
                attrs["mode"] = attrs["mode"].removeprefix("bi")
