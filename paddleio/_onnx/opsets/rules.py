"""What stands in for the nodes that old opsets lack, or lack for some types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._ir.primitives.shorthands import TensorOps
from ..._ir.primitives.value import FLOAT64, INT64, Node, Value
from ..._ir.simpler import activations, arithmetic, einsum, indexing, layers, sampling, shaping  # noqa: F401
from ..._ir.simpler.rules import RULES as SIMPLER
from ..._ir.simpler.rules import Rule
from ..._ir.tables import by_type


def _simpler(g: TensorOps, *inputs: Value | None, node: Node) -> Any:
    return SIMPLER[node.type](g, *inputs, node=node)


def _simpler_if(is_lacking: Callable[..., object]) -> Rule:
    """The condition takes the node's inputs and attributes."""
    return lambda g, *inputs, node: _simpler(g, *inputs, node=node) if is_lacking(*inputs, **node.attrs) else None


# For each operator, the first opset that needs no rule, and the rule. That returns None if the node can stay.
RULES: dict[str, tuple[int, Rule]] = by_type(
    {
        "Celu Einsum": (12, _simpler),
        "Max Min": (12, _simpler_if(lambda x, *_: x.dtype.kind != "f")),
        "Clip": (12, _simpler_if(lambda x, *_: x.dtype.kind != "f" or x.dtype == FLOAT64)),  # ONNX Runtime lacks that
        "GatherND": (12, _simpler_if(lambda x, indices, batch_dims=0: batch_dims)),
        "Split": (13, _simpler_if(lambda x, sizes=None, axis=0: sizes and not sizes.entry)),
        "HardSwish Trilu": (14, _simpler),
        "Shape": (15, _simpler),
        "GridSample": (16, _simpler),
        "ScatterElements": (16, indexing.scatter_combining),
        "LayerNormalization": (17, _simpler),
        "Mish": (18, _simpler),
        "Gelu": (20, _simpler),
    }
)


def before(opset: int, op_types: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), (opset, rule)))
        return rule

    return register


@before(13, "Softmax LogSoftmax Hardmax")
def on_last_axis(g: TensorOps, x: Value, *, node: Node) -> Value | None:
    """They used to work on the axis and all later ones together, and the default was 1."""
    axis = node.attrs.setdefault("axis", -1)
    if axis == -1 or x.axis(axis) == x.rank - 1:
        return None
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    return g.transpose(g.node(node.type, g.transpose(x, order), axis=x.rank - 1)[0], order)


@before(12, "GreaterOrEqual LessOrEqual")
def or_equal(g: TensorOps, a: Value, b: Value, *, node: Node) -> Value:
    """NaN is neither. OpenVINO's Less knows that, and its Greater does not."""
    a, b = (a, b) if node.type == "GreaterOrEqual" else (b, a)
    return g.Or(g.Less(b, a), g.Equal(a, b)) if a.dtype.kind == "f" else g.Not(g.Less(a, b))


@before(12, "Pow")
def power(g: TensorOps, x: Value, exponent: Value, *, node: Node) -> Value | None:
    """Paddle and ONNX Runtime also raise integers in float64."""
    if x.dtype.kind != "f":
        return g.cast(g.Pow(g.cast(x, FLOAT64), g.cast(exponent, FLOAT64)), x.dtype)
    return None if exponent.dtype == x.dtype else g.Pow(x, g.cast(exponent, x.dtype))


@before(14, "CumSum")
def running_sum(g: TensorOps, x: Value, axis: Value, *, node: Node) -> Value | None:
    return g.cast(g.CumSum(g.cast(x, "float32"), axis, **node.attrs), x.dtype) if x.dtype == "float16" else None


@before(14, "Reshape")
def reshape_allowing_zero(g: TensorOps, x: Value, shape: Value, *, node: Node) -> Value | None:
    """A 0 used always to copy the operand's size, so an empty operand first gets its zeros in those places."""
    if not node.attrs.get("allowzero"):
        return None
    if shape.entry and 0 in g.known(shape, "shape"):  # ONNX Runtime would drop the Expand below
        return g.full(shape, 0, x.dtype)
    if not x.size and not (shape.items is not None and all(shape.items)):
        column = g.Reshape(x, g.Where(g.Equal(g.arange(g.dim(shape, 0)), 0), -1, 1))
        x = g.Expand(column, g.cast(g.Greater(g.Abs(shape), 0), INT64))
    return g.Reshape(x, shape)
