"""The multiply-adds of convolutions, matrix products and recurrent layers. As is usual, biases and the rest count 0."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np

from .._dtypes import Shape
from .._ir.graph import Op, Var
from .._ir.normal.lite_marks import CONVS, TRANSPOSED_CONVS


class _Slots:
    """The shapes in an operator's slots. One that only a run can tell is a ValueError."""

    def __init__(self, op: Op, variables: Mapping[str, Var]) -> None:
        self.attrs, self._names, self._variables = op.attrs, op.outputs | op.inputs, variables

    def all(self, *slots: str) -> list[Shape]:
        shapes = [self._variables[name].shape for slot in slots for name in self._names.get(slot, ())]
        known = [shape for shape in shapes if shape is not None and -1 not in shape]
        if len(known) < len(shapes):
            raise ValueError("a size is unknown")
        return known

    def __getitem__(self, slot: str) -> Shape:
        return self.all(slot)[0]

    def size(self, slot: str, first_axis: int = 0) -> int:
        return math.prod(self[slot][first_axis:])


def _product(s: _Slots) -> int:
    is_transposed = (s.attrs.get("trans_x") or s.attrs.get("transpose_X")) and len(s["X"]) > 1
    return s.size("Out") * s["X"][-2 if is_transposed else -1]


def _einsum(s: _Slots) -> int:
    sizes: dict[str, int] = {}
    batches = []
    for term, shape in zip(
        s.attrs["equation"].replace(" ", "").split("->")[0].split(","), s.all("Operands"), strict=True
    ):
        front, _, back = term.partition("...")
        end = len(shape) - len(back)
        batches.append(shape[len(front) : end])
        for letter, size in zip(front + back, shape[: len(front)] + shape[end:], strict=True):
            sizes[letter] = max(size, sizes.get(letter, 0))
    return math.prod([*sizes.values(), *np.broadcast_shapes(*batches)]) if len(batches) > 1 else 0


def _matrices(shapes: list[Shape]) -> int:
    return sum(math.prod(shape) for shape in shapes if len(shape) == 2)


_RULES: dict[str, Callable[[_Slots], int]] = {
    **dict.fromkeys(
        (*CONVS, "deformable_conv", "deformable_conv_v1"), lambda s: s.size("Output") * s.size("Filter", 1)
    ),
    **dict.fromkeys(TRANSPOSED_CONVS, lambda s: s.size("Input") * s.size("Filter", 1)),
    **dict.fromkeys(("matmul", "matmul_v2", "bmm", "mv", "dot", "addmm"), _product),
    **dict.fromkeys(
        ("gru", "gru_unit", "lstm", "lstmp"), lambda s: s["Input"][0] * _matrices(s.all("Weight", "ProjWeight"))
    ),
    "rnn": lambda s: math.prod(s["Input"][:2]) * _matrices(s.all("WeightList")),
    "mul": lambda s: s.size("Out") * s.size("X", s.attrs["x_num_col_dims"]),
    "fc": lambda s: s.size("Out") * s.size("Input", s.attrs["in_num_col_dims"]),
    "multi_dot": lambda s: s.size("X") // s["X"][-1] * sum(map(math.prod, s.all("X")[1:])),
    "bilinear_tensor_product": lambda s: s["X"][0] * s.size("Weight"),
    "sequence_conv": lambda s: s["X"][0] * s.size("Filter"),
    "einsum": _einsum,
}


def multiply_adds(op: Op, variables: Mapping[str, Var]) -> int | None:
    """Of an operator in the normal form. None if they depend on the data, or the operator is not understood."""
    if op.type not in _RULES:
        return 0
    try:
        return None if op.obstacle or op.fault else _RULES[op.type](_Slots(op, variables))
    except (ValueError, LookupError, ZeroDivisionError):
        return None
