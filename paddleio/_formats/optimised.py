"""What `open(optimize=True)` gives: the rewritten program, with its folded weights as the tensors."""

from __future__ import annotations

from dataclasses import replace

from .._errors import UnsupportedError
from .._ir.names import copy_of
from .._ir.passes import as_stored, optimize
from .._program import Variable, read_graph
from .._tensor.index import Index
from .contents import Contents


def optimised_contents(contents: Contents) -> Contents:
    if contents.program is None:
        problem = "has only tensors, and no program to optimise; open it without optimize=True"
        raise UnsupportedError(problem, contents.name)
    graph = as_stored(optimize(read_graph(contents.program, contents.index)))
    index = Index(dict(sorted(graph.weights.items())))
    weights = tuple(Variable(name, entry.code, entry.shape) for name, entry in index.items())
    program = replace(contents.program.rewritten(lambda: copy_of(graph)), weights=weights)

    def structured_names() -> dict[str, str]:
        """A folded weight is no longer the one that was trained."""
        unchanged = {name for name, entry in index.items() if entry is contents.index.get(name)}
        return {name: trained for name, trained in contents.structured_names().items() if name in unchanged}

    kind = f"{contents.format}, optimised"
    return replace(contents, format=kind, index=index, program=program, structured_names=structured_names)
