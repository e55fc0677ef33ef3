"""Convolutions and fully connected layers, seen alike: a weight, a bias, and channels in and out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._dtypes import Array, VarType
from ..attributes import keeps_leading_axes
from ..graph import Op
from ..names import only
from .old_editor import Editor, understood
from .ranks import CONVS, TRANSPOSED_CONVS

_CONV = """Input Filter Bias strides paddings dilations groups padding_algorithm data_format output_padding output_size
fuse_relu_before_depthwise_conv"""
_PRODUCTS = {
    "mul": "X Y x_num_col_dims y_num_col_dims",
    "matmul": "X Y transpose_X transpose_Y alpha head_number",
    "matmul_v2": "X Y trans_x trans_y",
}
_FC = "Input W Bias in_num_col_dims activation_type x_num_col_dims y_num_col_dims op_type"
_LINEAR_IF_FALSE = ("fuse_relu", "fuse_relu_before_depthwise_conv", "activation_type", "transpose_X", "trans_x")
_FLOATS = (VarType.FP32, VarType.FP64)  # folding into narrower weights would round them again


@dataclass
class Layer:
    """An operator that is linear in its input, with a constant weight."""

    editor: Editor
    op: Op
    slots: tuple[str, str, str]  # of the input, the weight and the result
    rank: int  # of the result
    axis: int  # of the result's channels
    groups: int = 1
    inputs_first: bool = True  # whether the weight's first axis runs over input channels
    alpha: float = 1.0

    @property
    def source(self) -> str:
        return only(self.op.inputs, self.slots[0])

    @property
    def weight_name(self) -> str:
        return only(self.op.inputs, self.slots[1])

    @property
    def result(self) -> str:
        return only(self.op.outputs, self.slots[2])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.editor.graph.weights[self.weight_name].code.dtype

    @property
    def channels(self) -> tuple[int, int]:
        """In and out."""
        first, second = self.editor.graph.weights[self.weight_name].shape[:2]
        return (first, second * self.groups) if self.inputs_first else (second * self.groups, first)

    @property
    def is_conv(self) -> bool:
        return self.slots[1] == "Filter"

    @property
    def sees_only_input(self) -> bool:
        """Whether each result uses the whole weight on the input, so that a shift of the input is a bias."""
        algorithm = self.op.attrs.get("padding_algorithm")
        unpadded = algorithm == "VALID" or (algorithm != "SAME" and not np.any(self.op.attrs.get("paddings", 0)))
        return not self.is_conv or (self.op.type in CONVS and unpadded)

    def update(self, before: tuple[Any, Any] = (1.0, 0.0), after: tuple[Any, Any] = (1.0, 0.0)) -> bool:
        """Take in a (factor, shift) on either side, each one number or one for each channel. A product becomes `fc`."""
        editor, op, (factor, shift) = self.editor, self.op, after
        bias = editor.constant(only(op.inputs, "Bias"))
        total = np.zeros(self.channels[1]) if bias is None else bias.ravel().astype(np.float64)
        flipped = not self.is_conv and not self.inputs_first
        scales = flipped or self.alpha != 1 or np.any(before[0] != 1) or np.any(factor != 1)
        weight = None
        with np.errstate(all="ignore"):
            if scales or np.any(before[1]):
                stored = editor.constant(self.weight_name)
                assert stored is not None
                grouped = stored.reshape(self.groups, stored.shape[0] // self.groups, stored.shape[1], -1)
                if np.any(before[1]):
                    sums = grouped.sum(3, np.float64, keepdims=True) * self._along(before[1], True)
                    total += self.alpha * sums.sum(1 if self.inputs_first else 2).ravel()
                if scales:
                    if editor.sole_reader(self.weight_name) is not op and not editor.afford(stored.nbytes):
                        return False
                    scale = self.alpha * self._along(before[0], True) * self._along(factor, False)
                    weight = (grouped * scale.astype(self.dtype)).reshape(stored.shape)
            total = (total * factor + shift).astype(self.dtype)
        if not np.isfinite(total).all() or (weight is not None and not np.isfinite(weight).all()):
            return False
        if op.type in _PRODUCTS:
            inputs = {"Input": self.source, "W": self.weight_name}
            editor.rewrite(op, "fc", inputs, self.result, in_num_col_dims=self.rank - 1)
            self.slots, self.inputs_first, self.alpha = ("Input", "W", "Out"), True, 1.0
        if weight is not None:
            weight = np.ascontiguousarray(weight.T) if flipped else weight
            editor.set_weight(op, self.slots[1], weight, self.weight_name)
        if bias is not None or total.any():
            editor.set_weight(op, "Bias", total, f"{self.weight_name}.bias")
        return True

    def _along(self, values: Any, of_input: bool) -> Array:
        """Values for the input or output channels, to broadcast over the weight as [group, first, second, kernel]."""
        if np.size(values) == 1:
            return np.reshape(values, (1, 1, 1, 1))
        return np.reshape(values, (self.groups, -1, 1, 1) if of_input == self.inputs_first else (self.groups, 1, -1, 1))


def _layer(editor: Editor, op: Op) -> Layer | None:
    get = op.attrs.get
    slots = ("X", "Y", "Out") if op.type in _PRODUCTS else ("Input", "W", "Out")
    is_conv = op.type in CONVS or op.type in TRANSPOSED_CONVS
    slots = ("Input", "Filter", "Output") if is_conv else slots
    weight = only(op.inputs, slots[1])
    if not editor.is_constant(weight) or (entry := editor.graph.weights[weight]).code not in _FLOATS or not entry.size:
        return None
    if any(map(get, _LINEAR_IF_FALSE)) or not understood(op, _CONV if is_conv else _PRODUCTS.get(op.type, _FC)):
        return None
    rank = len(entry.shape)
    if is_conv:
        groups, last = get("groups") or 1, get("data_format") in ("NHWC", "NDHWC")
        if rank < 4 or not isinstance(groups, int) or groups < 1 or entry.shape[0] % groups:
            return None
        return Layer(editor, op, slots, rank, rank - 1 if last else 1, groups, op.type in TRANSPOSED_CONVS)
    if op.type in ("mul", "fc") and not keeps_leading_axes(op):
        kept = get("x_num_col_dims" if op.type == "mul" else "in_num_col_dims", 1)
    else:
        kept = editor.ranks.get(only(op.inputs, slots[0]), 0) - 1
    alpha, flipped = get("alpha", 1.0), get("transpose_Y") or get("trans_y")
    if rank != 2 or not isinstance(kept, int) or kept < 1 or not isinstance(alpha, float):
        return None
    plain = get("y_num_col_dims", 1) == get("head_number", 1) == 1
    return Layer(editor, op, slots, kept + 1, kept, 1, not flipped, alpha) if plain else None


def layers(editor: Editor) -> Iterator[Layer]:
    """Those that have no activation yet, and whose bias, if any, is constant."""
    for op in editor.ops(*CONVS, *TRANSPOSED_CONVS, *_PRODUCTS, "fc"):
        if (layer := _layer(editor, op)) and layer.source and layer.result:
            name = only(op.inputs, "Bias")
            bias = editor.graph.weights[name] if editor.is_constant(name) else None
            if not name or (bias and bias.size == layer.channels[1] and bias.code.dtype == layer.dtype):
                yield layer
