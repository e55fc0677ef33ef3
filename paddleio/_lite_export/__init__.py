"""Any program as a `.nb` file that Paddle-Lite 2.12 runs: `write_nb(file, for_lite(graph))`."""

from __future__ import annotations

from .._program import ProgramFile
from .._program.ir import Graph
from .._program.lite_platform import lite_platform
from .._staging import Stage
from . import (  # noqa: F401  (they fill RULES)
    arithmetic,
    control,
    detection,
    einsum,
    indexing,
    layers,
    logic,
    pixels,
    recurrent,
    reductions,
    resizing,
    sampling,
    scattering,
    simulated,
    tensors,
)
from .kernels import KERNELS
from .nb_file import write_nb
from .preparing import rewritten
from .quantising import INTEGERS, quantise_weights

__all__ = ["export", "for_lite", "write_nb"]


def export(
    stage: Stage,
    path: str,
    graph: Graph,
    source: ProgramFile,
    targets: str | None,
    quantize: str | None,
    lite_version: str | None,
) -> None:
    if lite_version not in (None, "2.12"):
        raise ValueError(f"lite_version must be 2.12; got {lite_version!r}")
    if targets is None and (platform := lite_platform(source)):
        targets = platform.processor
    graph = for_lite(graph, targets, quantize)
    with stage.create(path) as file:
        write_nb(file, graph)


def for_lite(graph: Graph, targets: str | None = None, quantize: str | None = None) -> Graph:
    """A copy in which each operator names its kernel, and has just the slots and attributes that the kernel reads."""
    for option, value, choices in (("targets", targets, KERNELS), ("quantize", quantize, INTEGERS)):
        if value is not None and value not in list(choices):
            raise ValueError(f"{option} must be one of {', '.join(choices)}; got {value!r}")
    graph = rewritten(graph, targets or "x86", quantising=quantize is not None)
    if quantize:
        quantise_weights(graph, INTEGERS[quantize])
    return graph
