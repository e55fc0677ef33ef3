"""Calling ONNX's values by the program's variables, so that a viewer, a profile and `diff --run` speak of those."""

from __future__ import annotations

from .._ir.lowering.builder import Builder
from .._ir.primitives.rewriting import bodies


def name_after_variables(g: Builder) -> None:
    """A value that is several variables takes the first name, and the steps within an operator keep theirs."""
    nodes = [node for body in bodies(g.main) for node in body.nodes]
    free = {value.name for node in g.main.nodes for value in node.outputs} - {value.name for value in g.main.outputs}
    names: dict[str, str] = {}
    for variable, value in g.results().items():
        name = value.name
        while g.successors.get(name, name) != name:
            name = g.successors[name]
        if name in free and variable.isprintable() and g.fresh_name(variable) == variable:
            names.setdefault(name, variable)
    operands = [value for node in nodes for value in (*node.inputs, *node.outputs) if value]
    for value in {*operands, *(value for body in bodies(g.main) for value in body.outputs)}:
        value.name = names.get(value.name, value.name)
