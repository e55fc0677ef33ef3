"""Replacing one operator by several plain ones, for a runtime that would misread it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from ..._dtypes import VarType
from ..graph import Block, Graph, Op, Var
from ..names import Names, copy_of


class Speller:
    """Collects the operators that take the place of one."""

    def __init__(self, graph: Graph, block: Block, names: Names, declared: dict[str, Var]) -> None:
        self.graph = graph
        self.ops: list[Op] = []
        self._block, self._names, self._declared = block, names, declared

    def var(self, name: str) -> Var:
        return self._block.vars.get(name) or self._declared.get(name) or Var(name)

    def rank(self, name: str) -> int:
        return len(self.var(name).shape or ())

    @functools.cached_property
    def has_lod(self) -> bool:
        return any(var.lod_level for var in self._declared.values())

    def another(self, name: str, stem: str) -> str:
        """A new variable that is declared as `name` is."""
        return self._names.fresh(self._block, stem, self.var(name))

    def fresh(self, stem: str, data_type: VarType | None, rank: int) -> str:
        return self._names.fresh(self._block, stem, Var(stem, data_type, (-1,) * rank))

    def shape_record(self, x: str) -> str:
        """The XShape output, which only training reads but every runtime demands."""
        return self.fresh("xshape", self.var(x).data_type, self.rank(x) + 1)

    def add(self, op_type: str, x: str, y: str = "", /, *, out: str = "", **attrs: Any) -> str:
        """An operator on X and perhaps Y. A new result is declared with the type and the rank of `x`."""
        source = self.var(x)
        out = out or self.fresh(op_type, source.data_type, self.rank(x))
        op = Op(op_type, {"X": [x], "Y": [y]} if y else {"X": [x]}, {"Out": [out]}, attrs)
        if op_type in ("reshape2", "squeeze2", "unsqueeze2"):
            op.outputs["XShape"] = [self.shape_record(x)]
        if op_type.startswith("elementwise_"):
            attrs.setdefault("axis", -1)
        self.ops.append(op)
        return out

    def scale(self, x: str, factor: float, shift: float = 0.0, out: str = "") -> str:
        return self.add("scale", x, out=out, scale=float(factor), bias=float(shift), bias_after_scale=True)

    def reshape(self, x: str, shape: list[int]) -> str:
        return self.add("reshape2", x, out=self.fresh("reshape2", self.var(x).data_type, len(shape)), shape=shape)

    def reshape_like(self, x: str, other: str, out: str) -> None:
        sizes = self.shape(other)
        self.add("reshape2", x, out=out, shape=[-1])
        self.ops[-1].inputs["Shape"] = [sizes]

    def shape(self, x: str) -> str:
        sizes = self.fresh("shape", VarType.INT32, 1)
        self.ops.append(Op("shape", {"Input": [x]}, {"Out": [sizes]}))
        return sizes


Spelling: TypeAlias = Callable[[Speller, Op], None]


def spelt_out(graph: Graph, choose: Callable[[Speller, Op], Spelling | None]) -> Graph:
    """A copy in which each operator that `choose` has a spelling for is replaced by what that adds."""
    graph = copy_of(graph)
    names, declared = Names(graph), graph.variables()
    for block in graph.blocks():
        speller = Speller(graph, block, names, declared)
        for op in block.ops:
            if spelling := choose(speller, op):
                spelling(speller, op)
            else:
                speller.ops.append(op)
        block.ops = speller.ops
    return graph
