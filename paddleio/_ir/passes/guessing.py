"""What a program's first layer tells of an input whose declaration leaves it open, as in Lite's oldest files."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from ..._dtypes import Shape
from ..._errors import UnsupportedError
from ..graph import Graph, Op

LOOKUPS = ("lookup_table", "lookup_table_v2")
_CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
_SAME_SHAPE = ("assign", "calib", "cast", "io_copy", "layout", "scale", "quantize_linear", "dequantize_linear")


class Guess(NamedTuple):
    shape: tuple[int | None, ...]
    is_sure: bool  # that any input could be given with this rank; otherwise the shape is only one that works
    is_index: bool = False


def readers(graph: Graph, name: str, through: Container[str]) -> Iterator[Op]:
    """The operators that read `name`, or what the operators in `through` make of it."""
    aliases = {name}
    for op in graph.main.walk():
        if not aliases.isdisjoint(op.reads()):
            if op.type in through:
                aliases.update(op.writes())
            else:
                yield op


def weight_shape(graph: Graph, op: Op, *slots: str) -> Shape:
    names = (name for slot in slots for name in op.inputs.get(slot, ()))
    return next((graph.weights[name].shape for name in names if name in graph.weights), ())


def guess_input(graph: Graph, name: str) -> Guess | None:
    guesses = [guess for op in readers(graph, name, _SAME_SHAPE) if (guess := _from_reader(graph, op))]
    return max(guesses, key=lambda guess: guess.is_sure, default=None)


def input_shape(graph: Graph, name: str) -> Shape:
    """As declared, or else with the rank that it is sure to have."""
    if (var := graph.main.vars.get(name)) and var.shape is not None:
        return var.shape
    if (guess := guess_input(graph, name)) and guess.is_sure:
        return (-1,) * len(guess.shape)
    raise UnsupportedError(f"the program does not record the shape of input {name}; give input_shapes", graph.name)


def _from_reader(graph: Graph, op: Op) -> Guess | None:
    weight = weight_shape(graph, op, "Filter", "W", "Y")
    if op.type in _CONVOLUTIONS and len(weight) == 4:
        channels, is_last = weight[1] * op.attrs.get("groups", 1), op.attrs.get("data_format") == "NHWC"
        return Guess((None, None, None, channels) if is_last else (None, channels, None, None), True)
    if op.type in (*_CONVOLUTIONS, "conv2d_transpose", "pool2d"):
        return Guess((None,) * 4, True)
    was_matmul = op.attrs.get("op_type") in ("matmul", "matmul_v2")  # as Lite marks an `fc`
    if op.type in ("mul", "fc") and not was_matmul:  # they flatten the other axes anyway
        leading: int = op.attrs.get("in_num_col_dims", op.attrs.get("x_num_col_dims", 1))
        return Guess((*[None] * leading, weight[0] if len(weight) == 2 else None), True)
    if op.type in ("fc", "matmul", "matmul_v2") and len(weight) == 2:
        return Guess((None, weight[0]), False)
    return Guess((None, 1), False, is_index=True) if op.type in LOOKUPS else None
