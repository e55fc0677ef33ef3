"""Fusing activations into the operator before them, in Paddle-Lite's spelling."""

from __future__ import annotations

from typing import Any

from ..graph import Graph, Op
from ..names import only, set_attrs
from .layers import Layer, layers
from .old_editor import Editor, understood
from .spelling import Speller, spelt_out

# For each activation, its attributes: the name that each has on a convolution, and its default.
CONV_ACTIVATIONS: dict[str, dict[str, tuple[str, float]]] = {
    **{kind: {} for kind in ("relu", "sigmoid", "tanh", "abs")},
    "relu6": {"threshold": ("fuse_brelu_threshold", 6.0)},
    "leaky_relu": {"alpha": ("leaky_relu_alpha", 0.02)},
    "hard_sigmoid": {"slope": ("slope", 0.2), "offset": ("offset", 0.5)},
    "swish": {"beta": ("swish_scale", 1.0)},
    "hard_swish": {
        "threshold": ("hard_swish_threshold", 6.0),
        "scale": ("hard_swish_scale", 6.0),
        "offset": ("hard_swish_offset", 3.0),
    },
}


def _activation_of(editor: Editor, name: str, kinds: Any) -> Op | None:
    op = editor.sole_reader(name)
    if op and op.type in kinds and editor.result(op) and understood(op, " ".join(["X", *CONV_ACTIVATIONS[op.type]])):
        return op
    return None


def _fuse_residual(editor: Editor, layer: Layer, done: set[str]) -> None:
    """Take in an add that a relu follows, if the other addend is in `done`, and so computed before the layer."""
    add = editor.sole_reader(layer.result)
    if not add or add.type != "elementwise_add" or layer.inputs_first or not understood(add, "X Y axis"):
        return
    x, y = only(add.inputs, "X"), only(add.inputs, "Y")
    other = y if x == layer.result else x
    fits = other in done and editor.steady(other) and editor.ranks.get(other) == layer.rank
    if fits and _activation_of(editor, editor.result(add), ("relu",)):
        editor.absorb(layer.op, layer.result, add, editor.result(add))
        editor.set_input(layer.op, "SecondInput", other)
        set_attrs(layer.op, fuse_elementwise_op_type="elementwise_add")


def fuse_into_layers(editor: Editor) -> bool:
    changed, done = False, set[str]()
    found = {layer.op: layer for layer in layers(editor)}
    has_lod = any(var.lod_level for var in editor.graph.main.vars.values())  # an add takes that of its first operand
    for op in editor.ops():
        if layer := found.get(op):
            if layer.is_conv and not has_lod:
                _fuse_residual(editor, layer, done)
            kinds = CONV_ACTIVATIONS if layer.is_conv else ("relu", "relu6")
            activation = _activation_of(editor, layer.result, kinds)
            if activation and (layer.is_conv or layer.update()):
                settings = CONV_ACTIVATIONS[activation.type].items()
                attrs = {fused: activation.attrs.get(name, default) for name, (fused, default) in settings}
                if layer.is_conv:
                    set_attrs(op, with_act=True, act_type=activation.type, **attrs)
                else:
                    cap = {"alpha": attrs["fuse_brelu_threshold"]} if attrs else {}
                    set_attrs(op, activation_type=activation.type, **cap)
                editor.absorb(op, layer.result, activation, editor.result(activation))
                changed = True
        done.update(op.writes())
    return changed


def with_bare_biases(graph: Graph) -> Graph:
    """Lite's adds, apart from their relus again, so that those of a constant can be folded."""

    def apart(s: Speller, op: Op) -> None:
        x, y, out = only(op.inputs, "X"), only(op.inputs, "Y"), only(op.outputs, "Out")
        total = s.add("elementwise_add", x, y, out=s.another(out, f"{out}.before_relu"), axis=op.attrs.get("axis", -1))
        s.add("relu", total, out=out)

    if not any(map(_adds_then_rectifies, graph.main.ops)):
        return graph
    return spelt_out(graph, lambda _, op: apart if _adds_then_rectifies(op) else None)


def _adds_then_rectifies(op: Op) -> bool:
    is_fused = op.type == "fusion_elementwise_add_activation" and op.attrs.get("act_type") == "relu"
    return is_fused and understood(op, "X Y axis act_type")


def fuse_relu(editor: Editor) -> bool:
    """Into elementwise arithmetic and instance norm."""
    changed = False
    for op in editor.ops("elementwise_add", "elementwise_sub", "elementwise_mul", "instance_norm"):
        is_norm = op.type == "instance_norm"
        name = only(op.outputs, "Y" if is_norm else "Out")
        relu = _activation_of(editor, name, ("relu",))
        if relu and understood(op, "X Scale Bias epsilon" if is_norm else "X Y axis"):
            if is_norm:
                set_attrs(op, activation_type="relu")
            else:
                op.type = f"fusion_{op.type}_activation"
                op.attrs.pop("__@kernel_type_attr@__", None)
                set_attrs(op, act_type="relu", axis=op.attrs.get("axis", -1))
            editor.absorb(op, name, relu, editor.result(relu))
            changed = True
    return changed
