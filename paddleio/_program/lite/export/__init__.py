"""Any program as a `.nb` file that Paddle-Lite runs."""

from __future__ import annotations

from ...._ir.graph import Graph
from .kernels import PROCESSORS
from .nb_file import write_nb
from .preparing import rewritten
from .quantising import INTEGERS, quantise_weights
from .releases import Releases
from .rules import arithmetic, control, convolutions, faults, layers, reductions, resizing, tensors  # noqa: F401

__all__ = ["Releases", "for_lite", "write_nb"]


def for_lite(
    graph: Graph, targets: str | None = None, quantize: str | None = None, lite_version: str | None = None
) -> Graph:
    """A copy in which each operator names its kernel, and has just the slots and attributes that the kernel reads."""
    for option, value, choices in (("targets", targets, PROCESSORS), ("quantize", quantize, INTEGERS)):
        if value is not None and value not in list(choices):
            raise ValueError(f"{option} must be one of {', '.join(choices)}; got {value!r}")
    graph = rewritten(graph, targets or "x86", Releases(lite_version), quantising=quantize is not None)
    quantise_weights(graph, INTEGERS[quantize] if quantize else None)
    return graph
