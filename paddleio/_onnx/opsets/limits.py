"""What old opsets cannot express."""

from __future__ import annotations

from collections.abc import Iterator

from ..._errors import UnsupportedError
from ..._ir.lowering.builder import Builder
from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import bodies
from ..._ir.primitives.value import Node

_ELEMENT_TYPES = {"bfloat16": 13, "float8_e4m3fn": 19, "float8_e5m2": 19}


def _needs(node: Node) -> Iterator[tuple[str, int]]:
    """What no rule can compose, and the first opset that has it."""
    for value in (*node.inputs, *node.outputs):
        if value and (name := value.dtype.type.__name__) in _ELEMENT_TYPES:
            yield f"{name} values", _ELEMENT_TYPES[name]
    match node.type:
        case "If" | "Loop" if any(value.sequence for value in node.outputs):
            yield "a tensor array that changes in a loop or a branch", 13
        case "Squeeze" | "Unsqueeze" | "ReduceSum" if any(axes and not axes.entry for axes in node.inputs[1:]):
            yield "axes computed at run time", 13
        case "RoiAlign" if node.attrs["coordinate_transformation_mode"] == "half_pixel":
            yield "aligned=True", 16  # shifted boxes would not do: the old operator widens those under a pixel across
        case "ScatterND" if node.attrs.get("reduction", "none") != "none":
            yield "updates that are combined", 16


def check_expressible(g: Builder) -> None:
    """Names in one error all that the opset lacks. Unused nodes are dropped, since they must not count."""
    drop_unused(g.main)
    origins: dict[tuple[int, str], set[str]] = {}
    for body in bodies(g.main):
        for node in body.nodes:
            for what, since in _needs(node):
                if g.opset < since:
                    origins.setdefault((since, what), set()).add(node.origin)
    if origins:
        listed = "; ".join(
            f"{', '.join(sorted(names - {''})) or 'an output'} with {what} (first in opset {since})"
            for (since, what), names in sorted(origins.items())
        )
        problem = f"opset {g.opset} cannot express {listed}; give opset={max(origins)[0]} or later"
        raise UnsupportedError(problem, g.graph.name)
