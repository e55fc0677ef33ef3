"""Arithmetic on two tensors, and on a tensor and numbers."""

from __future__ import annotations

from ..builder import Builder
from ..registry import lowers
from ..value import Value
from .activations import fused

ARITHMETIC = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "max": "Max", "min": "Min", "pow": "Pow"}


def aligned(g: Builder, x: Value, y: Value, axis: int) -> tuple[Value, Value]:
    """The operands, ready for NumPy's broadcasting. In Paddle the shorter one starts at `axis` of the longer."""
    if axis == -1 or x.rank == y.rank:
        return x, y
    short, long = sorted((x, y), key=lambda value: value.rank)
    missing = long.rank - short.rank - (axis if axis >= 0 else long.rank - short.rank + axis + 1)
    if missing < 0:  # trailing sizes of 1 may hang over the end
        short = g.squeeze(short, *range(short.rank + missing, short.rank))
    elif short.size != 1:
        short = g.unsqueeze(short, *range(short.rank, short.rank + missing))
    return (short, y) if long is y else (x, short)


@lowers(*(f"elementwise_{name}" for name in ARITHMETIC), only={"fuse_scale": (False,)})
def arithmetic(g: Builder, x: Value, y: Value, *, axis: int = -1) -> Value:
    return g.node(ARITHMETIC[g.op.type.removeprefix("elementwise_")], *aligned(g, x, y, axis))[0]


@lowers(*(f"fusion_elementwise_{name}_activation" for name in ARITHMETIC))
def arithmetic_then_activation(g: Builder, x: Value, y: Value, *, axis: int = -1, act_type: str) -> Value:
    return fused(g, g.node(ARITHMETIC[g.op.type.split("_")[2]], *aligned(g, x, y, axis))[0], act_type)


def affine(g: Builder, x: Value, factor: Value | float, shift: float = 0.0) -> Value:
    if isinstance(factor, Value) or factor != 1:
        x = g.Mul(x, g.scalar(factor, x.dtype))
    return g.Add(x, shift) if shift else x


@lowers("scale")
def scale(
    g: Builder,
    x: Value,
    scale_tensor: Value | None = None,
    *,
    scale: Value | float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    activation_type: str = "",
    alpha: float = 6.0,
    fuse_scaleact: bool = False,
    scale1: float = 1.0,
    bias1: float = 0.0,
) -> Value:
    factor = scale_tensor or scale
    y = affine(g, x, factor, bias) if bias_after_scale else affine(g, affine(g, x, 1, bias), factor)
    y = fused(g, y, activation_type, alpha)
    return affine(g, y, scale1, bias1) if fuse_scaleact else y


@lowers("dropout", ignores="fix_seed seed Seed")
def dropout(
    g: Builder, x: Value, *, dropout_prob: float = 0.5, dropout_implementation: str = "downgrade_in_infer"
) -> Value:
    return x if dropout_implementation == "upscale_in_train" else affine(g, x, 1 - dropout_prob)
