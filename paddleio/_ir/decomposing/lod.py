"""Primitives know LoD as vectors of offsets, and Paddle keeps it with a tensor."""

from __future__ import annotations

from collections.abc import Iterable

from ..._dtypes import VarType
from ..._errors import UnsupportedError
from ..lowering.ragged import offsets_of
from ..primitives.pruning import drop_unused
from ..primitives.value import INT32, INT64, Body, Node, Value
from .raiser import Raiser, raises

_KEEPING = frozenset("Abs Add Cast Clip Div Exp Log Mul Neg Relu Sigmoid Sqrt Sub Tanh".split())


@raises("Offsets")
def offsets(r: Raiser, x: Value, *, node: Node) -> Value:
    """Only `sequence_pad` tells the lengths of the sequences."""
    g, dtype = r.g, r.type_for("sequence_pad", x.dtype)
    if node.attrs["levels"] > 1:
        raise UnsupportedError("several levels of LoD")
    padded, lengths = Value(g.fresh_name("padded"), dtype, None), Value(g.fresh_name("lengths"), INT64, (None,))
    rows = g.unsqueeze(x, 1) if x.rank == 1 else x
    r.append("sequence_pad", [padded, lengths], X=g.cast(rows, dtype), PadValue=g.const([0], dtype))
    return offsets_of(g, lengths)


def _hands_on_lod(body: Body, x: Value, y: Value) -> bool:
    """Whether `y` comes from `x` through the first operands of arithmetic, and so has whatever LoD that has."""
    name = y.name
    for node in reversed(body.nodes):
        if node.outputs[0].name == name and node.type in _KEEPING and node.inputs[0]:
            name = node.inputs[0].name
    return name == x.name


def with_its_lod(r: Raiser, y: Value, operands: Iterable[Value]) -> Value:
    """A target that has no `lod_reset` has nothing else that reads LoD."""
    if not y.lod or y.sequence or not r.has("lod_reset", VarType.FP32):
        return y
    names = [level.name for level in y.lod]
    source = next((x for x in operands if [level.name for level in x.lod] == names), None)
    if source and _hands_on_lod(r.g.main, source, y):
        return y
    if source is None and len(y.lod) > 1:
        raise UnsupportedError("several levels of LoD")
    dtype = r.type_for("lod_reset", y.dtype)
    result = Value(r.g.fresh_name("with_lod"), dtype, y.shape)
    r.append("lod_reset", [result], X=r.g.cast(y, dtype), Y=source or r.g.cast(y.lod[0], INT32))
    return r.g.cast(result, y.dtype)


def check_no_lod_is_left_over(body: Body, results: Iterable[Value]) -> None:
    """Basic operators hand LoD on, and none takes it away."""
    drop_unused(body)
    if any(node.type == "Offsets" for node in body.nodes) and not all(y.lod for y in results):
        raise UnsupportedError("a result that leaves the LoD of its operand behind")
