"""What the way a value is made says about it beyond its type. It saves work at run time, and is never needed."""

from __future__ import annotations

from ..primitives.shapes import BROADCASTING, UNARY
from ..primitives.value import Node, Value

_ELEMENTWISE = frozenset(f"{UNARY} {BROADCASTING} Cast Clip".split())
# The operators whose integer result is not negative: at all, if the first operand is not, or if none is.
_COUNTING = frozenset("Abs ArgMax ArgMin NonZero Shape Size".split())
_FOLLOWING_FIRST = frozenset(
    """Cast Compress CumSum Expand Flatten Gather GatherElements Identity ReduceMax ReduceMin ReduceProd ReduceSum
    Reshape Slice Squeeze Tile Transpose Unsqueeze""".split()
)
_FOLLOWING_ALL = frozenset("Add Concat Div Min Mul Where".split())


class Facts:
    def __init__(self) -> None:
        self.naturals: set[str] = set()
        self._frames: dict[str, str] = {}

    def is_natural(self, x: Value) -> bool:
        """Whether it is an integer or a truth value, and nowhere negative."""
        if x.dtype.kind != "i":
            return x.dtype.kind in "bu"
        return x.name in self.naturals or (x.const is not None and x.const.min(initial=0) >= 0)

    def frame(self, x: Value) -> str:
        """Values with the same frame have the same shape in every run."""
        return str(x.shape) if x.size is not None else self._frames.get(x.name, x.name)

    def are_alike(self, a: Value, b: Value) -> bool:
        return self.frame(a) == self.frame(b)

    def learn(self, node: Node) -> None:
        operands, y = [x for x in node.inputs if x], node.outputs[0]
        if node.type in _ELEMENTWISE:
            shaping = [x for x in operands if x.size != 1]
            if len(set(map(self.frame, shaping))) == 1 and shaping[0].shape == y.shape:
                self._frames[y.name] = self.frame(shaping[0])
        if y.dtype.kind == "i" and self._gives_naturals(node.type, operands):
            self.naturals.add(y.name)
        if node.type == "TopK":
            self.naturals.add(node.outputs[1].name)

    def _gives_naturals(self, op_type: str, operands: list[Value]) -> bool:
        if op_type in _FOLLOWING_FIRST:
            return self.is_natural(operands[0])
        if op_type in _FOLLOWING_ALL:
            return all(map(self.is_natural, operands))
        if op_type == "Range":  # whatever its end is
            return self.is_natural(operands[0]) and self.is_natural(operands[2])
        if op_type == "Max":
            return any(map(self.is_natural, operands))
        return op_type in _COUNTING or (op_type == "Mod" and self.is_natural(operands[1]))
