"""A rewriter that knows which values come from sizes, since runtimes compute those by code of their own."""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.rewriting import Rewriter, bodies
from ..._ir.primitives.value import Node, Value

_SELECTING = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_BOUNDED = ("Slice", "TopK")  # by their further operands


class SizeTracker(Rewriter):
    g: Builder

    def __init__(self, g: Builder) -> None:
        super().__init__(g)
        # Whether the data decides how many rows something has, so that it may have none.
        self.has_empty_batches = any(node.type in _SELECTING for body in bodies(g.main) for node in body.nodes)
        self._from_sizes: set[str] = set()

    def follows_from_sizes(self, value: Value) -> bool:
        """Whether it is computed from the sizes of tensors, and not from their elements."""
        return value.name in self._from_sizes

    def computes_on_sizes(self, node: Node) -> bool:
        operands = [x for x in node.inputs if x and not x.entry]
        return bool(operands) and all(map(self.follows_from_sizes, operands))

    def record(self, node: Node) -> None:
        super().record(node)
        if node.type in ("Shape", "Size") or self.computes_on_sizes(node):
            self._from_sizes.update(value.name for value in node.outputs)
        elif node.type in _BOUNDED and node.outputs[0].size is None:
            self.has_empty_batches |= any(x and not x.entry and not self.follows_from_sizes(x) for x in node.inputs[1:])
