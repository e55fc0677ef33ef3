"""Any program as one that Paddle 2.6 runs with the same results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._errors import FETCH_AGAIN, FormatError
from .._program.attributes import uses_batch_statistics
from .._program.ir import Graph
from .._program.json_graph import from_protobuf
from . import retired
from .batch_statistics import without_batch_statistics
from .editor import Names
from .spelling import Speller, spelt_out
from .unfusing import unfuse


@contextlib.contextmanager
def _damage_reported(graph: Graph) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        problem = f"the program is damaged: an operator lacks what its type needs ({error}); {FETCH_AGAIN}"
        raise FormatError(problem, graph.name) from error


def suits_paddle_2(graph: Graph) -> bool:
    """Whether a protobuf program can go to it as it is."""
    speller = Speller(graph, graph.main, Names(graph), graph.variables())
    with _damage_reported(graph):
        misread = any(uses_batch_statistics(op) or retired.spelling_of(speller, op) for op in graph.main.walk())
        return not (misread or from_protobuf.needs_translation(graph))


def for_paddle_2(graph: Graph) -> Graph:
    graph = unfuse(graph)
    with _damage_reported(graph):
        graph = spelt_out(without_batch_statistics(graph), retired.spelling_of)
        from_protobuf.translate(graph)
    return graph
