"""Fusing activations into the operator before them, in Paddle-Lite's spelling. It is the last step on a program."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from ..editor import Editor
from ..graph import Graph, Op
from ..names import copy_of, only, set_attrs
from ..normal.lite_marks import CONV_ACTIVATIONS, CONVS, TRANSPOSED_CONVS
from ..rewriting import results_of, rewrite

Accepts: TypeAlias = Callable[[Op, Op], bool]  # whether an operator may take in the one that follows it
_ARITHMETIC = ("elementwise_add", "elementwise_sub", "elementwise_mul")


def fuse(graph: Graph, accepts: Accepts = lambda *_: True) -> Graph:
    """A copy of a normal graph, which is normal no more."""
    e = Editor(replace(copy_of(graph), is_normal=False, is_typed=False))
    rewrite(e, dict.fromkeys(CONV_ACTIVATIONS, lambda e, activation: _fused(e, activation, accepts)))
    return e.graph


def _feeding(e: Editor, op: Op, name: str) -> Op | None:
    """The operator of the same block whose first result this is, if nothing but `op` needs it."""
    maker = e.value(name).producer
    if not maker or maker.obstacle or maker in e.final or name not in e.block.vars or e.sole_use(name) is not op:
        return None
    return maker if results_of(maker)[:1] == [name] and sum(map(e.is_used, maker.writes())) == 1 else None


def _takes(op: Op, activation: str) -> bool:
    if op.type == "fc":
        return activation in ("relu", "relu6")
    return op.type in (*CONVS, *TRANSPOSED_CONVS) or (
        activation == "relu" and op.type in (*_ARITHMETIC, "instance_norm")
    )


def _fused(e: Editor, activation: Op, accepts: Accepts) -> str | None:
    op = _feeding(e, activation, only(activation.inputs, "X"))
    if not (op and _takes(op, activation.type) and accepts(op, activation)):
        return None
    fused = _with_residual(e, op, accepts) or e.again(op)
    e.remove(op)
    e.final.add(fused)
    settings = {there: activation.attrs[name] for name, there in CONV_ACTIVATIONS[activation.type].items()}
    if fused.type in _ARITHMETIC:
        set_attrs(fused, act_type=activation.type)
        result, fused.type = results_of(fused)[0], f"fusion_{fused.type}_activation"
        return result
    if "Filter" in fused.inputs:
        set_attrs(fused, with_act=True, act_type=activation.type, **settings)
    else:
        set_attrs(fused, activation_type=activation.type, **dict(zip(["alpha"], settings.values(), strict=False)))
    return results_of(fused)[0]


def _with_residual(e: Editor, add: Op, accepts: Accepts) -> Op | None:
    """A convolution that also does this sum of its result and another of the same rank."""
    if add.type != "elementwise_add":
        return None
    x, y = map(e.value, add.reads())
    if x.lod_level or y.lod_level or x.shape is None or len(x.shape) != len(y.shape or ()):
        return None
    for own, other in ((y, x), (x, y)):
        conv = _feeding(e, add, own.name)
        if conv and conv.type in CONVS and accepts(conv, add):
            fused = e.again(conv)
            fused.inputs["SecondInput"] = [other.name]
            other.uses[fused] += 1
            set_attrs(fused, fuse_elementwise_op_type="elementwise_add")
            e.remove(conv)
            return fused
    return None
