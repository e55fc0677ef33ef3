"""Any program as one that Paddle 2.6 runs with the same results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..._errors import FETCH_AGAIN, FormatError
from ..._ir.attributes import uses_batch_statistics
from ..._ir.graph import Graph
from ..._ir.names import Names
from ..._ir.passes.batch_statistics import without_batch_statistics
from ..._ir.passes.ranks import CONVS, TRANSPOSED_CONVS
from ..._ir.passes.spelling import Speller, spelt_out
from ..._ir.passes.unfusing import unfuse
from ..pir.reading import from_protobuf
from ..pir.reading.builder import Untranslatable
from . import retired

# What the oldest programs leave to Paddle's defaults, and OpenVINO has none for.
_STATED: dict[str, dict[str, Any]] = {
    **{name: {"padding_algorithm": "EXPLICIT"} for name in (*CONVS, *TRANSPOSED_CONVS, "pool2d")},
    "dropout": {"dropout_implementation": "downgrade_in_infer"},
    "softmax": {"axis": -1},
}


@contextlib.contextmanager
def _damage_reported(graph: Graph) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, Untranslatable) as error:
        problem = f"the program is damaged: an operator lacks what its type needs ({error}); {FETCH_AGAIN}"
        raise FormatError(problem, graph.name) from error


def suits_paddle_2(graph: Graph) -> bool:
    """Whether a protobuf program can go to it as it is."""
    speller = Speller(graph, graph.main, Names(graph), graph.variables())
    with _damage_reported(graph):
        misread = any(uses_batch_statistics(op) or retired.spelling_of(speller, op) for op in graph.main.walk())
        return not (misread or from_protobuf.needs_translation(graph))


def without_novelties(graph: Graph) -> Graph:
    """A copy that depends neither on what only Paddle 3 does nor on statistics of the batch. Lite needs one too."""
    with _damage_reported(graph):
        graph = without_batch_statistics(graph)
        from_protobuf.translate(graph)
    return graph


def for_paddle_2(graph: Graph) -> Graph:
    graph = without_novelties(unfuse(graph))
    with _damage_reported(graph):
        graph = spelt_out(graph, retired.spelling_of)
    for op in graph.main.walk():
        op.attrs |= _STATED.get(op.type, {}) | op.attrs
        if op.type in _STATED and op.attrs.get("data_format") == "AnyLayout":
            op.attrs["data_format"] = "NCHW"
    return graph
