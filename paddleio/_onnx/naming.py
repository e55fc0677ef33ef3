"""Calling ONNX's values by the program's variables, so that a viewer, a profile and `diff --run` speak of those."""

from __future__ import annotations

from .._ir.lowering.assertions import FAILURE_MARK
from .._ir.lowering.builder import Builder
from .._ir.primitives.rewriting import bodies


def name_after_variables(g: Builder) -> None:
    """A value that is several variables takes the first name, and the steps within an operator keep theirs."""
    nodes = [node for body in bodies(g.main) for node in body.nodes]
    free = {value.name for node in g.main.nodes for value in node.outputs} - {value.name for value in g.main.outputs}
    free = {name for name in free if FAILURE_MARK not in name}  # a runtime's error is to show it
    # A profile needs the node that does the work. The one that restores the usual layout may be pruned.
    twins = {
        node.outputs[0].name: x.name for node in nodes if node.type.endswith(":ReorderOutput") and (x := node.inputs[0])
    }
    names: dict[str, str] = {}
    for variable, value in g.results().items():
        name = g.successor(value.name)
        name = twins.get(name, name)
        if name in free and variable.isprintable() and g.fresh_name(variable) == variable:
            names.setdefault(name, variable)
    operands = [value for node in nodes for value in (*node.inputs, *node.outputs) if value]
    for value in {*operands, *(value for body in bodies(g.main) for value in body.outputs)}:
        value.name = names.get(value.name, value.name)
    g.main.symbolic_shapes = {names.get(name, name): dims for name, dims in g.main.symbolic_shapes.items()}
